//! The trait that an author implements, and its translation to the WIT export.

use std::marker::PhantomData;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use crate::bindings::exports::toolbay::provider::source;
use crate::migrator::exports::toolbay::provider::migration;
use crate::{Failure, Item, Result};

/// A source of tools. Every function runs in a fresh instance, so nothing in memory outlives it.
pub trait Provider {
    /// An install's config.
    type Config: DeserializeOwned;

    /// The JSON Schema that the host checks a config against.
    fn config_schema() -> Value {
        json!({ "type": "object" })
    }

    /// What this config has to reach. Runs with no grants. An error refuses the install.
    fn needs(_config: Self::Config) -> Result<Needs> {
        Ok(Needs::default())
    }

    /// Brings a config of any earlier version up to date, when an install moves to this one. It may
    /// also get a config that is up to date already. Runs with no grants.
    fn migrate(config: Value) -> Result<Value> {
        Ok(config)
    }

    fn list_tools(config: Self::Config) -> Result<Listing>;

    /// Runs one tool. The config is at hand through [`crate::config`].
    fn call(call: Call) -> Result<Reply>;
}

/// The config of a provider that takes none.
#[derive(Debug, Default, Deserialize)]
pub struct NoConfig {}

/// The origins and tools that an install needs.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Needs {
    origins: Vec<String>,
    document_origins: Vec<String>,
    tools: Vec<String>,
    model: bool,
    secrets: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resource: Option<String>,
}

impl Needs {
    /// An API to call, as any URL on its origin. The install's secrets may be sent there.
    #[must_use]
    pub fn origin(mut self, url: impl Into<String>) -> Self {
        self.origins.push(url.into());
        self
    }

    /// As [`Self::origin`], for an API that OAuth knows by this whole URL.
    #[must_use]
    pub fn resource(self, url: impl Into<String>) -> Self {
        let url = url.into();
        Self {
            resource: Some(url.clone()),
            ..self.origin(url)
        }
    }

    /// A place to read from, which never gets a secret.
    #[must_use]
    pub fn document_origin(mut self, url: impl Into<String>) -> Self {
        self.document_origins.push(url.into());
        self
    }

    /// A secret that it reads. A caller can store their own only under a name that is declared, or that the org has.
    #[must_use]
    pub fn secret(mut self, name: impl Into<String>) -> Self {
        self.secrets.push(name.into());
        self
    }

    /// The deployment's model. Only the built-in `agent` source is lent it.
    #[must_use]
    pub fn model(self) -> Self {
        Self {
            model: true,
            ..self
        }
    }

    #[must_use]
    pub fn tool(mut self, name: impl Into<String>) -> Self {
        self.tools.push(name.into());
        self
    }
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
enum Definition {
    Built(Value),
    Verbatim(Box<RawValue>),
}

/// One row of a [`Listing`].
#[derive(Debug, Serialize)]
pub struct Tool {
    definition: Definition,
    binding: Option<Box<RawValue>>,
    dispatchable: bool,
    #[serde(skip_serializing_if = "String::is_empty")]
    keywords: String,
    #[serde(rename = "resultOutline", skip_serializing_if = "Option::is_none")]
    result_outline: Option<Value>,
}

impl Tool {
    pub fn new(name: &str, description: &str) -> Self {
        Self::from_definition(Definition::Built(
            json!({ "name": name, "description": description }),
        ))
    }

    /// An MCP tool definition, passed on as this very text.
    pub fn verbatim(definition: Box<RawValue>) -> Self {
        Self::from_definition(Definition::Verbatim(definition))
    }

    fn from_definition(definition: Definition) -> Self {
        Self {
            definition,
            binding: None,
            dispatchable: true,
            keywords: String::new(),
            result_outline: None,
        }
    }

    /// The JSON Schema that the host checks arguments against.
    #[must_use]
    pub fn input_schema(self, schema: Value) -> Self {
        self.with("inputSchema", schema)
    }

    /// Sets another key of the definition, such as `title` or `annotations`.
    ///
    /// # Panics
    /// On a tool made by [`Tool::verbatim`].
    #[must_use]
    pub fn with(mut self, key: &str, value: Value) -> Self {
        match &mut self.definition {
            Definition::Built(definition) => definition[key] = value,
            Definition::Verbatim(_) => panic!("a verbatim definition cannot be edited"),
        }
        self
    }

    /// What [`Call::binding`] gives back, so that a call need not work it out again.
    pub fn binding(mut self, binding: &impl Serialize) -> Result<Self> {
        self.binding = Some(to_raw_value(binding)?);
        Ok(self)
    }

    /// Further words by which a search finds the tool. Nobody is shown them, and no pin covers them.
    #[must_use]
    pub fn keywords(mut self, words: impl Into<String>) -> Self {
        self.keywords = words.into();
        self
    }

    /// A JSON Schema of the result, for the signatures that scripts are written against. Unlike an
    /// `outputSchema`, it promises nothing: only its names and types are shown, and no pin covers it.
    #[must_use]
    pub fn result_outline(mut self, schema: Value) -> Self {
        self.result_outline = Some(schema);
        self
    }

