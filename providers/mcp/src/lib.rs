//! The `mcp` source: a Streamable HTTP client for both eras of the protocol.
//!
//! `client` renews a handshake, `sessions` keeps it, `handshake` makes it, `transport` carries one
//! request, `rejection` reads the server's refusal of it, and `headers` mirrors a request into the
//! headers that the modern era wants.

mod client;
mod handshake;
mod headers;
mod message;
mod rejection;
mod sessions;
mod template;
#[cfg(test)]
mod tests;
mod transport;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use toolbay_sdk::{
    Call, Failure, Listing, Needs, Provider, RawValue, Reply, Result, Tool, Value, json,
};

use crate::client::Client;
use crate::headers::MirroredParameter;
use crate::message::{Interaction, Params};
use crate::sessions::Sessions;
use crate::transport::Endpoint;

/// Far above any real server, and low enough to stop one that pages for ever.
const MAX_PAGES: usize = 10_000;

struct Mcp;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Config {
    url: String,
    auth_header: Option<String>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
}

#[derive(Default, Serialize, Deserialize)]
struct Binding {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    mirrored: Vec<MirroredParameter>,
}

impl Provider for Mcp {
    type Config = Config;

    fn config_schema() -> Value {
        let token = "^[!#$%&'*+.^_`|~0-9A-Za-z-]+$";
        json!({
            "type": "object",
            "required": ["url"],
            "additionalProperties": false,
            "properties": {
                "url": {
                    "type": "string",
                    "maxLength": 2048,
                    "description": "The server's Streamable HTTP endpoint. `{name}` in its path or query stands for the secret of that name",
                },
                "authHeader": {
                    "type": "string",
                    "pattern": token,
                    "description": "The header that carries the secret named `secret`, verbatim. Without it, the secret is sent as a bearer token",
                },
                "headers": {
                    "type": "object",
                    "propertyNames": { "pattern": token },
                    "additionalProperties": { "type": "string" },
                    "description": "More headers. `{name}` in a value stands for the secret of that name",
                },
            },
        })
    }

    fn needs(config: Config) -> Result<Needs> {
        let needs = Needs::default().resource(&config.url);
        Ok(config
            .credential_names()
            .into_iter()
            .fold(needs, Needs::secret))
    }

    fn list_tools(config: Config) -> Result<Listing> {
        let context = toolbay_sdk::context()?;
        let mut client = Client::connect(Endpoint::new(config, &context), Sessions::of(&context))?;
        let mut listing = Listing::default();
        for definition in all_pages(&mut client)? {
            add_tool(&mut listing, definition, client.is_modern())?;
        }
        if let Some(instructions) = client.instructions() {
            listing.set_instructions(instructions);
        }
        Ok(listing)
    }

    fn call(call: Call) -> Result<Reply> {
        let context = toolbay_sdk::context()?;
        let config: Config = toolbay_sdk::config()?;
        // No tool has an empty name. This is the host, with the sessions that have been idle for too long.
        if call.tool().is_empty() {
            sessions::end(&Endpoint::new(config, &context), call.arguments()?)?;
            return Ok(Reply::verbatim("{}".to_owned()));
        }
        config.check_secrets_exist(&context)?;
        let binding: Binding = call.binding()?;
        let interaction = match &context.interaction {
            Some(interaction) => serde_json::from_str(interaction.get())?,
            None => Interaction::default(),
        };
        let params = Params {
            name: Some(call.tool()),
            arguments: Some(call.arguments()?),
            mirrored: &binding.mirrored,
            // Whether or not the caller listens, progress shows the host that the call is alive.
            wants_progress: true,
            idle_limit: None,
            interaction,
            cursor: None,
        };
        let endpoint = Endpoint::new(config, &context);
        let result =
            Client::connect(endpoint, Sessions::of(&context))?.request("tools/call", &params)?;
        let is_error = reports_error(&result)?;
        Ok(Reply::verbatim(result).in_mcp_form().error_if(is_error))
    }
}

toolbay_sdk::export!(Mcp);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    tools: Vec<Box<RawValue>>,
    next_cursor: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ToolResult {
    is_error: Option<bool>,
}

/// Some servers end their list with an empty cursor, or with the one that they were given.
fn all_pages(client: &mut Client) -> Result<Vec<Box<RawValue>>> {
    let mut tools = Vec::new();
    let mut seen = BTreeSet::new();
    let mut cursors = BTreeSet::new();
    let mut cursor: Option<String> = None;
    let mut may_be_past_the_end = false;
    for _ in 0..MAX_PAGES {
        let page = match request_page(client, cursor.as_deref()) {
            Err(failure) if may_be_past_the_end && message::is_about_parameters(&failure) => {
                return Ok(tools);
            }
            page => page?,
        };
        let has_news = page.tools.iter().any(|tool| !seen.contains(tool.get()));
        let has_tools = !page.tools.is_empty();
        let repeats_cursor = page.next_cursor == cursor;
        let looks_like_the_end = if may_be_past_the_end {
            has_tools || repeats_cursor
        } else {
            has_tools && repeats_cursor
        };
        if looks_like_the_end && !has_news {
            return Ok(tools);
        }
        seen.extend(page.tools.iter().map(|tool| tool.get().to_owned()));
        tools.extend(page.tools);
        let Some(next) = page.next_cursor else {
            return Ok(tools);
        };
        may_be_past_the_end = !cursors.insert(next.clone()) || next.is_empty();
        cursor = Some(next);
    }
    Err(Failure::upstream(format!(
        "the server's tool list is longer than the limit of {MAX_PAGES} pages"
    )))
}

fn request_page(client: &mut Client, cursor: Option<&str>) -> Result<Page> {
    let params = Params {
        cursor,
        ..Params::default()
    };
    let result = client.request("tools/list", &params)?;
    serde_json::from_str(&result)
        .map_err(|error| Failure::upstream(format!("the server's tool list is malformed: {error}")))
}

fn reports_error(result: &str) -> Result<bool> {
    // serde would also read a struct from an array.
    let is_object = result.starts_with('{');
    match serde_json::from_str::<ToolResult>(result) {
        Ok(parsed) if is_object => Ok(parsed.is_error == Some(true)),
        _ => Err(Failure::upstream(
            "the server's result is not an MCP tool result",
        )),
    }
}

/// Whether the definition is well formed is the host's to judge, as for any source.
fn add_tool(listing: &mut Listing, definition: Box<RawValue>, modern: bool) -> Result<()> {
    let parsed: Value = serde_json::from_str(definition.get()).unwrap_or_default();
    let mirrored = match headers::mirrored_parameters(&parsed["inputSchema"]) {
        Ok(mirrored) => mirrored,
        Err(_) if !modern => Vec::new(),
        Err(reason) => {
            listing.withhold(parsed["name"].as_str().unwrap_or_default(), &reason);
            return Ok(());
        }
    };
    let mut tool = Tool::verbatim(definition).binding(&Binding { mirrored })?;
    // Such a tool answers only with a task to poll, which a plain call cannot carry.
    if parsed["execution"]["taskSupport"] == "required" {
        tool = tool.not_dispatchable();
    }
    listing.push(tool);
    Ok(())
}
