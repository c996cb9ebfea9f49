//! `tools/list`, and what the reply to every list has in common.

use axum::response::Response;
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use toolbay_model::Page;
use toolbay_policy::{ProjectTool, ToolQuery};

use super::definition::McpTool;
use super::envelope::Era;
use super::error::RpcError;
use super::handshake::server_info;
use super::{Mode, Request, code, rpc, search};
use crate::json::to_raw;

/// Large, since some clients read only the first page.
pub const PAGE_SIZE: usize = 500;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ToolPage<'a> {
    tools: Vec<McpTool<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Uncached<T> {
    #[serde(flatten)]
    result: T,
    result_type: &'static str,
    ttl_ms: u64,
    cache_scope: &'static str,
    #[serde(rename = "_meta")]
    meta: Value,
}

pub async fn tools(request: &Request<'_>) -> Result<Response, RpcError> {
    let stand_ins = match request.mode {
        Mode::List => None,
        Mode::Search => Some(search::definitions()),
        Mode::Code => Some(code::definitions(request).await?),
    };
    if let Some(tools) = stand_ins {
        return Ok(respond_uncached(request, json!({ "tools": tools })));
    }
    let query = ToolQuery {
        limit: Some(PAGE_SIZE),
        cursor: request.params.cursor().map(str::to_owned),
        only_for_models: !request.abilities().shows_apps,
        ..only_callable()
    };
    let tools = request.endpoint.lists.of(&request.caller).await?;
    let page = tools.page(&query).await?;
    let page = ToolPage {
        tools: for_era(page.items, request.era),
        next_cursor: page.next_cursor,
    };
    Ok(respond_uncached(request, page))
}

pub fn only_callable() -> ToolQuery {
    ToolQuery {
        only_activated: true,
        only_dispatchable: true,
        only_for_models: true,
        ..ToolQuery::default()
    }
}

pub fn for_era(rows: Vec<ProjectTool<'_>>, era: Era) -> Vec<McpTool<'_>> {
    rows.into_iter()
        .map(|row| McpTool {
            tool: row.tool,
            install: row.install,
            era,
        })
        .collect()
}

pub fn respond_with_page(
    request: &Request,
    member: &'static str,
    page: &Page<Box<RawValue>>,
) -> Response {
    let mut result = IndexMap::from([(member, to_raw(&page.items))]);
    result.extend(
        page.next_cursor
            .iter()
            .map(|cursor| ("nextCursor", to_raw(cursor))),
    );
    respond_uncached(request, result)
}

/// A list is one tenant's, and a change to it holds at once, so no cache may share or keep it.
/// Only the modern era has a way to say so.
pub fn respond_uncached(request: &Request, result: impl Serialize) -> Response {
    let Some(result_type) = request.era.result_type() else {
        return rpc::respond(request.id, result);
    };
    let uncached = Uncached {
        result,
        result_type,
        ttl_ms: 0,
        cache_scope: "private",
        meta: json!({ "io.modelcontextprotocol/serverInfo": server_info() }),
    };
    rpc::respond(request.id, uncached)
}
