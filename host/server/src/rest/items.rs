//! Prompts, resources and templates of resources. Their URIs are as their sources know them.

use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use toolbay_calls::Call;
use toolbay_door::extract::{Auth, Flag, Query, RequestId, Unread};
use toolbay_door::json::Members;
use toolbay_door::reply::{Json, Reply};
use toolbay_door::rest::call::{CallRequest, CallResult};
use toolbay_door::rest::{Asked, Door};
use toolbay_door::x402;
use toolbay_model::{Caller, Code, ItemKind, RequestKind, Slug, ToolName, excerpt};
use toolbay_policy::{ProjectTool, ToolLists, ToolQuery, WantedUri};

#[derive(Deserialize, JsonSchema)]
pub struct ItemQuery {
    #[serde(default)]
    activated: Flag,
    limit: Option<usize>,
    cursor: Option<String>,
}

/// It also has whatever else its source declared, such as `description`, `arguments`, `uri` or `uriTemplate`.
#[derive(Serialize, JsonSchema)]
pub struct Item<'a> {
    name: &'a ToolName,
    source: &'a Slug,
    install: &'a Slug,
    /// What tells its install from any other that has the same URI.
    authority: String,
    activated: bool,
    #[serde(flatten)]
    #[schemars(skip)]
    declared: Members<'a>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Items<'a> {
    items: Vec<Item<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReadRequest {
    uri: String,
    /// It is needed only where several installs have that URI.
    authority: Option<String>,
    /// MCP's capabilities of a client. With `elicitation`, the result may be questions, in MCP's `input_required` form.
    client_capabilities: Option<Box<RawValue>>,
    /// The answers, by the keys of those questions.
    input_responses: Option<Box<RawValue>>,
    /// As it came with those questions.
    request_state: Option<String>,
}

impl<'a> From<ProjectTool<'a>> for Item<'a> {
    fn from(row: ProjectTool<'a>) -> Self {
        let mut declared = row.tool.definition.members();
        declared.retain(|name, _| {
            !["source", "install", "authority", "activated"].contains(&name.as_str())
        });
        Self {
            name: &row.tool.name,
            source: &row.install.source.name,
            install: &row.install.name,
            authority: row.install.authority(),
            activated: row.decision.is_activated(),
            declared,
        }
    }
}

async fn list(
    lists: &ToolLists,
    caller: &Caller,
    kind: ItemKind,
    query: ItemQuery,
) -> Reply<Json<Items<'static>>> {
    let query = ToolQuery {
        kind,
        only_activated: query.activated.0,
        limit: query.limit.filter(|limit| *limit > 0),
        cursor: query.cursor,
        ..ToolQuery::default()
    };
    let tools = lists.of(caller).await?;
    let page = tools.page(&query).await?;
    Ok(Json::of_borrowed(&Items {
        items: page.items.into_iter().map(Item::from).collect(),
        next_cursor: page.next_cursor,
    }))
}

pub async fn prompts(
    State(lists): State<Arc<ToolLists>>,
    Auth(caller): Auth<Caller>,
    Query(query): Query<ItemQuery>,
) -> Reply<Json<Items<'static>>> {
    list(&lists, &caller, ItemKind::Prompt, query).await
}

pub async fn resources(
    State(lists): State<Arc<ToolLists>>,
    Auth(caller): Auth<Caller>,
    Query(query): Query<ItemQuery>,
) -> Reply<Json<Items<'static>>> {
    list(&lists, &caller, ItemKind::Resource, query).await
}

pub async fn templates(
    State(lists): State<Arc<ToolLists>>,
    Auth(caller): Auth<Caller>,
    Query(query): Query<ItemQuery>,
) -> Reply<Json<Items<'static>>> {
    list(&lists, &caller, ItemKind::Template, query).await
}

pub async fn get_prompt(
    State(door): State<Arc<Door>>,
    Extension(RequestId(request_id)): Extension<RequestId>,
    unread: Unread<CallRequest>,
) -> Reply<Json<CallResult>> {
    let (caller, head, request) = door.read(unread, &request_id, CallRequest::name_of).await?;
    let asked = request.asked_by(caller, &head);
    let called = door
        .send(&asked, || {
            asked.as_call(&request_id).asking_for(RequestKind::Prompt)
        })
        .await
        .map_err(|error| x402::naming_the_request(error, &door.public_url, &head))?;
    Ok(CallResult::reply(asked.name, called))
}

pub async fn read(
    State(door): State<Arc<Door>>,
    State(lists): State<Arc<ToolLists>>,
    Extension(RequestId(request_id)): Extension<RequestId>,
    unread: Unread<ReadRequest>,
) -> Reply<Json<CallResult>> {
    let (caller, head, request) = door.read(unread, &request_id, |_| "").await?;
    let uri = &request.uri;
    let wanted = WantedUri {
        uri,
        authority: request.authority.as_deref(),
        giver: None,
    };
    let route = lists.of(&caller).await?.route(&wanted)?;
    let route = route.ok_or_else(|| {
        Code::NotFound.because(format!(
            "no resource is at {:?}: list the resources and the templates to see their URIs",
            excerpt(uri, 200)
        ))
    })?;
    let name = format!("{} {uri}", route.name);
    let asked = Asked {
        client_capabilities: request.client_capabilities.as_deref(),
        input_responses: request.input_responses.as_deref(),
        request_state: request.request_state.as_deref(),
        ..Asked::new(caller, &head, &name, None)
    };
    match door
        .send(&asked, || {
            Call::read(
                asked.caller.clone(),
                Arc::clone(&request_id),
                route.clone(),
                uri,
            )
        })
        .await
    {
        Ok(called) => Ok(CallResult::reply(route.name.as_str(), called)),
        Err(error) if error.extra.source_code.as_deref() == Some("not_found") => {
            Err(Code::NotFound.because(error.detail).into())
        }
        Err(error) => Err(x402::naming_the_request(error, &door.public_url, &head).into()),
    }
}
