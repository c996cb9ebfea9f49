//! Gives an install a credential, by hand or by a sign-in, and lists it again when that may change its tools.

use std::sync::Arc;

use serde_json::{Value, json};
use toolbay_auth::{
    Browser, Callback, CredentialRequest, Credentials, ListingImpact, OAuth, Serving, SignInFlow,
    SignInIntent, WayBack,
};
use toolbay_ledger::{ChangeNote, RecordOutcome, Records};
use toolbay_limits::SlotPool;
use toolbay_model::{Caller, Error, Identity, Install, Outcome, Result, Slug, boxed};
use toolbay_store::InstallStore;

use crate::refresh::BRIEF_WAIT;
use crate::sessions::Sessions;
use crate::{InstallReport, Installs, Listings, PreparedInstalls};

/// A sign-in whose browser has come back.
pub struct SignedIn {
    pub intent: SignInIntent,
    pub source: Slug,
    pub install: Slug,
    /// Set while it waits for its caller to give this.
    pub code: Option<String>,
}

pub struct InstallCredentials {
    pub(crate) store: InstallStore,
    pub(crate) installs: Arc<Installs>,
    pub(crate) listings: Arc<Listings>,
    pub(crate) prepared: Arc<PreparedInstalls>,
    pub(crate) credentials: Arc<Credentials>,
    pub(crate) sessions: Arc<Sessions>,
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
        let prepared = self.prepared.read(install).await?;
        let open = self.sessions.open_of(&prepared.install, Some(caller)).await;
        let impact = self.credentials.put(caller, &prepared, request).await?;
        self.sessions.end_those_out_of_reach(open);
        let install = prepared.install;
        self.list_again_if(impact, &install).await?;
        self.report_after_change(caller, install).await
    }

    #[boxed]
    pub async fn lend(
        &self,
        caller: &Caller,
        install: Install,
        lend: bool,
    ) -> Result<InstallReport> {
        let own = self.credentials.own(caller, &install).await?;
        self.credentials.lend(caller, &install, lend).await?;
        if own.is_some_and(|own| own.lent != lend) {
            self.list_again_if(ListingImpact::ListAgain, &install)
                .await?;
        }
        self.report_after_change(caller, install).await
    }

    /// A change of credential may have had the install listed again.
    #[boxed]
    pub async fn report_after_change(
        &self,
        caller: &Caller,
        install: Install,
    ) -> Result<InstallReport> {
        let listed = self.store.install_by_id(&install.id).await?;
        let listed = listed.filter(|listed| listed.shared || listed.org == *caller.org());
        self.installs
            .report_on(caller, listed.unwrap_or(install))
            .await
    }

    /// Deletes the caller's own credential or, with `of_org`, the org's sign-in. Gives why its token
    /// could not also be revoked upstream.
    #[boxed]
    pub async fn delete(
        &self,
        caller: &Caller,
        install: Install,
        of_org: bool,
    ) -> Result<Option<Error>> {
        if of_org {
            self.check_may_act_for_org(caller.identity(), &install)
                .await?;
        }
        // Read first, so that an edit meanwhile cannot leave a deleted token unrevoked.
        let prepared = self.prepared.read(install).await?;
        let install = &prepared.install;
        let open = self
            .sessions
            .open_of(install, (!of_org).then_some(caller))
            .await;
        let (impact, token) = self.credentials.delete(caller, install, of_org).await?;
        self.sessions.end_those_out_of_reach(open);
        if impact == ListingImpact::ListAgain {
            self.listings.refresh_now(&install.id).await?;
        }
        Ok(self.oauth.revoke(&prepared, token).await.err())
    }

    /// Gives the authorization server's URL, for the caller to open.
    #[boxed]
    pub async fn authorize(
        &self,
        caller: &Caller,
        install: Install,
        serving: Serving,
        way_back: WayBack,
    ) -> Result<String> {
        let intent = SignInIntent {
            identity: caller.identity().clone(),
            install: install.id,
            serving,
            challenge: install.needs.challenge,
            way_back,
        };
        self.begin_sign_in(intent).await
    }

    /// Gives the authorization server's URL.
    #[boxed]
    pub async fn follow_sign_in_link(&self, ticket: &str, browser: &Browser) -> Result<String> {
        let intent = self.oauth.intent_of_link(ticket)?;
        intent.judge_browser(browser)?;
        self.begin_sign_in(intent).await
    }

    /// The callback comes with no caller, so its record is made here, in the name of whoever began the sign-in.
    #[boxed]
    pub async fn finish_sign_in(
        self: &Arc<Self>,
        callback: Callback,
        browser: Browser,
        request_id: Arc<str>,
    ) -> Result<SignedIn> {
        let flow = self.oauth.take_flow(&callback).await?;
        let install = self.install_of(&flow.intent).await?;
        let intent = flow.intent.clone();
        let caller = intent.identity.clone().at_home();
        let service = Arc::clone(self);
        let redeemed = install.clone();
        let change = async move {
            let code = service.redeem(redeemed, flow, callback, &browser).await?;
            let details = json!({ "awaitsCode": code.is_some() });
            Ok((code, details))
        };
        let code = self
            .on_record(&caller, request_id, "credentials.sign_in", &install, change)
            .await?;
        Ok(SignedIn {
            intent,
            source: install.source.name,
            install: install.name,
            code,
        })
    }

    /// Finishes the caller's sign-in that waits for that code, and gives whom it serves.
    #[boxed]
    pub async fn confirm_sign_in(
        &self,
        caller: &Caller,
        install: &Install,
        code: &str,
    ) -> Result<Serving> {
        let granted = self
            .oauth
            .take_held_sign_in(caller.identity(), install, code)
            .await?;
        // A token may have lost a role since it began the sign-in.
        let intent = SignInIntent {
            identity: caller.identity().clone(),
            ..granted.intent.clone()
        };
        let install = self.install_of(&intent).await?;
        let impact = self.oauth.adopt_sign_in(&install, &granted).await?;
        self.list_again_if(impact, &install).await?;
        Ok(intent.serving)
    }

    /// For a request that no route records.
    #[boxed]
    pub async fn confirm_sign_in_on_record(
        self: &Arc<Self>,
        caller: &Caller,
        request_id: Arc<str>,
        install: Install,
        code: String,
    ) -> Result<()> {
        let service = Arc::clone(self);
        let confirmer = caller.clone();
        let confirmed = install.clone();
        let change = async move {
            let serving = service
                .confirm_sign_in(&confirmer, &confirmed, &code)
                .await?;
            Ok(((), json!({ "org": serving.org })))
        };
        self.on_record(caller, request_id, "credentials.confirm", &install, change)
            .await
    }

    /// `change` also gives the record's details.
    async fn on_record<T: Send + 'static>(
        &self,
        caller: &Caller,
        request_id: Arc<str>,
        action: &'static str,
        install: &Install,
        change: impl Future<Output = Result<(T, Value)>> + Send + 'static,
    ) -> Result<T> {
        let resource = format!("{}/{}", install.source.name, install.name);
        let recorded = Box::pin(async move {
            match change.await {
                Ok((value, details)) => {
                    let details = details.as_object().cloned().unwrap_or_default();
                    let note = ChangeNote {
                        resource: None,
                        details,
                    };
                    (Ok(value), RecordOutcome::answered(Outcome::Ok, 200), note)
                }
                Err(error) => {
                    let outcome = RecordOutcome::refused(error.code);
                    (Err(error), outcome, ChangeNote::default())
                }
            }
        });
        self.records
            .record_change(caller, request_id, action, &resource, recorded)
            .await?
    }

    async fn begin_sign_in(&self, intent: SignInIntent) -> Result<String> {
        let install = self.install_of(&intent).await?;
        let _slot = self.edit_slots.take(&intent.identity.org).await?;
        self.oauth.begin_sign_in(intent, &install).await
    }

    /// Gives a code when the browser has not proved to be the caller's.
    #[boxed]
    async fn redeem(
        &self,
        install: Install,
        flow: SignInFlow,
        callback: Callback,
        browser: &Browser,
    ) -> Result<Option<String>> {
        let is_callers = flow.intent.judge_browser(browser)?;
        let prepared = self.prepared.read(install).await?;
        let install = &prepared.install;
        let granted = self.oauth.redeem(&prepared, flow, callback).await?;
        if !is_callers {
            return self.oauth.hold_sign_in(install, &granted).await.map(Some);
        }
        let impact = self.oauth.adopt_sign_in(install, &granted).await?;
        self.list_again_if(impact, install).await?;
        Ok(None)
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
