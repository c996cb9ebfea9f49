//! Who sends a request, and in which project.

use std::sync::Arc;

use axum::extract::{FromRef, FromRequestParts};
use axum::http::HeaderMap;
use axum::http::header::{AUTHORIZATION, ORIGIN};
use axum::http::request::Parts;
use toolbay_auth::{Browser, Keys};
use toolbay_ledger::Records;
use toolbay_limits::Job;
use toolbay_login::{Credential, Logins, is_access_token};
use toolbay_model::{Admin, Caller, Code, Digest, Identity, Origin, Result, SuperAdmin};

use super::{OrgQuery, Query, RequestId};
use crate::cookies::{self, Cookie};
use crate::gateway;
use crate::problem::Problem;
use crate::public_url::PublicUrl;

pub const PROJECT_HEADER: &str = "x-project-id";

/// Knows a caller by a trusted gateway's headers, by a key or a token, or by the console's cookie.
pub struct Authenticator {
    keys: Arc<Keys>,
    logins: Option<Arc<Logins>>,
    records: Arc<Records>,
    public_url: PublicUrl,
    own_origin: Option<Origin>,
}

/// A grant's credentials are each for one of these.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Audience {
    Api,
    Mcp,
}

impl Authenticator {
    pub fn new(
        keys: Arc<Keys>,
        logins: Option<Arc<Logins>>,
        records: Arc<Records>,
        public_url: PublicUrl,
    ) -> Self {
        Self {
            keys,
            logins,
            records,
            own_origin: Origin::parse(&public_url.0).ok(),
            public_url,
        }
    }

    /// The caller, in the project of their key or else the default one. From here on, what the request holds
    /// counts against their org.
    pub async fn authenticate(&self, headers: &HeaderMap) -> Result<Caller> {
        self.caller(headers, Audience::Api).await
    }

    pub async fn authenticate_at_mcp(&self, headers: &HeaderMap) -> Result<Caller> {
        self.caller(headers, Audience::Mcp).await
    }

    async fn caller(&self, headers: &HeaderMap, audience: Audience) -> Result<Caller> {
        let identity = if gateway::has_identity_headers(headers) {
            gateway::check_same_site(headers, self.own_origin.as_ref())?;
            gateway::identity(headers)?
        } else if audience == Audience::Api
            && !headers.contains_key(AUTHORIZATION)
            && let Some((logins, session)) = self.cookie(&cookies::SESSION, headers)
        {
            self.check_is_from_own_page(headers)?;
            logins
                .authenticate(
                    Credential::Session(&session),
                    RequestId::in_headers(headers),
                )
                .await?
        } else {
            self.bearer(headers, audience).await?
        };
        if let Some(job) = Job::current() {
            job.belongs_to(&identity.org);
        }
        Ok(identity.at_home())
    }

    async fn bearer(&self, headers: &HeaderMap, audience: Audience) -> Result<Identity> {
        let token = bearer_token(headers)?;
        if let Some(logins) = &self.logins
            && is_access_token(token)
        {
            let credential = match audience {
                Audience::Api => Credential::TokenAtApi(token),
                Audience::Mcp => Credential::TokenAtMcp(token),
            };
            return logins
                .authenticate(credential, RequestId::in_headers(headers))
                .await;
        }
        match self.keys.authenticate(token).await {
            Err(refusal) if refusal.code == Code::Unauthenticated => {
                // The refusal stands whether or not it can be recorded.
                if let Err(error) = Box::pin(self.record_if_lapsed(token, headers)).await {
                    tracing::warn!(%error, "cannot record the use of a key that no longer holds");
                }
                Err(refusal)
            }
            proved => proved,
        }
    }

    /// A browser names the origin of every request that can change something, and says where the others come from.
    pub fn check_is_from_own_page(&self, headers: &HeaderMap) -> Result<()> {
        let is_own_origin = |origin| {
            self.own_origin
                .as_ref()
                .is_some_and(|own| origin == own.as_str())
        };
        let is_from_elsewhere = headers
            .get("sec-fetch-site")
            .is_some_and(|site| site != "same-origin" && site != "none");
        if is_from_elsewhere || !headers.get(ORIGIN).is_none_or(is_own_origin) {
            return Err(Code::Forbidden.because(format!(
                "only a page of {} can act as the person who is signed in",
                self.public_url
            )));
        }
        Ok(())
    }

