//! Who asks for a grant: a client that has registered, one that has a client id document, or the command line.
//!
//! Anybody may register, so a registration proves nothing and is not stored. The id that a client gets is its own
//! name and redirect URIs, which are checked again at each use.

use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::{Deserialize, Serialize};
use toolbay_egress::{Keyring, Reach, Request};
use toolbay_model::grant::{ClientKind, GrantedClient};
use toolbay_model::{Code, Digest, Error, Result, excerpt, random_hex, text};
use url::Url;

use crate::{Logins, Refusal, redirects};

pub const CLI_CLIENT_ID: &str = "toolbay-cli";
pub const CLI_REDIRECT_PATH: &str = "/callback";
const REGISTERED_PREFIX: &str = "mcp.";
const MAX_ID_BYTES: usize = 4096;
const MAX_DOCUMENT_URL_BYTES: usize = 512;
const MAX_NAME_CHARACTERS: usize = 100;
const MAX_DOCUMENT_BYTES: usize = 64 * 1024;
const DOCUMENT_TIMEOUT: Duration = Duration::from_secs(5);
const UNNAMED: &str = "An unnamed client";

/// RFC 7591's metadata, as far as it is read. The other members are ignored, as that RFC asks.
#[derive(Deserialize)]
pub struct RegistrationRequest {
    client_name: Option<String>,
    #[serde(default)]
    redirect_uris: Vec<String>,
}

