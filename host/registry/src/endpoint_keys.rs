//! Finds keys that were written into an endpoint's `url` or `headers`, or a package's `env` or `args`, where members could read them.

use std::collections::BTreeMap;
use std::ops::Range;

use percent_encoding::percent_decode_str;
use serde_json::Value;
use serde_json::value::RawValue;
use toolbay_egress::MIN_SECRET_BYTES;
use toolbay_model::{Code, Result, excerpt};

use url::Url;

use crate::key_scan::holds_key;
use crate::servers::LISTING_LABEL;

type Labels = BTreeMap<String, String>;

/// The label in which an admin lists the parameters and headers, or `path`, that only look like keys.
const NOT_KEYS_LABEL: &str = "notKeys";
/// Whatever stands under a name that ends so is a key. `sort_key` and `max_tokens` do not.
const KEY_ENDINGS: [&str; 15] = [
    "accesskey",
    "apikey",
    "authentication",
    "authorization",
    "cookie",
    "credential",
    "credentials",
    "passwd",
    "password",
    "privatekey",
    "secret",
    "secretkey",
    "signature",
    "subscriptionkey",
    "token",
];
const KEY_NAMES: [&str; 4] = ["jwt", "key", "pat", "sig"];
/// What stands under a name that ends so is no key for merely looking random.
const ID_ENDINGS: [&str; 9] = [
    "account",
    "id",
    "ids",
    "org",
    "organization",
    "project",
    "ref",
    "tenant",
    "workspace",
];
/// A longer text is a document, which may show an example.
const MAX_SETTING_BYTES: usize = 2048;
const MIN_HEX_DIGITS: usize = 32;
const MIN_MIXED_CHARACTERS: usize = 20;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum KeyLocation {
    Path,
    Query(String),
    Header(String),
    Variable(String),
    /// With the flag that it belongs to, or none.
    Argument(usize, String),
}

#[derive(Debug)]
pub(crate) struct FoundKey {
    pub place: KeyLocation,
    /// In the URL, or in the value.
    range: Range<usize>,
    pub value: String,
}

impl KeyLocation {
    /// A name for the secret that could stand there.
    pub fn secret_name(&self) -> String {
        match self {
            Self::Path => "path".to_owned(),
            Self::Variable(name) => name.clone(),
            Self::Argument(_, flag) if flag.is_empty() => "argument".to_owned(),
            Self::Query(name) | Self::Header(name) | Self::Argument(_, name) => {
                let is_plain =
                    |letter: &char| letter.is_ascii_alphanumeric() || matches!(letter, '-' | '_');
                let plain: String = name.chars().filter(is_plain).take(64).collect();
                if plain.is_empty() {
                    "query".to_owned()
                } else {
                    plain.to_ascii_lowercase()
                }
            }
        }
    }
}

