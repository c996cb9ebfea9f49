//! What an org pulls packages with: its logins to registries, and the keys that it trusts.

use std::collections::BTreeMap;

use toolbay_model::package::Trust;
use toolbay_model::{OrgId, RegistryHost, boxed};

use super::OrgStore;
use crate::Result;
use crate::database::{Statement, sql};
use crate::value::{Json, Row, Rows};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StoredLogin {
    pub username: String,
    /// What the key service knows the password by.
    pub reference: String,
}

impl StoredLogin {
    pub fn tag(&self) -> toolbay_model::Tag {
        toolbay_model::Tag::of(&(&self.username, &self.reference))
    }
}

pub(super) fn select_trust(org: &OrgId) -> Statement {
    sql!("SELECT trust FROM trust WHERE org = $1", org)
}

pub(super) fn read_trust(rows: Vec<Row>) -> Result<Trust> {
    Ok(rows.read_first(Row::take_json)?.unwrap_or_default())
}

pub(super) fn write_trust(org: &OrgId, trust: &Trust) -> Statement {
    sql!(
        "INSERT INTO trust (org, trust) VALUES ($1, $2) ON CONFLICT (org) DO UPDATE SET trust = $2",
        org,
        Json(trust)
    )
}

pub(super) fn select_logins(org: &OrgId) -> Statement {
    sql!(
        "SELECT registry, username, reference FROM registry_logins WHERE org = $1",
        org
    )
}

pub(super) fn read_logins(rows: Vec<Row>) -> Result<BTreeMap<RegistryHost, StoredLogin>> {
    let logins = rows.read_all(|row| {
        Ok((
            row.take()?,
            StoredLogin {
                username: row.take()?,
                reference: row.take()?,
            },
        ))
    })?;
    Ok(logins.into_iter().collect())
}

pub(super) fn write_login(
    org: &OrgId,
    registry: &RegistryHost,
    login: Option<&StoredLogin>,
) -> Statement {
    match login {
        Some(StoredLogin {
            username,
            reference,
        }) => sql!(
            "INSERT INTO registry_logins (org, registry, username, reference) VALUES ($1, $2, $3, $4)
             ON CONFLICT (org, registry) DO UPDATE SET username = $3, reference = $4",
            org,
            registry,
            username,
            reference,
        ),
        None => sql!(
            "DELETE FROM registry_logins WHERE org = $1 AND registry = $2",
            org,
            registry
        ),
    }
}

impl OrgStore {
    #[boxed]
    pub async fn trust(&self, org: &OrgId) -> Result<Trust> {
        read_trust(self.store.database.lookup(select_trust(org)).await?)
    }

    #[boxed]
    pub async fn logins(&self, org: &OrgId) -> Result<BTreeMap<RegistryHost, StoredLogin>> {
        read_logins(self.store.database.lookup(select_logins(org)).await?)
    }
}
