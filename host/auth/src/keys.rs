//! Who is calling. API keys are long and random, so a plain hash is enough to store.

use std::collections::BTreeSet;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use toolbay_model::controls::check_length;
use toolbay_model::{
    Admin, Code, Digest, Error, Glob, Group, Identity, OrgId, ProjectId, Result, Role, Secret,
    UserId, boxed, excerpt, random_hex, time,
};
use toolbay_store::{AdminKeyNumbers, Key, KeyStore, Offboarded, Revisions};

use crate::Credentials;
use crate::oidc::{self, Issuer};

/// The id of the key that the operator gives as a setting. It has no row.
const ADMIN_KEY_ID: &str = "admin";

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NewKey {
    /// The maker's own, when left out.
    pub org: Option<OrgId>,
    pub user: UserId,
    pub role: Role,
    pub project: Option<ProjectId>,
    pub expires_at: Option<i64>,
    /// What rules know it by. A narrow key's keys get that key's own.
    pub groups: Option<Vec<Group>>,
    /// The only tools that it may call or see, as patterns such as `erp_*`.
    pub tools: Option<Vec<Glob>>,
}

impl NewKey {
    /// The text of a key. The prefix lets a scanner find one that has leaked.
    pub fn generate_text() -> Secret {
        format!("tb_{}", random_hex(24)).into()
    }
}

/// The holder of the admin key, for what the binary does on its operator's word.
pub fn first_admin() -> Result<Admin> {
    first_admin_identity()?.at_home().into_admin()
}

fn first_admin_identity() -> Result<Identity> {
    Ok(Identity::new(
        "key:admin",
        OrgId::default(),
        UserId::parse("admin")?,
        Role::SuperAdmin,
    ))
}

pub struct Keys {
    store: KeyStore,
    credentials: Arc<Credentials>,
    admin_key: Digest,
    admin_key_numbers: AdminKeyNumbers,
    issuer: Option<Arc<Issuer>>,
    /// For each key, the revision of its org at which it was last seen to exist. A revocation moves that revision.
    seen_at: quick_cache::sync::Cache<Arc<str>, i64>,
    /// For each holder of a token, a revision of their org, and when they had been off-boarded as of that.
    offboarded_at: quick_cache::sync::Cache<(OrgId, UserId), (i64, Option<i64>)>,
}

impl Keys {
    #[boxed]
    pub async fn start(
        store: KeyStore,
        credentials: Arc<Credentials>,
        admin_key: &Secret,
        issuer: Option<Arc<Issuer>>,
    ) -> Result<Arc<Self>> {
        let admin_key = Digest::of(admin_key.expose());
        Ok(Arc::new(Self {
            admin_key_numbers: store.start_with_admin_key(admin_key).await?,
            store,
            credentials,
            admin_key,
            issuer,
            seen_at: quick_cache::sync::Cache::new(16_384),
            offboarded_at: quick_cache::sync::Cache::new(16_384),
        }))
    }

    /// The names of the admin key that this host's has replaced, and of its own.
    pub fn admin_key_change(&self) -> Option<(String, String)> {
        let AdminKeyNumbers { current, replaced } = self.admin_key_numbers;
        Some((admin_key_name(replaced?), admin_key_name(current)))
    }

    #[boxed]
    pub async fn knows_org(&self, org: &OrgId) -> Result<bool> {
        Ok(self.store.knows_org(org).await?)
    }

    /// Whose key that was, and what became of it, if it once held and holds no more.
    #[boxed]
    pub async fn lapsed(&self, credential: &str) -> Result<Option<(Identity, String)>> {
        let hash = Digest::of(credential);
        if let Some(key) = self.store.key_by_hash(hash).await? {
            let has_expired = check_not_expired(&key.identity).is_err();
            return Ok(has_expired.then(|| (key.identity, "the key has expired".to_owned())));
        }
        if let Some(key) = self.store.revoked_key(hash).await? {
            return Ok(Some((key.identity, "the key has been revoked".to_owned())));
        }
        match self.store.admin_key_number(hash).await? {
            Some(number) => Ok(Some((
                first_admin_identity()?,
                format!("{} has been replaced", admin_key_name(number)),
            ))),
            None => Ok(None),
        }
    }

    /// `credential` is an API key, or a token of the issuer.
    #[boxed]
    pub async fn authenticate(&self, credential: &str) -> Result<Identity> {
        let hash = Digest::of(credential);
        if hash == self.admin_key {
            return first_admin_identity();
        }
        if let Some(issuer) = &self.issuer
            && credential.contains('.')
        {
            let identity = Box::pin(issuer.verify(credential)).await?;
            if is_revoked(&self.store, &identity).await? {
                return Err(offboarded());
            }
            return Ok(identity);
        }
        let key = self
            .store
            .key_by_hash(hash)
            .await?
            .ok_or_else(unknown_key)?;
        check_not_expired(&key.identity)?;
        Ok(key.identity)
    }

