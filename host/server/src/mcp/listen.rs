//! Streams of notices that the list of tools has changed.

use axum::http::HeaderMap;
use futures_util::{Stream, StreamExt, future, stream};
use serde::Serialize;
use serde_json::json;
use serde_json::value::RawValue;
use toolbay_model::{Caller, Result, Secret};

use super::{Endpoint, Mode, Request, rpc};
use crate::extract::bearer_token;
use crate::gateway;
use crate::json::{EmptyObject, members_of};
use crate::reply::Reply;

const ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";
const LIST_CHANGED: &str = "notifications/tools/list_changed";

/// Each message of a subscription names it by the id of its request.
#[derive(Serialize)]
struct InSubscription<'a, T> {
    #[serde(rename = "_meta")]
    meta: SubscriptionMeta<'a>,
    #[serde(flatten)]
    members: T,
}

#[derive(Serialize)]
struct SubscriptionMeta<'a> {
    #[serde(rename = "io.modelcontextprotocol/subscriptionId")]
    id: &'a RawValue,
}

fn in_subscription<T>(id: &RawValue, members: T) -> InSubscription<'_, T> {
    InSubscription {
        meta: SubscriptionMeta { id },
        members,
    }
}

pub async fn legacy_stream(endpoint: &Endpoint, caller: Caller, headers: &HeaderMap) -> Reply {
    let changes = changes(endpoint, caller, headers).await?;
    let notice = rpc::event(rpc::notification(LIST_CHANGED, EmptyObject {}));
    Ok(rpc::event_stream(changes.map(move |()| notice.clone())))
}

pub async fn subscribe(request: Request<'_>) -> Reply {
    let id = request.id;
    let asked = request
        .params
        .notifications
        .map(members_of)
        .unwrap_or_default();
    let is_wanted = request.mode == Mode::List
        && asked
            .get("toolsListChanged")
            .is_some_and(|wanted| wanted.get() == "true");
    let honoured = if is_wanted {
        json!({ "notifications": { "toolsListChanged": true } })
    } else {
        json!({ "notifications": {} })
    };
    let complete = json!({ "resultType": "complete" });
    let first = rpc::event(rpc::notification(
        ACKNOWLEDGED,
        in_subscription(id, honoured),
    ));
    let notice = rpc::event(rpc::notification(
        LIST_CHANGED,
        in_subscription(id, EmptyObject {}),
    ));
    let last = rpc::event(rpc::result(id, in_subscription(id, complete)));

    // A client that wants no notices is watched all the same, so that its stream ends with its key.
    let notices = changes(request.endpoint, request.caller, request.headers)
        .await?
        .filter(move |()| future::ready(is_wanted))
        .map(move |()| notice.clone());
    let events = stream::iter([first])
        .chain(notices)
        .chain(stream::iter([last]));
    Ok(rpc::event_stream(events))
}

/// One item for each change, until the key is no longer good or the host stops.
async fn changes(
    endpoint: &Endpoint,
    caller: Caller,
    headers: &HeaderMap,
) -> Result<impl Stream<Item = ()> + use<>> {
    let watch = endpoint.notices.watch(caller, credential(headers)).await?;
    let changes = stream::unfold(watch, async |mut watch| {
        watch.changed().await.ok()?;
        Some(((), watch))
    });
    Ok(changes.take_until(endpoint.stopping.clone().cancelled_owned()))
}

/// What the caller was authenticated by, unless a gateway named them.
fn credential(headers: &HeaderMap) -> Option<Secret> {
    if gateway::has_identity_headers(headers) {
        return None;
    }
    let token = bearer_token(headers).ok()?;
    Some(token.to_owned().into())
}
