//! `?mode=search`: two tools stand in for all the others, so a long list stays out of a model's context.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use toolbay_index::SearchMethod;
use toolbay_model::{Code, Result, excerpt};
use toolbay_policy::ToolQuery;

use super::definition::McpTool;
use super::{Request, list, result};
use crate::json::to_raw;

pub const SEARCH_TOOLS: &str = "search_tools";
pub const CALL_TOOL: &str = "call_tool";
pub const INSTRUCTIONS: &str = "This server has more tools than it lists. Find the one for a task with search_tools, then run it with call_tool.";
pub const NOTHING_FOUND: &str =
    "No activated tool has any of those words. Try others, or an empty query to browse.";
const DEFAULT_LIMIT: usize = 10;
const MAX_LIMIT: usize = 50;

pub fn definitions() -> Value {
    json!([
        {
            "name": SEARCH_TOOLS,
            "description": "Find tools for a task. Gives the best matches first, each with its name, description and \
                input schema. If nothing fits, try other words.",
            "inputSchema": {
                "type": "object",
                "properties": {
                    "query": { "type": "string", "description": "The task, in a few words" },
                    "limit": { "type": "integer", "minimum": 1, "maximum": MAX_LIMIT, "default": DEFAULT_LIMIT },
                },
                "required": ["query"],
            },
            "annotations": { "readOnlyHint": true, "openWorldHint": false },
        },
        {
            "name": CALL_TOOL,
            "description": "Run a tool that search_tools found.",
            "inputSchema": {
                "type": "object",
                "properties": {
                    "name": { "type": "string", "description": "The tool's name, exactly as search_tools gave it" },
                    "arguments": { "type": "object", "description": "Arguments that fit that tool's input schema" },
                },
                "required": ["name"],
                "additionalProperties": false,
            },
        },
    ])
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CallToolArguments<'a> {
    pub name: String,
    #[serde(borrow)]
    pub arguments: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct SearchArguments {
    query: String,
    limit: Option<usize>,
}

#[derive(Serialize)]
struct Found<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    notice: Option<String>,
    tools: Vec<McpTool<'a>>,
}

pub fn parse_arguments<'a, T: Deserialize<'a>>(arguments: &'a str) -> Result<T> {
    serde_json::from_str(arguments)
        .map_err(|error| Code::InvalidArguments.because(excerpt(&error.to_string(), 300)))
}

/// Gives the whole tool result.
pub async fn search_tools(request: &Request<'_>, arguments: &str) -> Result<Box<RawValue>> {
    let arguments: SearchArguments = parse_arguments(arguments)?;
    let query = ToolQuery {
        search: Some(arguments.query),
        limit: Some(arguments.limit.unwrap_or(DEFAULT_LIMIT).clamp(1, MAX_LIMIT)),
        ..list::only_callable()
    };
    let tools = request.endpoint.lists.of(&request.caller).await?;
    let page = tools.page(&query).await?;
    let found = Found {
        hint: page.items.is_empty().then_some(NOTHING_FOUND),
        notice: page.method.and_then(SearchMethod::notice),
        tools: list::for_era(page.items, request.era),
    };
    Ok(result::of_value(request.era, &to_raw(&found), false))
}
