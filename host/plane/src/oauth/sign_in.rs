//! The authorization code flow. Its `state` is good once, for ten minutes, and for the caller who began it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use oauth2::basic::BasicClient;
use oauth2::{AuthUrl, ClientId, CsrfToken, PkceCodeChallenge, Scope};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolbay_model::{
    Caller, Challenge, Code, Digest, Error, GrantType, Identity, Install, InstallId, Origin,
    Outcome, Result, Slug, excerpt, parse_url,
};
use toolbay_store::CredentialRow;

use super::tokens::Exchange;
use super::{Grant, failed};
use crate::credentials::{CLIENT, Serving, new_row};
use crate::installs::EDIT_WAIT;
use crate::{Note, Plane, Verdict};

const LIFETIME: Duration = Duration::from_secs(600);
const OFFLINE: &str = "offline_access";

#[derive(Serialize, Deserialize)]
struct Intent {
    identity: Identity,
    install: InstallId,
    serving: Serving,
    challenge: Option<Challenge>,
}

#[derive(Serialize, Deserialize)]
struct Flow {
    intent: Intent,
    grant: Grant,
    verifier: String,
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
}

pub struct SignedIn {
    pub identity: Identity,
    pub install: Slug,
    pub serving: Serving,
}

fn stale() -> Error {
    Code::InvalidRequest
        .because("this sign-in has expired, was used or was replaced by a later one: begin again")
}

fn link_binding() -> Digest {
    Digest::of("sign-in link")
}

/// A browser mostly brings no identity. One that does must bring that of the caller who began.
fn check_visitor(intent: &Intent, visitor: Option<&Identity>) -> Result<()> {
    if visitor.is_some_and(|visitor| visitor.holder() != intent.identity.holder()) {
        return Err(Code::Forbidden.because("somebody else began this sign-in: begin your own"));
    }
    Ok(())
}

impl Plane {
    /// Gives the authorization server's URL, for the caller to open.
    pub async fn authorize(
        &self,
        caller: &Caller,
        install: Install,
        serving: Serving,
    ) -> Result<String> {
        self.begin(Intent {
            identity: caller.identity().clone(),
            install: install.id,
            serving,
            challenge: install.needs.challenge,
        })
        .await
    }

    /// Nothing is asked of anybody until it is followed.
    pub(crate) fn sign_in_link(
        &self,
        caller: &Caller,
        install: &Install,
        challenge: Option<Challenge>,
    ) -> Result<String> {
        let intent = Intent {
            identity: caller.identity().clone(),
            install: install.id.clone(),
            serving: Serving::default(),
            challenge,
        };
        let ticket =
            BASE64_URL_SAFE_NO_PAD.encode(self.kms.wrap(link_binding(), &intent, LIFETIME)?);
        Ok(format!(
            "{}/v1/tools/oauth/start?ticket={ticket}",
            self.face.url
        ))
    }

    /// Gives the authorization server's URL.
    pub async fn follow_sign_in_link(
        &self,
        ticket: &str,
        visitor: Option<&Identity>,
    ) -> Result<String> {
        let intent = self
            .kms
            .unwrapped(
                link_binding(),
                &BASE64_URL_SAFE_NO_PAD.decode(ticket).unwrap_or_default(),
            )
            .ok_or_else(stale)?;
        check_visitor(&intent, visitor)?;
        self.begin(intent).await
    }

    /// Gives the install and the credential's holder, if the caller still may.
    async fn vet(&self, intent: &Intent) -> Result<(Install, String)> {
        let install = self
            .registry()
            .install_by_id(&intent.install)
            .await?
            .filter(|install| install.shared || install.org == intent.identity.org);
        let install = install.ok_or_else(stale)?;
        if self.is_revoked(&intent.identity).await? {
            return Err(stale());
        }
        let holder = intent
            .serving
            .check(&intent.identity.clone().at_home(), &install)?;
        Ok((install, holder))
    }

