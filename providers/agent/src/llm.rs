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

pub struct Completion {
    pub message: Value,
    pub finish_reason: String,
}

impl Completion {
    /// Its `content` is a string, or a list of parts.
    pub fn text(&self) -> String {
        match &self.message["content"] {
            Value::Array(parts) => parts
                .iter()
                .filter(|part| part["type"] != "thinking" && part["type"] != "reasoning")
                .filter_map(|part| part["text"].as_str())
                .collect(),
            content => content.as_str().unwrap_or_default().to_owned(),
        }
    }

    pub fn refusal(&self) -> Option<&str> {
        let parts = self.message["content"].as_array().into_iter().flatten();
        [&self.message]
            .into_iter()
            .chain(parts)
            .find_map(|holder| holder["refusal"].as_str().filter(|text| !text.is_empty()))
    }

    /// The status of a run that ends with an answer which is not whole.
    pub fn shortfall(&self) -> Option<&'static str> {
        match self.finish_reason.as_str() {
            _ if self.refusal().is_some() => Some("refused"),
            "refusal" => Some("refused"),
            "length" | "max_tokens" => Some("cut"),
            "content_filter" => Some("filtered"),
            "error" => Some("failed"),
            _ => None,
        }
    }
}

/// Adds to `usage`.
pub fn complete(
    model: &Model,
    name: &str,
    messages: &[Value],
    tools: &[Value],
    usage: &mut Usage,
) -> Result<Completion> {
    let mut body = json!({ "model": name, "messages": messages });
    if !tools.is_empty() {
        body["tools"] = json!(tools);
    }
    let mut completion = post(model, &body)?;
    let used = Usage::deserialize(&completion["usage"]).unwrap_or_default();
    usage.prompt_tokens += used.prompt_tokens;
    usage.completion_tokens += used.completion_tokens;
    let total = used
        .total_tokens
        .max(used.prompt_tokens + used.completion_tokens);
    usage.total_tokens += total;
    toolbay_sdk::report_tokens(total);
    let finish_reason = completion["choices"][0]["finish_reason"]
        .as_str()
        .unwrap_or_default()
        .to_owned();
    match completion.pointer_mut("/choices/0/message") {
        Some(message) if message.is_object() => Ok(Completion {
            message: message.take(),
            finish_reason,
        }),
        _ => Err(Failure::upstream("the model's reply has no message")),
    }
}

/// A 429 or a 503 says that nothing ran, so only those are tried again.
fn post(model: &Model, body: &Value) -> Result<Value> {
    let mut retries = 0;
    loop {
        let response = send(model, body)?;
        if response.is_success() {
            return response.json();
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
            "egress_denied" => Failure::upstream(format!(
                "the deployment's model redirects elsewhere, so the operator must set TOOLBAY_MODEL_URL to its new address: {}",
                failure.message.split(": ").next().unwrap_or_default()
            )),
            "unreachable" | "outcome_unknown" => {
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
