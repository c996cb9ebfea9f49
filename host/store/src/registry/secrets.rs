//! References to secrets, and the built-in KMS's ciphertexts. No value is ever here in the clear.

use std::collections::{BTreeMap, BTreeSet};

use toolbay_model::{InstallId, OrgId, Origin, SecretName, time};

use super::Registry;
use crate::Result;
use crate::database::{Statement, sql};
use crate::value::{Json, Row, Rows};

#[derive(Debug, Clone)]
pub struct SecretRow {
    /// What the KMS knows it by.
    pub reference: String,
    /// Where it may be sent. Fixed when it was written.
    pub origins: BTreeSet<Origin>,
}

/// Where a secret's value is.
pub struct Sealed {
    pub org: OrgId,
    pub keeper: String,
    pub ciphertext: Vec<u8>,
}

impl SecretRow {
    pub(super) fn insert(&self, install: &InstallId, name: &SecretName) -> Statement {
        sql!(
            "INSERT INTO secrets (install, name, reference, origins) VALUES ($1, $2, $3, $4)",
            install,
            name,
            self.reference,
            Json(&self.origins),
        )
    }
}

impl Registry {
    pub async fn secrets(&self, install: &InstallId) -> Result<BTreeMap<SecretName, SecretRow>> {
        let statement = sql!(
            "SELECT name, reference, origins FROM secrets WHERE install = $1",
            install
        );
        let rows = self.database.lookup(statement).await?;
        let secrets = rows.read_all(|row| {
            Ok((
                row.take()?,
                SecretRow {
                    reference: row.take()?,
                    origins: row.take_json()?,
                },
            ))
        })?;
        Ok(secrets.into_iter().collect())
    }

    pub async fn add_sealed(
        &self,
        reference: &str,
        Sealed {
            org,
            keeper,
            ciphertext,
        }: &Sealed,
    ) -> Result<()> {
        let text = "INSERT INTO sealed (reference, org, keeper, created_at, ciphertext) VALUES ($1, $2, $3, $4, $5)";
        self.database
            .write(sql!(
                text,
                reference,
                org,
                keeper,
                time::now_ms(),
                ciphertext
            ))
            .await
            .map(drop)
    }

    /// Gives whether it still exists.
    pub async fn replace_sealed(&self, reference: &str, sealed: &Sealed) -> Result<bool> {
        let text =
            "UPDATE sealed SET keeper = $2, ciphertext = $3 WHERE reference = $1 RETURNING 1";
        Ok(!self
            .database
            .write(sql!(text, reference, sealed.keeper, sealed.ciphertext))
            .await?
            .is_empty())
    }

    pub async fn sealed(&self, reference: &str) -> Result<Option<Sealed>> {
        let rows = self
            .database
            .lookup(sql!(
                "SELECT org, keeper, ciphertext FROM sealed WHERE reference = $1",
                reference
            ))
            .await?;
        rows.read_first(|row| {
            Ok(Sealed {
                org: row.take()?,
                keeper: row.take()?,
                ciphertext: row.take()?,
            })
        })
    }

    pub async fn destroy_sealed(&self, references: &[&String]) -> Result<()> {
        let statements = references
            .iter()
            .map(|reference| sql!("DELETE FROM sealed WHERE reference = $1", reference));
        self.database.write_all(statements.collect()).await?;
        self.database.scrub().await
    }

    /// Makes it an orphan of any age, for the next sweep to find.
    pub async fn abandon_sealed(&self, reference: &str) -> Result<()> {
        self.database
            .write(sql!(
                "UPDATE sealed SET created_at = 0 WHERE reference = $1",
                reference
            ))
            .await
            .map(drop)
    }

    /// What was sealed before then and belongs to nothing: a crash came between the two writes.
    pub async fn orphaned_sealed(&self, before_ms: i64) -> Result<Vec<String>> {
        let text = "SELECT reference FROM sealed WHERE created_at < $1
            AND NOT EXISTS (SELECT 1 FROM secrets s WHERE s.reference = sealed.reference)
            AND NOT EXISTS (SELECT 1 FROM credentials c WHERE c.reference = sealed.reference)";
        self.database
            .scan(sql!(text, before_ms))
            .await?
            .read_all(Row::take)
    }

    /// Each one's reference and keeper.
    pub async fn sealed_by_others(&self, keeper: &str) -> Result<Vec<(String, String)>> {
        let statement = sql!(
            "SELECT reference, keeper FROM sealed WHERE keeper <> $1",
            keeper
        );
        self.database
            .scan(statement)
            .await?
            .read_all(|row| Ok((row.take()?, row.take()?)))
    }

    /// Takes from the disk what is left of replaced ciphertexts.
    pub async fn scrub(&self) -> Result<()> {
        self.database.scrub().await
    }

    /// Gives the id of the deployment's master key, which is this one if it had none, or if `replace` is set.
    pub async fn agree_on_master_key(&self, id: &str, replace: bool) -> Result<String> {
        let text =
            "INSERT INTO deployment (name, value) VALUES ('master_key', $1) ON CONFLICT (name)
            DO UPDATE SET value = COALESCE($2, deployment.value) RETURNING value";
        Ok(self
            .database
            .write(sql!(text, id, replace.then_some(id)))
            .await?
            .read_first(Row::take)?
            .unwrap_or_default())
    }
}
