//! API keys. They are long and random, so a plain hash is enough to store.

use schemars::JsonSchema;
use serde::Deserialize;
use toolbay_model::{
    Admin, Code, Digest, Identity, OrgId, ProjectId, Result, Role, Secret, UserId, excerpt,
    random_hex, time,
};
use toolbay_store::Key;

use crate::Plane;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NewKey {
    /// The maker's own, when left out.
    pub org: Option<OrgId>,
    pub user: UserId,
    pub role: Role,
    pub project: Option<ProjectId>,
    pub expires_at: Option<i64>,
}

impl NewKey {
    /// The text of a key. The prefix lets a scanner find one that has leaked.
    pub fn generate_text() -> Secret {
        format!("tb_{}", random_hex(24)).into()
    }
}

pub(crate) fn first_admin_identity() -> Result<Identity> {
    let (org, user) = (OrgId::default(), UserId::parse("admin")?);
    Ok(Identity {
        auth: "key:admin".into(),
        org,
        user,
        role: Role::SuperAdmin,
        project: None,
        expires_at_ms: None,
    })
}

impl Plane {
    /// The holder of the admin key, for what the binary does on its operator's word.
    pub fn first_admin(&self) -> Result<Admin> {
        first_admin_identity()?.at_home().into_admin()
    }

    pub async fn authenticate(&self, credential: &str) -> Result<Identity> {
        let hash = Digest::of(credential);
        if hash == self.admin_key {
            return first_admin_identity();
        }
        if let Some(issuer) = self.issuer.as_ref().filter(|_| credential.contains('.')) {
            return Box::pin(issuer.verify(credential)).await;
        }
        match self.registry().key_by_hash(hash).await? {
            None => Err(Code::Unauthenticated.because("this key is unknown or has been revoked")),
            Some(key)
                if key
                    .identity
                    .expires_at_ms
                    .is_some_and(|expiry| expiry <= time::now_ms()) =>
            {
                Err(Code::Unauthenticated
                    .because("this key has expired: ask an admin for a new one"))
            }
            Some(key) => Ok(key.identity),
        }
    }

    pub(crate) async fn is_revoked(&self, identity: &Identity) -> Result<bool> {
        match identity.auth.strip_prefix("key:") {
            None | Some("admin") => Ok(false),
            Some(id) => Ok(self.registry().key_by_id(id).await?.is_none()),
        }
    }

    /// Gives the key's text, which is not kept.
    pub async fn create_key(&self, maker: &Admin, new: NewKey) -> Result<(Key, Secret)> {
        let id = format!("k{}", random_hex(8));
        let identity = Identity {
            auth: format!("key:{id}").into(),
            org: new.org.unwrap_or_else(|| maker.org().clone()),
            user: new.user,
            role: new.role,
            project: new.project,
            expires_at_ms: new.expires_at.map(|seconds| seconds.saturating_mul(1000)),
        };
        if let Some(respect) = maker.identity().exceeded_by(&identity) {
            return Err(Code::Forbidden.because(format!(
                "a new key cannot be wider than its maker, and this one is in its {respect}"
            )));
        }
        if identity
            .expires_at_ms
            .is_some_and(|expiry| expiry <= time::now_ms())
        {
            return Err(
                Code::InvalidRequest.because("`expiresAt` is in the past: give Unix seconds")
            );
        }
        let (key, text) = (
            Key {
                id,
                identity,
                created_at_ms: time::now_ms(),
            },
            NewKey::generate_text(),
        );
        self.registry()
            .add_key(Digest::of(text.expose()), &key)
            .await?;
        Ok((key, text))
    }

    /// The keys of the admin's org or, for a SuperAdmin, of the org named.
    pub async fn keys(&self, admin: &Admin, org: Option<&OrgId>) -> Result<Vec<Key>> {
        let mut keys = self.registry().keys(admin.whose(org)?).await?;
        keys.retain(|key| is_visible_to(admin, key));
        Ok(keys)
    }

    /// Also destroys the credentials that were stored with it.
    pub async fn revoke_key(&self, admin: &Admin, id: &str) -> Result<()> {
        let key = self
            .registry()
            .key_by_id(id)
            .await?
            .filter(|key| is_visible_to(admin, key));
        let key = key.ok_or_else(|| {
            Code::NotFound.because(format!("there is no key {:?}", excerpt(id, 64)))
        })?;
        if key.identity.role > admin.identity().role {
            return Err(Code::Forbidden.because("only a `superadmin` revokes a `superadmin`'s key"));
        }
        let references = self.registry().delete_key(&key).await?;
        let holder = key.identity.holder().to_string();
        self.caches.accesses.retain(|(_, cached)| *cached != holder);
        self.kms.destroy(self.registry(), &references).await
    }
}

fn is_visible_to(admin: &Admin, key: &Key) -> bool {
    let own_project = &admin.identity().project;
    (admin.is_super_admin() || key.identity.org == *admin.org())
        && (own_project.is_none() || key.identity.project == *own_project)
}