    /// Whether an identity that was proved earlier still holds. `revisions` are its org's, and were just read.
    pub async fn check_still_valid(&self, identity: &Identity, revisions: Revisions) -> Result<()> {
        check_not_expired(identity)?;
        if identity.grant.is_some() && is_revoked(&self.store, identity).await? {
            return Err(Code::Unauthenticated
                .because("this grant has ended, or its user's groups or role have changed"));
        }
        if identity.issued_at_ms.is_some() {
            return self.check_token_still_valid(identity, revisions).await;
        }
        if stored_key_id(identity).is_none()
            || self.seen_at.get(&identity.auth) == Some(revisions.own.any)
        {
            return Ok(());
        }
        if is_revoked(&self.store, identity).await? {
            return Err(unknown_key());
        }
        self.seen_at
            .insert(Arc::clone(&identity.auth), revisions.own.any);
        Ok(())
    }

    async fn check_token_still_valid(
        &self,
        identity: &Identity,
        revisions: Revisions,
    ) -> Result<()> {
        let person = (identity.org.clone(), identity.user.clone());
        let offboarded_at_ms = match self.offboarded_at.get(&person) {
            Some((revision, time_ms)) if revision == revisions.own.any => time_ms,
            _ => {
                let time_ms = self
                    .store
                    .offboarded_at_ms(&identity.org, &identity.user)
                    .await?;
                self.offboarded_at
                    .insert(person, (revisions.own.any, time_ms));
                time_ms
            }
        };
        if offboarded_at_ms >= identity.issued_at_ms {
            return Err(offboarded());
        }
        Ok(())
    }

    /// Removes that user's grants and keys, the keys that they made, and all that those and their tokens hold.
    #[boxed]
    pub async fn offboard(
        &self,
        admin: &Admin,
        org: Option<&OrgId>,
        user: &UserId,
        dry_run: bool,
    ) -> Result<Offboarded> {
        let own = admin.identity();
        own.check_is_not_narrow("off-board a user")?;
        let org = admin.org_asked(org)?;
        if *org == own.org && *user == own.user {
            return Err(Code::Forbidden.because("you cannot off-board yourself: ask another admin"));
        }
        let first_admin = first_admin_identity()?;
        if *org == first_admin.org && *user == first_admin.user {
            return Err(Code::Forbidden
                .because("`admin` is the holder of the host's admin key, which the operator replaces in its settings"));
        }
        let gateway = format!("gateway:{user}");
        let auths = [
            self.issuer
                .as_ref()
                .map_or_else(|| gateway.clone(), |issuer| issuer.auth_of(user)),
            gateway,
        ];
        let removed = self
            .store
            .offboard(org, user, auths, dry_run, own.role)
            .await?;
        if !removed.is_within(own.role) {
            return Err(Code::Forbidden
                .because("only a `superadmin` revokes a `superadmin`'s key or grant"));
        }
        // A token leaves no trace here, so with an issuer any name may be somebody's.
        if removed.is_nothing() && self.issuer.is_none() {
            return Err(Code::NotFound.because(format!(
                "`{user}` has no key, credential or approval in `{org}`: `toolbay keys list` shows the names, whose letter case counts"
            )));
        }
        if !dry_run {
            removed
                .holders
                .iter()
                .for_each(|holder| self.credentials.forget_holder(holder));
            self.credentials.kms.destroy(&removed.references).await?;
        }
        Ok(removed)
    }

    /// One that this admin could list.
    #[boxed]
    pub async fn get(&self, admin: &Admin, id: &str) -> Result<Key> {
        let key = self
            .store
            .key_by_id(id)
            .await?
            .filter(|key| is_visible_to(admin, key));
        key.ok_or_else(|| Code::NotFound.because(format!("there is no key {:?}", excerpt(id, 64))))
    }

