//! How a document says that a parameter or a form's field is to be written.

use std::collections::BTreeMap;

use toolbay_sdk::Value;

use crate::binding::{Location, Style};
use crate::lenient;

pub fn of_swagger_parameter(parameter: &Value) -> Style {
    match parameter["collectionFormat"].as_str() {
        Some("multi") => Style::Exploded,
        Some("ssv") => Style::Joined(' '),
        Some("tsv") => Style::Joined('\t'),
        Some("pipes") => Style::Joined('|'),
        _ => Style::Joined(','),
    }
}

pub fn of_parameter(parameter: &Value, location: Location) -> Style {
    match location {
        Location::Query | Location::Cookie => declared_or(parameter, "form"),
        _ => declared_or(parameter, "simple"),
    }
}

/// The fields that a body's `encoding` gives a style of their own.
pub fn of_form_fields(media: &Value) -> BTreeMap<String, Style> {
    let mut styles = BTreeMap::new();
    for (field, encoding) in lenient::members(&media["encoding"]) {
        let media_type = encoding["contentType"].as_str().unwrap_or_default();
        if encoding.get("style").is_some() || encoding.get("explode").is_some() {
            styles.insert(field.clone(), declared_or(encoding, "form"));
        } else if media_type.ends_with("json") {
            styles.insert(field.clone(), Style::Json);
        }
    }
    styles
}

fn declared_or(declaration: &Value, default: &str) -> Style {
    let name = declaration["style"].as_str().unwrap_or(default);
    let explode = declaration["explode"].as_bool().unwrap_or(name == "form");
    match name {
        "label" => Style::Label { explode },
        "matrix" => Style::Matrix { explode },
        "deepObject" => Style::DeepObject,
        _ if explode => Style::Exploded,
        "spaceDelimited" => Style::Joined(' '),
        "pipeDelimited" => Style::Joined('|'),
        _ => Style::Joined(','),
    }
}

/// The fields that a body's `encoding` gives one media type. Of several, the first is taken.
pub fn part_types(media: &Value) -> BTreeMap<String, String> {
    let part_type = |(field, encoding): (&String, &Value)| {
        let media_type = encoding["contentType"].as_str()?.split(',').next()?.trim();
        (!media_type.contains(['*', '\r', '\n'])).then(|| (field.clone(), media_type.to_owned()))
    };
    lenient::members(&media["encoding"])
        .filter_map(part_type)
        .collect()
}
