//! Finds keys that were written into an endpoint's `url` or `headers`, where members could read them.

use std::ops::Range;

use percent_encoding::percent_decode_str;
use serde_json::Value;
use toolbay_egress::MIN_SECRET_BYTES;
use toolbay_model::{Code, Result, excerpt};

use crate::key_scan::holds_key;

/// A name that ends in one of these is a key's. `X-Auth-Type` and `max_tokens` are not.
const KEY_WORDS: [&str; 12] = [
    "auth",
    "authorization",
    "bearer",
    "cookie",
    "credential",
    "jwt",
    "key",
    "passwd",
    "password",
    "secret",
    "sig",
    "signature",
];
const MIN_HEX_DIGITS: usize = 32;
const MIN_MIXED_CHARACTERS: usize = 24;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Path,
    Query(String),
    Header(String),
}

#[derive(Debug)]
pub(crate) struct FoundKey {
    pub place: Place,
    /// In the URL, or in the header's value.
    range: Range<usize>,
    pub value: String,
}

impl Place {
    /// A name for the secret that could stand there.
    pub fn secret_name(&self) -> String {
        match self {
            Self::Path => "path".to_owned(),
            Self::Query(name) | Self::Header(name) => {
                let is_plain =
                    |letter: &char| letter.is_ascii_alphanumeric() || matches!(letter, '-' | '_');
                name.chars()
                    .filter(is_plain)
                    .take(64)
                    .collect::<String>()
                    .to_ascii_lowercase()
            }
        }
    }
}

fn is_key_name(name: &str) -> bool {
    let lower = name.to_ascii_lowercase();
    let last_word = lower.rsplit(['-', '_', '.']).next().unwrap_or_default();
    KEY_WORDS.contains(&last_word)
        || ["token", "apikey", "secret", "password"]
            .iter()
            .any(|word| lower.ends_with(word))
        || name.ends_with("Key")
}

/// Words and UUIDs are not: they name things.
fn looks_random(segment: &str) -> bool {
    let mut runs = segment.split(|letter: char| !letter.is_ascii_alphanumeric());
    let has_long_hex = runs
        .any(|run| run.len() >= MIN_HEX_DIGITS && run.bytes().all(|byte| byte.is_ascii_hexdigit()));
    let kind = |byte: &u8| {
        [
            byte.is_ascii_digit(),
            byte.is_ascii_uppercase(),
            byte.is_ascii_lowercase(),
        ]
    };
    let letters: Vec<_> = segment
        .as_bytes()
        .iter()
        .filter(|byte| byte.is_ascii_alphanumeric())
        .map(kind)
        .collect();
    let changes = letters.windows(2).filter(|pair| pair[0] != pair[1]).count();
    let has_every_kind = (0..3).all(|index| letters.iter().any(|kind| kind[index]));
    has_long_hex
        || (letters.len() >= MIN_MIXED_CHARACTERS
            && has_every_kind
            && changes * 5 >= letters.len() * 2)
}

/// The parts of `text` between separators, each with its range.
fn parts<'a>(
    text: &'a str,
    within: Range<usize>,
    separators: &'a [char],
) -> impl Iterator<Item = (Range<usize>, &'a str)> {
    let mut start = within.start;
    text[within].split(separators).map(move |part| {
        let range = start..start + part.len();
        start = range.end + 1;
        (range, part)
    })
}

fn in_url(url: &str, judges_path: bool) -> Vec<FoundKey> {
    let end = url.find('#').unwrap_or(url.len());
    let path_end = url[..end].find('?').unwrap_or(end);
    let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let mut found = Vec::new();
    // The scheme and the host are the first three.
    for (range, segment) in parts(url, 0..path_end, &['/']).skip(3) {
        let value = decoded(segment);
        if !segment.contains('{') && (holds_key(&value) || (judges_path && looks_random(&value))) {
            found.push(FoundKey {
                place: Place::Path,
                range,
                value,
            });
        }
    }
    for (range, pair) in parts(url, end.min(path_end + 1)..end, &['&']) {
        let (name, written) = pair.split_once('=').unwrap_or(("", pair));
        let name = decoded(name);
        let value = decoded(written);
        let is_key = holds_key(&value) || (is_key_name(&name) && value.len() >= MIN_SECRET_BYTES);
        if is_key && !written.contains('{') {
            let range = range.end - written.len()..range.end;
            found.push(FoundKey {
                place: Place::Query(name),
                range,
                value,
            });
        }
    }
    found
}

