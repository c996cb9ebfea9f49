//! The TOML file of settings.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use clap::{Command, CommandFactory};

use super::Settings;
use crate::files::read_text_file;

/// Makes the file's settings the defaults of `command`, as far as it has those settings.
pub fn with_file_defaults(mut command: Command, file: &Path) -> Result<Command> {
    let serve = Settings::command();
    let mut seen = HashSet::new();
    for (key, value) in read_table(file)? {
        let id = key.to_ascii_lowercase().replace('-', "_");
        ensure!(
            id != "config" && has_argument(&serve, &id),
            "{} has the unknown setting {key:?}: `toolbay serve --help` lists them",
            file.display()
        );
        ensure!(
            seen.insert(id.clone()),
            "{} has the setting {key:?} twice, in different spellings",
            file.display()
        );
        let value = as_argument(&value).with_context(|| {
            format!(
                "{key:?} in {} must be text, a number or a list",
                file.display()
            )
        })?;
        if has_argument(&command, &id) {
            command = command.mut_arg(&id, |argument| argument.default_value(value));
        }
    }
    Ok(command)
}

fn read_table(file: &Path) -> Result<toml::Table> {
    let text = read_text_file(file).context("the settings file is not usable")?;
    let error: toml::de::Error = match text.parse() {
        Ok(table) => return Ok(table),
        Err(error) => error,
    };
    // The parser's own report would quote the line, which may hold a key.
    let offset = error.span().map_or(0, |span| span.start);
    let line = 1 + text
        .bytes()
        .take(offset)
        .filter(|byte| *byte == b'\n')
        .count();
    bail!(
        "{} is not valid TOML at line {line}: {}",
        file.display(),
        error.message()
    )
}

fn has_argument(command: &Command, id: &str) -> bool {
    command
        .get_arguments()
        .any(|argument| argument.get_id() == id)
}

fn as_argument(value: &toml::Value) -> Option<String> {
    match value {
        toml::Value::String(text) => Some(text.clone()),
        toml::Value::Integer(number) => Some(number.to_string()),
        toml::Value::Float(number) => Some(number.to_string()),
        toml::Value::Boolean(flag) => Some(flag.to_string()),
        toml::Value::Array(items) => {
            let items: Option<Vec<String>> = items.iter().map(as_argument).collect();
            Some(items?.join(","))
        }
        _ => None,
    }
}
