use toolbay_model::quota::Quota;
use toolbay_model::{Digest, Identity, OrgId, Role, boxed};

use super::{Change, RegistryDatabase};
use crate::database::{Audience, sql};
use crate::value::{Row, Rows};
use crate::{Result, handle};

macro_rules! select_keys {
    ($rest:literal) => {
        concat!(
            "SELECT id, org, user_name, role, project, expires_at, created_at FROM api_keys ",
            $rest
        )
    };
}

/// An API key, of which only a hash is stored.
#[derive(Debug, Clone)]
pub struct Key {
    pub id: String,
    pub identity: Identity,
    pub created_at_ms: i64,
}

fn read(row: &mut Row) -> Result<Key> {
    let id: String = row.take()?;
    let identity = Identity {
        auth: format!("key:{id}").into(),
        org: row.take()?,
        user: row.take()?,
        role: row.take()?,
        project: row.take()?,
        expires_at_ms: row.take()?,
    };
    Ok(Key {
        id,
        identity,
        created_at_ms: row.take()?,
    })
}

handle!(
    /// API keys.
    KeyStore,
    RegistryDatabase
);

impl KeyStore {
    #[boxed]
    pub async fn add_key(&self, hash: Digest, key: &Key) -> Result<()> {
        let Key {
            id,
            identity,
            created_at_ms,
        } = key;
        let statement = sql!(
            "INSERT INTO api_keys (hash, id, org, user_name, role, project, expires_at, created_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
            hash,
            id,
            identity.org,
            identity.user,
            identity.role,
            identity.project,
            identity.expires_at_ms,
            created_at_ms,
        );
        let mut before = self.store.use_before(&identity.org, &[Quota::Keys]).await?;
        // An operator must be able to let an admin in, to delete things.
        before.has_disk |= identity.role != Role::Member;
        let mut transaction = self
            .store
            .database
            .begin(Audience::Org(&identity.org))
            .await?;
        transaction.query(statement).await?;
        self.store.check_quotas(&mut *transaction, &before).await?;
        transaction.commit().await
    }

    #[boxed]
    pub async fn key_by_hash(&self, hash: Digest) -> Result<Option<Key>> {
        let read = async {
            self.store
                .database
                .lookup(sql!(select_keys!("WHERE hash = $1"), hash))
                .await?
                .read_first(read)
        };
        self.store
            .keys
            .get_or_read(&*self.store.database, hash, read, |key| {
                key.identity.org.clone()
            })
            .await
    }

    #[boxed]
    pub async fn key_by_id(&self, id: &str) -> Result<Option<Key>> {
        self.store
            .database
            .lookup(sql!(select_keys!("WHERE id = $1"), id))
            .await?
            .read_first(read)
    }

    #[boxed]
    pub async fn keys(&self, org: &OrgId) -> Result<Vec<Key>> {
        self.store
            .database
            .scan(sql!(
                select_keys!("WHERE org = $1 ORDER BY created_at, id"),
                org
            ))
            .await?
            .read_all(read)
    }

    /// Also deletes its credentials, and gives their references. The org's revision moves, so calls under way learn of it.
    #[boxed]
    pub async fn delete_key(&self, key: &Key) -> Result<Vec<String>> {
        let audience = Audience::Org(&key.identity.org);
        let holder = key.identity.holder();
        let mut transaction = self.store.database.begin(audience).await?;
        let references = transaction
            .run(vec![sql!(
                "DELETE FROM credentials WHERE holder = $1 RETURNING reference",
                holder
            )])
            .await?;
        let rest = vec![
            sql!("DELETE FROM sign_ins WHERE holder = $1", holder),
            sql!("DELETE FROM api_keys WHERE id = $1", key.id),
        ];
        self.store
            .commit(transaction, rest, audience, Change::Access)
            .await?;
        references.read_all(Row::take)
    }
}