    async fn begin(&self, intent: Intent) -> Result<String> {
        let (install, holder) = self.vet(&intent).await?;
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
        let _slot = self
            .admission
            .edits
            .enter(&intent.identity.org, EDIT_WAIT)
            .await?;
        let found = self.discover(&install, intent.challenge.as_ref()).await?;
        if !found
            .server
            .code_challenge_methods_supported
            .iter()
            .any(|method| method == "S256")
        {
            return Err(failed(
                "the authorization server does not declare PKCE with S256",
            ));
        }
        let endpoint = parse_url(&found.server.authorization_endpoint)
            .map_err(|_| failed("the authorization server has no page to sign in at"))?;
        let client = self.client_at(&install, &found.server).await?;

        let mut scopes: BTreeSet<_> = found
            .scopes
            .into_iter()
            .chain(
                intent
                    .challenge
                    .iter()
                    .flat_map(|asked| asked.scopes.clone()),
            )
            .collect();
        if let Some(row) = self.registry().credential(&install.id, &holder).await?
            && let Some(earlier) = self
                .material(&install, &row)
                .await
                .unwrap_or_default()
                .grant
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

        let (proof, verifier) = PkceCodeChallenge::new_random_sha256();
        let asker = BasicClient::new(ClientId::new(client.id.clone()))
            .set_auth_uri(AuthUrl::from_url(endpoint));
        let extras = [
            ("redirect_uri", Some(self.face.callback_url())),
            ("resource", found.resource.clone()),
            (
                "prompt",
                scopes.contains(OFFLINE).then(|| "consent".to_owned()),
            ),
        ];
        let request = asker
            .authorize_url(CsrfToken::new_random)
            .set_pkce_challenge(proof)
            .add_scopes(scopes.iter().cloned().map(Scope::new));
        let (url, state) = extras
            .into_iter()
            .filter_map(|(name, value)| Some((name, value?)))
            .fold(request, |request, (name, value)| {
                request.add_extra_param(name, value)
            })
            .url();

        let (state, beginner) = (
            Digest::of(state.secret()),
            intent.identity.holder().to_string(),
        );
        let flow = Flow {
            intent,
            grant: Grant {
                client,
                resource: found.resource,
                scopes: scopes.into_iter().collect(),
                refresh_token: None,
            },
            verifier: verifier.into_secret(),
            issuer: found.server.issuer,
            promises_issuer: found.server.authorization_response_iss_parameter_supported,
            origins: install.api_origins(),
        };
        self.registry()
            .put_sign_in(
                &beginner,
                &install.id,
                state,
                &self.kms.wrap(state, &flow, LIFETIME)?,
            )
            .await?;
        Ok(url.into())
    }

    pub async fn finish_sign_in(
        self: &Arc<Self>,
        callback: Callback,
        visitor: Option<Identity>,
        request_id: Arc<str>,
    ) -> Result<SignedIn> {
        let state = Digest::of(&callback.state);
        let flow: Flow = self
            .registry()
            .take_sign_in(state)
            .await?
            .and_then(|flow| self.kms.unwrapped(state, &flow))
            .ok_or_else(stale)?;
        let (install, holder) = self.vet(&flow.intent).await?;
        let signed_in = SignedIn {
            identity: flow.intent.identity.clone(),
            install: install.name.clone(),
            serving: flow.intent.serving,
        };
        let (plane, caller, resource) = (
            Arc::clone(self),
            signed_in.identity.clone().at_home(),
            format!("{}/{}", install.source.name, install.name),
        );
        let change = async move {
            let outcome = async {
                check_visitor(&flow.intent, visitor.as_ref())?;
                plane.redeem(install, holder, flow, callback).await
            }
            .await;
            let done = Verdict {
                outcome: Outcome::Ok,
                status: 200,
                code: None,
            };
            let verdict = outcome
                .as_ref()
                .map_or_else(|error| Verdict::refused(error.code), |()| done);
            (outcome, verdict, Note::default())
        };
        self.record_change(
            &caller,
            request_id,
            "credentials.sign_in",
            &resource,
            change,
        )
        .await?
        .map(|()| signed_in)
    }

    async fn redeem(
        self: &Arc<Self>,
        install: Install,
        holder: String,
        flow: Flow,
        callback: Callback,
    ) -> Result<()> {
        if callback.iss.map_or(flow.promises_issuer, |named| {
            !flow.issuer.is_empty() && named != flow.issuer
        }) {
            return Err(failed(
                "the answer is not from the authorization server that was asked",
            ));
        }
        let Some(code) = callback.code.filter(|_| callback.error.is_none()) else {
            return Err(Code::Forbidden.because(format!(
                "the sign-in was not granted: {:?}",
                excerpt(&callback.error.unwrap_or_default(), 64)
            )));
        };
        let runnable = self.read_runnable(install).await?;
        let issued = self
            .exchange(
                &runnable,
                flow.grant,
                Exchange::Code {
                    code,
                    verifier: flow.verifier,
                },
            )
            .await;
        if issued
            .as_ref()
            .is_err_and(|error| error.detail.contains("invalid_client"))
            && let Some(forgotten) = self
                .registry()
                .credential(&runnable.install.id, CLIENT)
                .await?
        {
            self.discard_credential(&runnable.install, &forgotten)
                .await?;
        }
        let (material, renew_at_ms) = issued.map_err(|error| match error.code {
            Code::NeedsCredential => Error {
                code: Code::SignInFailed,
                ..error
            },
            _ => error,
        })?;
        let row = CredentialRow {
            renew_at_ms,
            ..new_row(holder, flow.origins)
        };
        self.adopt_credential(
            &flow.intent.identity,
            runnable.install,
            row,
            flow.intent.serving.lend,
            &material,
        )
        .await
    }
}
