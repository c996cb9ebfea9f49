//! Where a secret's value is read from. It is never an argument, which other users of the machine can see.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Reference {
    Prompt,
    Variable(String),
    File(PathBuf),
}

impl TryFrom<String> for Reference {
    type Error = anyhow::Error;

    /// The error does not repeat the text, which may be the secret itself.
    fn try_from(text: String) -> Result<Self> {
        Ok(match text.split_once(':') {
            None if text == "prompt" => Self::Prompt,
            Some(("env", variable)) => Self::Variable(variable.to_owned()),
            Some(("file", path)) => Self::File(path.into()),
            _ => bail!(
                "say where a secret is, and not what: `prompt`, `env:VARIABLE` or `file:PATH`"
            ),
        })
    }
}

impl From<Reference> for String {
    fn from(reference: Reference) -> Self {
        match reference {
            Reference::Prompt => "prompt".to_owned(),
            Reference::Variable(variable) => format!("env:{variable}"),
            Reference::File(path) => format!("file:{}", path.display()),
        }
    }
}

impl Reference {
    pub fn read(&self, name: &str) -> Result<String> {
        let missing = || {
            format!(
                "the secret `{name}` cannot be read from {}",
                String::from(self.clone())
            )
        };
        let text = match self {
            Self::Prompt => {
                rpassword::prompt_password(format!("{name}: ")).with_context(missing)?
            }
            Self::Variable(variable) => std::env::var(variable).ok().with_context(missing)?,
            Self::File(path) => super::read_text(path).with_context(missing)?,
        };
        ensure!(!text.trim().is_empty(), "the secret `{name}` is empty");
        Ok(text.trim_end_matches(['\r', '\n']).to_owned())
    }
}

/// Each is `NAME=WHERE`, or only `WHERE` for the one that is named `secret`.
pub fn read_all(given: &[String]) -> Result<Map<String, Value>> {
    let read = |given: &String| {
        let (name, place) = given
            .split_once('=')
            .filter(|(name, _)| !name.starts_with("file:"))
            .unwrap_or(("secret", given));
        Ok((
            name.to_owned(),
            Reference::try_from(place.to_owned())?.read(name)?.into(),
        ))
    };
    given.iter().map(read).collect()
}
