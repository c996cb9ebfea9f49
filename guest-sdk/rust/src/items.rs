//! Prompts and resources, which a provider may list beside its tools.

use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use crate::prompter::exports::toolbay::provider::prompts;
use crate::reader::exports::toolbay::provider::resources;
use crate::{Call, Exported, Reply, Result};

/// For a provider that lists prompts. Export it with [`crate::export_prompts!`].
pub trait Prompts {
    /// The call's name is the prompt's, and its arguments are strings. Gives MCP's `{"messages"}`, as [`Reply::prompt`] does.
    fn get(call: Call) -> Result<Reply>;

    /// The call's arguments are a [`Completion`].
    fn complete(_call: Call) -> Result<Reply> {
        Reply::completions(&[""; 0])
    }
}

/// For a provider that lists resources or templates. Export it with [`crate::export_resources!`].
pub trait Resources {
    /// The call's name is that of the resource or the template. Gives MCP's `{"contents"}`, as [`Reply::resource`] does.
    fn read(uri: &str, call: Call) -> Result<Reply>;

    /// The call's arguments are a [`Completion`].
    fn complete(_call: Call) -> Result<Reply> {
        Reply::completions(&[""; 0])
    }
}

/// What somebody has typed so far for one argument.
#[derive(Debug, Deserialize)]
#[non_exhaustive]
pub struct Completion {
    pub argument: TypedArgument,
    /// Its `arguments` has those that are filled in already.
    #[serde(default)]
    pub context: Value,
}

#[derive(Debug, Deserialize)]
#[non_exhaustive]
pub struct TypedArgument {
    pub name: String,
    pub value: String,
}

/// A prompt, a resource or a template in a [`crate::Listing`].
#[derive(Debug, Serialize)]
pub struct Item {
    definition: Box<RawValue>,
    binding: Option<Box<RawValue>>,
}

impl Item {
    /// `definition` is MCP's, such as `{"name", "uri", "mimeType"}` for a resource.
    pub fn new(definition: &impl Serialize) -> Result<Self> {
        Ok(Self {
            definition: to_raw_value(definition)?,
            binding: None,
        })
    }

    /// What [`Call::binding`] gives back.
    pub fn binding(mut self, binding: &impl Serialize) -> Result<Self> {
        self.binding = Some(to_raw_value(binding)?);
        Ok(self)
    }
}

impl Reply {
    /// A prompt of one message from the user.
    pub fn prompt(text: &str) -> Result<Self> {
        Self::json(
            &json!({ "messages": [{ "role": "user", "content": { "type": "text", "text": text } }] }),
        )
    }

    /// A resource that is text.
    pub fn resource(uri: &str, media_type: &str, text: &str) -> Result<Self> {
        Self::json(&json!({ "contents": [{ "uri": uri, "mimeType": media_type, "text": text }] }))
    }

    pub fn completions(values: &[impl Serialize]) -> Result<Self> {
        Self::json(&json!({ "completion": { "values": values } }))
    }
}

impl<P: Prompts> prompts::Guest for Exported<P> {
    fn get(name: String, binding: String, arguments: String) -> Result<String> {
        P::get(Call::new(name, binding, arguments)).map(Reply::into_text)
    }

    fn complete(name: String, binding: String, request: String) -> Result<String> {
        P::complete(Call::new(name, binding, request)).map(Reply::into_text)
    }
}

impl<P: Resources> resources::Guest for Exported<P> {
    fn read(name: String, binding: String, uri: String) -> Result<String> {
        P::read(&uri, Call::new(name, binding, "{}".to_owned())).map(Reply::into_text)
    }

    fn complete(name: String, binding: String, request: String) -> Result<String> {
        P::complete(Call::new(name, binding, request)).map(Reply::into_text)
    }
}
