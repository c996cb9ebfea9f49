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
            start: format!("{self}/v1/tools/oauth/start"),
            callback: format!("{self}/v1/tools/oauth/callback"),
            client_document: client_document
                .unwrap_or_else(|| format!("{self}/v1/tools/oauth/client.json")),
        }
    }
}

impl fmt::Display for PublicUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}
