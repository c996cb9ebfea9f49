//! Where clients and browsers reach this host.

use std::fmt;
use std::sync::Arc;

use toolbay_auth::PublicUrls;

/// It has no `/` at its end.
#[derive(Clone)]
pub struct PublicUrl(pub Arc<str>);

impl PublicUrl {
    /// `client_document` is where the operator has published a copy of that document, if anywhere.
    pub fn for_oauth(&self, client_document: Option<String>) -> PublicUrls {
        PublicUrls {
            base: format!("{self}/v1/tools/oauth"),
            published_client_document: client_document,
        }
    }

    pub fn is_https(&self) -> bool {
        self.0.starts_with("https://")
    }
}

impl fmt::Display for PublicUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}
