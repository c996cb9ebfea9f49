//! The authorization code flow. Its `state` is good once, for ten minutes, and for the caller who began it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use oauth2::basic::BasicClient;
use oauth2::{AuthUrl, ClientId, CsrfToken, PkceCodeChallenge, Scope};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolbay_model::{
    BearerChallenge, Caller, Code, Digest, Error, GrantType, Identity, Install, InstallId, Origin,
    Result, boxed, excerpt, parse_url,
};

use super::client::Registration;
use super::confirmation::GrantedSignIn;
use super::discovery::Discovered;
use super::tokens::{Exchange, TokenError};
use super::{Client, TokenGrant, failed};
use crate::credentials::CLIENT;
use crate::{OAuth, PreparedInstall, Serving};

pub(super) const LIFETIME: Duration = Duration::from_secs(600);
const OFFLINE: &str = "offline_access";

/// Who wants to sign in, and for what.
#[derive(Clone, Serialize, Deserialize)]
pub struct SignInIntent {
    pub identity: Identity,
    pub install: InstallId,
    pub serving: Serving,
    pub challenge: Option<BearerChallenge>,
    pub way_back: WayBack,
}

/// How a sign-in can be finished without its code being typed.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct WayBack {
    /// The digest of the cookie that the caller was given.
    pub cookie: Option<String>,
    /// Where the caller listens for the code, on their own machine.
    pub loopback_port: Option<u16>,
}

/// What a browser shows of whose it is. Most show nothing.
pub struct Browser {
    /// From a trusted gateway, or a key.
    pub identity: Option<Identity>,
    /// Who is signed in to the console in it.
    pub session: Option<Identity>,
    /// Who last let a client in with it. It cannot sign out, so it proves only whose the browser is, and never whose it is not.
    pub consenter: Option<Identity>,
    /// The digest of its cookie.
    pub cookie: Option<String>,
}

/// A sign-in that waits for its callback.
#[derive(Serialize, Deserialize)]
pub struct SignInFlow {
    pub intent: SignInIntent,
    grant: TokenGrant,
    verifier: String,
    redirect_url: String,
    /// Empty when an admin gave the endpoints and no issuer.
    issuer: String,
    promises_issuer: bool,
    /// The install's when the sign-in began.
    origins: BTreeSet<Origin>,
}

/// What the authorization server sends the browser back with.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Callback {
    state: String,
    code: Option<String>,
    iss: Option<String>,
    error: Option<String>,
    /// From the address that it came to. `None` for the one that servers share.
    #[serde(skip)]
    pub server_tag: Option<String>,
}

fn stale() -> Error {
    Code::InvalidRequest
        .because("this sign-in has expired, was used or was replaced by a later one: begin again")
}

fn link_binding() -> Digest {
    Digest::of("sign-in link")
}

impl SignInIntent {
    /// Gives whether the browser has proved to be the caller's, and refuses one that is somebody else's.
    pub fn judge_browser(&self, browser: &Browser) -> Result<bool> {
        let is_the_caller = |visitor: &Identity| visitor.holder() == self.identity.holder();
        // The holder of a key may well be signed in to the console too.
        let session = browser
            .session
            .as_ref()
            .filter(|_| self.identity.is_person());
        match browser.identity.as_ref().or(session) {
            Some(visitor) if is_the_caller(visitor) => Ok(true),
            Some(_) => {
                Err(Code::Forbidden.because("somebody else began this sign-in: begin your own"))
            }
            None => Ok(browser.consenter.as_ref().is_some_and(is_the_caller)
                || (browser.cookie.is_some() && browser.cookie == self.way_back.cookie)),
        }
    }

    pub(super) fn holder(&self, install: &Install) -> Result<String> {
        self.serving
            .holder(&self.identity.clone().at_home(), install)
    }
}

impl OAuth {
    /// Nothing is asked of anybody until the link is followed.
    pub(super) fn sign_in_link(
        &self,
        caller: &Caller,
        install: &Install,
        challenge: Option<BearerChallenge>,
    ) -> Result<String> {
        let intent = SignInIntent {
            identity: caller.identity().clone(),
            install: install.id.clone(),
            serving: Serving::default(),
            challenge,
            way_back: WayBack::default(),
        };
        let ticket = self
            .credentials
            .kms
            .wrap_as_text(link_binding(), &intent, LIFETIME)?;
        Ok(format!("{}?ticket={}", self.urls.start(), ticket))
    }

    pub fn intent_of_link(&self, ticket: &str) -> Result<SignInIntent> {
        self.credentials
            .kms
            .unwrapped_text(link_binding(), ticket)
            .ok_or_else(stale)
    }

    /// `install` is the intent's, as it is now. Gives it back if the caller may still sign in to it.
    #[boxed]
    pub async fn check_intent(
        &self,
        intent: &SignInIntent,
        install: Option<Install>,
    ) -> Result<Install> {
        let install =
            install.filter(|install| install.shared || install.org == intent.identity.org);
        let install = install.ok_or_else(stale)?;
        if self.credentials.is_revoked(&intent.identity).await? {
            return Err(stale());
        }
        intent.holder(&install)?;
        Ok(install)
    }

