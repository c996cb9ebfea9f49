//! Callers whom a trusted gateway names in headers.

use axum::http::header::ORIGIN;
use axum::http::{HeaderMap, HeaderName};
use toolbay_model::{Code, Error, Group, Identity, OrgId, Origin, Result, Role, UserId};

static USER: HeaderName = HeaderName::from_static("x-user-id");
static ORG: HeaderName = HeaderName::from_static("x-org-id");
static GROUPS: HeaderName = HeaderName::from_static("x-user-groups");
static IS_ADMIN: HeaderName = HeaderName::from_static("x-user-isorgadmin");
static IS_SUPER_ADMIN: HeaderName = HeaderName::from_static("x-user-isadmin");

/// Done to each request from any other address, before a route sees it.
pub fn remove_identity_headers(headers: &mut HeaderMap) {
    for name in [&USER, &ORG, &GROUPS, &IS_ADMIN, &IS_SUPER_ADMIN] {
        headers.remove(name);
    }
}

pub fn has_identity_headers(headers: &HeaderMap) -> bool {
    headers.get(&USER).is_some_and(|user| !user.is_empty())
}

/// A gateway may know a browser by a cookie, which another site's page could have it send.
pub fn check_same_site(headers: &HeaderMap, own_origin: Option<&Origin>) -> Result<()> {
    let Some(origin) = headers.get(ORIGIN) else {
        return Ok(());
    };
    let is_own_origin = own_origin.is_some_and(|own| origin == own.as_str());
    let browser_says_so = headers
        .get("sec-fetch-site")
        .is_some_and(|site| site == "same-origin");
    if is_own_origin || browser_says_so {
        return Ok(());
    }
    Err(Code::Forbidden.because("a page of another site cannot act as the gateway's user"))
}

pub fn identity(headers: &HeaderMap) -> Result<Identity> {
    let is_super_admin = is_set(headers, &IS_SUPER_ADMIN)?;
    let is_admin = is_set(headers, &IS_ADMIN)?;
    let role = if is_super_admin {
        Role::SuperAdmin
    } else if is_admin {
        Role::Admin
    } else {
        Role::Member
    };
    let user = UserId::parse(only_value(headers, &USER)?).map_err(|_| refusal(&USER))?;
    let org = OrgId::parse(only_value(headers, &ORG)?).map_err(|_| refusal(&ORG))?;
    let names = only_value(headers, &GROUPS)?
        .split(',')
        .map(str::trim)
        .filter(|name| !name.is_empty());
    let groups = names
        .map(Group::parse)
        .collect::<Result<_>>()
        .map_err(|_| refusal(&GROUPS))?;
    Ok(Identity {
        groups,
        ..Identity::new(format!("gateway:{user}"), org, user, role)
    })
}

fn is_set(headers: &HeaderMap, name: &HeaderName) -> Result<bool> {
    let flag = only_value(headers, name)?;
    Ok(flag == "1" || flag.eq_ignore_ascii_case("true"))
}

/// Empty when the header is absent. Two are refused, as one of them may be the client's own.
fn only_value<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Result<&'a str> {
    let mut values = headers.get_all(name).iter();
    let Some(value) = values.next() else {
        return Ok("");
    };
    if values.next().is_some() {
        return Err(refusal(name));
    }
    str::from_utf8(value.as_bytes()).map_err(|_| refusal(name))
}

fn refusal(name: &HeaderName) -> Error {
    Code::Unauthenticated.because(format!("the gateway must send one valid `{name}` header"))
}
