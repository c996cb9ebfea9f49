//! Gives an install a credential, by hand or by a sign-in, and lists it again when that may change its tools.

use std::sync::Arc;

use toolbay_auth::{
    Callback, CredentialRequest, Credentials, ListingImpact, OAuth, Serving, SignInFlow,
    SignInIntent,
};
use toolbay_ledger::{ChangeNote, RecordOutcome, Records};
use toolbay_limits::SlotPool;
use toolbay_model::{Caller, Identity, Install, Outcome, Result, Slug, boxed};
use toolbay_store::InstallStore;

use crate::refresh::BRIEF_WAIT;
use crate::{InstallReport, Installs, Listings, PreparedInstalls};

pub struct SignedIn {
    pub identity: Identity,
    pub install: Slug,
    pub serving: Serving,
}

pub struct InstallCredentials {
    pub(crate) store: InstallStore,
    pub(crate) installs: Arc<Installs>,
    pub(crate) listings: Arc<Listings>,
    pub(crate) prepared: Arc<PreparedInstalls>,
    pub(crate) credentials: Arc<Credentials>,
    pub(crate) oauth: Arc<OAuth>,
    pub(crate) records: Arc<Records>,
    pub(crate) edit_slots: Arc<SlotPool>,
}

impl InstallCredentials {
    /// Stores the caller's own secrets for the install.
    #[boxed]
    pub async fn put(
        &self,
        caller: &Caller,
        install: Install,
        request: CredentialRequest,
    ) -> Result<InstallReport> {
        let impact = self.credentials.put(caller, &install, request).await?;
        self.list_again_if(impact, &install).await?;
        let listed = self.store.install_by_id(&install.id).await?;
        let listed = listed.filter(|listed| listed.shared || listed.org == *caller.org());
        self.installs
            .report_on(caller, listed.unwrap_or(install))
            .await
    }

    /// Deletes the caller's own credential or, with `of_org`, the org's sign-in.
    #[boxed]
    pub async fn delete(&self, caller: &Caller, install: Install, of_org: bool) -> Result<()> {
        if of_org {
            self.check_may_act_for_org(caller.identity(), &install)
                .await?;
        }
        if self.credentials.delete(caller, &install, of_org).await? == ListingImpact::ListAgain {
            self.listings.refresh_now(&install.id).await?;
        }
        Ok(())
    }

    /// Gives the authorization server's URL, for the caller to open.
    #[boxed]
    pub async fn authorize(
        &self,
        caller: &Caller,
        install: Install,
        serving: Serving,
    ) -> Result<String> {
        let intent = SignInIntent {
            identity: caller.identity().clone(),
            install: install.id,
            serving,
            challenge: install.needs.challenge,
        };
        self.begin_sign_in(intent).await
    }

    /// Gives the authorization server's URL. `visitor` is who the browser says that it is, if it does.
    #[boxed]
    pub async fn follow_sign_in_link(
        &self,
        ticket: &str,
        visitor: Option<&Identity>,
    ) -> Result<String> {
        let intent = self.oauth.intent_of_link(ticket)?;
        intent.check_visitor(visitor)?;
        self.begin_sign_in(intent).await
    }

    /// The callback comes with no caller, so its record is made here, in the name of whoever began the sign-in.
    #[boxed]
    pub async fn finish_sign_in(
        self: &Arc<Self>,
        callback: Callback,
        visitor: Option<Identity>,
        request_id: Arc<str>,
    ) -> Result<SignedIn> {
        let flow = self.oauth.take_flow(&callback).await?;
        let install = self.install_of(&flow.intent).await?;
        let signed_in = SignedIn {
            identity: flow.intent.identity.clone(),
            install: install.name.clone(),
            serving: flow.intent.serving,
        };
        let caller = signed_in.identity.clone().at_home();
        let resource = format!("{}/{}", install.source.name, install.name);

        let service = Arc::clone(self);
        let change = async move {
            let redeemed = service.redeem(install, flow, callback, visitor).await;
            let outcome = match &redeemed {
                Ok(()) => RecordOutcome::answered(Outcome::Ok, 200),
                Err(error) => RecordOutcome::refused(error.code),
            };
            (redeemed, outcome, ChangeNote::default())
        };
        self.records
            .record_change(
                &caller,
                request_id,
                "credentials.sign_in",
                &resource,
                Box::pin(change),
            )
            .await??;
        Ok(signed_in)
    }

    async fn begin_sign_in(&self, intent: SignInIntent) -> Result<String> {
        let install = self.install_of(&intent).await?;
        let _slot = self.edit_slots.take(&intent.identity.org).await?;
        self.oauth.begin_sign_in(intent, &install).await
    }

    #[boxed]
    async fn redeem(
        &self,
        install: Install,
        flow: SignInFlow,
        callback: Callback,
        visitor: Option<Identity>,
    ) -> Result<()> {
        flow.intent.check_visitor(visitor.as_ref())?;
        let prepared = self.prepared.read(install).await?;
        let impact = self.oauth.finish_sign_in(&prepared, flow, callback).await?;
        self.list_again_if(impact, &prepared.install).await
    }

    /// The install that a sign-in is for, if its caller still may.
    async fn install_of(&self, intent: &SignInIntent) -> Result<Install> {
        let install = self.store.install_by_id(&intent.install).await?;
        let install = self.oauth.check_intent(intent, install).await?;
        if intent.serving.org {
            self.check_may_act_for_org(&intent.identity, &install)
                .await?;
        }
        Ok(install)
    }

    /// The org's sign-in serves every project, so it is changed like the install itself.
    async fn check_may_act_for_org(&self, identity: &Identity, install: &Install) -> Result<()> {
        // Another org's install is refused with the credential, and its use is not to be told.
        if install.org != identity.org {
            return Ok(());
        }
        let admin = identity.clone().at_home().into_admin()?;
        self.installs.gate.check_may_change(&admin, install).await
    }

    async fn list_again_if(&self, impact: ListingImpact, install: &Install) -> Result<()> {
        match impact {
            ListingImpact::ListAgain => {
                self.listings
                    .refresh_on_request(install, Some(BRIEF_WAIT))
                    .await
            }
            ListingImpact::None => Ok(()),
        }
    }
}
