//! How this host is known to browsers and authorization servers.
//!
//! Each authorization server has a redirect address of its own, so that one cannot pass another's answer
//! off as its own (RFC 9700, 4.4.2).

use toolbay_model::{Digest, GrantType, OAuthSettings};

const TAG_DIGITS: usize = 32;

pub struct PublicUrls {
    /// What the addresses of OAuth's routes start with. It has no `/` at its end.
    pub base: String,
    /// Where the operator has published a copy of the client id document, if anywhere.
    pub published_client_document: Option<String>,
}

/// Names an authorization server in a path. `server` is the token URL that an admin gave, or else the issuer.
pub(super) fn tag_of(server: &str) -> String {
    Digest::of(server).to_string()[..TAG_DIGITS].to_owned()
}

pub(super) fn is_tag(text: &str) -> bool {
    text.len() == TAG_DIGITS && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

impl PublicUrls {
    /// Where a sign-in link leads. Its ticket is added as the query.
    pub(super) fn start(&self) -> String {
        format!("{}/start", self.base)
    }

    /// With no tag, the address that servers share. The others are not below it, as some servers take any path
    /// below the one that was registered.
    pub(super) fn callback(&self, tag: Option<&str>) -> String {
        self.under(tag, "callback")
    }

    pub(super) fn client_document(&self, tag: Option<&str>) -> String {
        match (tag, &self.published_client_document) {
            (None, Some(published)) => published.clone(),
            _ => self.under(tag, "client.json"),
        }
    }

    /// The address to register for a client that an admin gives, once its server is known.
    pub(super) fn callback_of_given(&self, oauth: &OAuthSettings) -> Option<String> {
        let server = oauth.server()?;
        let tag = (oauth.shared_redirect != Some(true)).then(|| tag_of(server));
        (oauth.grant == GrantType::AuthorizationCode).then(|| self.callback(tag.as_deref()))
    }

    fn under(&self, tag: Option<&str>, name: &str) -> String {
        match tag {
            Some(tag) => format!("{}/{tag}/{name}", self.base),
            None => format!("{}/{name}", self.base),
        }
    }
}
