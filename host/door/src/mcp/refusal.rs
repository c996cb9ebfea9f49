//! A refused or failed call as a tool result. It is no protocol error, since only a result reaches the model.

use serde_json::value::RawValue;
use serde_json::{Value, json};
use toolbay_model::{Code, Error};

use super::code;
use super::envelope::Era;
use super::meta::RECEIPT;
use super::sign_in::CODE_ARGUMENT;
use crate::json::to_raw;

const CHECK_FIRST: &str = "Check whether it took effect before you call again.";

/// What a program needs to know of it.
pub fn described(error: &Error) -> Value {
    let extra = &error.extra;
    let mut described = json!({ "code": error.code.as_str(), "status": error.code.status() });
    if let Some(url) = &extra.url {
        described["url"] = json!(url);
    }
    if let Some(rule) = &extra.rule {
        described["rule"] = json!(rule);
    }
    if let Some(approval) = &extra.approval {
        described["approval"] = json!(approval);
    }
    if let Some(line) = extra.line {
        described["line"] = line.into();
    }
    if extra.may_have_run {
        described["mayHaveRun"] = true.into();
    }
    described
}

pub fn as_result(era: Era, error: &Error) -> Box<RawValue> {
    let extra = &error.extra;

    // x402 wants its terms both as the text and as the structured content.
    let text = match &extra.payment_required {
        Some(terms) => terms.to_string(),
        None if extra.calls.is_some() => code::story_of_failure(error),
        // A full stop would become part of the link that it ends in.
        None if error.code == Code::ApprovalRequired => {
            format!("{}\n{}", error.detail, next_step(error))
        }
        None => format!(
            "{}. {}",
            error.detail.trim_end_matches('.'),
            next_step(error)
        ),
    };
    let mut result = json!({
        "content": [{ "type": "text", "text": text }],
        "isError": true,
        "_meta": { "toolbay/error": described(error) },
    });
    if let Some(terms) = &extra.payment_required {
        result["structuredContent"] = terms.clone();
    }
    era.mark_as_finished(&mut result);
    if let Some(receipt) = &extra.payment_response {
        result["_meta"][RECEIPT] = receipt.clone();
    }
    to_raw(&result)
}

fn next_step(error: &Error) -> String {
    let usual = usual_next_step(error.code);
    if error.code == Code::NeedsCredential && error.extra.url.is_some() {
        let last = if error.extra.may_have_run {
            CHECK_FIRST
        } else {
            "Then call again."
        };
        return format!(
            "Show this to the user, with the link unchanged, and ask for the code if its last page shows one. \
             Confirm that code by calling this tool with the further argument `{CODE_ARGUMENT}`. {last}"
        );
    }
    if !error.extra.may_have_run {
        return usual.to_owned();
    }
    match error.code {
        Code::NeedsCredential => {
            format!("Show this to the user, with any link unchanged. {CHECK_FIRST}")
        }
        Code::ApprovalRequired => format!("{usual} That will repeat what it has done already."),
        Code::ResultTooLarge | Code::MemoryLimit | Code::ToolFailed | Code::UpstreamError => {
            format!("{usual} {CHECK_FIRST}")
        }
        _ => CHECK_FIRST.to_owned(),
    }
}

pub fn usual_next_step(code: Code) -> &'static str {
    match code {
        Code::InvalidArguments | Code::InvalidRequest => "Correct the arguments and call again.",
        Code::UnknownTool | Code::InvalidName => "Search again, and use a name from the results.",
        Code::NeedsCredential => {
            "Show this to the user, with any link unchanged, and call again once they have done it."
        }
        Code::ApprovalRequired => {
            "Show this to the user, with the link unchanged. Once it is approved, call again with exactly the same arguments."
        }
        Code::DeniedByRule | Code::ApprovalRejected | Code::BlockedByGuard => {
            "Tell the user, and do not try to get around it."
        }
        Code::RateLimited => "Wait that long, and call again.",
        Code::InProgress => "Wait for the earlier call to end.",
        Code::TooManyCalls | Code::Unreachable | Code::Conflict => {
            "The tool did not run. Wait a few seconds and call again."
        }
        Code::Timeout | Code::OutcomeUnknown | Code::Cancelled | Code::StoreUnavailable => {
            CHECK_FIRST
        }
        Code::ResultTooLarge | Code::MemoryLimit => {
            "Ask for less, with a narrower query or a smaller page."
        }
        Code::ToolFailed | Code::UpstreamError => {
            "If the message points at your arguments, change them. Otherwise tell the user."
        }
        _ => "Calling again will not help. Tell the user, or use another tool.",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after_a_possible_effect(code: Code) -> Value {
        let mut error = code.because("it failed");
        error.extra.may_have_run = true;
        serde_json::from_str(as_result(Era::Modern, &error).get()).unwrap()
    }

    #[test]
    fn a_call_that_may_have_run_is_marked() {
        let result = after_a_possible_effect(Code::Unreachable);
        assert_eq!(result["_meta"]["toolbay/error"]["mayHaveRun"], true);
    }

    #[test]
    fn a_call_that_may_have_run_is_to_be_checked_first() {
        for code in [
            Code::Unreachable,
            Code::NeedsCredential,
            Code::ToolFailed,
            Code::RateLimited,
        ] {
            let result = after_a_possible_effect(code);
            let text = result["content"][0]["text"].as_str().unwrap();
            assert!(text.ends_with(CHECK_FIRST), "{text}");
            assert!(!text.contains("did not run"), "{text}");
        }
    }
}
