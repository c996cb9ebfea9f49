//! Who may call what: the names that projects have switched on, and each org's policy.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use toolbay_model::policy::Policy;
use toolbay_model::quota::Quota;
use toolbay_model::{Activation, OrgId, ProjectId, Scope, ToolName, boxed};

use super::{Change, RegistryDatabase};
use crate::database::{Audience, Statement, sql};
use crate::value::{Json, Row, Rows};
use crate::{Result, handle};

/// A name to switch on.
pub struct NewActivation {
    pub name: ToolName,
    pub activation: Activation,
    /// What a pin approves.
    pub approved: Option<Box<RawValue>>,
}

impl NewActivation {
    pub fn unpinned(name: ToolName) -> Self {
        Self {
            name,
            activation: Activation { pin: None },
            approved: None,
        }
    }
}

#[derive(Clone)]
pub struct ActiveName {
    pub project: ProjectId,
    pub name: ToolName,
    pub is_pinned: bool,
}

pub(super) fn select_policy(org: &OrgId) -> Statement {
    sql!("SELECT policy FROM policies WHERE org = $1", org)
}

pub(super) fn write_policy(org: &OrgId, policy: &Policy) -> Statement {
    sql!(
        "INSERT INTO policies (org, policy) VALUES ($1, $2) ON CONFLICT (org) DO UPDATE SET policy = $2",
        org,
        Json(policy),
    )
}

pub(super) fn change(
    scope: &Scope,
    activate: &[NewActivation],
    deactivate: &[ToolName],
) -> Vec<Statement> {
    let Scope { org, project } = scope;
    let switch_on = activate.iter().map(
        |NewActivation {
             name,
             activation,
             approved,
         }| {
            sql!(
                "INSERT INTO activations (org, project, name, pin, approved) VALUES ($1, $2, $3, $4, $5)
                 ON CONFLICT (org, project, name) DO UPDATE SET pin = $4, approved = $5, pin_lacks_binding = 0, vacated_by = NULL",
                org,
                project,
                name,
                activation.pin,
                approved,
            )
        },
    );
    let switch_off = deactivate.iter().map(|name| {
        sql!(
            "DELETE FROM activations WHERE org = $1 AND project = $2 AND name = $3",
            org,
            project,
            name
        )
    });
    switch_on.chain(switch_off).collect()
}

handle!(
    /// Each project's activation, and each org's policy.
    PolicyStore,
    RegistryDatabase
);

impl PolicyStore {
    /// What the name's pin approved.
    #[boxed]
    pub async fn approved(&self, scope: &Scope, name: &ToolName) -> Result<Option<Box<RawValue>>> {
        let text = "SELECT approved FROM activations WHERE org = $1 AND project = $2 AND name = $3";
        Ok(self
            .store
            .database
            .lookup(sql!(text, scope.org, scope.project, name))
            .await?
            .read_first(Row::take)?
            .flatten())
    }

    #[boxed]
    pub async fn activation(&self, scope: &Scope, name: &ToolName) -> Result<Option<Activation>> {
        let statement = sql!(
            "SELECT pin FROM activations WHERE org = $1 AND project = $2 AND name = $3",
            scope.org,
            scope.project,
            name
        );
        self.store
            .database
            .lookup(statement)
            .await?
            .read_first(|row| Ok(Activation { pin: row.take()? }))
    }

    #[boxed]
    pub async fn activations(&self, scope: &Scope) -> Result<BTreeMap<ToolName, Activation>> {
        let statement = sql!(
            "SELECT name, pin FROM activations WHERE org = $1 AND project = $2",
            scope.org,
            scope.project
        );
        let rows = self
            .store
            .database
            .scan(statement)
            .await?
            .read_all(|row| Ok((row.take()?, Activation { pin: row.take()? })))?;
        Ok(rows.into_iter().collect())
    }

    /// By project, and then by name.
    #[boxed]
    pub async fn activations_of_org(&self, org: &OrgId) -> Result<Vec<ActiveName>> {
        let statement = sql!(
            "SELECT project, name, pin FROM activations WHERE org = $1 ORDER BY project, name",
            org
        );
        self.store.database.scan(statement).await?.read_all(|row| {
            Ok(ActiveName {
                project: row.take()?,
                name: row.take()?,
                is_pinned: row.take::<Option<String>>()?.is_some(),
            })
        })
    }

    #[boxed]
    pub async fn projects_with_pins(&self, org: &OrgId) -> Result<Vec<ProjectId>> {
        let statement = sql!(
            "SELECT DISTINCT project FROM activations WHERE org = $1 AND pin IS NOT NULL",
            org
        );
        self.store
            .database
            .scan(statement)
            .await?
            .read_all(Row::take)
    }

    /// All or nothing, `activate` first.
    #[boxed]
    pub async fn change_activation(
        &self,
        scope: &Scope,
        activate: &[NewActivation],
        deactivate: &[ToolName],
    ) -> Result<()> {
        let org = &scope.org;
        let statements = change(scope, activate, deactivate);
        let pins = activate.iter().filter_map(|new| new.approved.as_ref());
        let growth = [
            (Quota::Activations, activate.len()),
            (Quota::ToolBytes, pins.map(|pin| pin.get().len()).sum()),
        ];
        let mut to_check = None;
        if !activate.is_empty() {
            let before = self
                .store
                .use_before(org, &growth.map(|(quota, _)| quota))
                .await?;
            if !self.store.has_ample_room(&before, &growth).await? {
                to_check = Some(before);
            }
        }
        let mut transaction = self.store.database.begin(Audience::Org(org)).await?;
        transaction.run(statements).await?;
        if let Some(before) = &to_check {
            self.store.check_quotas(&mut *transaction, before).await?;
        }
        self.store
            .commit(transaction, Vec::new(), Audience::Org(org), Change::Access)
            .await
    }

    #[boxed]
    pub async fn policy(&self, org: &OrgId) -> Result<Policy> {
        let rows = self.store.database.lookup(select_policy(org)).await?;
        Ok(rows.read_first(Row::take_json)?.unwrap_or_default())
    }

    /// Nobody else changes it between the reading and the writing. Nothing is written when `change` refuses.
    pub async fn change_policy<E: From<crate::StoreError>>(
        &self,
        org: &OrgId,
        change: impl FnOnce(&Policy) -> Result<Policy, E>,
    ) -> Result<Policy, E> {
        let mut transaction = self.store.database.begin(Audience::Org(org)).await?;
        let current = transaction
            .query(select_policy(org))
            .await?
            .read_first(Row::take_json)?;
        let policy = change(&current.unwrap_or_default())?;
        let write = write_policy(org, &policy);
        self.store
            .commit(transaction, vec![write], Audience::Org(org), Change::Access)
            .await?;
        Ok(policy)
    }
}
