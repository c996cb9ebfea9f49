//! The `mcp.json` of a chat client or an editor.

mod env_file;
mod launcher;
mod variables;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};

pub use self::launcher::package_named;
use self::variables::Variables;
pub use self::variables::{Passwords, Values};
use crate::input::read_text;

const MAX_BYTES: usize = 16 * toolbay_model::MIB;

pub struct McpFile {
    servers: Map<String, Value>,
    variables: Variables,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Entry {
    /// The host finds a server's transport by itself.
    #[serde(rename = "type", alias = "transport")]
    _kind: Option<String>,
    #[serde(alias = "serverUrl", alias = "httpUrl")]
    url: Option<String>,
    headers: BTreeMap<String, String>,
    command: Option<String>,
    args: Vec<Value>,
    env: BTreeMap<String, Value>,
    env_file: Option<String>,
    cwd: Option<String>,
    disabled: bool,
    #[serde(flatten)]
    others: Map<String, Value>,
}

pub struct Server {
    pub target: Target,
    /// The values in it that the file itself marks as passwords, by the ids of their inputs.
    pub passwords: BTreeMap<String, String>,
    pub is_disabled: bool,
    /// The fields that only the file's own client knows.
    pub unread: Vec<String>,
}

pub enum Target {
    Remote {
        url: String,
        headers: BTreeMap<String, String>,
    },
    Program(Program),
}

pub struct Program {
    pub command: String,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub folder: Option<PathBuf>,
}

fn as_text(value: &Value) -> Result<String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => bail!("its `args` and `env` may hold only text, numbers and booleans"),
    }
}

impl McpFile {
    pub fn read(path: &Path, values: &Values, passwords: Passwords) -> Result<Self> {
        Self::parse(&read_text(path)?, path, values, passwords)
            .with_context(|| format!("{} is not usable", path.display()))
    }

    fn parse(text: &str, path: &Path, values: &Values, passwords: Passwords) -> Result<Self> {
        ensure!(text.len() <= MAX_BYTES, "it is over the limit of 16 MiB");
        let whole: Value = jsonc_parser::parse_to_serde_value(text, &Default::default())?;
        // VS Code's settings.json has it all under `mcp`.
        let file = whole.get("mcp").unwrap_or(&whole);
        let servers = match (file.get("mcpServers"), file.get("servers")) {
            (Some(Value::Object(servers)), None) | (None, Some(Value::Object(servers))) => {
                servers.clone()
            }
            _ => bail!("it needs one object of servers, under `mcpServers` or under `servers`"),
        };
        Ok(Self {
            servers,
            variables: Variables::new(path, &file["inputs"], values, passwords)?,
        })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.servers.keys().map(String::as_str)
    }

    pub fn server(&self, name: &str) -> Result<Server> {
        let entry = self.servers.get(name).with_context(|| {
            format!(
                "the file has no server {name:?}: it has {:?}",
                Vec::from_iter(self.names())
            )
        })?;
        // The parser's own words would quote the value, which may be a key.
        let entry: Entry = serde_path_to_error::deserialize(entry)
            .map_err(|error| anyhow::anyhow!("its `{}` is of the wrong type", error.path()))?;
        let mut passwords = BTreeMap::new();
        let mut expand = |text: &str| self.variables.expand(text, &mut passwords);
        let target = match (&entry.url, &entry.command) {
            (Some(url), None) => Target::Remote {
                url: expand(url)?,
                headers: entry
                    .headers
                    .iter()
                    .map(|(name, value)| Ok((name.clone(), expand(value)?)))
                    .collect::<Result<_>>()?,
            },
            (None, Some(command)) => Target::Program(self.program(&entry, command, expand)?),
            _ => bail!("it needs one of `url` and `command`"),
        };
        Ok(Server {
            target,
            passwords,
            is_disabled: entry.disabled,
            unread: entry.others.into_iter().map(|(name, _)| name).collect(),
        })
    }

    fn program(
        &self,
        entry: &Entry,
        command: &str,
        mut expand: impl FnMut(&str) -> Result<String>,
    ) -> Result<Program> {
        let workspace = &self.variables.workspace;
        let mut env = BTreeMap::new();
        if let Some(file) = &entry.env_file {
            let file = workspace.join(expand(file)?);
            env = env_file::parse(&read_text(&file)?)
                .with_context(|| format!("{} is not usable", file.display()))?;
        }
        for (name, value) in entry.env.iter().filter(|(_, value)| !value.is_null()) {
            env.insert(name.clone(), expand(&as_text(value)?)?);
        }
        Ok(Program {
            command: expand(command)?,
            args: entry
                .args
                .iter()
                .map(|argument| expand(&as_text(argument)?))
                .collect::<Result<_>>()?,
            folder: entry
                .cwd
                .as_deref()
                .map(expand)
                .transpose()?
                .map(|folder| workspace.join(folder)),
            env,
        })
    }
}
