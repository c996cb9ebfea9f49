//! How x402 travels over HTTP: JSON, in base64, in a header.

use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use toolbay_model::Error;

use crate::public_url::PublicUrl;

/// A header that is not base64 gives an empty payload, which a tool with a price refuses.
pub fn payment_payload(headers: &HeaderMap) -> Option<Vec<u8>> {
    let encoded = headers.get("payment-signature")?;
    Some(BASE64_STANDARD.decode(encoded).unwrap_or_default())
}

pub fn set_payment_required(headers: &mut HeaderMap, terms: &Value) {
    set(headers, "payment-required", terms);
}

pub fn set_receipt(headers: &mut HeaderMap, receipt: &Value) {
    set(headers, "payment-response", receipt);
}

fn set(headers: &mut HeaderMap, name: &'static str, value: &Value) {
    if let Ok(encoded) = HeaderValue::try_from(BASE64_STANDARD.encode(value.to_string())) {
        headers.insert(name, encoded);
    }
}

/// Over HTTP, x402 names what is paid for by the request's URL.
pub fn naming_the_request(mut error: Error, public_url: &PublicUrl, head: &Parts) -> Error {
    if let Some(terms) = &mut error.extra.payment_required {
        terms["resource"]["url"] = format!("{public_url}{}", head.uri.path()).into();
    }
    error
}
