use toolbay_model::quota::Quota;
use toolbay_model::{Digest, Identity, OrgId, Role, UserId, boxed, time};

use super::{Change, RegistryDatabase};
use crate::database::{Audience, Statement, sql};
use crate::value::{Json, Row, Rows};
use crate::{Result, handle};

/// For each org.
const REVOKED_KEYS_KEPT: usize = 5000;

macro_rules! select_keys {
    ($rest:literal) => {
        concat!(
            "SELECT id, org, user_name, role, project, expires_at, group_names, tool_globs, created_at, made_by FROM api_keys ",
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

pub(super) fn read(row: &mut Row) -> Result<Key> {
    let id: String = row.take()?;
    let plain = Identity::new(format!("key:{id}"), row.take()?, row.take()?, row.take()?);
    let identity = Identity {
        project: row.take()?,
        expires_at_ms: row.take()?,
        groups: row
            .take::<Option<Json<_>>>()?
            .map(|Json(groups)| groups)
            .unwrap_or_default(),
        tools: row.take::<Option<Json<_>>>()?.map(|Json(tools)| tools),
        ..plain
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
    /// `maker_user` is given when the maker is of the key's own org.
    #[boxed]
    pub async fn add_key(
        &self,
        hash: Digest,
        key: &Key,
        maker_user: Option<&UserId>,
    ) -> Result<()> {
        let Key {
            id,
            identity,
            created_at_ms,
            made_by,
        } = key;
        let text = "INSERT INTO api_keys (hash, id, org, user_name, role, project, expires_at, created_at, made_by, group_names, tool_globs, maker_user)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)";
        let statement = sql!(
            text,
            hash,
            id,
            identity.org,
            identity.user,
            identity.role,
            identity.project,
            identity.expires_at_ms,
            created_at_ms,
            made_by,
            Json(&identity.groups),
            identity.tools.as_ref().map(Json),
            maker_user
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
    pub async fn keys(&self, org: Option<&OrgId>, made_by: Option<&str>) -> Result<Vec<Key>> {
        let mut statement = sql!(select_keys!("WHERE 1 = 1"));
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
        let statement = sql!(
            "SELECT id, org, user_name, role, project, expires_at, NULL, NULL, created_at, made_by FROM revoked_keys WHERE hash = $1",
            hash
        );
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
        let mut rest = revoke(key);
        rest.push(sql!("DELETE FROM sign_ins WHERE holder = $1", holder));
        self.store
            .commit(transaction, rest, audience, Change::Access)
            .await?;
        references.read_all(Row::take)
    }
}

/// Its own, and those that this user made.
pub(super) fn select_of_user(org: &OrgId, user: &UserId, as_maker: &String) -> Statement {
    let text = select_keys!(
        "WHERE org = $1 AND (user_name = $2 OR maker_user = $2 OR made_by = $3) ORDER BY created_at, id"
    );
    sql!(text, org, user, as_maker)
}

pub(super) fn revoke(key: &Key) -> Vec<Statement> {
    let remember = "INSERT INTO revoked_keys SELECT hash, id, org, user_name, role, project, expires_at, created_at, made_by, $2
        FROM api_keys WHERE id = $1";
    let forget_oldest = "DELETE FROM revoked_keys WHERE org = $1 AND revoked_at <
        (SELECT revoked_at FROM revoked_keys WHERE org = $1 ORDER BY revoked_at DESC LIMIT 1 OFFSET $2)";
    vec![
        sql!(remember, key.id, time::now_ms()),
        sql!(forget_oldest, key.identity.org, REVOKED_KEYS_KEPT - 1),
        sql!("DELETE FROM api_keys WHERE id = $1", key.id),
    ]
}
