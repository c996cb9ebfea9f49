//! What the caller's client can do, and so what the server is told that it may ask for.

use serde::Deserialize;
use toolbay_sdk::{Context, RawValue, Result, Value, json};

pub const TASKS: &str = "io.modelcontextprotocol/tasks";
const APPS: &str = "io.modelcontextprotocol/ui";

/// The caller's side of a round trip.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Interaction {
    pub client_capabilities: Value,
    pub input_responses: Option<Box<RawValue>>,
    pub request_state: Option<String>,
    pub is_modern: bool,
}

impl Interaction {
    pub fn of(context: &Context) -> Result<Self> {
        match &context.interaction {
            Some(interaction) => Ok(serde_json::from_str(interaction.get())?),
            None => Ok(Self::default()),
        }
    }
}

#[derive(Clone)]
pub struct Abilities(Value);

fn apps() -> Value {
    json!({ "mimeTypes": ["text/html;profile=mcp-app"] })
}

impl Abilities {
    pub fn of(interaction: &Interaction) -> Self {
        match &interaction.client_capabilities {
            Value::Null => Self(json!({})),
            declared => Self(declared.clone()),
        }
    }

    /// Servers hide some tools from a client that could not use them, so a listing says that it can do all.
    pub fn of_a_listing() -> Self {
        Self(
            json!({ "elicitation": { "form": {}, "url": {} }, "extensions": { APPS: apps(), TASKS: {} } }),
        )
    }

    pub fn with_tasks(mut self) -> Self {
        self.0["extensions"][TASKS] = json!({});
        self
    }

    pub fn may_be_asked(&self) -> bool {
        self.0["elicitation"].is_object()
    }

    /// A session keeps what was declared at its start, so callers who differ in this cannot share one.
    pub fn session_suffix(&self) -> &'static str {
        let modes = &self.0["elicitation"];
        match (
            self.may_be_asked(),
            modes["url"].is_object(),
            modes["form"].is_object(),
        ) {
            (false, ..) => "",
            (true, false, _) => "/forms",
            (true, true, false) => "/urls",
            (true, true, true) => "/forms-and-urls",
        }
    }

    pub fn for_a_request(&self) -> &Value {
        &self.0
    }

    /// The tools of apps were listed, so they must be there in every session.
    pub fn for_a_session(&self) -> Value {
        let mut declared = json!({ "extensions": { APPS: apps() } });
        if self.may_be_asked() {
            declared["elicitation"] = self.0["elicitation"].clone();
        }
        declared
    }
}
