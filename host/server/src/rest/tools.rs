use std::collections::BTreeMap;

use axum::Extension;
use axum::http::{HeaderValue, StatusCode};
use base64::prelude::{BASE64_STANDARD, Engine};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use toolbay_model::json::{self, ObjectWriter};
use toolbay_model::{Admin, Amount, Caller, ProjectId, Slug, ToolName};
use toolbay_plane::{ActivationChange, CHALLENGE, Call, ChangedTool, Listed, Plane, ToolQuery};

use crate::changes::Noting;
use crate::extract::{self, Auth, Flag, JsonBody, Query, RequestId, Unread};
use crate::reply::{Reply, Shown, json_text, receipt_header, show, view};
use crate::routes::AppState;

#[derive(Deserialize, JsonSchema)]
pub struct ListQuery {
    q: Option<String>,
    source: Option<String>,
    #[serde(default)]
    activated: Flag,
    limit: Option<usize>,
    cursor: Option<String>,
}

view! { ToolPrice { amount: Amount, currency: &'static str, recipient: String } }
view! { Shadowed { source: Slug, install: Slug } }

view! {
    /// It also has whatever else its source declared, such as `title` or `annotations`.
    Tool { name: ToolName, source: Slug, description: String, dispatchable: bool, activated: bool, install: Slug }
    optional { input_schema: Value, price: ToolPrice, shadows: Vec<Shadowed> }
}

view! { Tools { tools: Vec<Tool> } optional { next_cursor: String, incomplete: Vec<Slug> } }
view! { CallResult { name: ToolName, result: Value } }
view! { Enabled { enabled: Vec<ToolName> } }
view! { Version { digest: String, source: Slug, install: Slug, version: i64, definition: Value } }
view! { Change { name: ToolName, current: Version } optional { approved: Version } }
view! { Changes { changes: Vec<Change> } }
view! { #[derive(Default)] Approved { enabled: Vec<ToolName>, pinned: Vec<ToolName> } }
view! { Projects { projects: BTreeMap<ProjectId, Approved> } }

pub async fn list(
    app: AppState,
    Auth(caller): Auth<Caller>,
    Query(query): Query<ListQuery>,
) -> Reply<Shown<Tools>> {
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
    Shown::of_text(body)
}

pub fn write_tool(
    text: &mut String,
    Listed {
        offer,
        install,
        shadows,
        activated,
    }: Listed,
) {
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
    tool.flag("dispatchable", offer.dispatchable)
        .flag("activated", activated)
        .string("install", install.name.as_str());
    if !shadows.is_empty() {
        json::write_array(tool.key("shadows"), shadows, |text, shadowed| {
            ObjectWriter::new(text)
                .string("source", shadowed.source.name.as_str())
                .string("install", shadowed.name.as_str());
        });
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct CallRequest {
    #[serde(default)]
    name: String,
    arguments: Option<Box<RawValue>>,
}

/// Reads the request by hand: once the caller is known, even a refusal has to be recorded.
pub async fn call(
    app: AppState,
    Extension(RequestId(request_id)): Extension<RequestId>,
    Unread(request, _): Unread<CallRequest>,
) -> Reply<Shown<CallResult>> {
    let (plane, (parts, body)) = (&app.plane, request.into_parts());
    let mut caller = extract::authenticate(plane, &parts.headers).await?;
    let entered = extract::enter_project(&mut caller, &parts.headers);
    let body = extract::read_body(body, plane.limits()).await;
    let CallRequest { name, arguments } = match (
        entered,
        body.and_then(|body| extract::parse_json::<CallRequest>(&body, plane.limits())),
    ) {
        (Ok(()), Ok(request)) => request,
        (Err(refusal), Ok(request)) => {
            return Err(plane
                .refuse_call(&caller, request_id, &request.name, refusal)
                .await
                .into());
        }
        (Err(refusal), _) | (_, Err(refusal)) => {
            return Err(plane
                .refuse_call(&caller, request_id, "", refusal)
                .await
                .into());
        }
    };
    let arguments = arguments.map(|arguments| Box::<str>::from(arguments).into());
    let mut call = Call::new(caller, request_id, name.clone(), arguments);
    call.trace = extract::trace(&parts.headers);
    call.idempotency_key = extract::idempotency_key(&parts.headers);
    call.tender = parts
        .headers
        .get("payment-signature")
        .map(|header| BASE64_STANDARD.decode(header).unwrap_or_default());
    let called = plane.call(call).await.map_err(|mut error| {
        if let Some(challenge) = error.extra.get_mut(CHALLENGE) {
            challenge["resource"]["url"] =
                format!("{}{}", app.plane.face().url, parts.uri.path()).into();
        }
        error
    })?;
    let mut response = json_text(
        StatusCode::OK,
        json::object(|body| _ = body.string("name", &name).raw("result", &called.value)),
    );
    response
        .headers_mut()
        .extend(called.receipt.as_ref().and_then(receipt_header));
    if called.is_repeat {
        response
            .headers_mut()
            .insert("idempotent-replayed", HeaderValue::from_static("true"));
    }
    Shown::of_response(response)
}

pub async fn by_project(app: AppState, Auth(caller): Auth<Caller>) -> Reply<Shown<Projects>> {
    let mut projects = BTreeMap::<_, Approved>::new();
    for (project, name, is_pinned) in app.plane.activations_by_project(&caller).await? {
        let Approved { enabled, pinned } = projects.entry(project).or_default();
        if is_pinned { pinned } else { enabled }.push(name);
    }
    show(&Projects { projects })
}

pub async fn activation(app: AppState, Auth(caller): Auth<Caller>) -> Reply<Shown<Enabled>> {
    enabled(&app.plane, &caller).await
}

pub async fn changed(app: AppState, Auth(caller): Auth<Caller>) -> Reply<Shown<Changes>> {
    let changes = app.plane.changed_tools(&caller).await?;
    let write = |text: &mut String,
                 ChangedTool {
                     name,
                     approved,
                     current,
                 }| {
        let mut change = ObjectWriter::new(text);
        change
            .string("name", name.as_str())
            .raw("current", &current);
        approved.inspect(|approved| _ = change.raw("approved", approved));
    };
    Shown::of_text(json::object(|body| {
        json::write_array(body.key("changes"), changes, write)
    }))
}

pub async fn change_activation(
    app: AppState,
    Auth(admin): Auth<Admin>,
    JsonBody(change): JsonBody<ActivationChange>,
) -> Reply<Shown<Enabled>> {
    let details =
        json!({ "activate": change.activate, "deactivate": change.deactivate, "pin": change.pin });
    app.plane.change_activation(&admin, change).await?;
    enabled(&app.plane, &admin)
        .await
        .naming(&admin.scope().project)
        .noting(details)
}

async fn enabled(plane: &Plane, caller: &Caller) -> Reply<Shown<Enabled>> {
    show(&Enabled {
        enabled: plane.enabled_names(caller).await?,
    })
}
