//! Who sends a request, and in which project.

use std::sync::Arc;

use axum::extract::{FromRef, FromRequestParts};
use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use toolbay_auth::Keys;
use toolbay_ledger::Records;
use toolbay_limits::Job;
use toolbay_model::{Admin, Caller, Code, Origin, Result, SuperAdmin};

use super::{OrgQuery, Query, RequestId};
use crate::gateway;
use crate::problem::Problem;

pub const PROJECT_HEADER: &str = "x-project-id";

/// Knows a caller by a trusted gateway's headers, or else by a key or a token.
pub struct Authenticator {
    keys: Arc<Keys>,
    records: Arc<Records>,
    own_origin: Option<Origin>,
}

impl Authenticator {
    pub fn new(keys: Arc<Keys>, records: Arc<Records>, public_url: &str) -> Self {
        Self {
            keys,
            records,
            own_origin: Origin::parse(public_url).ok(),
        }
    }

    /// The caller, in the project of their key or else the default one. From here on, what the request holds
    /// counts against their org.
    pub async fn authenticate(&self, headers: &HeaderMap) -> Result<Caller> {
        let identity = if gateway::has_identity_headers(headers) {
            gateway::check_same_site(headers, self.own_origin.as_ref())?;
            gateway::identity(headers)?
        } else {
            let token = bearer_token(headers)?;
            match self.keys.authenticate(token).await {
                Err(refusal) if refusal.code == Code::Unauthenticated => {
                    // The refusal stands whether or not it can be recorded.
                    if let Err(error) = Box::pin(self.record_if_lapsed(token, headers)).await {
                        tracing::warn!(%error, "cannot record the use of a key that no longer holds");
                    }
                    return Err(refusal);
                }
                proved => proved?,
            }
        };
        if let Some(job) = Job::current() {
            job.belongs_to(&identity.org);
        }
        Ok(identity.at_home())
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
