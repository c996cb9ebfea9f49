//! All that a call needs to know of its operation. The host stores it with the tool.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub const JSON_PATCH: &str = "application/json-patch+json";
/// The argument that picks among a body's types.
pub const CONTENT_TYPE: &str = "contentType";

/// Pins cover its text, so what an operation does not use is left out.
#[derive(Serialize, Deserialize)]
pub struct Binding {
    pub method: String,
    /// With no `/` at its end.
    pub server: String,
    /// With `{name}` for each path parameter.
    pub path: String,
    pub parameters: Vec<Parameter>,
    pub body: Option<Body>,
    /// Any one of these sets will do.
    pub security: Vec<Vec<Credential>>,
    /// The types in which it takes its body beside the preferred one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_bodies: Vec<Body>,
    /// A string is the body only in a type that the caller has asked for.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub text_needs_asking: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub accept: Option<String>,
    /// The config's, with `{name}` for a secret.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub reply_headers: BTreeSet<String>,
}

impl Binding {
    pub fn parameters_in(&self, location: Location) -> impl Iterator<Item = &Parameter> {
        self.parameters
            .iter()
            .filter(move |parameter| parameter.location == location)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Location {
    Path,
    Query,
    FormData,
    Header,
    Cookie,
}

#[derive(Serialize, Deserialize)]
pub struct Parameter {
    /// Its name among the tool's arguments.
    pub argument: String,
    pub name: String,
    #[serde(rename = "place")]
    pub location: Location,
    pub style: Style,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub allows_reserved: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Style {
    /// Items are joined by this character.
    Joined(char),
    /// Each item or member stands by itself.
    Exploded,
    Label {
        explode: bool,
    },
    Matrix {
        explode: bool,
    },
    DeepObject,
    Json,
    /// A form field that has no style: exploded, with objects as JSON.
    Field,
}

#[derive(Serialize, Deserialize)]
pub struct Body {
    pub media_type: String,
    pub format: Format,
    /// The fields that have a style of their own.
    pub styles: BTreeMap<String, Style>,
    /// The fields that have a media type of their own.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub part_types: BTreeMap<String, String>,
    /// Its properties, where the operation's types differ in their schemas.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub fields: BTreeSet<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Format {
    Json,
    Form,
    Multipart,
    Text,
    Binary,
}

impl Format {
    /// Whether a schema describes the body, and not only its text.
    pub fn is_structured(self) -> bool {
        matches!(self, Self::Json | Self::Form | Self::Multipart)
    }

    pub fn of(media_type: &str) -> Self {
        let essence = media_type
            .split(';')
            .next()
            .unwrap_or_default()
            .trim()
            .to_ascii_lowercase();
        match essence.as_str() {
            "application/x-www-form-urlencoded" => Self::Form,
            "multipart/form-data" => Self::Multipart,
            _ if essence.ends_with("/json") || essence.ends_with("+json") || essence == "*/*" => {
                Self::Json
            }
            _ if essence.starts_with("text/")
                || ["xml", "yaml", "ndjson", "jsonl", "sdp", "graphql"]
                    .iter()
                    .any(|end| essence.ends_with(end)) =>
            {
                Self::Text
            }
            _ => Self::Binary,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Credential {
    /// The security scheme's name, which is also the secret's.
    pub secret: String,
    pub carrier: Carrier,
}

/// How a secret travels in a request.
#[derive(Serialize, Deserialize)]
pub enum Carrier {
    Bearer,
    Basic,
    /// An API key, as the parameter of that name.
    Key(Location, String),
}

impl Carrier {
    /// The name of the parameter that carries the secret, if there is one in that location.
    pub fn parameter_in(&self, location: Location) -> Option<&str> {
        match self {
            Self::Key(own_location, name) if *own_location == location => Some(name),
            _ => None,
        }
    }
}
