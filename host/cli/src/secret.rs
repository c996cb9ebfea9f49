//! Where a secret's value is read from. It is never an argument, which other users of the machine can see.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::input::read_text;

/// The name of a secret that is given none.
pub const DEFAULT_NAME: &str = "secret";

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
            Self::File(path) => read_text(path).with_context(missing)?,
        };
        ensure!(!text.trim().is_empty(), "the secret `{name}` is empty");
        Ok(text.trim_end_matches(['\r', '\n']).to_owned())
    }
}

#[derive(Args)]
pub struct SecretOptions {
    /// A secret, from `prompt`, `env:VARIABLE` or `file:PATH`. NAME= before that names it; repeat for more
    #[arg(long = "secret", value_name = "WHERE")]
    secrets: Vec<String>,
}

impl SecretOptions {
    pub fn or_prompt(mut self) -> Self {
        if self.secrets.is_empty() {
            self.secrets.push(Reference::Prompt.into());
        }
        self
    }

    /// Gives each value under its name.
    pub fn read(&self) -> Result<Map<String, Value>> {
        let mut values = Map::new();
        for option in &self.secrets {
            let (name, reference) = match option.split_once('=') {
                // A path may hold `=` too.
                Some(named) if !option.starts_with("file:") => named,
                _ => (DEFAULT_NAME, option.as_str()),
            };
            let value = Reference::try_from(reference.to_owned())?.read(name)?;
            values.insert(name.to_owned(), value.into());
        }
        Ok(values)
    }
}
