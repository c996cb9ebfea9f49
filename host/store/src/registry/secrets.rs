//! References to secrets, and the built-in KMS's ciphertexts. No value is ever here in the clear.

use std::collections::{BTreeMap, BTreeSet};

use toolbay_model::{Digest, InstallId, Origin, SecretName, time};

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

impl SecretRow {
    pub(super) fn insert(&self, install: &InstallId, name: &SecretName) -> Statement {
        sql!(
            "INSERT INTO secrets (install, holder, name, reference, origins) VALUES ($1, '', $2, $3, $4)",
            install,
            name,
            self.reference,
            Json(&self.origins),
        )
    }
}

impl Registry {
    pub async fn secrets(&self, install: &InstallId) -> Result<BTreeMap<SecretName, SecretRow>> {
        let statement =
            sql!("SELECT name, reference, origins FROM secrets WHERE install = $1 AND holder = ''", install);
        let rows = self.database.lookup(statement).await?;
        let secrets =
            rows.read_all(|row| Ok((row.take()?, SecretRow { reference: row.take()?, origins: row.take_json()? })))?;
        Ok(secrets.into_iter().collect())
    }

    pub async fn add_sealed(&self, reference: &str, master_key: Digest, ciphertext: &[u8]) -> Result<()> {
        let text = "INSERT INTO sealed (reference, master_key, created_at, ciphertext) VALUES ($1, $2, $3, $4)";
        self.database.write(sql!(text, reference, master_key, time::now_ms(), ciphertext)).await.map(drop)
    }

    pub async fn sealed(&self, reference: &str) -> Result<Option<Vec<u8>>> {
        self.database
            .lookup(sql!("SELECT ciphertext FROM sealed WHERE reference = $1", reference))
            .await?
            .read_first(Row::take)
    }

    pub async fn destroy_sealed(&self, references: &[String]) -> Result<()> {
        let statements = references.iter().map(|reference| sql!("DELETE FROM sealed WHERE reference = $1", reference));
        self.commit(self.database.begin().await?, statements.collect()).await?;
        self.database.scrub().await
    }

    /// What was sealed before then and belongs to no install: a crash came between the two writes.
    pub async fn orphaned_sealed(&self, before_ms: i64) -> Result<Vec<String>> {
        let text =
            "SELECT reference FROM sealed WHERE created_at < $1 AND reference NOT IN (SELECT reference FROM secrets)";
        self.database.scan(sql!(text, before_ms)).await?.read_all(Row::take)
    }

    pub async fn has_sealed_under_another_key(&self, master_key: Digest) -> Result<bool> {
        Ok(!self
            .database
            .scan(sql!("SELECT 1 FROM sealed WHERE master_key <> $1 LIMIT 1", master_key))
            .await?
            .is_empty())
    }
}
