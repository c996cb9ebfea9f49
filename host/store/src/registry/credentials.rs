//! References to callers' own credentials and to OAuth's tokens, and the sign-ins that are under way.

use std::collections::BTreeSet;

use toolbay_model::quota::Quota;
use toolbay_model::{Digest, Identity, Install, InstallId, Origin, boxed, time};

use super::{Change, RegistryDatabase};
use crate::database::{Audience, sql};
use crate::value::{Json, Row, Rows};
use crate::{Result, handle};

#[derive(Debug, Clone)]
pub struct CredentialRow {
    pub holder: String,
    /// Stays the same when its token is renewed.
    pub id: String,
    pub reference: String,
    pub origins: BTreeSet<Origin>,
    /// Whether listings may use it.
    pub lent: bool,
    pub created_at_ms: i64,
    pub renew_at_ms: Option<i64>,
    pub leased_until_ms: i64,
    pub renewal_error: Option<String>,
}

macro_rules! select {
    ($rest:literal) => {
        concat!(
            "SELECT holder, id, reference, origins, lent, created_at, renew_at, leased_until, renewal_error FROM credentials ",
            $rest
        )
    };
}

fn read(row: &mut Row) -> Result<CredentialRow> {
    Ok(CredentialRow {
        holder: row.take()?,
        id: row.take()?,
        reference: row.take()?,
        origins: row.take_json()?,
        lent: row.take()?,
        created_at_ms: row.take()?,
        renew_at_ms: row.take()?,
        leased_until_ms: row.take()?,
        renewal_error: row.take()?,
    })
}

handle!(
    /// References to credentials, and the sign-ins that are under way.
    CredentialStore,
    RegistryDatabase
);

impl CredentialStore {
    #[boxed]
    pub async fn credential(
        &self,
        install: &InstallId,
        holder: &str,
    ) -> Result<Option<CredentialRow>> {
        self.store
            .database
            .lookup(sql!(
                select!("WHERE install = $1 AND holder = $2"),
                install,
                holder
            ))
            .await?
            .read_first(read)
    }

    #[boxed]
    pub async fn credentials(&self, install: &InstallId) -> Result<Vec<CredentialRow>> {
        self.store
            .database
            .scan(sql!(select!("WHERE install = $1"), install))
            .await?
            .read_all(read)
    }

    /// The newest.
    #[boxed]
    pub async fn lent_credential(&self, install: &InstallId) -> Result<Option<CredentialRow>> {
        let text = select!("WHERE install = $1 AND lent = 1 ORDER BY created_at DESC LIMIT 1");
        self.store
            .database
            .lookup(sql!(text, install))
            .await?
            .read_first(read)
    }

