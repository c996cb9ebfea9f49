use axum::Extension;
use axum::extract::Request;
use axum::http::{HeaderValue, StatusCode};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use toolbay_model::json::{self, ObjectWriter};
use toolbay_model::{Admin, Caller};
use toolbay_plane::{ActivationChange, CHALLENGE, Call, ChangedTool, Listed, Plane, ToolQuery};

use crate::changes::Noting;
use crate::extract::{self, Auth, Flag, JsonBody, Query, RequestId};
use crate::reply::{Reply, json_text, ok, receipt_header};
use crate::routes::AppState;

#[derive(Deserialize)]
pub struct ListQuery {
    q: Option<String>,
    source: Option<String>,
    #[serde(default)]
    activated: Flag,
    limit: Option<usize>,
    cursor: Option<String>,
}

pub async fn list(app: AppState, Auth(caller): Auth<Caller>, Query(query): Query<ListQuery>) -> Reply {
    let query = ToolQuery {
        search: query.q,
        source: query.source,
        only_activated: query.activated.0,
        limit: query.limit.filter(|limit| *limit > 0),
        cursor: query.cursor,
        ..ToolQuery::default()
    };
    let toolbox = app.plane.toolbox(&caller).await?;
    let page = toolbox.page(&query).await?;
    let body = json::object(|body| {
        json::write_array(body.key("tools"), page.items, write_tool);
        if let Some(cursor) = &page.next_cursor {
            body.string("nextCursor", cursor);
        }
        if !toolbox.incomplete().is_empty() {
            body.raw("incomplete", &json!(toolbox.incomplete()).to_string());
        }
    });
    Ok(json_text(StatusCode::OK, body))
}

pub fn write_tool(text: &mut String, Listed { offer, install, shadows, activated }: Listed) {
    let mut tool = ObjectWriter::new(text);
    tool.string("name", offer.name.as_str())
        .string("source", install.source.name.as_str())
        .members_of(&offer.definition.members);
    if let Some(schema) = &offer.definition.input_schema {
        tool.raw("inputSchema", schema);
    }
    if let Some(price) = &offer.price {
        tool.raw("price", &price.to_json());
    }
    tool.flag("dispatchable", offer.dispatchable).flag("activated", activated).string("install", install.name.as_str());
    if !shadows.is_empty() {
        json::write_array(tool.key("shadows"), shadows, |text, shadowed| {
            ObjectWriter::new(text)
                .string("source", shadowed.source.name.as_str())
                .string("install", shadowed.name.as_str());
        });
    }
}

#[derive(Deserialize)]
struct CallRequest {
    #[serde(default)]
    name: String,
    arguments: Option<Box<RawValue>>,
}

/// Reads the request by hand: once the caller is known, even a refusal has to be recorded.
pub async fn call(app: AppState, Extension(RequestId(request_id)): Extension<RequestId>, request: Request) -> Reply {
    let (plane, (parts, body)) = (&app.plane, request.into_parts());
    let mut caller = extract::authenticate(plane, &parts.headers).await?;
    let entered = extract::enter_project(&mut caller, &parts.headers);
    let body = extract::read_body(body, plane.limits()).await;
    let CallRequest { name, arguments } =
        match (entered, body.and_then(|body| extract::parse_json::<CallRequest>(&body, plane.limits()))) {
            (Ok(()), Ok(request)) => request,
            (Err(refusal), Ok(request)) => {
                return Err(plane.refuse_call(&caller, request_id, &request.name, refusal).await.into());
            }
            (Err(refusal), _) | (_, Err(refusal)) => {
                return Err(plane.refuse_call(&caller, request_id, "", refusal).await.into());
            }
        };
    let arguments = arguments.map(|arguments| Box::<str>::from(arguments).into());
    let mut call = Call::new(caller, request_id, name.clone(), arguments);
    call.trace = extract::trace(&parts.headers);
    call.idempotency_key = extract::idempotency_key(&parts.headers);
    call.tender =
        parts.headers.get("payment-signature").map(|header| BASE64_STANDARD.decode(header).unwrap_or_default());
    let called = plane.call(call).await.map_err(|mut error| {
        if let Some(challenge) = error.extra.get_mut(CHALLENGE) {
            challenge["resource"]["url"] = format!("{}{}", app.plane.face().url, parts.uri.path()).into();
        }
        error
    })?;
    let mut response =
        json_text(StatusCode::OK, json::object(|body| _ = body.string("name", &name).raw("result", &called.value)));
    response.headers_mut().extend(called.receipt.as_ref().and_then(receipt_header));
    if called.is_repeat {
        response.headers_mut().insert("idempotent-replayed", HeaderValue::from_static("true"));
    }
    Ok(response)
}

pub async fn activation(app: AppState, Auth(caller): Auth<Caller>) -> Reply {
    enabled(&app.plane, &caller).await
}

pub async fn changed(app: AppState, Auth(caller): Auth<Caller>) -> Reply {
    let changes = app.plane.changed_tools(&caller).await?;
    let write = |text: &mut String, ChangedTool { name, approved, current }| {
        let mut change = ObjectWriter::new(text);
        change.string("name", name.as_str()).raw("current", &current);
        approved.inspect(|approved| _ = change.raw("approved", approved));
    };
    Ok(json_text(StatusCode::OK, json::object(|body| json::write_array(body.key("changes"), changes, write))))
}

pub async fn change_activation(
    app: AppState,
    Auth(admin): Auth<Admin>,
    JsonBody(change): JsonBody<ActivationChange>,
) -> Reply {
    let details = json!({ "activate": change.activate, "deactivate": change.deactivate, "pin": change.pin });
    app.plane.change_activation(&admin, change).await?;
    enabled(&app.plane, &admin).await.naming(&admin.scope().project).noting(details)
}

async fn enabled(plane: &Plane, caller: &Caller) -> Reply {
    ok(&json!({ "enabled": plane.enabled_names(caller).await? }))
}