    /// What a browser shows of whose it is, wherever it was sent from.
    pub async fn browser(&self, headers: &HeaderMap) -> Browser {
        let mut browser = Browser {
            identity: None,
            session: None,
            consenter: None,
            cookie: cookies::SIGN_IN
                .read(headers, &self.public_url)
                .map(|proof| Digest::of(proof).to_string()),
        };
        // At this audience no cookie counts.
        if let Ok(caller) = self.authenticate_at_mcp(headers).await {
            browser.identity = Some(caller.identity().clone());
        }
        if let Some((logins, session)) = self.cookie(&cookies::SESSION, headers) {
            browser.session = logins
                .authenticate(
                    Credential::Session(&session),
                    RequestId::in_headers(headers),
                )
                .await
                .ok();
        }
        if let Some((logins, mark)) = self.cookie(&cookies::CONSENTER, headers) {
            browser.consenter = logins.consenter(&mark).await.unwrap_or_default();
        }
        browser
    }

    fn cookie(&self, cookie: &Cookie, headers: &HeaderMap) -> Option<(&Arc<Logins>, String)> {
        Some((
            self.logins.as_ref()?,
            cookie.read(headers, &self.public_url)?,
        ))
    }

    async fn record_if_lapsed(&self, token: &str, headers: &HeaderMap) -> Result<()> {
        let Some((identity, cause)) = self.keys.lapsed(token).await? else {
            return Ok(());
        };
        let key_id = identity.key_id().unwrap_or_default().to_owned();
        let refusal = Code::Unauthenticated.because(cause);
        self.records
            .record_repeatable(
                &identity.at_home(),
                RequestId::in_headers(headers),
                "keys.use",
                &key_id,
                Some(&refusal),
            )
            .await
    }
}

pub fn bearer_token(headers: &HeaderMap) -> Result<&str> {
    if let Some(value) = headers.get(AUTHORIZATION)
        && let Ok(value) = value.to_str()
        && let Some((scheme, token)) = value.split_once(' ')
        && scheme.eq_ignore_ascii_case("bearer")
    {
        return Ok(token.trim());
    }
    Err(Code::Unauthenticated
        .because("send an API key or a token, as `Authorization: Bearer <key>`"))
}

pub fn enter_project(caller: &mut Caller, headers: &HeaderMap) -> Result<()> {
    match headers.get(PROJECT_HEADER) {
        Some(project) => caller.enter(&String::from_utf8_lossy(project.as_bytes())),
        None => Ok(()),
    }
}

/// A caller in the role that `T` stands for.
pub struct Auth<T>(pub T);

pub trait Role: Sized {
    const NAME: &str;

    fn prove(caller: Caller) -> Result<Self>;
}

impl Role for Caller {
    const NAME: &str = "member";

    fn prove(caller: Caller) -> Result<Self> {
        Ok(caller)
    }
}

impl Role for Admin {
    const NAME: &str = "admin";

    fn prove(caller: Caller) -> Result<Self> {
        caller.into_admin()
    }
}

impl Role for SuperAdmin {
    const NAME: &str = "superadmin";

    fn prove(caller: Caller) -> Result<Self> {
        caller.into_super_admin()
    }
}

impl<T, S> FromRequestParts<S> for Auth<T>
where
    T: Role,
    S: Sync,
    Arc<Authenticator>: FromRef<S>,
{
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let authenticator = Arc::<Authenticator>::from_ref(state);
        let mut caller = authenticator.authenticate(&parts.headers).await?;
        enter_project(&mut caller, &parts.headers)?;
        Ok(Self(T::prove(caller)?))
    }
}

/// As [`Auth`], for a read in which a SuperAdmin may name another org. That org's audit log then shows the read.
pub struct Viewer<T>(pub T);

impl<T, S> FromRequestParts<S> for Viewer<T>
where
    T: Role,
    S: Sync,
    Arc<Authenticator>: FromRef<S>,
{
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let Auth::<Caller>(mut caller) = Auth::from_request_parts(parts, state).await?;
        let Query(OrgQuery { org }) = Query::from_request_parts(parts, state).await?;
        if let Some(org) = org.filter(|org| org != caller.org()) {
            caller = caller.looking_at(&org)?;
            let Authenticator { keys, records, .. } = &*Arc::<Authenticator>::from_ref(state);
            if !keys.knows_org(&org).await? && !records.has_any_of(&org).await? {
                return Err(Code::NotFound
                    .because(format!(
                        "there is no org `{org}`: `toolbay orgs` lists them"
                    ))
                    .into());
            }
            // The same resource under either prefix.
            let resource = parts.uri.path().splitn(4, '/').last().unwrap_or_default();
            let request_id = RequestId::in_headers(&parts.headers);

            records
                .record_repeatable(&caller, request_id, "org.view", resource, None)
                .await?;
        }
        Ok(Self(T::prove(caller)?))
    }
}
