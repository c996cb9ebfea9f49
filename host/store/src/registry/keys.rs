use toolbay_model::quota::Quota;
use toolbay_model::{Digest, Identity, OrgId, Role, boxed, time};

use super::{Change, RegistryDatabase};
use crate::database::{Audience, sql};
use crate::value::{Row, Rows};
use crate::{Result, handle};

/// For each org.
const REVOKED_KEYS_KEPT: usize = 5000;

macro_rules! select_keys {
    ($rest:literal) => {
        concat!(
            "SELECT id, org, user_name, role, project, expires_at, created_at, made_by FROM ",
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
    /// The credential that made it, where that is known.
    pub made_by: Option<String>,
}

pub struct AdminKeyNumbers {
    pub current: i64,
    /// Set when the last host to start had another key.
    pub replaced: Option<i64>,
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
        made_by: row.take()?,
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
            made_by,
        } = key;
        let statement = sql!(
            "INSERT INTO api_keys (hash, id, org, user_name, role, project, expires_at, created_at, made_by)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
            hash,
            id,
            identity.org,
            identity.user,
            identity.role,
            identity.project,
            identity.expires_at_ms,
 created_at_ms,
 made_by,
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
                .lookup(sql!(select_keys!("api_keys WHERE hash = $1"), hash))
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
            .lookup(sql!(select_keys!("api_keys WHERE id = $1"), id))
            .await?
            .read_first(read)
    }

    #[boxed]
    pub async fn keys(&self, org: Option<&OrgId>, made_by: Option<&str>) -> Result<Vec<Key>> {
        let mut statement = sql!(select_keys!("api_keys WHERE 1 = 1"));
        statement.and_equals("org", org);
        statement.and_equals("made_by", made_by);
        statement.append(" ORDER BY created_at, id");
        self.store.database.scan(statement).await?.read_all(read)
    }

    /// Whether it has a key, or has ever changed anything.
    #[boxed]
    pub async fn knows_org(&self, org: &OrgId) -> Result<bool> {
        let text = "SELECT 1 FROM api_keys WHERE org = $1 UNION ALL SELECT 1 FROM revisions WHERE audience = $1 LIMIT 1";
        Ok(!self
            .store
            .database
            .lookup(sql!(text, org))
            .await?
            .is_empty())
    }

    #[boxed]
    pub async fn revoked_key(&self, hash: Digest) -> Result<Option<Key>> {
        let statement = sql!(select_keys!("revoked_keys WHERE hash = $1"), hash);
        self.store
            .database
            .lookup(statement)
            .await?
            .read_first(read)
    }

    /// Notes the admin key that a host starts with.
    #[boxed]
    pub async fn start_with_admin_key(&self, hash: Digest) -> Result<AdminKeyNumbers> {
        let mut transaction = self
            .store
            .database
            .begin(Audience::Org(&OrgId::default()))
            .await?;
        let retire = sql!(
            "UPDATE admin_keys SET is_current = 0 WHERE is_current = 1 AND hash <> $1 RETURNING number",
            hash
        );
        let replaced = transaction.query(retire).await?.read_first(Row::take)?;
        let adopt = sql!(
            "INSERT INTO admin_keys (hash, number, is_current) VALUES ($1, (SELECT COUNT(*) + 1 FROM admin_keys), 1)
             ON CONFLICT (hash) DO UPDATE SET is_current = 1 RETURNING number",
            hash
        );
        let current = transaction
            .query(adopt)
            .await?
            .read_first(Row::take)?
            .unwrap_or(1);
        transaction.commit().await?;
        Ok(AdminKeyNumbers { current, replaced })
    }

    /// The number of an admin key that a host has started with.
    #[boxed]
    pub async fn admin_key_number(&self, hash: Digest) -> Result<Option<i64>> {
        let statement = sql!("SELECT number FROM admin_keys WHERE hash = $1", hash);
        self.store
            .database
            .lookup(statement)
            .await?
            .read_first(Row::take)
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
            sql!("INSERT INTO revoked_keys SELECT hash, id, org, user_name, role, project, expires_at, created_at, made_by, $2
                  FROM api_keys WHERE id = $1", key.id, time::now_ms()),
            sql!("DELETE FROM revoked_keys WHERE org = $1 AND revoked_at <
                  (SELECT revoked_at FROM revoked_keys WHERE org = $1 ORDER BY revoked_at DESC LIMIT 1 OFFSET $2)", key.identity.org, REVOKED_KEYS_KEPT - 1),
            sql!("DELETE FROM api_keys WHERE id = $1", key.id),
        ];
        self.store
            .commit(transaction, rest, audience, Change::Access)
            .await?;
        references.read_all(Row::take)
    }
}
