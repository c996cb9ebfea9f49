//! Why a call failed, in words that its record may keep. The record outlasts the call and has other readers, so it
//! holds no value of the arguments and no result.

use std::collections::HashMap;
use std::ops::Range;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::value::RawValue;
use toolbay_egress::{AS_JAVASCRIPT_DOES, UNRESERVED};
use toolbay_model::{Called, Class, Code, Error, Result, excerpt, json};

use crate::script::failure_of_script;

const MAX_CHARACTERS: usize = 500;
/// A message that shares this many bytes in a row with a value has quoted it, if only in part.
const QUOTED_BYTES: usize = 8;
const MAX_ENCODED_BYTES: usize = 1024;
const BLANK: &str = "[argument]";

pub struct Cause {
    pub text: String,
    /// The install is to blame, and not the caller.
    pub is_fault: bool,
}

/// `arguments` is JSON text, or empty when the call ended before a tenant's code saw them.
pub fn of(result: &Result<Called>, arguments: &str) -> Option<Cause> {
    let mut cause = match result {
        Ok(called) if called.is_error => of_tool_error(called, arguments),
        Ok(_) => return None,
        Err(error) => of_error(error, arguments),
    };
    cause.text = excerpt(&cause.text.replace('\0', " "), MAX_CHARACTERS);
    Some(cause)
}

fn of_error(error: &Error, arguments: &str) -> Cause {
    let is_from_source = matches!(error.code.class(), Class::Source);
    let text = if let Some(faults) = &error.extra.errors {
        let pointers: Vec<_> = faults
            .iter()
            .map(|fault| format!("{:?}", fault.pointer))
            .collect();
        format!(
            "the schema refuses the arguments at {}",
            pointers.join(", ")
        )
    } else if error.code == Code::ToolFailed && error.extra.calls.is_some() {
        failure_of_script(error)
    } else if is_from_source || error.code == Code::BlockedByGuard {
        without_values(&excerpt(&error.detail, 2 * MAX_CHARACTERS), arguments)
    } else if let Some(link) = &error.extra.url {
        error
            .detail
            .replace(link, "the link that the caller was given")
    } else {
        error.detail.clone()
    };
    Cause {
        text,
        is_fault: is_from_source
            && error.code != Code::Cancelled
            && !matches!(
                error.extra.source_code.as_deref(),
                Some("invalid_arguments" | "not_found" | "cannot_ask" | "not_answered")
            ),
    }
}

/// The members in which APIs usually say what went wrong.
#[derive(Default, Deserialize)]
struct Signs<'a> {
    #[serde(borrow)]
    status: Option<&'a RawValue>,
    code: Option<&'a RawValue>,
    error: Option<&'a RawValue>,
    body: Option<&'a RawValue>,
    #[serde(rename = "structuredContent")]
    structured_content: Option<&'a RawValue>,
}

impl<'a> Signs<'a> {
    fn of(value: &'a RawValue) -> Self {
        let is_object = value.get().starts_with('{');
        let parsed = is_object.then(|| serde_json::from_str(value.get()).ok());
        parsed.flatten().unwrap_or_default()
    }

    fn code(&self, depth: usize) -> Option<&'a str> {
        let inner = || {
            let parts = [self.error, self.body, self.structured_content]
                .into_iter()
                .flatten();
            parts
                .filter(|_| depth > 0)
                .find_map(|part| Self::of(part).code(depth - 1))
        };
        self.code
            .and_then(as_word)
            .or(self.error.and_then(as_word))
            .or_else(inner)
    }
}

/// A code or a number, and never a sentence.
fn as_word(value: &RawValue) -> Option<&str> {
    let word = value.get().trim_matches('"');
    let is_plain = word
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte));
    (is_plain && (1..=64).contains(&word.len())).then_some(word)
}

fn of_tool_error(called: &Called, arguments: &str) -> Cause {
    let signs = Signs::of(&called.value);
    let status = signs.status.and_then(as_word);
    let http_status = status
        .and_then(|status| status.parse::<u16>().ok())
        .filter(|status| (100..600).contains(status));
    let mut text = match (http_status, status) {
        (Some(status), _) => format!("the upstream answered HTTP {status}"),
        (None, Some(status)) => format!(
            "the tool ended with the status {}",
            without_values(status, arguments)
        ),
        (None, None) => "the tool marked its result as an error".to_owned(),
    };
    if let Some(code) = signs.code(2) {
        text += &format!(", with the code {}", without_values(code, arguments));
    }
    Cause {
        text,
        is_fault: http_status.is_some_and(|status| status >= 500 || status == 401),
    }
}

