//! All that a call needs to know of its operation. The host stores it with the tool.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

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
