//! The `${...}` variables of an `mcp.json`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use regex::Regex;
use serde_json::Value;

use crate::output::{items, text};
use crate::secret;

static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\{([^{}]+)\}").expect("it is a valid pattern"));

#[derive(Args)]
pub struct Values {
    /// The file's `${input:ID}`, from `prompt`, `env:VARIABLE` or `file:PATH`; repeat for more
    #[arg(long = "input", value_name = "ID=WHERE")]
    inputs: Vec<String>,
}

/// What an input that is a password expands to.
#[derive(Clone, Copy)]
pub enum Passwords {
    AsValues,
    /// As a config names a secret.
    AsNames,
}

pub struct Variables {
    pub workspace: PathBuf,
    inputs: BTreeMap<String, Input>,
    passwords: Passwords,
}

struct Input {
    value: Option<String>,
    is_password: bool,
}

impl Variables {
    pub fn new(
        file: &Path,
        declared: &Value,
        given: &Values,
        passwords: Passwords,
    ) -> Result<Self> {
        let read = |input: &Value| {
            (
                text(&input["id"]).to_owned(),
                Input {
                    value: input["default"].as_str().map(str::to_owned),
                    is_password: input["password"] == true,
                },
            )
        };
        let mut inputs: BTreeMap<_, _> = items(declared).map(read).collect();
        for option in &given.inputs {
            let (id, place) = option.split_once('=').context("--input takes ID=WHERE")?;
            ensure!(inputs.contains_key(id), "it declares no input {id:?}");
            let value = secret::read(place, id)?;
            inputs
                .entry(id.to_owned())
                .and_modify(|input| input.value = Some(value));
        }
        let mut workspace = std::path::absolute(file)?;
        workspace.pop();
        if workspace.ends_with(".vscode") || workspace.ends_with(".cursor") {
            workspace.pop();
        }
        Ok(Self {
            workspace,
            inputs,
            passwords,
        })
    }

    pub fn expand(&self, text: &str, passwords: &mut BTreeMap<String, String>) -> Result<String> {
        let mut expanded = String::new();
        let mut copied = 0;
        for found in VARIABLE.captures_iter(text) {
            let span = found.get_match().range();
            expanded += &text[copied..span.start];
            expanded += &self.value_of(&found[1], passwords)?;
            copied = span.end;
        }
        Ok(expanded + &text[copied..])
    }

    fn value_of(&self, name: &str, passwords: &mut BTreeMap<String, String>) -> Result<String> {
        if let Some(id) = name.strip_prefix("input:") {
            let input = self
                .inputs
                .get(id)
                .with_context(|| format!("the file declares no input {id:?}"))?;
            let Some(value) = input.value.clone() else {
                bail!("it needs the input {id:?}: give it with --input {id}=prompt");
            };
            if input.is_password {
                passwords.insert(id.to_owned(), value.clone());
                if let Passwords::AsNames = self.passwords {
                    return Ok(format!("{{{id}}}"));
                }
            }
            return Ok(value);
        }
        let variable = name.strip_prefix("env:").unwrap_or(name);
        let (variable, fallback) = variable
            .split_once(":-")
            .map_or((variable, None), |(variable, fallback)| {
                (variable, Some(fallback.to_owned()))
            });
        let value = match name {
            "workspaceFolder" => self.workspace.to_str().map(str::to_owned),
            "workspaceFolderBasename" => self
                .workspace
                .file_name()
                .and_then(|name| name.to_str())
                .map(str::to_owned),
            "userHome" => std::env::var("HOME").ok(),
            "pathSeparator" | "/" => Some("/".to_owned()),
            // A file from a stranger must not carry the key to this host away.
            _ if variable.starts_with("TOOLBAY_") => {
                bail!("it reads the variable {variable}, which is toolbay's own")
            }
            _ => std::env::var(variable)
                .ok()
                .filter(|value| !value.is_empty())
                .or(fallback),
        };
        value.with_context(|| format!("it needs the variable {variable}, which is not set"))
    }
}
