//! The deployment's model, over chat completions.

use std::time::{Duration, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use toolbay_sdk::http::{Request, Response};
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
    match completion.pointer_mut("/choices/0/message") {
        Some(message) if message.is_object() => Ok(message.take()),
        _ => Err(Failure::upstream("the model's reply has no message")),
    }
}

/// A 429 or a 503 says that nothing ran, so only those are tried again.
fn post(model: &Model, body: &Value) -> Result<Value> {
    let mut retries = 0;
    loop {
        let response = send(model, body)?;
        if response.is_success() {
            return response.json().map_err(|failure| {
                if failure.code == "invalid_json" {
                    Failure::upstream("the model's reply is not JSON")
                } else {
                    failure
                }
            });
        }
        let status = response.status();
        let asked = response.header("retry-after").and_then(parse_retry_after);
        let wait = asked.unwrap_or(Duration::from_secs(1 << retries));
        if !matches!(status, 429 | 503) || retries == MAX_RETRIES || wait > LONGEST_WAIT {
            let words: String = response.text()?.chars().take(300).collect();
            let advice = match asked {
                Some(wait) => format!(", and asks to wait {} s", wait.as_secs()),
                None => String::new(),
            };
            return Err(Failure::upstream(format!(
                "the model answered HTTP {status}{advice}: {words}"
            )));
        }
        time::sleep(wait)?;
        retries += 1;
    }
}

fn send(model: &Model, body: &Value) -> Result<Response> {
    let mut request = Request::post(format!("{}/chat/completions", model.url))
        .keeping_method()
        .json(body)?;
    if let Some(key) = &model.key {
        request = request.bearer_auth(key);
    }
    request
        .send()
        .map_err(|failure| match failure.code.as_str() {
            // Tools may have run already, and the model's address is the operator's business.
            "unreachable" | "outcome_unknown" | "egress_denied" => {
                Failure::upstream("the deployment's model cannot be reached")
            }
            _ => failure,
        })
}

/// The header holds either a number of seconds or a date.
fn parse_retry_after(header: &str) -> Option<Duration> {
    if let Ok(seconds) = header.trim().parse() {
        return Duration::try_from_secs_f64(seconds).ok();
    }
    let date = httpdate::parse_http_date(header).ok()?;
    let since_epoch = date.duration_since(UNIX_EPOCH).ok()?;
    Some(since_epoch.saturating_sub(time::now()))
}
