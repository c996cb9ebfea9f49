//! An org's set-up as one file, and the plan that applying it gives. Users keep such files, so a field never goes.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

use crate::controls::{GuardSetting, Recording, RuleSet};
use crate::package::Trust;
use crate::policy::Policy;
use crate::quota::Quotas;
use crate::secret_use::SecretUses;
use crate::webhook::WebhookEvent;
use crate::{
    Code, InstallLimits, OAuthSettings, Origin, Price, ProjectId, Reference, RegistryHost, Result,
    Secret, SecretName, Slug, ToolName, excerpt,
};

pub const FORMAT: u32 = 1;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A section that is left out is not this file's business.
#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OrgFile {
    /// The version of this format.
    pub toolbay: u32,
    /// By `source/name`.
    pub installs: Option<BTreeMap<String, InstallEntry>>,
    pub activation: Option<BTreeMap<ProjectId, ProjectActivation>>,
    pub prices: Option<BTreeMap<ToolName, Price>>,
    pub policy: Option<Policy>,
    /// Those that differ from the host's defaults. Only a SuperAdmin changes them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quotas: Option<Quotas>,
    /// Those at private addresses that the org may reach. Only a SuperAdmin changes them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub private_origins: Option<BTreeSet<Origin>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub webhooks: Option<BTreeMap<Slug, WebhookEntry>>,
    /// The logins with which packages are pulled, by the registry's host.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub registries: Option<BTreeMap<RegistryHost, LoginEntry>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trust: Option<Trust>,
    /// They replace all of the org's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rules: Option<RuleSet>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub guards: Option<BTreeMap<Slug, GuardSetting>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recording: Option<Recording>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LoginEntry {
    pub username: String,
    /// As an install's secret is.
    #[schemars(with = "String")]
    pub password: SecretEntry,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WebhookEntry {
    /// Or where it is, for one that holds a key.
    pub url: String,
    /// Every event, when it is left out.
    #[serde(default = "WebhookEvent::all")]
    pub events: BTreeSet<WebhookEvent>,
    /// As an install's secret is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub secret: Option<SecretEntry>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct InstallEntry {
    #[serde(skip_serializing_if = "is_default")]
    pub labels: Option<BTreeMap<String, String>>,
    #[serde(skip_serializing_if = "is_default")]
    pub allow: BTreeSet<Origin>,
    #[serde(skip_serializing_if = "is_default")]
    pub tools: BTreeSet<ToolName>,
    #[serde(skip_serializing_if = "is_default")]
    pub limits: InstallLimits,
    #[serde(skip_serializing_if = "is_default")]
    pub shared: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub identity: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub require_user_credential: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub oauth: Option<OAuthSettings>,
    /// Each is a value, or says where its value is. A host keeps what it has for one of the second kind.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "BTreeMap<SecretName, String>")]
    pub secrets: BTreeMap<SecretName, SecretEntry>,
    #[serde(skip_serializing_if = "is_default")]
    pub secret_use: SecretUses,
    #[serde(skip_serializing_if = "is_default")]
    pub config: Map<String, Value>,
    /// A plugin has one of `files`, `component` and `oci`.
    #[serde(skip_serializing_if = "is_default")]
    pub files: Option<BTreeMap<String, String>>,
    /// In base64.
    #[serde(skip_serializing_if = "is_default")]
    pub component: Option<String>,
    /// A tag is resolved only when it differs from the install's.
    #[serde(skip_serializing_if = "is_default")]
    pub oci: Option<Reference>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ProjectActivation {
    #[serde(skip_serializing_if = "is_default")]
    pub enabled: BTreeSet<ToolName>,
    #[serde(skip_serializing_if = "is_default")]
    pub pinned: BTreeSet<ToolName>,
}

/// The source and the name in a key of `installs`.
pub fn parse_install_key(key: &str) -> Result<(Slug, Slug)> {
    let Some((source, name)) = key.split_once('/') else {
        return Err(Code::InvalidName.because(format!(
            "write the install {:?} as SOURCE/NAME, such as mcp/demo",
            excerpt(key, 64)
        )));
    };
    Ok((Slug::parse(source)?, Slug::parse(name)?))
}

/// Where the command line reads a secret from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SecretPlace {
    Prompt,
    Variable(String),
    File(PathBuf),
}

impl SecretPlace {
    /// It does not repeat the text, which may be the secret itself.
    pub const EXPECTED: &str =
        "say where a secret is, and not what: `prompt`, `env:VARIABLE` or `file:PATH`";

    pub fn parse(text: &str) -> Option<Self> {
        match text.split_once(':') {
            None if text == "prompt" => Some(Self::Prompt),
            Some(("env", variable)) => Some(Self::Variable(variable.to_owned())),
            Some(("file", path)) => Some(Self::File(path.into())),
            _ => None,
        }
    }
}

impl fmt::Display for SecretPlace {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Prompt => formatter.write_str("prompt"),
            Self::Variable(variable) => write!(formatter, "env:{variable}"),
            Self::File(path) => write!(formatter, "file:{}", path.display()),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SecretEntry {
    Place(SecretPlace),
    /// Only in a request.
    Value(Secret),
}

impl<'de> Deserialize<'de> for SecretEntry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = Secret::deserialize(deserializer)?;
        Ok(match SecretPlace::parse(text.expose()) {
            Some(place) => Self::Place(place),
            None => Self::Value(text),
        })
    }
}

impl Serialize for SecretEntry {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Place(place) => serializer.collect_str(place),
            Self::Value(_) => Err(serde::ser::Error::custom("a secret is never written")),
        }
    }
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Plan {
    pub changes: Vec<PlannedChange>,
    /// What the file asks for and does not get, or may not have meant.
    pub warnings: Vec<String>,
    /// False for a dry run.
    pub applied: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct PlannedChange {
    /// Starts with `+`, `~` or `-`.
    pub summary: String,
    pub details: Vec<String>,
}

impl Plan {
    pub fn tag(&self) -> crate::Tag {
        crate::Tag::of(&self.changes)
    }

    pub fn add(&mut self, summary: String, details: Vec<String>) {
        self.changes.push(PlannedChange { summary, details });
    }
}
