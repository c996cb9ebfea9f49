//! The `_meta` member of a tool or a result.

use serde::Serialize;
use serde_json::value::RawValue;

use crate::json::{members_of, to_raw};

/// Where x402 puts the proof of a payment.
pub const RECEIPT: &str = "x402/payment-response";

/// The same object, with one member of its `_meta` set.
pub fn with_meta(object: &RawValue, name: &str, value: &impl Serialize) -> Box<RawValue> {
    let value = to_raw(value);
    let mut members = members_of(object);
    let mut meta = members
        .shift_remove("_meta")
        .map(members_of)
        .unwrap_or_default();
    meta.insert(name.to_owned(), &value);
    let meta = to_raw(&meta);
    members.insert("_meta".to_owned(), &meta);
    to_raw(&members)
}
