//! Tables for people, and JSON for scripts.

use std::io::Write;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use comfy_table::Table;
use comfy_table::presets::NOTHING;
use serde_json::Value;
use toolbay_model::excerpt;

use super::client::Client;

const CELL_CHARACTERS: usize = 72;
const TIMES: [&str; 4] = ["time", "createdAt", "expiresAt", "listedAt"];

/// An upstream's text must not steer the terminal.
pub fn harmless(text: &str) -> String {
    text.chars()
        .flat_map(|letter| {
            if letter.is_control() && !matches!(letter, '\n' | '\t') {
                letter.escape_unicode().collect()
            } else {
                vec![letter]
            }
        })
        .collect()
}

pub fn say(text: impl AsRef<str>) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{}", harmless(text.as_ref()))?)
}

/// JSON and YAML have their own escapes, which a program must get back unchanged.
pub fn emit(text: impl std::fmt::Display) -> Result<()> {
    let text = text.to_string();
    if std::io::IsTerminal::is_terminal(&std::io::stdout()) {
        say(text)
    } else {
        Ok(writeln!(std::io::stdout(), "{text}")?)
    }
}

pub fn items(list: &Value) -> impl DoubleEndedIterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn cell(row: &Value, member: &str) -> String {
    let whole = match &row[member] {
        Value::Null | Value::Bool(false) => return "-".to_owned(),
        Value::Bool(true) => return "yes".to_owned(),
        Value::Number(seconds) if TIMES.contains(&member) => {
            let seconds = seconds.as_u64().unwrap_or(0).min(253_402_300_799);
            humantime::format_rfc3339_seconds(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds))
                .to_string()
        }
        Value::String(text) => text.split_whitespace().collect::<Vec<_>>().join(" "),
        other => other.to_string(),
    };
    harmless(&if member == "description" {
        excerpt(&whole, CELL_CHARACTERS)
    } else {
        whole
    })
}

impl Client {
    /// Shows the array `reply[list]`, or `hint` when it is empty.
    pub fn table(&self, reply: &Value, list: &str, columns: &[&str], hint: &str) -> Result<()> {
        if self.wants_json {
            return emit(reply);
        }
        if items(&reply[list]).next().is_none() {
            eprintln!("{hint}");
            return Ok(());
        }
        let mut table = Table::new();
        table
            .load_style(NOTHING)
            .set_header(columns.iter().map(|column| column.to_uppercase()));
        table.add_rows(items(&reply[list]).map(|row| {
            columns
                .iter()
                .map(|column| cell(row, column))
                .collect::<Vec<_>>()
        }));
        table
            .column_iter_mut()
            .for_each(|column| _ = column.set_padding((0, 2)));
        say(table.trim_fmt())
    }

    pub fn report(&self, reply: &Value, for_people: impl AsRef<str>) -> Result<()> {
        if self.wants_json {
            emit(reply)
        } else {
            say(for_people)
        }
    }

    pub fn whole(&self, reply: &Value) -> Result<()> {
        self.report(reply, format!("{reply:#}"))
    }
}
