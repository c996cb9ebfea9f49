//! Tables for people, and JSON for scripts.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use comfy_table::presets::NOTHING;
use serde_json::Value;
use toolbay_model::excerpt;

use crate::client::Client;

const DESCRIPTION_CHARACTERS: usize = 72;
const TIME_COLUMNS: [&str; 6] = [
    "time",
    "confirmedAt",
    "createdAt",
    "expiresAt",
    "deliveredAt",
    "lastErrorAt",
];
/// The end of the year 9999, after which RFC 3339 has no date.
const LAST_SECOND: u64 = 253_402_300_799;

/// How a list in a reply is shown to a person.
pub struct Table<'a> {
    /// The member of the reply that holds the list.
    pub rows: &'a str,
    pub columns: &'a [&'a str],
    pub when_empty: &'a str,
}

impl Client {
    pub fn print_table(&self, reply: &Value, layout: Table) -> Result<()> {
        if self.wants_json {
            return print_data(reply);
        }
        let rows = &reply[layout.rows];
        if items(rows).next().is_none() {
            eprintln!("{}", layout.when_empty);
            return Ok(());
        }
        let mut table = comfy_table::Table::new();
        table.load_style(NOTHING);
        table.set_header(layout.columns.iter().map(|column| column.to_uppercase()));
        for row in items(rows) {
            table.add_row(cells(row, layout.columns));
        }
        for column in table.column_iter_mut() {
            column.set_padding((0, 2));
        }
        print_text(table.trim_fmt())
    }

    pub fn report(&self, reply: &Value, for_people: impl AsRef<str>) -> Result<()> {
        if self.wants_json {
            print_data(reply)
        } else {
            print_text(for_people)
        }
    }

    pub fn print_whole(&self, reply: &Value) -> Result<()> {
        self.report(reply, format!("{reply:#}"))
    }
}

pub fn print_text(text: impl AsRef<str>) -> Result<()> {
    Ok(writeln!(
        io::stdout(),
        "{}",
        escape_controls(text.as_ref())
    )?)
}

/// JSON and YAML have their own escapes, which a program must get back unchanged.
pub fn print_data(data: impl Display) -> Result<()> {
    let data = data.to_string();
    if io::stdout().is_terminal() {
        print_text(data)
    } else {
        Ok(writeln!(io::stdout(), "{data}")?)
    }
}

/// An upstream's text must not steer the terminal.
pub fn escape_controls(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() && !matches!(character, '\n' | '\t') {
            escaped.extend(character.escape_unicode());
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// Anything but an array has no items.
pub fn items(list: &Value) -> impl DoubleEndedIterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Anything but a string is empty.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A list of strings, with commas between them.
pub fn joined(list: &Value) -> String {
    items(list).map(text).collect::<Vec<_>>().join(", ")
}

pub fn cells(row: &Value, columns: &[&str]) -> Vec<String> {
    columns.iter().map(|column| cell(row, column)).collect()
}

pub fn cell(row: &Value, column: &str) -> String {
    let mut content = match &row[column] {
        Value::Null | Value::Bool(false) => "-".to_owned(),
        Value::Bool(true) => "yes".to_owned(),
        Value::Number(seconds) if TIME_COLUMNS.contains(&column) => {
            date(seconds.as_u64().unwrap_or(0))
        }
        Value::String(text) => text.split_whitespace().collect::<Vec<_>>().join(" "),
        other => other.to_string(),
    };
    if column == "description" {
        content = excerpt(&content, DESCRIPTION_CHARACTERS);
    }
    escape_controls(&content)
}

fn date(seconds: u64) -> String {
    let time = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds.min(LAST_SECOND));
    humantime::format_rfc3339_seconds(time).to_string()
}
