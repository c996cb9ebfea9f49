//! The built-in key service's ciphertexts. No value is ever here in the clear.

use std::collections::BTreeMap;

use toolbay_model::{OrgId, boxed, time};

use super::RegistryDatabase;
use crate::database::{Statement, sql};
use crate::value::{Row, Rows};
use crate::{Result, handle};

/// Where a secret's value is.
pub struct Sealed {
    pub org: OrgId,
    pub keeper: String,
    pub ciphertext: Vec<u8>,
}

pub fn select_master_key() -> Statement {
    sql!("SELECT value FROM deployment WHERE name = 'master_key'")
}

handle!(
    /// The values of secrets, as the key service keeps them.
    SealedStore,
    RegistryDatabase
);

impl SealedStore {
    #[boxed]
    pub async fn add_sealed(&self, reference: &str, sealed: &Sealed) -> Result<()> {
        let Sealed {
            org,
            keeper,
            ciphertext,
        } = sealed;
        let text = "INSERT INTO sealed (reference, org, keeper, created_at, ciphertext) VALUES ($1, $2, $3, $4, $5)";
        self.store
            .database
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
    #[boxed]
    pub async fn replace_sealed(&self, reference: &str, sealed: &Sealed) -> Result<bool> {
        let text =
            "UPDATE sealed SET keeper = $2, ciphertext = $3 WHERE reference = $1 RETURNING 1";
        self.store
            .database
            .write_any(sql!(text, reference, sealed.keeper, sealed.ciphertext))
            .await
    }

    #[boxed]
    pub async fn sealed(&self, reference: &str) -> Result<Option<Sealed>> {
        let rows = self
            .store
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

    #[boxed]
    pub async fn destroy_sealed(&self, references: &[String]) -> Result<()> {
        let statements = references
            .iter()
            .map(|reference| sql!("DELETE FROM sealed WHERE reference = $1", reference));
        self.store.database.write_all(statements.collect()).await?;
        self.store.database.scrub().await
    }

    /// Makes it an orphan of any age, for the next sweep to find.
    #[boxed]
    pub async fn abandon_sealed(&self, reference: &str) -> Result<()> {
        self.store
            .database
            .write(sql!(
                "UPDATE sealed SET created_at = 0 WHERE reference = $1",
                reference
            ))
            .await
            .map(drop)
    }

    /// What was sealed before then and belongs to nothing: a crash came between the two writes.
    #[boxed]
    pub async fn orphaned_sealed(&self, before_ms: i64) -> Result<Vec<String>> {
        let text = "SELECT reference FROM sealed WHERE created_at < $1
            AND NOT EXISTS (SELECT 1 FROM secrets s WHERE s.reference = sealed.reference)
            AND NOT EXISTS (SELECT 1 FROM credentials c WHERE c.reference = sealed.reference)
            AND reference NOT IN (SELECT reference FROM webhooks UNION SELECT reference FROM registry_logins)";
        self.store
            .database
            .scan(sql!(text, before_ms))
            .await?
            .read_all(Row::take)
    }

    /// The keeper of each value that is not with this one, by its reference.
    #[boxed]
    pub async fn sealed_by_others(&self, keeper: &str) -> Result<BTreeMap<String, String>> {
        let statement = sql!(
            "SELECT reference, keeper FROM sealed WHERE keeper <> $1",
            keeper
        );
        let rows = self.store.database.scan(statement).await?;
        Ok(rows
            .read_all(|row| Ok((row.take()?, row.take()?)))?
            .into_iter()
            .collect())
    }

    /// Takes from the disk what is left of replaced ciphertexts.
    #[boxed]
    pub async fn scrub(&self) -> Result<()> {
        self.store.database.scrub().await
    }

    /// The id of the deployment's master key. `None` before its first start.
    #[boxed]
    pub async fn master_key(&self) -> Result<Option<String>> {
        self.store
            .database
            .lookup(select_master_key())
            .await?
            .read_first(Row::take)
    }

    /// Gives the id of the deployment's master key, which is this one if it had none, or if `replace` is set.
    #[boxed]
    pub async fn agree_on_master_key(&self, id: &str, replace: bool) -> Result<String> {
        let text =
            "INSERT INTO deployment (name, value) VALUES ('master_key', $1) ON CONFLICT (name)
            DO UPDATE SET value = COALESCE($2, deployment.value) RETURNING value";
        Ok(self
            .store
            .database
            .write(sql!(text, id, replace.then_some(id)))
            .await?
            .read_first(Row::take)?
            .unwrap_or_default())
    }
}
