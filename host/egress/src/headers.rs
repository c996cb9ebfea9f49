//! What of a guest's headers leaves the host.

use http::{HeaderMap, HeaderName, HeaderValue};
use toolbay_model::{Origin, excerpt};

use crate::{EgressError, Grant};

/// Framing is the host's, and a guest that chose the encoding could get a reply past redaction.
const HOST_OWNED: [&str; 10] = [
    "accept-encoding",
    "connection",
    "content-length",
    "expect",
    "host",
    "keep-alive",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];
const IDENTITY: [&str; 5] = [
    "x-org-id",
    "x-project-id",
    "x-user-id",
    "x-user-isadmin",
    "x-user-isorgadmin",
];

/// Whether a guest's header of that name never leaves the host.
pub fn is_stripped(name: &str) -> bool {
    // Some servers read `_` in a name as `-`.
    let name = name.to_ascii_lowercase().replace('_', "-");
    HOST_OWNED.contains(&name.as_str())
        || IDENTITY.contains(&name.as_str())
        || name.starts_with("proxy-")
}

/// The headers for `origin`, with secrets put in. Those that carry a credential are marked sensitive.
pub(crate) fn outgoing(
    headers: &[(String, String)],
    origin: &Origin,
    grant: &Grant,
    keeps_identity_headers: bool,
) -> Result<HeaderMap, EgressError> {
    let mut outgoing = HeaderMap::new();
    for (name, value) in headers {
        let name = HeaderName::try_from(name).map_err(|_| {
            EgressError::Invalid(format!("{:?} is not a header name", excerpt(name, 64)))
        })?;
        if !keeps_identity_headers && is_stripped(name.as_str()) {
            continue;
        }
        let filled = grant.placeholders.fill_header(value, origin)?;
        let is_credential = filled.is_some() || matches!(name.as_str(), "authorization" | "cookie");
        let mut value = parse_value(&name, filled.as_deref().unwrap_or(value))?;
        value.set_sensitive(is_credential);
        append(&mut outgoing, name, value)?;
    }
    if let Some(caller) = grant.identity {
        for (name, value) in [
            ("x-org-id", caller.org().as_str()),
            ("x-project-id", caller.scope().project.as_str()),
            ("x-user-id", caller.identity().user.as_str()),
        ] {
            let name = HeaderName::from_static(name);
            let mut value = parse_value(&name, value)?;
            value.set_sensitive(true);
            append(&mut outgoing, name, value)?;
        }
    }
    Ok(outgoing)
}

fn parse_value(name: &HeaderName, value: &str) -> Result<HeaderValue, EgressError> {
    HeaderValue::from_bytes(value.as_bytes()).map_err(|_| {
        EgressError::Invalid(format!(
            "the value of the header `{name}` holds a line break or a control character"
        ))
    })
}

fn append(
    headers: &mut HeaderMap,
    name: HeaderName,
    value: HeaderValue,
) -> Result<(), EgressError> {
    match headers.try_append(name, value) {
        Ok(_) => Ok(()),
        Err(_) => Err(EgressError::Invalid(
            "the request has too many headers".to_owned(),
        )),
    }
}

pub(crate) fn without_credentials(headers: &HeaderMap) -> HeaderMap {
    headers
        .iter()
        .filter(|(_, value)| !value.is_sensitive())
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect()
}
