//! JSON that holds a source's own text. Parsing that text into a `Value` would round long numbers.

use std::io;

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::value::RawValue;

pub const LONG_BYTES: usize = 256 * 1024;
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

/// As [`to_text`], for what may have a long text in it.
pub fn to_bytes(value: &impl Serialize) -> Vec<u8> {
    let mut buffer = RoomyBuffer(Vec::with_capacity(128));
    serde_json::to_writer(&mut buffer, value).expect(ALWAYS_SERIALISES);
    buffer.0
}

/// As [`to_raw`], for what is known to have a long text in it.
pub fn to_long_raw(value: &impl Serialize) -> Box<RawValue> {
    let text = String::from_utf8(to_bytes(value)).expect("JSON is UTF-8");
    RawValue::from_string(text).expect("it was just written as JSON")
}

/// A plain `Vec` would be exactly full after a long text, and then copy it all for the closing brace.
struct RoomyBuffer(Vec<u8>);

impl io::Write for RoomyBuffer {
    #[inline]
    fn write(&mut self, piece: &[u8]) -> io::Result<usize> {
        if piece.len() >= LONG_BYTES && piece.len() > self.0.capacity() - self.0.len() {
            // Over MCP a result comes twice. Room that is never written takes no memory.
            self.0.reserve(2 * piece.len() + LONG_BYTES);
        }
        self.0.extend_from_slice(piece);
        Ok(piece.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
