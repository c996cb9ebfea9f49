//! An argument as text in a URL, a header or a form. A number keeps the digits that it came with.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use toolbay_sdk::{RawValue, Result};

use crate::binding::Style;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');

pub type Members<'a> = BTreeMap<String, &'a RawValue>;
pub type Escape = fn(&str) -> String;

pub fn percent_encoded(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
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
fn flat(value: &RawValue, escape: Escape) -> Result<String> {
    Ok(match Argument::read(value)? {
        Argument::Null => String::new(),
        Argument::Scalar(text) => escape(&text),
        _ => escape(value.get()),
    })
}

/// A list's items, or an object's members as `key`, `between` and `value`.
fn items(value: &RawValue, between: &str, escape: Escape) -> Result<Vec<String>> {
    match Argument::read(value)? {
        Argument::List(items) => items.into_iter().map(|item| flat(item, escape)).collect(),
        Argument::Object(members) => members
            .into_iter()
            .map(|(key, value)| Ok(format!("{}{between}{}", escape(&key), flat(value, escape)?)))
            .collect(),
        _ => Ok(vec![flat(value, escape)?]),
    }
}

/// For a path or a header.
pub fn in_one_piece(name: &str, value: &RawValue, style: Style, escape: Escape) -> Result<String> {
    let joined = |between, separator: &str| {
        Ok::<_, toolbay_sdk::Failure>(items(value, between, escape)?.join(separator))
    };
    match style {
        Style::Json => Ok(escape(value.get())),
        Style::Joined(',') => joined(",", ","),
        Style::Joined(other) => {
            let separator = escape(&other.to_string());
            Ok(items(value, &separator, escape)?.join(&separator))
        }
        Style::Label { explode: false } => Ok(format!(".{}", joined(",", ",")?)),
        Style::Label { explode: true } => Ok(format!(".{}", joined("=", ".")?)),
        Style::Matrix { explode: false } => Ok(format!(";{}={}", escape(name), joined(",", ",")?)),
        Style::Matrix { explode: true } => Ok(as_pairs(name, value, Style::Exploded, escape)?
            .iter()
            .map(|(key, value)| format!(";{key}={value}"))
            .collect()),
        Style::Exploded | Style::DeepObject | Style::Field => joined("=", ","),
    }
}

/// For a query, a form or cookies.
pub fn as_pairs(
    name: &str,
    value: &RawValue,
    style: Style,
    escape: Escape,
) -> Result<Vec<(String, String)>> {
    let deeper = |members: Vec<(String, &RawValue)>| {
        let each = members
            .into_iter()
            .map(|(key, value)| as_pairs(&format!("{name}[{key}]"), value, style, escape));
        Ok(each.collect::<Result<Vec<_>>>()?.concat())
    };
    match (style, Argument::read(value)?) {
        (_, Argument::Null) => Ok(Vec::new()),
        (Style::DeepObject, Argument::Object(members)) => deeper(members.into_iter().collect()),
        (Style::DeepObject, Argument::List(items)) => deeper(
            items
                .into_iter()
                .enumerate()
                .map(|(index, item)| (index.to_string(), item))
                .collect(),
        ),
        (Style::Exploded | Style::Field, Argument::List(items)) => items
            .into_iter()
            .map(|item| Ok((escape(name), flat(item, escape)?)))
            .collect(),
        (Style::Exploded, Argument::Object(members)) => members
            .into_iter()
            .map(|(key, value)| Ok((escape(&key), flat(value, escape)?)))
            .collect(),
        (Style::Field, _) => Ok(vec![(escape(name), flat(value, escape)?)]),
        _ => Ok(vec![(
            escape(name),
            in_one_piece(name, value, style, escape)?,
        )]),
    }
}

pub fn join_pairs(pairs: &[(String, String)], separator: &str) -> String {
    pairs
        .iter()
        .map(|(key, value)| format!("{key}={value}"))
        .collect::<Vec<_>>()
        .join(separator)
}
