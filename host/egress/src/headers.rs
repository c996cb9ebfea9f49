//! What of a guest's headers leaves the host.

use http::{HeaderMap, HeaderName, HeaderValue};
use toolbay_model::{Caller, Origin};

use crate::{EgressError, Placeholders};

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
    placeholders: &Placeholders,
    identity: Option<&Caller>,
    keeps_identity_headers: bool,
) -> Result<HeaderMap, EgressError> {
    let mut outgoing = HeaderMap::new();
    let mut add = |name: HeaderName, value: &str, is_credential: bool| {
        let invalid = || {
            EgressError::Invalid(format!(
                "the value of the header `{name}` holds a line break or a control character"
            ))
        };
        let mut value = HeaderValue::from_bytes(value.as_bytes()).map_err(|_| invalid())?;
        value.set_sensitive(is_credential);
        outgoing
            .try_append(name, value)
            .map_err(|_| EgressError::Invalid("the request has too many headers".to_owned()))
    };
    for (name, value) in headers {
        let invalid = |_| {
            EgressError::Invalid(format!(
                "{:?} is not a header name",
                toolbay_model::excerpt(name, 64)
            ))
        };
        let name = HeaderName::try_from(name).map_err(invalid)?;
        if keeps_identity_headers || !is_stripped(name.as_str()) {
            let filled = placeholders.fill_header(value, origin)?;
            let is_credential =
                filled.is_some() || matches!(name.as_str(), "authorization" | "cookie");
            add(name, filled.as_deref().unwrap_or(value), is_credential)?;
        }
    }
    if let Some(caller) = identity {
        add(
            HeaderName::from_static("x-org-id"),
            caller.org().as_str(),
            true,
        )?;
        add(
            HeaderName::from_static("x-project-id"),
            caller.scope().project.as_str(),
            true,
        )?;
        add(
            HeaderName::from_static("x-user-id"),
            caller.identity().user.as_str(),
            true,
        )?;
    }
    Ok(outgoing)
}

pub(crate) fn without_credentials(headers: &HeaderMap) -> HeaderMap {
    headers
        .iter()
        .filter(|(_, value)| !value.is_sensitive())
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect()
}
