//! Signatures as the Standard Webhooks specification has them, so that its libraries can check them.

use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use toolbay_model::{Code, Result, Secret};

const PREFIX: &str = "whsec_";

pub fn new_secret() -> Secret {
    format!(
        "{PREFIX}{}",
        BASE64_STANDARD.encode(rand::random::<[u8; 32]>())
    )
    .into()
}

pub fn key_in(secret: &Secret) -> Result<hmac::Key> {
    let encoded = secret.expose().strip_prefix(PREFIX);
    match encoded.and_then(|encoded| BASE64_STANDARD.decode(encoded).ok()) {
        Some(bytes) if (24..=64).contains(&bytes.len()) => {
            Ok(hmac::Key::new(hmac::HMAC_SHA256, &bytes))
        }
        _ => Err(Code::InvalidRequest
            .because("a webhook's `secret` is `whsec_` and the base64 of 24 to 64 bytes, as `echo whsec_$(openssl rand -base64 32)` gives")),
    }
}

pub fn headers(key: &hmac::Key, id: &str, seconds: i64, body: &str) -> [(String, String); 3] {
    let tag = hmac::sign(key, format!("{id}.{seconds}.{body}").as_bytes());
    [
        ("webhook-id".to_owned(), id.to_owned()),
        ("webhook-timestamp".to_owned(), seconds.to_string()),
        (
            "webhook-signature".to_owned(),
            format!("v1,{}", BASE64_STANDARD.encode(tag)),
        ),
    ]
}
