//! The `mcp` source: a client for both eras of the protocol, over Streamable HTTP or HTTP+SSE.
//!
//! `listing` asks what a server offers, and `rounds` follows one request to its result, through questions and `tasks`.
//! Below them, `client` renews a handshake, `sessions` keeps it, `handshake` makes it, `transport` and `over_sse` carry
//! one message, `rejection` reads the server's refusal of it, and `headers` mirrors it as the modern era wants.

mod abilities;
mod client;
mod crowd;
mod handshake;
mod headers;
mod listing;
mod message;
mod over_sse;
mod rejection;
mod rounds;
mod server_requests;
mod sessions;
mod tasks;
mod template;
#[cfg(test)]
mod tests;
mod transport;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use toolbay_sdk::{
    Call, Context, Listing, Needs, Prompts, Provider, Reply, Resources, Result, Value, json,
};

use crate::abilities::{Abilities, Interaction};
use crate::client::Client;
use crate::headers::MirroredParameter;
use crate::message::Params;
use crate::sessions::Sessions;
use crate::transport::Endpoint;

const RESOURCE_NOT_FOUND: i64 = -32002;

struct Mcp;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Config {
    url: String,
    auth_header: Option<String>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
}

/// Stored pins cover its text.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Binding {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    mirrored: Vec<MirroredParameter>,
    /// A server of the legacy era runs the tool only as a task.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    needs_task: bool,
    /// Of a template, by which a completion names it.
    #[serde(skip_serializing_if = "Option::is_none")]
    uri_template: Option<String>,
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
                    "description": "The server's endpoint, of Streamable HTTP or of HTTP+SSE. `{name}` in its path or query stands for the secret of that name",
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
        listing::list(&mut connect(
            config,
            &toolbay_sdk::context()?,
            Abilities::of_a_listing(),
        )?)
    }

    fn call(call: Call) -> Result<Reply> {
        // No tool has an empty name. This is the host, with the sessions that have been idle for too long.
        if call.tool().is_empty() {
            let endpoint = Endpoint::new(
                toolbay_sdk::config()?,
                &toolbay_sdk::context()?,
                Abilities::of_a_listing(),
            );
            sessions::end(&endpoint, call.arguments()?)?;
            return Ok(Reply::verbatim("{}".to_owned()));
        }
        let binding: Binding = call.binding()?;
        let mut params = Params {
            name: Some(call.tool()),
            arguments: Some(call.arguments()?),
            mirrored: &binding.mirrored,
            ..Params::default()
        };
        let (mut client, interaction) = connect_for_the_caller()?;
        if binding.needs_task && !client.is_modern() {
            params = params.with("task", json!({}));
        }
        let ending = rounds::follow(&mut client, "tools/call", params, interaction)?;
        Ok(Reply::verbatim(ending.result)
            .in_mcp_form()
            .error_if(ending.is_error))
    }
}

impl Prompts for Mcp {
    fn get(call: Call) -> Result<Reply> {
        relay(
            "prompts/get",
            Params {
                name: Some(call.tool()),
                arguments: Some(call.arguments()?),
                ..Params::default()
            },
        )
    }

    fn complete(call: Call) -> Result<Reply> {
        complete(json!({ "type": "ref/prompt", "name": call.tool() }), &call)
    }
}

impl Resources for Mcp {
    fn read(uri: &str, _: Call) -> Result<Reply> {
        relay("resources/read", Params::default().with("uri", uri)).map_err(|mut failure| {
            if matches!(
                message::error_behind(&failure)["code"].as_i64(),
                Some(RESOURCE_NOT_FOUND | message::INVALID_PARAMS)
            ) {
                "not_found".clone_into(&mut failure.code);
            }
            failure
        })
    }

    fn complete(call: Call) -> Result<Reply> {
        let Binding { uri_template, .. } = call.binding()?;
        complete(
            json!({ "type": "ref/resource", "uri": uri_template }),
            &call,
        )
    }
}

toolbay_sdk::export!(Mcp);
toolbay_sdk::export_prompts!();
toolbay_sdk::export_resources!();

fn connect(config: Config, context: &Context, abilities: Abilities) -> Result<Client> {
    let sessions = Sessions::of(context, &abilities);
    Client::connect(Endpoint::new(config, context, abilities), sessions)
}

fn connect_for_the_caller() -> Result<(Client, Interaction)> {
    let context = toolbay_sdk::context()?;
    let config: Config = toolbay_sdk::config()?;
    config.check_secrets_exist(&context)?;
    let interaction = Interaction::of(&context)?;
    Ok((
        connect(config, &context, Abilities::of(&interaction))?,
        interaction,
    ))
}

fn relay(method: &str, params: Params) -> Result<Reply> {
    let (mut client, interaction) = connect_for_the_caller()?;
    Ok(Reply::verbatim(
        rounds::follow(&mut client, method, params, interaction)?.result,
    ))
}

fn complete(reference: Value, call: &Call) -> Result<Reply> {
    let params = Params {
        more: call.arguments()?,
        ..Params::default()
    }
    .with("ref", reference);
    let (mut client, _) = connect_for_the_caller()?;
    match client.request("completion/complete", &params) {
        Err(failure) if message::error_behind(&failure)["code"] == message::METHOD_NOT_FOUND => {
            Reply::completions(&[""; 0])
        }
        result => result.map(Reply::verbatim),
    }
}
