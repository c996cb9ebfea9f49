//! Questions to the person behind a call. They fail with `cannot_ask` when that person's client takes none.

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::operation::Operation;
use crate::{Failure, Result, host};

#[derive(Debug, PartialEq, Eq)]
pub enum Answer<T> {
    Accepted(T),
    Declined,
    /// They closed the question without choosing.
    Cancelled,
}

/// `schema` is a JSON Schema of an object, whose properties are strings, numbers, booleans or enums. The answer has passed it.
pub fn by_form<T: DeserializeOwned>(message: &str, schema: &Value) -> Result<Answer<T>> {
    ask_one(
        &json!({ "message": message, "requestedSchema": schema }),
        |content| Ok(serde_json::from_value(content)?),
    )
}

/// Asks them to open a page. Accepting does not say that they have finished there.
pub fn by_url(message: &str, url: &str) -> Result<Answer<()>> {
    ask_one(
        &json!({ "mode": "url", "message": message, "url": url }),
        |_| Ok(()),
    )
}

fn ask_one<T>(params: &Value, read: fn(Value) -> Result<T>) -> Result<Answer<T>> {
    let requests = json!({ "only": { "method": "elicitation/create", "params": params } });
    let mut answers: Value = serde_json::from_str(&relay(&requests.to_string())?)?;
    let answer = &mut answers["only"];
    Ok(match answer["action"].as_str() {
        Some("accept") => Answer::Accepted(read(answer["content"].take())?),
        Some("decline") => Answer::Declined,
        _ => Answer::Cancelled,
    })
}

/// For a gateway: takes an object of MCP's requests, and gives an object of their results, both as JSON text.
pub fn relay(requests: &str) -> Result<String> {
    let answers = Operation(host::ask(requests, false)?).finish()?;
    answers.ok_or_else(|| Failure::new("not_answered", "the host gave no answer"))
}

/// As [`relay`]. `None` says to give the requests as the reply, in MCP's `input_required` form.
pub fn relay_or_reply(requests: &str) -> Result<Option<String>> {
    Operation(host::ask(requests, true)?).finish()
}
