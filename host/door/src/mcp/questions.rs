//! A legacy client is asked on the stream of its own request, and answers in another POST, which may reach another host.

use axum::response::sse::Event;
use serde::Serialize;
use serde_json::json;
use serde_json::value::RawValue;
use toolbay_ledger::Answers;
use toolbay_model::{Caller, Result};

use super::message::Message;
use super::rpc::{self, JSON_RPC_VERSION};
use super::{Endpoint, tasks};
use crate::json::{members_of, to_raw};

const ID_START: &str = "ask/";

#[derive(Serialize)]
struct Question<'a> {
    jsonrpc: &'static str,
    id: &'a str,
    method: &'static str,
    params: Box<RawValue>,
}

pub fn event(call: &str, key: &str, question: &RawValue, is_of_a_task: bool) -> Event {
    let id = format!("{ID_START}{call}/{key}");
    let own_id = to_raw(&id);
    let mut params = members_of(question)
        .get("params")
        .copied()
        .map(members_of)
        .unwrap_or_default();
    // The modern era has dropped this member, which the legacy one demands.
    if params.contains_key("url") {
        params.entry("elicitationId".to_owned()).or_insert(&own_id);
    }
    let mut params = to_raw(&params);
    if is_of_a_task {
        params = tasks::related_to(&params, call);
    }
    rpc::event(Question {
        jsonrpc: JSON_RPC_VERSION,
        id: &id,
        method: "elicitation/create",
        params,
    })
}

/// A client that answers with an error has put no question to its user, which is as if they had dismissed it.
pub async fn take_answer(
    endpoint: &Endpoint,
    caller: &Caller,
    message: &Message<'_>,
) -> Result<()> {
    let id = message
        .id
        .and_then(|id| serde_json::from_str::<String>(id.get()).ok())
        .unwrap_or_default();
    let Some((call, key)) = id
        .strip_prefix(ID_START)
        .and_then(|rest| rest.split_once('/'))
    else {
        return Ok(());
    };
    let answer = message.result.map_or_else(
        || to_raw(&json!({ "action": "cancel" })),
        RawValue::to_owned,
    );
    let task = endpoint.calls.task(caller, call).await?;
    endpoint
        .calls
        .answer(caller, &task, &Answers::from([(key.to_owned(), answer)]))
        .await
}
