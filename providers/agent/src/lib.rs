//! The `agent` source. Each install is one tool: a `remote` agent that speaks A2A, or a `hosted` one
//! that is a loop over the deployment's `model`.

mod card;
mod hosted;
mod model;
mod remote;
#[cfg(test)]
mod tests;

use serde::Deserialize;
use toolbay_sdk::{Call, Failure, Listing, Needs, Provider, Reply, Result, Tool, Value, json};

use crate::card::Card;

struct Agents;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Config {
    url: Option<String>,
    instructions: Option<String>,
    description: Option<String>,
    model: Option<String>,
    #[serde(default)]
    tools: Vec<String>,
    /// By name. Each is loaded through its tool, so it has to be activated too.
    #[serde(default)]
    skills: Vec<String>,
    max_steps: Option<u32>,
}

impl Config {
    fn skill_tools(&self) -> impl Iterator<Item = String> {
        self.skills.iter().map(|skill| format!("skill_{skill}"))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Arguments {
    input: String,
    task_id: Option<String>,
    context_id: Option<String>,
}

impl Provider for Agents {
    type Config = Config;

    fn config_schema() -> Value {
        let (text, names) = (
            |what: &str| json!({ "type": "string", "description": what }),
            json!({ "type": "array", "items": { "type": "string" } }),
        );
        json!({
            "type": "object",
            "properties": {
                "url": text("A remote A2A agent, or its card"),
                "instructions": text("What a hosted agent is to do"),
                "description": text("When to use this agent"),
                "model": text("In place of the deployment's default"),
                "tools": names,
                "skills": names,
                "maxSteps": { "type": "integer", "minimum": 1, "maximum": 100, "default": hosted::DEFAULT_MAX_STEPS },
            },
        })
    }

    fn needs(config: Config) -> Result<Needs> {
        match (
            &config.url,
            config
                .instructions
                .as_deref()
                .filter(|instructions| !instructions.trim().is_empty()),
        ) {
            (Some(url), None) => Ok(Needs::default().origin(url)),
            (None, Some(_)) => Ok(config
                .skill_tools()
                .chain(config.tools.iter().cloned())
                .fold(Needs::default().model(), Needs::tool)),
            _ => Err(Failure::invalid_config(
                "give exactly one of `url`, for a remote agent, and `instructions`, for a hosted one",
            )),
        }
    }

    fn list_tools(config: Config) -> Result<Listing> {
        let mut schema = json!({ "type": "object", "properties": { "input": { "type": "string", "description": "The request, in plain words" } }, "required": ["input"] });
        let mut listing = Listing::default();
        let Some(url) = &config.url else {
            let first_line = config
                .instructions
                .as_deref()
                .and_then(|text| text.trim().lines().next())
                .unwrap_or_default();
            let description = config.description.unwrap_or_else(|| {
                format!(
                    "An agent. {}",
                    first_line.chars().take(300).collect::<String>()
                )
            });
            listing.push(Tool::new("ask", &description).input_schema(schema));
            return Ok(listing);
        };
        let card = Card::fetch(url)?;
        let endpoint = card.endpoint()?;
        schema["properties"]["taskId"] = json!({ "type": "string", "description": "To answer a task that ended in `input-required`" });
        schema["properties"]["contextId"] =
            json!({ "type": "string", "description": "To go on with an earlier conversation" });
        listing.calls_origin(&endpoint.url);
        listing.push(
            Tool::new(
                "ask",
                &config.description.unwrap_or_else(|| card.description()),
            )
            .input_schema(schema)
            .binding(&endpoint)?,
        );
        Ok(listing)
    }

    fn call(call: Call) -> Result<Reply> {
        let arguments: Arguments = call.arguments()?;
        match call.binding()? {
            Some(endpoint) => remote::ask(&endpoint, &arguments),
            None => hosted::run(&toolbay_sdk::config()?, &arguments.input),
        }
    }
}

toolbay_sdk::export!(Agents);
