//! `?mode=search`: two tools stand in for all the others, so a long list stays out of a model's context.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use toolbay_model::{Code, Result, json as json_text};
use toolbay_plane::ToolQuery;

use super::{Request, callable, definition, result};

pub const SEARCH_TOOLS: &str = "search_tools";
pub const CALL_TOOL: &str = "call_tool";
pub const INSTRUCTIONS: &str = "This server has more tools than it lists. Find the one for a task with search_tools, then run it with call_tool.";
const DEFAULT_LIMIT: usize = 10;
const MAX_LIMIT: usize = 50;

pub fn definitions() -> Value {
    json!([
        {
            "name": SEARCH_TOOLS,
            "description": "Find tools for a task. Gives the best matches first, each with its name, description and \
                input schema. Matching is by words, so if nothing fits, try others.",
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
            },
        },
    ])
}

/// The arguments of `call_tool`.
#[derive(Deserialize)]
pub struct Inner<'a> {
    pub name: String,
    #[serde(borrow)]
    pub arguments: Option<&'a RawValue>,
}

pub fn parse<'a, T: Deserialize<'a>>(arguments: &'a str) -> Result<T> {
    serde_json::from_str(arguments).map_err(|error| {
        Code::InvalidArguments.because(toolbay_model::excerpt(&error.to_string(), 300))
    })
}

/// Gives the JSON text of the result.
pub async fn search_tools(request: &Request<'_>, arguments: &str) -> Result<String> {
    #[derive(Deserialize)]
    struct Arguments {
        query: String,
        limit: Option<usize>,
    }
    let Arguments { query, limit } = parse(arguments)?;
    let limit = limit.unwrap_or(DEFAULT_LIMIT).clamp(1, MAX_LIMIT);
    let toolbox = request.app.plane.toolbox(&request.caller).await?;
    let found = toolbox
        .page(&ToolQuery {
            search: Some(query),
            limit: Some(limit),
            ..callable()
        })
        .await?
        .items;
    let value = json_text::object(|value| {
        if found.is_empty() {
            value.string("hint", "No activated tool has any of those words. Try others, or an empty query to browse.");
        }
        json_text::write_array(value.key("tools"), found, |text, tool| {
            definition::write(text, tool.offer, request.era)
        });
    });
    Ok(result::of_value(request.era, &value, false))
}
