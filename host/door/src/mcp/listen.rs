//! Streams of notices that a list has changed.

use std::collections::BTreeMap;

use axum::http::HeaderMap;
use futures_util::{Stream, StreamExt, stream};
use serde::Serialize;
use serde_json::json;
use serde_json::value::RawValue;
use toolbay_model::{Caller, Result, Secret};
use toolbay_policy::ChangedLists;

use super::{Endpoint, Mode, Request, rpc};
use crate::extract::bearer_token;
use crate::gateway;
use crate::json::{EmptyObject, members_of};
use crate::reply::Reply;

const ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";
const LISTS: [&str; 3] = ["tools", "prompts", "resources"];

/// The method of the notice for each changed list that is wanted.
fn notices_of(changed: ChangedLists, wanted: &[&str]) -> Vec<String> {
    let lists = LISTS
        .into_iter()
        .zip([changed.tools, changed.prompts, changed.resources]);
    lists
        .filter(|(list, has_changed)| *has_changed && wanted.contains(list))
        .map(|(list, _)| format!("notifications/{list}/list_changed"))
        .collect()
}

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
    let methods = changes.flat_map(|changed| stream::iter(notices_of(changed, &LISTS)));
    Ok(rpc::event_stream(methods.map(|method| {
        rpc::event(rpc::notification(&method, EmptyObject {}))
    })))
}

pub async fn subscribe(request: Request<'_>) -> Reply {
    let id = request.id;
    let asked = request
        .params
        .notifications
        .map(members_of)
        .unwrap_or_default();
    let flag_of = |list: &str| format!("{list}ListChanged");
    let is_wanted = |list: &&str| {
        request.mode == Mode::List
            && asked
                .get(&flag_of(list))
                .is_some_and(|wanted| wanted.get() == "true")
    };
    let wanted: Vec<_> = LISTS.into_iter().filter(is_wanted).collect();
    let flags: BTreeMap<_, _> = wanted.iter().map(|list| (flag_of(list), true)).collect();
    let honoured = json!({ "notifications": flags });
    let complete = json!({ "resultType": "complete" });
    let first = rpc::event(rpc::notification(
        ACKNOWLEDGED,
        in_subscription(id, honoured),
    ));
    let own_id = id.to_owned();
    let last = rpc::event(rpc::result(id, in_subscription(id, complete)));

    // A client that wants no notices is watched all the same, so that its stream ends with its key.
    let notices = changes(request.endpoint, request.caller, request.headers)
        .await?
        .flat_map(move |changed| stream::iter(notices_of(changed, &wanted)))
        .map(move |method| {
            rpc::event(rpc::notification(
                &method,
                in_subscription(&own_id, EmptyObject {}),
            ))
        });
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
) -> Result<impl Stream<Item = ChangedLists> + use<>> {
    let watch = endpoint.notices.watch(caller, credential(headers)).await?;
    let changes = stream::unfold(watch, async |mut watch| {
        Some((watch.changed().await.ok()?, watch))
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
