//! An argument as text in a URL, a header or a form. A number keeps the digits that it came with.

use indexmap::IndexMap;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use toolbay_sdk::{RawValue, Result};

use crate::binding::Style;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');

/// In the caller's order, which some APIs give a meaning, as in a list of fields to sort by.
pub type Members<'a> = IndexMap<String, &'a RawValue>;
pub type Escape = fn(&str) -> String;

/// A name and its value in a query, a form, a cookie or a header. Both are already escaped.
pub struct Pair {
    pub name: String,
    pub value: String,
}

pub fn percent_encoded(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// For `allowReserved`. `&`, `#` and `=` are escaped all the same, so that the value stays in its slot.
pub fn with_reserved(text: &str) -> String {
    let keep = |letter: char| ":/?@!$'()*+,;[]".contains(letter);
    let escape = |(at, letter): (usize, char)| {
        let digits = text.as_bytes().get(at + 1..at + 3);
        let is_escaped_already =
            letter == '%' && digits.is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit));
        if keep(letter) || is_escaped_already {
            letter.to_string()
        } else {
            percent_encoded(&letter.to_string())
        }
    };
    text.char_indices().map(escape).collect()
}

pub enum Argument<'a> {
    Null,
    Scalar(String),
    List(Vec<&'a RawValue>),
    Object(Members<'a>),
}

impl<'a> Argument<'a> {
    pub fn read(value: &'a RawValue) -> Result<Self> {
        let text = value.get();
        Ok(match text.as_bytes().first() {
            Some(b'n') => Self::Null,
            Some(b'"') => Self::Scalar(serde_json::from_str(text)?),
            Some(b'[') => Self::List(serde_json::from_str(text)?),
            Some(b'{') => Self::Object(serde_json::from_str(text)?),
            _ => Self::Scalar(text.to_owned()),
        })
    }
}

/// What is nested too deep for its style goes as JSON.
fn scalar_text(value: &RawValue, escape: Escape) -> Result<String> {
    Ok(match Argument::read(value)? {
        Argument::Null => String::new(),
        Argument::Scalar(text) => escape(&text),
        _ => escape(value.get()),
    })
}

/// Joins a list's items, or an object's members, by `separator`. A member is written as its key,
/// `between` and its value.
fn join(value: &RawValue, between: &str, separator: &str, escape: Escape) -> Result<String> {
    let mut parts = Vec::new();
    match Argument::read(value)? {
        Argument::List(items) => {
            for item in items {
                parts.push(scalar_text(item, escape)?);
            }
        }
        Argument::Object(members) => {
            for (key, member) in members {
                let text = scalar_text(member, escape)?;
                parts.push(format!("{}{between}{text}", escape(&key)));
            }
        }
        Argument::Null | Argument::Scalar(_) => parts.push(scalar_text(value, escape)?),
    }
    Ok(parts.join(separator))
}

/// For a path or a header.
pub fn as_text(name: &str, value: &RawValue, style: Style, escape: Escape) -> Result<String> {
    Ok(match style {
        Style::Json => escape(value.get()),
        Style::Joined(',') => join(value, ",", ",", escape)?,
        Style::Joined(other) => {
            let separator = escape(&other.to_string());
            join(value, &separator, &separator, escape)?
        }
        Style::Label { explode: false } => format!(".{}", join(value, ",", ",", escape)?),
        Style::Label { explode: true } => format!(".{}", join(value, "=", ".", escape)?),
        Style::Matrix { explode: false } => {
            format!(";{}={}", escape(name), join(value, ",", ",", escape)?)
        }
        Style::Matrix { explode: true } => as_pairs(name, value, Style::Exploded, escape)?
            .iter()
            .map(|Pair { name, value }| format!(";{name}={value}"))
            .collect(),
        Style::Exploded | Style::DeepObject | Style::Field => join(value, "=", ",", escape)?,
    })
}

/// For a query, a form or cookies.
pub fn as_pairs(name: &str, value: &RawValue, style: Style, escape: Escape) -> Result<Vec<Pair>> {
    let scalar_pair = |name: &str, value: &RawValue| -> Result<Pair> {
        Ok(Pair {
            name: escape(name),
            value: scalar_text(value, escape)?,
        })
    };
    let mut pairs = Vec::new();
    match (style, Argument::read(value)?) {
        (_, Argument::Null) => {}
        (Style::DeepObject, Argument::Object(members)) => {
            for (key, member) in members {
                pairs.extend(as_pairs(&format!("{name}[{key}]"), member, style, escape)?);
            }
        }
        (Style::DeepObject, Argument::List(items)) => {
            for (index, item) in items.into_iter().enumerate() {
                pairs.extend(as_pairs(&format!("{name}[{index}]"), item, style, escape)?);
            }
        }
        (Style::Exploded | Style::Field, Argument::List(items)) => {
            for item in items {
                pairs.push(scalar_pair(name, item)?);
            }
        }
        (Style::Exploded, Argument::Object(members)) => {
            for (key, member) in members {
                pairs.push(scalar_pair(&key, member)?);
            }
        }
        (Style::Field, _) => pairs.push(scalar_pair(name, value)?),
        _ => pairs.push(Pair {
            name: escape(name),
            value: as_text(name, value, style, escape)?,
        }),
    }
    Ok(pairs)
}

pub fn join_pairs(pairs: &[Pair], separator: &str) -> String {
    pairs
        .iter()
        .map(|Pair { name, value }| format!("{name}={value}"))
        .collect::<Vec<_>>()
        .join(separator)
}
