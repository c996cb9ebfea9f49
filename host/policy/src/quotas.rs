//! Reading and setting how much an org may store.

use std::collections::BTreeMap;
use std::sync::Arc;

use toolbay_model::quota::Quota;
use toolbay_model::{Caller, OrgId, Result, SuperAdmin, boxed};
use toolbay_store::{Holdings, QuotaStore, QuotaUse};

pub struct OrgQuotas {
    store: QuotaStore,
}

impl OrgQuotas {
    pub fn new(store: QuotaStore) -> Arc<Self> {
        Arc::new(Self { store })
    }

    #[boxed]
    pub async fn report(&self, caller: &Caller, org: Option<&OrgId>) -> Result<Vec<QuotaUse>> {
        Ok(self.store.use_of(caller.org_asked(org)?).await?)
    }

    #[boxed]
    pub async fn holdings_of_orgs(&self, _: &SuperAdmin) -> Result<Vec<(OrgId, Holdings)>> {
        Ok(self.store.holdings_of_orgs().await?)
    }

    /// A quota that is not named stays as it is, and `None` puts one back to its default.
    #[boxed]
    pub async fn set(
        &self,
        operator: &SuperAdmin,
        org: Option<&OrgId>,
        changes: &BTreeMap<Quota, Option<usize>>,
    ) -> Result<()> {
        let changes: Vec<_> = changes.clone().into_iter().collect();
        Ok(self.store.set(operator.org_asked(org)?, &changes).await?)
    }
}
