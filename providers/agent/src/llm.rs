//! The deployment's model, over chat completions.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use toolbay_sdk::http::Request;
use toolbay_sdk::{Failure, Model, Result, Value, json, time};

const MAX_RETRIES: u32 = 3;
const LONGEST_WAIT: Duration = Duration::from_secs(60);

#[derive(Default, Clone, Copy, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub prompt_tokens: u64,
    pub completion_tokens: u64,
    pub total_tokens: u64,
}

/// Gives the assistant's message, and adds to `usage`.
pub fn complete(
    model: &Model,
    name: &str,
    messages: &[Value],
    tools: &[Value],
    usage: &mut Usage,
) -> Result<Value> {
    let mut body = json!({ "model": name, "messages": messages });
    if !tools.is_empty() {
        body["tools"] = json!(tools);
    }
    let mut completion = post(model, &body)?;
    let used = Usage::deserialize(&completion["usage"]).unwrap_or_default();
    usage.prompt_tokens += used.prompt_tokens;
    usage.completion_tokens += used.completion_tokens;
    usage.total_tokens += used
        .total_tokens
        .max(used.prompt_tokens + used.completion_tokens);
    let message = completion
        .pointer_mut("/choices/0/message")
        .map(Value::take)
        .filter(Value::is_object);
    message.ok_or_else(|| Failure::upstream("the model's reply has no message"))
}

/// A 429 or a 503 says that nothing ran, so only those are tried again.
fn post(model: &Model, body: &Value) -> Result<Value> {
    let mut retries = 0;
    loop {
        let request = Request::post(format!("{}/chat/completions", model.url))
            .keeping_method()
            .json(body)?;
        let response = model
            .key
            .iter()
            .fold(request, |request, key| request.bearer_auth(key))
            .send()
            .map_err(|failure| {
                match failure.code.as_str() {
                    // Tools may have run by now, and where the model is, is the operator's business.
                    "unreachable" | "outcome_unknown" | "egress_denied" => {
                        Failure::upstream("the deployment's model cannot be reached")
                    }
                    _ => failure,
                }
            })?;
        let (status, asked) = (
            response.status(),
            response.header("retry-after").and_then(wait_asked),
        );
        let wait = asked.unwrap_or(Duration::from_secs(1 << retries));
        if response.is_success() {
            return response.json().map_err(|failure| {
                if failure.code == "invalid_json" {
                    Failure::upstream("the model's reply is not JSON")
                } else {
                    failure
                }
            });
        }
        if !matches!(status, 429 | 503) || retries == MAX_RETRIES || wait > LONGEST_WAIT {
            let words: String = response.text()?.chars().take(300).collect();
            let advice = asked
                .map(|wait| format!(", and asks to wait {} s", wait.as_secs()))
                .unwrap_or_default();
            return Err(Failure::upstream(format!(
                "the model answered HTTP {status}{advice}: {words}"
            )));
        }
        time::sleep(wait)?;
        retries += 1;
    }
}

/// Seconds, or a date.
fn wait_asked(header: &str) -> Option<Duration> {
    let until = || {
        Some(
            httpdate::parse_http_date(header)
                .ok()?
                .duration_since(std::time::UNIX_EPOCH)
                .ok()?
                .saturating_sub(time::now()),
        )
    };
    header
        .trim()
        .parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .or_else(until)
}