    /// Also gives the key's text, which is not kept.
    #[boxed]
    pub async fn create(&self, maker: &Admin, new: NewKey) -> Result<(Key, Secret)> {
        let id = format!("k{}", random_hex(8));
        let groups = groups_of(&new, maker.identity())?;
        check_length("tools", new.tools.as_ref().map_or(0, Vec::len))?;
        let org = new.org.unwrap_or_else(|| maker.org().clone());
        let identity = Identity {
            project: new.project,
            expires_at_ms: new.expires_at.map(|seconds| seconds.saturating_mul(1000)),
            groups,
            tools: new.tools.map(Arc::from),
            ..Identity::new(format!("key:{id}"), org, new.user, new.role)
        };
        if maker.identity().grant.is_some()
            && maker.identity().exceeded_by(&identity) == Some("expiry")
        {
            return Err(Code::Forbidden
                .because("a key that is made after a sign-in cannot outlive the provider's word on its maker, which holds for a day at most: give an earlier `expiresAt`, or make a lasting key with an admin's API key"));
        }
        if let Some(respect) = maker.identity().exceeded_by(&identity) {
            return Err(Code::Forbidden.because(format!(
                "the new key would be wider than your own in its {respect}: ask for no more than your key has"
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

        let made_by = match maker.identity().key_id() {
            Some(ADMIN_KEY_ID) => admin_key_name(self.admin_key_numbers.current),
            _ => maker.identity().auth.to_string(),
        };
        let key = Key {
            id,
            identity,
            made_by: Some(made_by),
            created_at_ms: time::now_ms(),
        };
        let text = NewKey::generate_text();
        let maker = maker.identity();
        let maker_user = Some(&maker.user).filter(|_| maker.org == key.identity.org);
        self.store
            .add_key(Digest::of(text.expose()), &key, maker_user)
            .await?;
        // Its maker may have been off-boarded since this request began.
        if is_revoked(&self.store, maker).await? {
            self.store.delete_key(&key).await?;
            return Err(unknown_key());
        }
        Ok((key, text))
    }

    /// The keys of the admin's org or, for a SuperAdmin, of the org named. A SuperAdmin who names only a maker gets
    /// that maker's keys in every org.
    #[boxed]
    pub async fn list(
        &self,
        admin: &Admin,
        org: Option<&OrgId>,
        made_by: Option<&str>,
    ) -> Result<Vec<Key>> {
        let is_a_maker = |maker: &str| {
            ["key:k", "key:admin-", "oidc:", "gateway:"]
                .iter()
                .any(|kind| maker.starts_with(kind))
        };
        if !made_by.is_none_or(is_a_maker) {
            return Err(Code::InvalidRequest.because(
                "write `madeBy` as a key shows it, such as `key:admin-1` or `key:` and a key's id",
            ));
        }
        let is_of_every_org = admin.is_super_admin() && org.is_none() && made_by.is_some();
        let org = Some(admin.org_asked(org)?).filter(|_| !is_of_every_org);
        let mut keys = self.store.keys(org, made_by).await?;
        keys.retain(|key| is_visible_to(admin, key));
        Ok(keys)
    }

    /// Also destroys the credentials that were stored with it.
    #[boxed]
    pub async fn revoke(&self, admin: &Admin, id: &str) -> Result<()> {
        let key = self.get(admin, id).await?;
        if key.identity.role > admin.identity().role {
            return Err(Code::Forbidden.because("only a `superadmin` revokes a `superadmin`'s key"));
        }
        let references = self.store.delete_key(&key).await?;
        self.credentials
            .forget_holder(&key.identity.holder().to_string());
        self.credentials.kms.destroy(&references).await
    }
}

/// Its `auth` stays the same through a rotation, so that its credentials and idempotency keys do.
fn admin_key_name(number: i64) -> String {
    format!("key:{ADMIN_KEY_ID}-{number}")
}

/// With another name or fewer groups, a narrow key could step out from under a rule, or approve its own call.
fn groups_of(new: &NewKey, maker: &Identity) -> Result<Arc<[Group]>> {
    let asked = new.groups.as_ref().map(BTreeSet::from_iter);
    if !maker.is_narrow() {
        let asked = asked.unwrap_or_default();
        check_length("groups", asked.len())?;
        return Ok(asked.into_iter().cloned().collect());
    }
    if new.user != maker.user || asked.is_some_and(|asked| asked != maker.groups.iter().collect()) {
        return Err(Code::Forbidden.because(format!(
            "a key that is bound to a project or to some tools makes keys only for its own user, `{}`, with all its groups",
            maker.user
        )));
    }
    Ok(Arc::clone(&maker.groups))
}

fn offboarded() -> Error {
    Code::Unauthenticated.because("this token was issued before its user was off-boarded")
}

fn unknown_key() -> Error {
    Code::Unauthenticated.because("this key is unknown or has been revoked")
}

fn stored_key_id(identity: &Identity) -> Option<&str> {
    identity.key_id().filter(|id| *id != ADMIN_KEY_ID)
}

pub(crate) async fn is_revoked(store: &KeyStore, identity: &Identity) -> Result<bool> {
    if let Some(id) = &identity.grant {
        return Ok(!store
            .grant(id)
            .await?
            .is_some_and(|grant| grant.still_proves(identity)));
    }
    match stored_key_id(identity) {
        Some(id) => Ok(store.key_by_id(id).await?.is_none()),
        None if identity.issued_at_ms.is_some() => Ok(store
            .offboarded_at_ms(&identity.org, &identity.user)
            .await?
            >= identity.issued_at_ms),
        None => Ok(false),
    }
}

fn check_not_expired(identity: &Identity) -> Result<()> {
    let Some(expiry_ms) = identity.expires_at_ms else {
        return Ok(());
    };
    let expired_for_ms = time::now_ms().saturating_sub(expiry_ms);
    match identity.key_id() {
        Some(_) if expired_for_ms >= 0 => {
            Err(Code::Unauthenticated.because("this key has expired: ask an admin for a new one"))
        }
        // A token's own check counts in whole seconds, and this one must not be stricter.
        None if time::to_seconds(expired_for_ms) > oidc::LEEWAY_SECONDS.cast_signed() => {
            Err(Code::Unauthenticated.because("this token has expired"))
        }
        _ => Ok(()),
    }
}

fn is_visible_to(admin: &Admin, key: &Key) -> bool {
    let own_project = &admin.identity().project;
    (admin.is_super_admin() || key.identity.org == *admin.org())
        && (own_project.is_none() || key.identity.project == *own_project)
        && admin.identity().has_tools_of(&key.identity)
}
