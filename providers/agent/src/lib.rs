//! The `agent` source. Each install is one tool: a `remote` agent that speaks A2A, or a `hosted` one
//! that is a loop over the deployment's `model`.

mod card;
mod hosted;
mod llm;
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

    fn has_instructions(&self) -> bool {
        self.instructions
            .as_deref()
            .is_some_and(|text| !text.trim().is_empty())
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
        let text = |what: &str| json!({ "type": "string", "description": what });
        let names = json!({ "type": "array", "items": { "type": "string" } });
        json!({
            "type": "object",
            "properties": {
                "url": text("A remote A2A agent, or its card"),
                "instructions": text("What a hosted agent is to do"),
                "description": text("When to use this agent"),
                "model": text("In place of the deployment's default"),
                "tools": names,
                "skills": names,
                "maxSteps": {
                    "type": "integer",
                    "minimum": 1,
                    "maximum": 100,
                    "default": hosted::DEFAULT_MAX_STEPS,
                },
            },
        })
    }

    fn needs(config: Config) -> Result<Needs> {
        match &config.url {
            Some(url) if !config.has_instructions() => {
                Ok(Needs::default().origin(url).secret(card::SECRET))
            }
            None if config.has_instructions() => {
                let mut needs = Needs::default().model();
                for tool in config.skill_tools().chain(config.tools.iter().cloned()) {
                    needs = needs.tool(tool);
                }
                Ok(needs)
            }
            _ => Err(Failure::invalid_config(
                "give exactly one of `url`, for a remote agent, and `instructions`, for a hosted one",
            )),
        }
    }

    fn list_tools(config: Config) -> Result<Listing> {
        match &config.url {
            Some(url) => list_remote(url, config.description),
            None => {
                if let (Some(model), Some(name)) = (toolbay_sdk::context()?.model, &config.model) {
                    hosted::check_name(&model, name)?;
                }
                Ok(list_hosted(config))
            }
        }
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

fn input_schema() -> Value {
    json!({
        "type": "object",
        "properties": {
            "input": { "type": "string", "description": "The request, in plain words" },
        },
        "required": ["input"],
    })
}

fn list_hosted(config: Config) -> Listing {
    let description = config.description.unwrap_or_else(|| {
        let instructions = config.instructions.unwrap_or_default();
        let first_line = instructions.trim().lines().next().unwrap_or_default();
        let start: String = first_line.chars().take(300).collect();
        format!("An agent. {start}")
    });
    Listing::from_iter([Tool::new("ask", &description).input_schema(input_schema())])
}

fn list_remote(url: &str, description: Option<String>) -> Result<Listing> {
    let card = Card::fetch(url)?;
    let endpoint = card.endpoint()?;
    let mut schema = input_schema();
    schema["properties"]["taskId"] = json!({
        "type": "string",
        "description": "To answer a task that ended in `input-required`",
    });
    schema["properties"]["contextId"] = json!({
        "type": "string",
        "description": "To go on with an earlier conversation",
    });
    let description = description.unwrap_or_else(|| card.description());
    let tool = Tool::new("ask", &description)
        .input_schema(schema)
        .binding(&endpoint)?;
    let mut listing = Listing::from_iter([tool]);
    listing.calls_origin(&endpoint.url);
    Ok(listing)
}
