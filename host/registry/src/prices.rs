//! What an org's tools cost.

use std::collections::BTreeMap;
use std::sync::Arc;

use toolbay_ledger::Payments;
use toolbay_model::{
    Admin, Caller, Code, Install, Price, Result, Tag, ToolName, boxed, take_winner,
};
use toolbay_store::{Candidate, InstallStore};

pub struct Prices {
    pub(crate) store: InstallStore,
    pub(crate) payments: Arc<Payments>,
}

impl Prices {
    #[boxed]
    pub async fn list(&self, caller: &Caller) -> Result<BTreeMap<ToolName, Price>> {
        Ok(self.store.prices(caller.org()).await?)
    }

    /// `None` makes the tool free. Gives the install that the price belongs to.
    #[boxed]
    pub async fn set(
        &self,
        admin: &Admin,
        name: &ToolName,
        price: Option<&Price>,
    ) -> Result<Install> {
        let candidates = self.store.candidates(admin.org(), name).await?;
        let install = self.owner(admin, name, candidates, price)?;
        let only_project = admin.identity().project.as_ref();
        let is_expected = |current: Option<&Price>| {
            admin
                .expects
                .check(format_args!("the price of `{name}`"), current.map(Tag::of))
        };
        self.store
            .set_price(&install, name, price, only_project, is_expected)
            .await?;
        Ok(install)
    }

    /// The one of the name's candidates that gets the price, if this admin may set it.
    pub fn owner(
        &self,
        admin: &Admin,
        name: &ToolName,
        mut candidates: Vec<Candidate>,
        price: Option<&Price>,
    ) -> Result<Install> {
        if candidates.is_empty() {
            return Err(Code::UnknownTool
                .because(format!("your org has no tool `{name}` to put a price on")));
        }
        candidates.retain(|candidate| candidate.install.org == *admin.org());
        let Some(own) = take_winner(&mut candidates, |candidate| {
            candidate.tool.listed.precedence(&candidate.install)
        }) else {
            return Err(Code::Forbidden.because(format!(
                "`{name}` is another org's, and only its owner sets its price"
            )));
        };
        own.install.check_may_change(admin)?;
        if let Some(price) = price {
            self.payments.check_price(price)?;
        }
        Ok(own.install)
    }
}
