//! Reading and changing an org's policy.

use std::sync::Arc;

use toolbay_model::policy::Policy;
use toolbay_model::{Admin, Caller, Code, OrgId, Result};
use toolbay_store::Revisions;

use crate::Plane;
use crate::cache::Weigh;

pub(crate) struct Current {
    revision: i64,
    pub policy: Policy,
}

impl Weigh for Current {
    fn bytes(&self) -> usize {
        128 * (self.policy.budgets.len() + self.policy.rate_limits.len())
    }
}

impl Plane {
    pub async fn policy(&self, caller: &Caller, org: Option<&OrgId>) -> Result<Policy> {
        Ok(self.registry().policy(caller.whose(org)?).await?)
    }

    pub async fn put_policy(
        &self,
        admin: &Admin,
        org: Option<&OrgId>,
        asked: Policy,
    ) -> Result<Policy> {
        if admin.identity().project.is_some() {
            return Err(Code::Forbidden
                .because("the policy is the whole org's, and this key is bound to one project"));
        }
        let replace = |current: &Policy| current.replaced_by(asked, admin.is_super_admin());
        self.registry()
            .change_policy(admin.whose(org)?, replace)
            .await?
    }

    pub(crate) async fn policy_at(
        &self,
        org: &OrgId,
        revisions: Revisions,
    ) -> Result<Arc<Current>> {
        let [revision, _] = revisions.any;
        match self
            .caches
            .policies
            .get(org)
            .filter(|current| current.revision == revision)
        {
            Some(current) => Ok(current),
            None => Ok(self.caches.policies.insert(
                org.clone(),
                Current {
                    revision,
                    policy: self.registry().policy(org).await?,
                },
            )),
        }
    }
}