fn in_header(name: &str, value: &str) -> Vec<FoundKey> {
    let key = |(range, value): (Range<usize>, &str)| FoundKey {
        place: Place::Header(name.to_owned()),
        range,
        value: value.to_owned(),
    };
    if is_key_name(name) && value.len() >= MIN_SECRET_BYTES && !value.contains('{') {
        return vec![key((0..value.len(), value))];
    }
    let words = parts(value, 0..value.len(), &[' ', ',', ';', '"']);
    words
        .filter(|(_, word)| holds_key(word) && !word.contains('{'))
        .map(key)
        .collect()
}

/// In the order in which they are written. A path that a catalog's listing gave is public, however random it looks.
pub(crate) fn find(config: &Value, is_from_catalog: bool) -> Vec<FoundKey> {
    let mut found = in_url(config["url"].as_str().unwrap_or_default(), !is_from_catalog);
    for (name, value) in config["headers"].as_object().into_iter().flatten() {
        found.extend(in_header(name, value.as_str().unwrap_or_default()));
    }
    found
}

/// Puts `{name}` in the key's place. Of several keys, the last one goes first.
pub(crate) fn replace(config: &mut Value, key: &FoundKey, name: &str) {
    let holder = match &key.place {
        Place::Header(header) => &mut config["headers"][header],
        Place::Path | Place::Query(_) => &mut config["url"],
    };
    if let Value::String(text) = holder {
        text.replace_range(key.range.clone(), &format!("{{{name}}}"));
    }
}

/// The refusal gives the place, and never the text.
pub(crate) fn refuse_keys(config: &str, is_from_catalog: bool) -> Result<()> {
    let config = serde_json::from_str(config).unwrap_or_default();
    let Some(key) = find(&config, is_from_catalog).into_iter().next() else {
        return Ok(());
    };
    let place = match &key.place {
        Place::Path => "the URL's path".to_owned(),
        Place::Query(name) => format!("the URL's parameter {:?}", excerpt(name, 64)),
        Place::Header(name) => format!("the header {:?}", excerpt(name, 64)),
    };
    Err(Code::KeyInSource.because(format!(
        "{place} holds what looks like a key, which members could read: write `{{secret}}` in its place, and give the key as \
         the secret of that name. Any other `{{name}}` stands for the install's secret `name`"
    )))
}

/// Whether any config has a key in a URL or a header, or in any other text at its top level.
pub(crate) fn shows_key(config: &str) -> bool {
    let config: Value = serde_json::from_str(config).unwrap_or_default();
    let mut members = config.as_object().into_iter().flatten();
    let has_key = |(name, value): (&String, &Value)| match value.as_str() {
        Some(url) if url.starts_with("http") => !in_url(url, true).is_empty(),
        // A document may show an example.
        Some(text) => !text.contains('\n') && !in_header(name, text).is_empty(),
        None => false,
    };
    members.any(has_key) || !find(&config, false).is_empty()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::json;

    use super::*;

    #[test]
    fn names_and_ids_pass() {
        let harmless = [
            json!({ "url": "https://a.example/123e4567-e89b-12d3-a456-426614174000/mcp?max_tokens=100000000&monkey=capuchin1" }),
            json!({ "url": "https://a.example/CustomerRelationshipManagementV2/mcp?key={key}&auth=none#token=abcdefghij" }),
            json!({ "url": "https://a.example", "headers": { "X-Auth-Type": "service-account", "Authorization": "Bearer {token}" } }),
        ];
        for config in harmless {
            assert!(find(&config, false).is_empty(), "{config}");
        }
    }

    proptest! {
        #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn every_key_is_taken_out_and_nothing_else(
            in_path in "(fc-)?[0-9a-f]{32}|([A-Z][a-z][0-9]){10}",
            name in "api_key|apiKey|access_token|X-API-KEY|sig",
            in_query in "[a-z0-9]{8,20}",
            in_header in "(Bearer )?[a-zé]{8,20}",
        ) {
            let url = format!("https://a.example/é/{in_path}/mcp?a=1&{name}={in_query}%2B&b");
            let mut config = json!({ "url": url, "headers": { &name: in_header, "accept": "*/*" } });
            let keys = find(&config, false);
            let values: Vec<_> = keys.iter().map(|key| key.value.clone()).collect();
            prop_assert_eq!(values, [in_path, in_query + "+", in_header]);
            for key in keys.iter().rev() {
                replace(&mut config, key, "k");
            }
            let url = format!("https://a.example/é/{{k}}/mcp?a=1&{name}={{k}}&b");
            prop_assert_eq!(config, json!({ "url": url, "headers": { name: "{k}", "accept": "*/*" } }));
        }

        #[test]
        fn any_text_can_be_searched(url in "[a-c/?&=#%{}é]{0,30}") {
            let config = json!({ "url": url });
            prop_assert!(find(&config, false).is_empty());
        }
    }
}