/// Goes once through the arguments, however many values they have.
fn without_values(message: &str, arguments: &str) -> String {
    let lower_case = message.to_ascii_lowercase();
    let mut quotations = possible_quotations(lower_case.as_bytes());
    let mut is_hidden = vec![false; message.len()];
    let mut hide = |value: &str| {
        let value = value.trim().to_ascii_lowercase();
        for piece in value.as_bytes().windows(value.len().clamp(1, QUOTED_BYTES)) {
            for place in quotations.remove(piece).unwrap_or_default() {
                is_hidden[place].fill(true);
            }
        }
    };
    for written in json::values(arguments) {
        let value = serde_json::from_str(written).unwrap_or_else(|_| written.to_owned());
        hide(&value);
        if value.len() <= MAX_ENCODED_BYTES
            && !value.bytes().all(|byte| byte.is_ascii_alphanumeric())
        {
            hide(written.trim_matches('"'));
            for escaped in [NON_ALPHANUMERIC, UNRESERVED, AS_JAVASCRIPT_DOES] {
                hide(&utf8_percent_encode(&value, escaped).to_string());
            }
            hide(&url::form_urlencoded::byte_serialize(value.as_bytes()).collect::<String>());
        }
    }

    let mut text = String::new();
    let mut was_hidden = false;
    for (position, character) in message.char_indices() {
        let hides = is_hidden[position..position + character.len_utf8()].contains(&true);
        match (hides, was_hidden) {
            (false, _) => text.push(character),
            (true, false) => text.push_str(BLANK),
            (true, true) => {}
        }
        was_hidden = hides;
    }
    text
}

/// Where the message has each run of [`QUOTED_BYTES`], and each shorter one that cuts no word and no number.
fn possible_quotations(message: &[u8]) -> HashMap<&[u8], Vec<Range<usize>>> {
    let cuts_a_word = |position: usize| {
        let around = message
            .get(position.saturating_sub(1)..=position)
            .unwrap_or_default();
        around.len() == 2
            && (around.iter().all(u8::is_ascii_alphabetic) || around.iter().all(u8::is_ascii_digit))
    };
    let mut places = HashMap::<_, Vec<_>>::new();
    for start in 0..message.len() {
        for end in start + 1..=message.len().min(start + QUOTED_BYTES) {
            if end - start == QUOTED_BYTES || !(cuts_a_word(start) || cuts_a_word(end)) {
                places
                    .entry(&message[start..end])
                    .or_default()
                    .push(start..end);
            }
        }
    }
    places
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_is_blanked_in_the_forms_that_messages_quote_it_in() {
        let arguments = json!({ "who": "Al B", "name": "J. Roe", "kin": "O'Neil Jr", "amount": -12.5, "note": "a note that is too long to quote whole", "on": 3 });
        for (message, kept) in [
            ("no user AL B", "no user [argument]"),
            ("GET /users/Al%20B failed", "GET /users/[argument] failed"),
            ("no J.%20Roe in acct3", "no [argument] in acct[argument]"),
            ("no O'Neil%20Jr", "no [argument]"),
            ("bad query who=Al+B", "bad query who=[argument]"),
            ("-12.5 is under 0", "-[argument] is under 0"),
            (
                "cannot parse 'a note that is t…'",
                "cannot parse '[argument]…'",
            ),
            (
                "the amount is missing: HTTP 503",
                "the amount is missing: HTTP 503",
            ),
        ] {
            assert_eq!(without_values(message, &arguments.to_string()), kept);
        }
    }

    #[test]
    fn a_tool_error_gives_its_status_and_its_code_alone() {
        let result = json!({ "status": 402, "body": { "error": { "code": "card_declined", "message": "No funds" } } });
        let called = Called {
            value: serde_json::value::to_raw_value(&result).unwrap(),
            is_error: true,
            in_mcp_form: false,
            receipt: None,
            passed_guards: Vec::new(),
            is_replay: false,
            giver: None,
        };
        let cause = of(&Ok(called), "{}").unwrap();
        assert_eq!(
            cause.text,
            "the upstream answered HTTP 402, with the code card_declined"
        );
        assert!(!cause.is_fault);
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn nothing_is_left_of_a_value_that_is_quoted(value in r#"[xyzé日"\\:,{}0-9][xyzé日 "\\:,{}0-9]{0,30}[xyz]"#) {
            let arguments = json!({ "list": [1, { "deep": value }] }).to_string();
            for quoted in [value.clone(), json!(value).to_string()] {
                let kept = without_values(&format!("bad <{quoted}> here"), &arguments);
                prop_assert!(!kept.contains(['x', 'y', 'z', 'é', '日']), "{kept}");
            }
        }
    }
}