    /// Gives the reference that is of no more use: the one that this replaces, or its own if the install is gone.
    ///
    /// `person` is the one whose own it is. Any other credential serves whoever calls the install.
    #[boxed]
    pub async fn put_credential(
        &self,
        install: &Install,
        new: &CredentialRow,
        person: Option<&Identity>,
    ) -> Result<Option<String>> {
        let person_of = person.map(|person| &person.org);
        let before = match person_of {
            Some(org) => Some(self.store.use_before(org, &[Quota::Credentials]).await?),
            None => None,
        };
        let audience = person_of.map_or(Audience::of(install), Audience::Org);
        let mut transaction = self.store.database.begin(audience).await?;
        let others = sql!(
            "SELECT (SELECT COUNT(*) FROM (
                 SELECT 1 FROM credentials WHERE org = $2 AND install = $1
                 UNION ALL SELECT 1 FROM credentials WHERE org IS NULL AND install = $1 LIMIT 1
             ) one) FROM installs WHERE id = $1",
            install.id,
            person_of
        );
        let Some(has_others) = transaction
            .query(others)
            .await?
            .read_first(Row::take::<bool>)?
        else {
            return Ok(Some(new.reference.clone()));
        };
        let old = sql!(
            "DELETE FROM credentials WHERE install = $1 AND holder = $2 RETURNING reference",
            install.id,
            new.holder
        );
        let replaced = transaction.query(old).await?.read_first(Row::take)?;
        let insert = sql!(
            "INSERT INTO credentials (install, holder, id, reference, origins, lent, created_at, renew_at, leased_until, org, user_name)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, 0, $9, $10)",
            install.id,
            new.holder,
            new.id,
            new.reference,
            Json(&new.origins),
            new.lent,
            new.created_at_ms,
            new.renew_at_ms,
            person_of,
            person.map(|person| &person.user),
        );
        transaction.query(insert).await?;
        if let (Some(before), None) = (&before, &replaced) {
            self.store.check_quotas(&mut *transaction, before).await?;
        }
        if has_others {
            transaction.commit().await?;
        } else {
            // Calls look for a credential only where their org is known to have one.
            self.store
                .commit(transaction, Vec::new(), audience, Change::Access)
                .await?;
        }
        Ok(replaced)
    }

    /// Gives whether there is such a credential.
    #[boxed]
    pub async fn set_lent(&self, install: &InstallId, holder: &str, is_lent: bool) -> Result<bool> {
        let text =
            "UPDATE credentials SET lent = $3 WHERE install = $1 AND holder = $2 RETURNING holder";
        self.store
            .database
            .write_any(sql!(text, install, holder, is_lent))
            .await
    }

    #[boxed]
    pub async fn delete_credential(&self, reference: &str) -> Result<()> {
        self.store
            .database
            .write(sql!(
                "DELETE FROM credentials WHERE reference = $1",
                reference
            ))
            .await
            .map(drop)
    }

    /// Gives whether it is the caller's to renew until then. It is not if its lease has changed since it was read.
    #[boxed]
    pub async fn lease_credential(&self, row: &CredentialRow, until_ms: i64) -> Result<bool> {
        let text = "UPDATE credentials SET leased_until = $2, renewal_error = NULL
                    WHERE reference = $1 AND leased_until = $3 RETURNING 1";
        self.store
            .database
            .write_any(sql!(text, row.reference, until_ms, row.leased_until_ms))
            .await
    }

    #[boxed]
    pub async fn fail_renewal(&self, reference: &str, error: &str, until_ms: i64) -> Result<()> {
        let text =
            "UPDATE credentials SET leased_until = $2, renewal_error = $3 WHERE reference = $1";
        self.store
            .database
            .write(sql!(text, reference, until_ms, error))
            .await
            .map(drop)
    }

    /// Gives false when it was deleted or replaced meanwhile.
    #[boxed]
    pub async fn finish_renewal(&self, reference: &str, new: &CredentialRow) -> Result<bool> {
        let text = "UPDATE credentials SET reference = $2, renew_at = $3, leased_until = 0 WHERE reference = $1 RETURNING 1";
        self.store
            .database
            .write_any(sql!(text, reference, new.reference, new.renew_at_ms))
            .await
    }

    /// A holder has one at a time for each install, which bounds them.
    #[boxed]
    pub async fn put_sign_in(
        &self,
        holder: &str,
        install: &Install,
        state: Digest,
        flow: &[u8],
        expires_at_ms: i64,
    ) -> Result<()> {
        let text = "INSERT INTO sign_ins (holder, install, state, flow, expires_at) SELECT $1, id, $3, $4, $5 FROM installs WHERE id = $2
                    ON CONFLICT (holder, install) DO UPDATE SET state = $3, flow = $4, expires_at = $5";
        let mut transaction = self
            .store
            .database
            .begin(Audience::Org(&install.org))
            .await?;
        transaction
            .query(sql!(text, holder, install.id, state, flow, expires_at_ms))
            .await?;
        transaction.commit().await
    }

    #[boxed]
    pub async fn sweep_sign_ins(&self) -> Result<()> {
        let expired = sql!(
            "DELETE FROM sign_ins WHERE expires_at <= $1",
            time::now_ms()
        );
        self.store.database.write(expired).await.map(drop)
    }

    /// Each is given once.
    #[boxed]
    pub async fn take_sign_in(&self, state: Digest) -> Result<Option<Vec<u8>>> {
        // Anybody can ask, so a guess must not cost a commit.
        if self
            .store
            .database
            .lookup(sql!("SELECT 1 FROM sign_ins WHERE state = $1", state))
            .await?
            .is_empty()
        {
            return Ok(None);
        }
        self.store
            .database
            .write(sql!(
                "DELETE FROM sign_ins WHERE state = $1 RETURNING flow",
                state
            ))
            .await?
            .read_first(Row::take)
    }
}
