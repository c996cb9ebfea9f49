//! Callers for whom a trusted gateway vouches, in headers.

use axum::http::header::ORIGIN;
use axum::http::{HeaderMap, HeaderName, HeaderValue};
use toolbay_model::{Code, Identity, OrgId, Origin, Result, Role, UserId};

static USER: HeaderName = HeaderName::from_static("x-user-id");
static ORG: HeaderName = HeaderName::from_static("x-org-id");
static IS_ADMIN: HeaderName = HeaderName::from_static("x-user-isorgadmin");
static IS_SUPER_ADMIN: HeaderName = HeaderName::from_static("x-user-isadmin");

/// Done to each request from any other address, before a route sees it.
pub fn disbelieve(headers: &mut HeaderMap) {
    for name in [&USER, &ORG, &IS_ADMIN, &IS_SUPER_ADMIN] {
        headers.remove(name);
    }
}

pub fn vouches(headers: &HeaderMap) -> bool {
    headers.get(&USER).is_some_and(|user| !user.is_empty())
}

/// A gateway may know a browser by a cookie, which another site's page could have it send.
pub fn check_site(headers: &HeaderMap, public_url: &str) -> Result<()> {
    let is_own =
        |origin: &HeaderValue| Origin::parse(public_url).is_ok_and(|own| origin == own.as_str());
    if headers.get(ORIGIN).is_none_or(is_own)
        || headers
            .get("sec-fetch-site")
            .is_some_and(|site| site == "same-origin")
    {
        return Ok(());
    }
    Err(Code::Forbidden.because("a page of another site cannot act as the gateway's user"))
}

pub fn identity(headers: &HeaderMap) -> Result<Identity> {
    let refuse = |name: &HeaderName| {
        Code::Unauthenticated.because(format!("the gateway must send one valid `{name}` header"))
    };
    // Of two, one may be the client's own.
    let only = |name: &HeaderName| match headers.get_all(name).iter().collect::<Vec<_>>()[..] {
        [] => Ok(""),
        [value] => std::str::from_utf8(value.as_bytes()).map_err(|_| refuse(name)),
        _ => Err(refuse(name)),
    };
    let is_set = |name| only(name).map(|flag| flag == "1" || flag.eq_ignore_ascii_case("true"));
    let role = match (is_set(&IS_SUPER_ADMIN)?, is_set(&IS_ADMIN)?) {
        (true, _) => Role::SuperAdmin,
        (_, true) => Role::Admin,
        _ => Role::Member,
    };
    let user = UserId::parse(only(&USER)?).map_err(|_| refuse(&USER))?;
    let org = OrgId::parse(only(&ORG)?).map_err(|_| refuse(&ORG))?;
    Ok(Identity {
        auth: format!("gateway:{user}").into(),
        org,
        user,
        role,
        project: None,
        expires_at_ms: None,
    })
}