    /// Lists the tool, and has the host refuse calls to it.
    #[must_use]
    pub fn not_dispatchable(mut self) -> Self {
        self.dispatchable = false;
        self
    }
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Listing {
    tools: Vec<Tool>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    prompts: Vec<Item>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resources: Option<Vec<Item>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    resource_templates: Vec<Item>,
    withheld: Vec<Value>,
    origins: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    secrets: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    instructions: Option<String>,
}

impl Listing {
    /// Tells the operator, in the install's status, of something that does not stop it from working.
    pub fn note(&mut self, text: impl Into<String>) {
        self.notes.push(text.into());
    }

    /// What a model is to know about using these tools together.
    pub fn set_instructions(&mut self, text: impl Into<String>) {
        self.instructions = Some(text.into());
    }

    pub fn push(&mut self, tool: Tool) {
        self.tools.push(tool);
    }

    pub fn push_prompt(&mut self, prompt: Item) {
        self.prompts.push(prompt);
    }

    pub fn push_resource(&mut self, resource: Item) {
        self.resources.get_or_insert_default().push(resource);
    }

    pub fn push_template(&mut self, template: Item) {
        self.resource_templates.push(template);
    }

    /// Says that the links in its results can be read, even if it lists no resource.
    pub fn reads_resources(&mut self) {
        self.resources.get_or_insert_default();
    }

    /// Names an API that the tools call, as any URL on it. This grants nothing: when the origin was only
    /// found in a fetched document, the install's status then says that `allow` lacks it.
    pub fn calls_origin(&mut self, url: &str) {
        self.origins.push(url.to_owned());
    }

    /// As [`Needs::secret`], for a name that was only found while listing.
    pub fn reads_secret(&mut self, name: &str) {
        self.secrets.push(name.to_owned());
    }

    /// Tells the operator of something that could not be made a tool.
    pub fn withhold(&mut self, name: &str, reason: &str) {
        self.withheld
            .push(json!({ "name": name, "reason": reason }));
    }
}

impl FromIterator<Tool> for Listing {
    fn from_iter<I: IntoIterator<Item = Tool>>(tools: I) -> Self {
        Self {
            tools: tools.into_iter().collect(),
            ..Self::default()
        }
    }
}

#[derive(Debug)]
pub struct Call {
    tool: String,
    binding: String,
    arguments: String,
}

impl Call {
    pub(crate) fn new(tool: String, binding: String, arguments: String) -> Self {
        Self {
            tool,
            binding,
            arguments,
        }
    }

    /// The name of the tool, prompt or resource, as listed by this provider.
    pub fn tool(&self) -> &str {
        &self.tool
    }

    pub fn binding<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        Ok(serde_json::from_str(&self.binding)?)
    }

    /// Ask for `&RawValue` to pass them on untouched.
    pub fn arguments<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        serde_json::from_str(&self.arguments)
            .map_err(|error| Failure::new("invalid_arguments", error.to_string()))
    }
}

#[derive(Debug)]
pub struct Reply(source::Reply);

impl Reply {
    pub fn json(value: &impl Serialize) -> Result<Self> {
        Ok(Self::verbatim(serde_json::to_string(value)?))
    }

    /// JSON text, passed on as it is.
    pub fn verbatim(value: String) -> Self {
        Self(source::Reply {
            value,
            is_error: false,
            hints: None,
        })
    }

    /// Says whether the tool ran and did not succeed. The caller still gets the value.
    #[must_use]
    pub fn error_if(mut self, is_error: bool) -> Self {
        self.0.is_error = is_error;
        self
    }

    /// Says that the value is a whole MCP tool result, with `content`, and needs no wrapping.
    #[must_use]
    pub fn in_mcp_form(mut self) -> Self {
        self.0.hints = Some(r#"{"format":"mcp"}"#.to_owned());
        self
    }

    pub(crate) fn into_text(self) -> String {
        self.0.value
    }

    /// The value's JSON text.
    pub fn text(&self) -> &str {
        &self.0.value
    }

    pub fn is_error(&self) -> bool {
        self.0.is_error
    }
}

pub(crate) fn parse_config<T: DeserializeOwned>(config: &str) -> Result<T> {
    serde_json::from_str(config).map_err(|error| Failure::invalid_config(error.to_string()))
}

pub struct Exported<P>(PhantomData<P>);

impl<P> Default for Exported<P> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<P: Provider> source::Guest for Exported<P> {
    fn describe(config: Option<String>) -> Result<String> {
        let needs = match config {
            Some(config) => P::needs(parse_config(&config)?)?,
            None => Needs::default(),
        };
        let mut description = serde_json::to_value(needs)?;
        description["configSchema"] = P::config_schema();
        Ok(description.to_string())
    }

    fn list_tools(config: String) -> Result<String> {
        let parsed = parse_config(&config)?;
        drop(config);
        Ok(serde_json::to_string(&P::list_tools(parsed)?)?)
    }

    fn call(tool: String, binding: String, arguments: String) -> Result<source::Reply> {
        Ok(P::call(Call::new(tool, binding, arguments))?.0)
    }
}

impl<P: Provider> migration::Guest for Exported<P> {
    fn migrate(config: String) -> Result<String> {
        let before: Value = parse_config(&config)?;
        let after = P::migrate(before.clone())?;
        // Writing it again could round a number.
        Ok(if after == before {
            config
        } else {
            after.to_string()
        })
    }
}
