//! Text as editors save it.

use std::borrow::Cow;

#[derive(Debug, thiserror::Error)]
#[error("it is neither UTF-8 nor UTF-16 with a byte order mark: save it as UTF-8")]
pub struct NotText;

/// Reads UTF-8, or the encoding that a byte order mark names. The mark is left out.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, NotText> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed { Err(NotText) } else { Ok(text) }
}

/// For a file's text that reached us inside JSON, with its mark still on it.
pub fn without_bom(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_byte_order_mark_names_the_encoding() {
        for bytes in [
            &b"\xc3\xa9"[..],
            b"\xef\xbb\xbf\xc3\xa9",
            b"\xff\xfe\xe9\0",
            b"\xfe\xff\0\xe9",
        ] {
            assert_eq!(decode(bytes).unwrap(), "é");
        }
    }

    #[test]
    fn another_encoding_is_refused() {
        assert!(decode(b"caf\xe9").is_err());
    }
}