/// Whatever a client asked for, it is a public one, and gets no secret.
#[derive(Serialize)]
pub struct Registration {
    client_id: String,
    client_name: String,
    redirect_uris: Vec<String>,
    token_endpoint_auth_method: &'static str,
    grant_types: [&'static str; 2],
    response_types: [&'static str; 1],
}

#[derive(Deserialize)]
struct Document {
    client_id: String,
    token_endpoint_auth_method: Option<String>,
    #[serde(default)]
    token_endpoint_auth_methods_supported: Vec<String>,
    #[serde(flatten)]
    metadata: RegistrationRequest,
}

/// The client of a login that is under way.
#[derive(Serialize, Deserialize)]
pub(crate) enum Applicant {
    Known(GrantedClient),
    /// Its document is read only once the person has signed in, so that no stranger can have this host fetch a URL.
    Document(String),
}

fn invalid(cause: impl Into<String>) -> Error {
    Code::InvalidRequest.because(cause)
}

fn not_registered(redirect_uri: &str) -> Error {
    invalid(format!(
        "the client has not registered the redirect URI {:?}",
        excerpt(redirect_uri, 200)
    ))
}

impl RegistrationRequest {
    pub fn register(self) -> Result<Registration, Refusal> {
        let client_name = self
            .name()
            .map_err(|cause| Refusal::new("invalid_client_metadata", cause.detail))?;
        if self.redirect_uris.is_empty() {
            return Err(Refusal::new(
                "invalid_redirect_uri",
                "give at least one of `redirect_uris`",
            ));
        }
        for uri in &self.redirect_uris {
            redirects::parse(uri).map_err(|cause| Refusal::new("invalid_redirect_uri", cause))?;
        }
        let content = serde_json::json!([client_name, self.redirect_uris, random_hex(8)]);
        let client_id = format!(
            "{REGISTERED_PREFIX}{}",
            BASE64_URL_SAFE_NO_PAD.encode(content.to_string())
        );
        if client_id.len() > MAX_ID_BYTES {
            return Err(Refusal::new(
                "invalid_client_metadata",
                "the name and the redirect URIs are over 3,000 bytes together",
            ));
        }
        Ok(Registration {
            client_id,
            client_name,
            redirect_uris: self.redirect_uris,
            token_endpoint_auth_method: "none",
            grant_types: ["authorization_code", "refresh_token"],
            response_types: ["code"],
        })
    }

    fn in_id(client_id: &str) -> Option<Self> {
        let encoded = client_id
            .strip_prefix(REGISTERED_PREFIX)
            .filter(|_| client_id.len() <= MAX_ID_BYTES)?;
        let content = BASE64_URL_SAFE_NO_PAD.decode(encoded).ok()?;
        let (client_name, redirect_uris, _): (_, _, String) =
            serde_json::from_slice(&content).ok()?;
        Some(Self {
            client_name,
            redirect_uris,
        })
    }

    fn name(&self) -> Result<String> {
        let name = self.client_name.as_deref().unwrap_or_default().trim();
        // The two ranges turn the direction of the text around them.
        let misleads = |character: char| {
            character.is_control()
                || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        };
        if name.chars().count() > MAX_NAME_CHARACTERS || name.chars().any(misleads) {
            return Err(invalid(format!(
                "`client_name` must be at most {MAX_NAME_CHARACTERS} characters, with no control character"
            )));
        }
        Ok(if name.is_empty() { UNNAMED } else { name }.to_owned())
    }

    fn client(&self, client_id: &str, redirect_uri: &str) -> Result<GrantedClient> {
        if !self
            .redirect_uris
            .iter()
            .any(|own| redirects::matches(own, redirect_uri))
        {
            return Err(not_registered(redirect_uri));
        }
        Ok(GrantedClient {
            kind: ClientKind::Mcp,
            id: Digest::of(client_id),
            name: self.name()?,
            publisher: None,
        })
    }
}

impl Applicant {
    pub fn new(client_id: &str, redirect_uri: &str) -> Result<Self> {
        redirects::parse(redirect_uri).map_err(invalid)?;
        if client_id == CLI_CLIENT_ID {
            if !redirects::matches(
                &format!("http://127.0.0.1{CLI_REDIRECT_PATH}"),
                redirect_uri,
            ) {
                return Err(not_registered(redirect_uri));
            }
            return Ok(Self::Known(own_client(
                ClientKind::Cli,
                CLI_CLIENT_ID,
                "The toolbay command line",
            )));
        }
        if let Some(metadata) = RegistrationRequest::in_id(client_id) {
            return metadata.client(client_id, redirect_uri).map(Self::Known);
        }
        if is_document_url(client_id) {
            return Ok(Self::Document(client_id.to_owned()));
        }
        Err(invalid(
            "`client_id` is neither one that this host gave, nor the https URL of a client id document: have the client register again",
        ))
    }
}

pub(crate) fn console() -> GrantedClient {
    own_client(
        ClientKind::Console,
        "toolbay-console",
        "The toolbay console",
    )
}

fn own_client(kind: ClientKind, id: &str, name: &str) -> GrantedClient {
    GrantedClient {
        kind,
        id: Digest::of(id),
        name: name.to_owned(),
        publisher: None,
    }
}

/// It must be in its normal spelling, which leaves no room for `..`.
fn is_document_url(text: &str) -> bool {
    text.len() <= MAX_DOCUMENT_URL_BYTES
        && toolbay_model::parse_url(text).is_ok_and(|url| {
            url.scheme() == "https"
                && url.path() != "/"
                && url.fragment().is_none()
                && url.as_str() == text
        })
}

impl Logins {
    pub(crate) async fn client_of(
        &self,
        applicant: Applicant,
        redirect_uri: &str,
    ) -> Result<GrantedClient> {
        let url = match applicant {
            Applicant::Known(client) => return Ok(client),
            Applicant::Document(url) => url,
        };
        let refuse = |cause: String| invalid(format!("the client's document at {url} {cause}"));
        let request = Request {
            follow_redirects: false,
            ..Request::get(url.clone())
        };
        let answer = self
            .egress
            .exchange_within(
                Reach::Tenant,
                request,
                Keyring::default(),
                MAX_DOCUMENT_BYTES,
                DOCUMENT_TIMEOUT,
            )
            .await
            .map_err(|error| refuse(format!("cannot be read: {error}")))?;
        if answer.status != 200 {
            return Err(refuse(format!("answered HTTP {}", answer.status)));
        }
        let document: Document = text::decode(&answer.body)
            .ok()
            .and_then(|json| serde_json::from_str(&json).ok())
            .ok_or_else(|| refuse("is not JSON with `client_id` and `redirect_uris`".to_owned()))?;
        if document.client_id != url {
            return Err(refuse("names another `client_id`".to_owned()));
        }
        let may_be_public = document
            .token_endpoint_auth_method
            .as_ref()
            .is_none_or(|method| method == "none")
            || document
                .token_endpoint_auth_methods_supported
                .iter()
                .any(|method| method == "none");
        if !may_be_public {
            return Err(refuse(
                "asks for a `token_endpoint_auth_method` other than `none`, which is the only one here".to_owned(),
            ));
        }
        Ok(GrantedClient {
            publisher: Url::parse(&url).ok().map(|url| url.authority().to_owned()),
            ..document.metadata.client(&url, redirect_uri)?
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn an_id_that_a_client_has_made_itself_meets_the_same_checks() {
        let id_of = |name: &str, uri: &str| {
            let content = serde_json::json!([name, [uri], ""]).to_string();
            format!(
                "{REGISTERED_PREFIX}{}",
                BASE64_URL_SAFE_NO_PAD.encode(content)
            )
        };
        let good = "https://chat.example/back";
        assert!(Applicant::new(&id_of("Chat", good), good).is_ok());
        assert!(Applicant::new(&id_of("Chat\u{202e}", good), good).is_err());
        assert!(Applicant::new(&id_of("Chat", "javascript:1"), "javascript:1").is_err());
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_registration_gives_back_its_name_for_its_own_addresses_alone(
            name in r#"[a-z<>"é😀]{1,100}"#,
            redirect_uris in prop::collection::vec("https://[ab]/[ab]?", 1..4),
            asked in "https://[ab]/[ab]?",
        ) {
            let is_own = redirect_uris.contains(&asked);
            let request = RegistrationRequest { client_name: Some(name.clone()), redirect_uris };
            match Applicant::new(&request.register().unwrap().client_id, &asked) {
                Ok(Applicant::Known(client)) => prop_assert!(is_own && client.name == name && client.kind == ClientKind::Mcp),
                _ => prop_assert!(!is_own),
            }
        }
    }
}
