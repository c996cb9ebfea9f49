//! JSON that holds a source's own text. Parsing that text into a `Value` would round long numbers.

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::value::RawValue;

const ALWAYS_SERIALISES: &str = "the keys in our replies are all strings";

/// An object's members in their order, each value as the text that it came in.
pub type Members<'a> = IndexMap<String, &'a RawValue>;

/// Anything but an object has no members.
pub fn members_of(object: &RawValue) -> Members<'_> {
    serde_json::from_str(object.get()).unwrap_or_default()
}

pub fn is_object(value: &RawValue) -> bool {
    value.get().starts_with('{')
}

/// Written as `{}`.
#[derive(Serialize)]
pub struct EmptyObject {}

pub fn to_raw(value: &impl Serialize) -> Box<RawValue> {
    serde_json::value::to_raw_value(value).expect(ALWAYS_SERIALISES)
}

pub fn to_text(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect(ALWAYS_SERIALISES)
}
