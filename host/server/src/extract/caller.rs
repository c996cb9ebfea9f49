//! Who sends a request, and in which project.

use std::sync::Arc;

use axum::extract::{FromRef, FromRequestParts};
use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use toolbay_auth::Keys;
use toolbay_limits::Job;
use toolbay_model::{Admin, Caller, Code, Origin, Result, SuperAdmin};

use crate::gateway;
use crate::problem::Problem;

pub const PROJECT_HEADER: &str = "x-project-id";

/// Knows a caller by a trusted gateway's headers, or else by a key or a token.
pub struct Authenticator {
    keys: Arc<Keys>,
    own_origin: Option<Origin>,
}

impl Authenticator {
    pub fn new(keys: Arc<Keys>, public_url: &str) -> Self {
        Self {
            keys,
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
            self.keys.authenticate(bearer_token(headers)?).await?
        };
        if let Some(job) = Job::current() {
            job.belongs_to(&identity.org);
        }
        Ok(identity.at_home())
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