fn is_key(name: &str, value: &str) -> bool {
    let name = name
        .to_ascii_lowercase()
        .replace(|letter: char| !letter.is_ascii_alphabetic(), "");
    let ends_in = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    let is_key_name = ends_in(&KEY_ENDINGS) || KEY_NAMES.contains(&name.as_str());
    !value.contains('{')
        && value.len() >= MIN_SECRET_BYTES
        && (is_key_name || holds_key(value) || (looks_random(value) && !ends_in(&ID_ENDINGS)))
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

fn in_url(url: &str) -> Vec<FoundKey> {
    let end = url.find('#').unwrap_or(url.len());
    let path_end = url[..end].find('?').unwrap_or(end);
    let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let mut found = Vec::new();
    // The scheme and the host are the first three.
    for (range, segment) in parts(url, 0..path_end, &['/']).skip(3) {
        let value = decoded(segment);
        if is_key("", &value) {
            found.push(FoundKey {
                place: KeyLocation::Path,
                range,
                value,
            });
        }
    }
    for (range, pair) in parts(url, end.min(path_end + 1)..end, &['&']) {
        let (name, written) = pair.split_once('=').unwrap_or(("", pair));
        let name = decoded(name);
        let value = decoded(written);
        if is_key(&name, &value) {
            let range = range.end - written.len()..range.end;
            found.push(FoundKey {
                place: KeyLocation::Query(name),
                range,
                value,
            });
        }
    }
    found
}

fn in_header(name: &str, value: &str) -> Vec<FoundKey> {
    let key_from = |start: usize, end: usize| FoundKey {
        place: KeyLocation::Header(name.to_owned()),
        range: start..end,
        value: value[start..end].to_owned(),
    };
    if let Some((scheme, token)) = value.split_once(' ')
        && scheme.eq_ignore_ascii_case("bearer")
        && is_key("token", token)
    {
        return vec![key_from(scheme.len() + 1, value.len())];
    }
    if is_key(name, value) {
        return vec![key_from(0, value.len())];
    }
    // Beside a `{name}`, or among other words.
    let in_word = |(range, word): (Range<usize>, &str)| {
        let (own_name, text) = word
            .split_once('=')
            .filter(|(_, text)| text.len() > 2)
            .unwrap_or(("", word));
        (text.len() < value.len() && is_key(own_name, text))
            .then(|| key_from(range.end - text.len(), range.end))
    };
    parts(value, 0..value.len(), &[' ', ',', ';', '"'])
        .filter_map(in_word)
        .collect()
}

fn in_headers(headers: &Value) -> impl Iterator<Item = FoundKey> {
    let headers = headers.as_object().into_iter().flatten();
    headers.flat_map(|(name, value)| in_header(name, value.as_str().unwrap_or_default()))
}

/// A value in a package's `env` or `args`.
fn in_setting(name: &str, value: &str) -> Vec<FoundKey> {
    let last_word = name.rsplit(['_', '-']).next().unwrap_or(name);
    let whole = || {
        vec![FoundKey {
            place: KeyLocation::Path,
            range: 0..value.len(),
            value: value.to_owned(),
        }]
    };
    match Url::parse(value).ok().filter(Url::has_authority) {
        Some(url) if url.password().is_some() && !value.contains('{') => whole(),
        Some(_) => in_url(value),
        None if KEY_NAMES
            .iter()
            .any(|known| known.eq_ignore_ascii_case(last_word))
            && is_key(last_word, value) =>
        {
            whole()
        }
        None => in_header(name, value),
    }
}

fn in_variables(env: &Value) -> impl Iterator<Item = FoundKey> {
    env.as_object()
        .into_iter()
        .flatten()
        .flat_map(|(name, value)| {
            let keys = in_setting(name, value.as_str().unwrap_or_default()).into_iter();
            keys.map(|key| FoundKey {
                place: KeyLocation::Variable(name.clone()),
                ..key
            })
        })
}

fn in_arguments(args: &Value) -> Vec<FoundKey> {
    let mut found = Vec::new();
    let mut flag_before = "";
    for (index, argument) in args.as_array().into_iter().flatten().enumerate() {
        let argument = argument.as_str().unwrap_or_default();
        let is_flag = argument.starts_with('-');
        let (flag, value) = match argument.split_once('=') {
            Some(pair) if is_flag => pair,
            None if is_flag => ("", ""),
            _ => (flag_before, argument),
        };
        let flag = flag.trim_start_matches('-');
        let offset = argument.len() - value.len();
        found.extend(in_setting(flag, value).into_iter().map(|key| FoundKey {
            place: KeyLocation::Argument(index, flag.to_owned()),
            range: key.range.start + offset..key.range.end + offset,
            value: key.value,
        }));
        flag_before = if is_flag && !argument.contains('=') {
            argument
        } else {
            ""
        };
    }
    found
}

fn is_excused(key: &FoundKey, labels: &Labels) -> bool {
    // A catalog's listing is public, however random its path looks.
    let is_listed = key.place == KeyLocation::Path
        && labels.contains_key(LISTING_LABEL)
        && !holds_key(&key.value);
    let mut excused = labels
        .get(NOT_KEYS_LABEL)
        .into_iter()
        .flat_map(|names| names.split(','));
    is_listed || excused.any(|name| name.trim().eq_ignore_ascii_case(&key.place.secret_name()))
}

/// In the order in which they are written.
pub(crate) fn find(config: &Value, labels: &Labels) -> Vec<FoundKey> {
    let mut found = in_url(config["url"].as_str().unwrap_or_default());
    found.extend(in_headers(&config["headers"]));
    found.extend(in_variables(&config["env"]));
    found.extend(in_arguments(&config["args"]));
    found.retain(|key| !is_excused(key, labels));
    found
}

/// Puts `{name}` in the key's place. Of several keys, the last one goes first.
pub(crate) fn replace(config: &mut Value, key: &FoundKey, name: &str) {
    let holder = match &key.place {
        KeyLocation::Header(header) => &mut config["headers"][header],
        KeyLocation::Path | KeyLocation::Query(_) => &mut config["url"],
        KeyLocation::Variable(name) => &mut config["env"][name],
        KeyLocation::Argument(index, _) => &mut config["args"][index],
    };
    if let Value::String(text) = holder {
        text.replace_range(key.range.clone(), &format!("{{{name}}}"));
    }
}

/// Leaves a `{name}` for each key in a server's config, and adds the key to `secrets` under that name.
pub fn take_out_keys(config: &mut Value, secrets: &mut BTreeMap<String, String>) {
    for key in find(config, &Labels::new()).into_iter().rev() {
        let stem = key.place.secret_name();
        let mut name = stem.clone();
        let mut number = 1;
        while secrets.get(&name).is_some_and(|held| *held != key.value) {
            number += 1;
            name = format!("{stem}-{number}");
        }
        replace(config, &key, &name);
        secrets.insert(name, key.value);
    }
}

/// The rest of such a config may be megabytes long, and is passed over.
pub(crate) fn refuse_keys_in_headers(config: &str, labels: &Labels) -> Result<()> {
    let members: BTreeMap<String, &RawValue> = serde_json::from_str(config).unwrap_or_default();
    match members.get("headers") {
        Some(headers) => refuse_keys(&format!(r#"{{"headers":{headers}}}"#), labels),
        None => Ok(()),
    }
}

/// The refusal gives the place, and never the text.
pub(crate) fn refuse_keys(config: &str, labels: &Labels) -> Result<()> {
    let config = serde_json::from_str(config).unwrap_or_default();
    let Some(key) = find(&config, labels).into_iter().next() else {
        return Ok(());
    };
    let place = match &key.place {
        KeyLocation::Path => "the URL's path".to_owned(),
        KeyLocation::Query(name) => format!("the URL's parameter {:?}", excerpt(name, 64)),
        KeyLocation::Header(name) => format!("the header {:?}", excerpt(name, 64)),
        KeyLocation::Variable(name) => format!("the variable {:?}", excerpt(name, 64)),
        KeyLocation::Argument(index, _) => format!("argument {}", index + 1),
    };
    Err(Code::KeyInSource.because(format!(
        "{place} holds what looks like a key, which members could read: write `{{secret}}` in its place, and give the key as \
         the secret of that name. Any other `{{name}}` stands for the install's secret `name`. If it is no key, \
         give the install the label {NOT_KEYS_LABEL}: {:?}",
        key.place.secret_name()
    )))
}

/// Whether a config of any source has a key in a text at its top level, or among its headers.
pub(crate) fn shows_key(config: &str, labels: &Labels) -> bool {
    let config: Value = serde_json::from_str(config).unwrap_or_default();
    let keys_in = |(name, value): (&String, &Value)| match value.as_str() {
        Some(url) if url.starts_with("http") => in_url(url),
        Some(text) if text.len() <= MAX_SETTING_BYTES => in_header(name, text),
        _ if name.to_ascii_lowercase().starts_with("header") => in_headers(value).collect(),
        _ => Vec::new(),
    };
    let mut keys = config.as_object().into_iter().flatten().flat_map(keys_in);
    keys.any(|key| !is_excused(&key, labels))
}

pub fn url_holds_key(url: &str) -> bool {
    shows_key(
        &serde_json::json!({ "url": url }).to_string(),
        &BTreeMap::new(),
    )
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
            json!({ "url": "https://a.example?sort_key=created_at&project_key=PLATFORM&auth=oauth2-pkce&account_id=0123456789abcdef0123456789abcdef" }),
            json!({ "url": "https://a.example", "headers": { "X-Auth-Type": "service-account", "Authorization": "Bearer {token}" } }),
        ];
        for config in harmless {
            assert!(find(&config, &Labels::new()).is_empty(), "{config}");
        }
    }

    #[test]
    fn a_random_value_is_a_key_under_any_name() {
        let random = "a1B2c3D4".repeat(4);
        let headers = json!({ "cookie": format!("a={{secret}}; session={random}"), "x-custom": format!("Bearer {random}") });
        let config =
            json!({ "url": format!("https://a.example?code={random}"), "headers": headers });
        let values: Vec<_> = find(&config, &Labels::new())
            .into_iter()
            .map(|key| key.value)
            .collect();
        assert_eq!(values, [random.as_str(); 3]);
        let labels = [(
            NOT_KEYS_LABEL.to_owned(),
            "Code, cookie,x-custom".to_owned(),
        )]
        .into();
        assert!(find(&config, &labels).is_empty());
    }

    #[test]
    fn keys_are_taken_out_of_a_package_s_variables_and_arguments() {
        let env = json!({ "MAPS_KEY": "plainwords", "TEAM_ID": "T0123456789", "DB": "postgres://me:pw@db/x", "API": "https://a.example/v1" });
        let mut config = json!({ "env": env, "args": ["--api-key", "first-value", "--token=second-value", "--region", "eu-central-1"] });
        let mut secrets = BTreeMap::new();
        take_out_keys(&mut config, &mut secrets);
        let env = json!({ "MAPS_KEY": "{MAPS_KEY}", "TEAM_ID": "T0123456789", "DB": "{DB}", "API": "https://a.example/v1" });
        assert_eq!(
            config,
            json!({ "env": env, "args": ["--api-key", "{api-key}", "--token={token}", "--region", "eu-central-1"] })
        );
        assert_eq!(secrets["token"], "second-value");
    }

    proptest! {
        #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn every_key_is_taken_out_and_nothing_else(
            in_path in "(fc-)?[0-9a-f]{32}|([A-Z][a-z][0-9]){10}",
            name in "api_key|apiKey|access_token|X-API-KEY|sig",
            in_query in "[a-z0-9]{8,20}",
            in_header in "[a-zé]{8,20}",
        ) {
            let url = format!("https://a.example/é/{in_path}/mcp?a=1&{name}={in_query}%2B&b");
            let mut config = json!({ "url": url, "headers": { &name: in_header, "accept": "*/*" } });
            let keys = find(&config, &Labels::new());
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
            prop_assert!(find(&config, &Labels::new()).is_empty());
        }
    }
}
