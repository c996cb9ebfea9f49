//! Streams of notices that the list of tools has changed.

use axum::http::HeaderMap;
use futures_util::{Stream, StreamExt, stream};
use toolbay_model::{Caller, Result, json};

use super::rpc::{self, Params};
use super::{Mode, Request};
use crate::extract::credential;
use crate::reply::Reply;
use crate::routes::App;

const LIST_CHANGED: &str = "notifications/tools/list_changed";

/// One item for each change, until the key is no longer good or the host stops.
async fn changes(
    app: &App,
    caller: Caller,
    headers: &HeaderMap,
) -> Result<impl Stream<Item = ()> + use<>> {
    let credential = credential(headers)
        .ok()
        .filter(|_| !crate::gateway::vouches(headers));
    let watch = app
        .plane
        .watch_tools(
            caller,
            credential.map(|credential| credential.to_owned().into()),
        )
        .await?;
    let changes = stream::unfold(watch, async |mut watch| {
        watch.changed().await.ok().map(|()| ((), watch))
    });
    Ok(changes.take_until(app.stopping.clone().cancelled_owned()))
}

pub async fn legacy_stream(app: &App, caller: Caller, headers: &HeaderMap) -> Reply {
    Ok(rpc::event_stream(
        changes(app, caller, headers)
            .await?
            .map(|()| rpc::notification_text(LIST_CHANGED, "{}")),
    ))
}

pub async fn subscribe(request: Request<'_>, params: &Params<'_>) -> Reply {
    let tagged = |fill: &dyn Fn(&mut json::ObjectWriter)| {
        json::object(|object| {
            json::ObjectWriter::new(object.key("_meta"))
                .raw("io.modelcontextprotocol/subscriptionId", request.id);
            fill(object);
        })
    };
    let wanted = request.mode == Mode::List && params.notifications["toolsListChanged"] == true;
    let honoured = if wanted {
        r#"{"toolsListChanged":true}"#
    } else {
        "{}"
    };
    let first = rpc::notification_text(
        "notifications/subscriptions/acknowledged",
        &tagged(&|params| _ = params.raw("notifications", honoured)),
    );
    let notice = rpc::notification_text(LIST_CHANGED, &tagged(&|_| ()));
    let last = rpc::result_text(
        request.id,
        &tagged(&|result| _ = result.string("resultType", "complete")),
    );
    let notices = changes(request.app, request.caller, request.headers)
        .await?
        .filter(move |()| std::future::ready(wanted));
    Ok(rpc::event_stream(
        stream::iter([first])
            .chain(notices.map(move |()| notice.clone()))
            .chain(stream::iter([last])),
    ))
}
