//! The `connector` and `zap-service` sources: each operation of an API description is a tool.
//!
//! Listing reads the `document`, and turns each `operation` into a `schema` and a `binding`. A call
//! builds its `request` from the binding alone, so it costs the same however large the document is.

mod argument;
mod binding;
mod body;
mod document;
mod names;
mod operation;
mod reply;
mod request;
mod schema;
mod security;
#[cfg(test)]
mod tests;
mod yaml;

use std::collections::BTreeSet;

use serde::Deserialize;
use toolbay_sdk::{Call, Failure, Listing, Needs, Provider, Reply, Result, Value, json};

use crate::document::Document;
use crate::operation::Operation;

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
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Include {
    /// Each is a tag, a path or an operation's id.
    Any(Vec<String>),
    ByKind {
        #[serde(default)]
        tags: Vec<String>,
        #[serde(default)]
        paths: Vec<String>,
        #[serde(default)]
        operations: Vec<String>,
    },
}

impl Default for Include {
    fn default() -> Self {
        Self::Any(Vec::new())
    }
}

impl Include {
    /// An entry that picks nothing is a mistake, and is refused.
    fn pick<'a>(&self, operations: Vec<Operation<'a>>) -> Result<Vec<Operation<'a>>> {
        let (tags, paths, names) = match self {
            Self::Any(entries) => (entries, entries, entries),
            Self::ByKind {
                tags,
                paths,
                operations,
            } => (tags, paths, operations),
        };
        let mut unused: BTreeSet<_> = tags.iter().chain(paths).chain(names).collect();
        if unused.is_empty() {
            return Ok(operations);
        }
        let is_picked = |operation: &Operation| {
            let by_tag = tags.iter().filter(|tag| operation.has_tag(tag));
            let by_path = paths.iter().filter(|path| {
                path.strip_suffix('*')
                    .map_or(operation.path == *path, |start| {
                        operation.path.starts_with(start)
                    })
            });
            let by_name = names
                .iter()
                .filter(|name| operation.name == **name || operation.id() == Some(name));
            by_tag
                .chain(by_path)
                .chain(by_name)
                .inspect(|entry| _ = unused.remove(entry))
                .count()
                > 0
        };
        let picked = operations.into_iter().filter(is_picked).collect();
        match unused.first() {
            Some(entry) => Err(Failure::invalid_config(format!(
                "{entry:?} in `include` matches no tag, path or operation"
            ))),
            None => Ok(picked),
        }
    }
}

impl Provider for OpenApi {
    type Config = Config;

    fn config_schema() -> Value {
        let names = json!({ "type": "array", "items": { "type": "string" } });
        json!({
            "type": "object",
            "properties": {
                "document": { "type": ["string", "object"], "description": "Swagger 2.0, or OpenAPI 3.0 or 3.1, as JSON or YAML" },
                "documentUrl": { "type": "string", "description": "Where to fetch it, in place of `document`" },
                "baseUrl": { "type": "string", "description": "Takes the place of the document's servers, path and all" },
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
        let needs = config.base_url.iter().fold(Needs::default(), Needs::origin);
        match (&config.document, &config.document_url) {
            (None, Some(url)) => Ok(needs.document_origin(url)),
            (Some(_), None) if config.base_url.is_some() => Ok(needs),
            (Some(_), None) => {
                let document = Document::of(&mut config)?;
                let operations = config.include.pick(document.operations()?)?;
                let servers: BTreeSet<_> = operations
                    .iter()
                    .filter_map(|operation| operation.server().ok())
                    .collect();
                Ok(servers.into_iter().fold(needs, Needs::origin))
            }
            _ => Err(Failure::invalid_config(
                "give exactly one of `document` and `documentUrl`",
            )),
        }
    }

    fn list_tools(mut config: Config) -> Result<Listing> {
        let document = Document::of(&mut config)?;
        let operations = config.include.pick(document.operations()?)?;
        let servers: Vec<_> = operations.iter().map(Operation::server).collect();
        if let Some(Err(reason)) = servers
            .first()
            .filter(|_| servers.iter().all(Result::is_err))
        {
            return Err(Failure::invalid_config(reason));
        }
        let mut listing = Listing::default();
        servers
            .iter()
            .flatten()
            .collect::<BTreeSet<_>>()
            .into_iter()
            .for_each(|server| listing.calls_origin(server));
        for operation in operations {
            match operation.to_tool() {
                Ok(tool) => listing.push(tool),
                Err(reason) => listing.withhold(&operation.name, &reason),
            }
        }
        Ok(listing)
    }

    fn call(call: Call) -> Result<Reply> {
        reply::read(
            request::build(
                &call.binding()?,
                &call.arguments()?,
                &toolbay_sdk::context()?,
            )?
            .send()?,
        )
    }
}

toolbay_sdk::export!(OpenApi);
