//! The `connector` and `zap-service` sources: each operation of an API description is a tool.
//!
//! Listing reads the `document`, and turns each `operation` into a `schema` and a `binding`. A call
//! builds its `request` from the binding alone, so it costs the same however large the document is.

mod argument;
mod binding;
mod body;
mod document;
mod include;
mod lenient;
mod multipart;
mod names;
mod operation;
mod reply;
mod request;
mod schema;
mod security;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde::de::IgnoredAny;
use toolbay_sdk::{Call, Failure, Listing, Needs, Provider, Reply, Result, Value, json, template};

use crate::document::Document;
use crate::include::Include;
use crate::operation::Operation;
use crate::security::TokenParameters;

struct OpenApi;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Config {
    /// Text, or the description itself as an object.
    document: Option<Value>,
    document_url: Option<String>,
    base_url: Option<String>,
    #[serde(default)]
    include: Include,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    #[serde(flatten)]
    unused: BTreeMap<String, IgnoredAny>,
}

impl Provider for OpenApi {
    type Config = Config;

    fn config_schema() -> Value {
        let names = json!({ "type": "array", "items": { "type": "string" } });
        json!({
            "type": "object",
            "properties": {
                "document": {
                    "type": ["string", "object"],
                    "description": "Swagger 2.0, or OpenAPI 3.0 to 3.2, as JSON or YAML",
                },
                "documentUrl": {
                    "type": "string",
                    "description": "Where to fetch it, in place of `document`",
                },
                "baseUrl": {
                    "type": "string",
                    "description": "Takes the place of the document's servers, path and all",
                },
                "headers": {
                    "type": "object",
                    "propertyNames": { "pattern": "^[!#$%&'*+.^_`|~0-9A-Za-z-]+$" },
                    "additionalProperties": { "type": "string" },
                    "description": "Headers for every request. `{name}` in a value stands for the secret of that name",
                },
                "include": {
                    "type": ["array", "object"],
                    "items": { "type": "string" },
                    "properties": { "tags": names, "paths": names, "operations": names },
                    "additionalProperties": false,
                    "description": "The tags, paths and operation ids to make tools of. A path may end in *",
                },
            },
        })
    }

    fn needs(mut config: Config) -> Result<Needs> {
        let in_headers = config
            .headers
            .values()
            .flat_map(|value| template::names_in(value));
        let mut needs = in_headers.fold(Needs::default(), Needs::secret);
        if let Some(base_url) = &config.base_url {
            needs = needs.origin(base_url);
        }
        match (&config.document, &config.document_url) {
            (None, Some(url)) => Ok(needs.document_origin(url)),
            (Some(_), None) if config.base_url.is_some() => Ok(needs),
            (Some(_), None) => {
                let document = Document::of(&mut config)?;
                let operations = config.include.pick(document.operations()?)?;
                for server in servers_of(&operations) {
                    needs = needs.origin(server);
                }
                Ok(needs)
            }
            _ => Err(Failure::invalid_config(
                "give exactly one of `document` and `documentUrl`",
            )),
        }
    }

    fn list_tools(mut config: Config) -> Result<Listing> {
        let document = Document::of(&mut config)?;
        let operations = document.operations()?;
        let token_parameters = TokenParameters::of(&operations);
        let operations = config.include.pick(operations)?;
        let servers = servers_of(&operations);
        // With no usable server at all, the first operation's reason stands for every one.
        if servers.is_empty()
            && let Some(first) = operations.first()
            && let Err(reason) = first.server()
        {
            return Err(Failure::invalid_config(reason));
        }
        let mut listing = Listing::default();
        for key in config.unused.keys() {
            listing.note(format!("nothing uses the config's key {key:?}"));
        }
        for server in &servers {
            listing.calls_origin(server);
        }
        let secrets: BTreeSet<_> = operations.iter().flat_map(security::secret_names).collect();
        for name in &secrets {
            listing.reads_secret(name);
        }
        for operation in operations {
            match operation.to_tool(&token_parameters) {
                Ok(tool) => listing.push(tool),
                Err(reason) => listing.withhold(&operation.name, &reason),
            }
        }
        Ok(listing)
    }

    fn call(call: Call) -> Result<Reply> {
        let binding = call.binding()?;
        let arguments = call.arguments()?;
        let request = request::build(&binding, &arguments, &toolbay_sdk::context()?)?;
        reply::read(request.send()?, &binding)
    }
}

toolbay_sdk::export!(OpenApi);

fn servers_of(operations: &[Operation]) -> BTreeSet<String> {
    operations
        .iter()
        .filter_map(|operation| operation.server().ok())
        .collect()
}