    /// Gives the authorization server's URL, for the caller to open.
    #[boxed]
    pub async fn begin_sign_in(&self, intent: SignInIntent, install: &Install) -> Result<String> {
        if install
            .settings
            .oauth
            .as_ref()
            .is_some_and(|oauth| oauth.grant == GrantType::ClientCredentials)
        {
            return Err(Code::Conflict.because(format!(
                "`{}` uses client credentials, so nobody signs in",
                install.name
            )));
        }
        let found = self.discover(install, intent.challenge.as_ref()).await?;
        // Some servers do PKCE without saying so.
        let methods = &found.server.code_challenge_methods_supported;
        if !methods.is_empty() && !methods.iter().any(|method| method == "S256") {
            return Err(failed(
                "the authorization server does not offer PKCE with S256",
            ));
        }
        let endpoint = parse_url(&found.server.authorization_endpoint)
            .map_err(|_| failed("the authorization server has no page to sign in at"))?;
        let Registration {
            client,
            redirect_url,
        } = self.client_at(install, &found.server).await?;
        let scopes = self
            .scopes_to_ask(&intent, install, &found, &client)
            .await?;

        let (proof, verifier) = PkceCodeChallenge::new_random_sha256();
        let asker = BasicClient::new(ClientId::new(client.id.clone()))
            .set_auth_uri(AuthUrl::from_url(endpoint));
        let mut request = asker
            .authorize_url(CsrfToken::new_random)
            .set_pkce_challenge(proof)
            .add_scopes(scopes.iter().cloned().map(Scope::new))
            .add_extra_param("redirect_uri", redirect_url.clone());
        if let Some(resource) = found.resource.clone() {
            request = request.add_extra_param("resource", resource);
        }
        if scopes.contains(OFFLINE) {
            request = request.add_extra_param("prompt", "consent");
        }
        let (mut url, state) = request.url();
        if let Some(oauth) = &install.settings.oauth {
            let mut pairs = url.query_pairs().into_owned().collect();
            oauth.edit_parameters(&mut pairs, |_| true);
            url.query_pairs_mut().clear().extend_pairs(pairs);
        }

        let flow = SignInFlow {
            intent,
            grant: TokenGrant {
                client,
                resource: found.resource,
                scopes: scopes.into_iter().collect(),
                refresh_token: None,
                expires_at_ms: None,
            },
            verifier: verifier.into_secret(),
            redirect_url,
            issuer: found.server.issuer,
            promises_issuer: found.server.authorization_response_iss_parameter_supported,
            origins: install.api_origins(),
        };
        self.keep_step(
            &flow.intent.identity.holder().to_string(),
            install,
            Digest::of(state.secret()),
            &flow,
        )
        .await?;
        Ok(url.into())
    }

    /// What the upstream asks for, with what an earlier sign-in of the same holder was given.
    async fn scopes_to_ask(
        &self,
        intent: &SignInIntent,
        install: &Install,
        found: &Discovered,
        client: &Client,
    ) -> Result<BTreeSet<String>> {
        let mut scopes: BTreeSet<_> = found.scopes.iter().cloned().collect();
        if let Some(challenge) = &intent.challenge {
            scopes.extend(challenge.scopes.iter().cloned());
        }
        if let Some(row) = self
            .credentials
            .store
            .credential(&install.id, &intent.holder(install)?)
            .await?
            && let Ok(material) = self.credentials.material(install, &row).await
            && let Some(earlier) = material.grant
            && earlier.client.server == client.server
        {
            scopes.extend(earlier.scopes);
        }
        // Alone, it would replace the server's default scopes.
        if !scopes.is_empty()
            && found
                .server
                .scopes_supported
                .iter()
                .any(|scope| scope == OFFLINE)
        {
            scopes.insert(OFFLINE.to_owned());
        }
        Ok(scopes)
    }

    /// Each flow is given once.
    #[boxed]
    pub async fn take_flow(&self, callback: &Callback) -> Result<SignInFlow> {
        self.take_step(Digest::of(&callback.state))
            .await?
            .ok_or_else(stale)
    }

    /// Trades the callback's code for a token.
    #[boxed]
    pub async fn redeem(
        self: &Arc<Self>,
        prepared: &PreparedInstall,
        flow: SignInFlow,
        callback: Callback,
    ) -> Result<GrantedSignIn> {
        let install = &prepared.install;
        // RFC 9207 has this compared as plain text with the issuer as its own metadata spells it.
        let is_another_issuer_s = match callback.iss {
            Some(named) => !flow.issuer.is_empty() && named != flow.issuer,
            None => flow.promises_issuer,
        };
        let came_elsewhere =
            self.urls.callback(callback.server_tag.as_deref()) != flow.redirect_url;
        if is_another_issuer_s || came_elsewhere {
            return Err(failed(
                "the answer is not from the authorization server that was asked",
            ));
        }
        let (Some(code), None) = (callback.code, &callback.error) else {
            let cause = excerpt(&callback.error.unwrap_or_default(), 64);
            return Err(Code::Forbidden.because(format!("the sign-in was not granted: {cause:?}")));
        };

        let exchange = Exchange::Code {
            code,
            verifier: flow.verifier,
            redirect_url: flow.redirect_url,
        };
        let issued = self.exchange(prepared, flow.grant, exchange).await;
        if let Err(TokenError::InvalidClient { .. }) = issued {
            // The next sign-in registers anew.
            let _ = self.credentials.discard_current(install, CLIENT).await?;
        }
        let issued = issued.map_err(TokenError::into_error)?;

        Ok(GrantedSignIn {
            intent: flow.intent,
            origins: flow.origins,
            renew_at_ms: issued.renew_at_ms,
            material: issued.material,
        })
    }
}
