//! What is sealed of a webhook: its secret, and its URL, which may hold a key.

use toolbay_auth::Kms;
use toolbay_model::{OrgId, Origin, Result, Secret};
use toolbay_registry::url_holds_key;
use toolbay_store::Webhook;

/// No URL has it, as a URL is stored percent-encoded.
const LEFT_OUT: &str = "/…";

#[derive(PartialEq)]
pub struct Private {
    pub secret: Secret,
    pub url: Secret,
}

pub fn is_url_sealed(webhook: &Webhook) -> bool {
    webhook.url.ends_with(LEFT_OUT)
}

impl Private {
    /// `None` when it is lost.
    pub async fn of(webhook: &Webhook, org: &OrgId, kms: &Kms) -> Result<Option<Self>> {
        let sealed = kms.unseal(org, &webhook.reference).await?;
        Ok(sealed.and_then(|sealed| {
            let (secret, url) = sealed.expose().split_once(' ')?;
            Some(Self {
                secret: secret.to_owned().into(),
                url: url.to_owned().into(),
            })
        }))
    }

    pub fn to_seal(&self) -> Secret {
        format!("{} {}", self.secret.expose(), self.url.expose()).into()
    }

    /// What is stored in the clear.
    pub fn shown_url(&self) -> Result<String> {
        let url = self.url.expose();
        Ok(if url_holds_key(url) {
            format!("{}{LEFT_OUT}", Origin::parse(url)?)
        } else {
            url.to_owned()
        })
    }
}
