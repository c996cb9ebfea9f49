//! Reading and changing an org's policy.

use std::sync::Arc;

use toolbay_limits::{Cache, Caches, Weigh};
use toolbay_model::policy::{Editor, Policy, PolicyRequest};
use toolbay_model::{Admin, Caller, Code, OrgId, Result, boxed};
use toolbay_store::{PolicyStore, Revisions};

pub struct CurrentPolicy {
    revision: i64,
    pub policy: Policy,
}

impl Weigh for CurrentPolicy {
    fn heap_bytes(&self) -> usize {
        256 * (self.policy.budgets.len() + self.policy.rate_limits.len())
    }
}

pub struct Policies {
    store: PolicyStore,
    cache: Cache<OrgId, CurrentPolicy>,
}

impl Policies {
    pub fn new(store: PolicyStore, caches: &Caches) -> Arc<Self> {
        Arc::new(Self {
            store,
            cache: caches.make("policies", 128),
        })
    }

    #[boxed]
    pub async fn get(&self, caller: &Caller, org: Option<&OrgId>) -> Result<Policy> {
        Ok(self.store.policy(caller.org_asked(org)?).await?)
    }

    #[boxed]
    pub async fn put(
        &self,
        admin: &Admin,
        org: Option<&OrgId>,
        asked: PolicyRequest,
    ) -> Result<Policy> {
        check_may_change(admin)?;
        let editor = editor_of(admin, org);
        let replace = |current: &Policy| {
            admin
                .expects
                .check("the policy", Some(toolbay_model::Tag::of(current)))?;
            current.replaced_by(asked, editor)
        };
        self.store
            .change_policy(admin.org_asked(org)?, replace)
            .await
    }

    /// At least as new as `revisions`.
    pub async fn at(&self, org: &OrgId, revisions: Revisions) -> Result<Arc<CurrentPolicy>> {
        let revision = revisions.own.any;
        if let Some(current) = self.cache.get(org)
            && current.revision == revision
        {
            return Ok(current);
        }
        let policy = self.store.policy(org).await?;
        Ok(self
            .cache
            .insert(org.clone(), CurrentPolicy { revision, policy }))
    }
}

pub(crate) fn check_may_change(admin: &Admin) -> Result<()> {
    if admin.identity().is_narrow() {
        return Err(Code::Forbidden.because(
            "the policy is the whole org's, and this key is bound to one project or to some tools",
        ));
    }
    Ok(())
}

pub(crate) fn editor_of(admin: &Admin, named_org: Option<&OrgId>) -> Editor {
    match named_org {
        _ if !admin.is_super_admin() => Editor::Admin,
        Some(_) => Editor::Operator,
        None => Editor::SuperAdmin,
    }
}
