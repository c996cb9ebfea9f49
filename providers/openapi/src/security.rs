//! Which secrets an operation can be called with, and where each goes.

use serde::Deserialize;
use toolbay_sdk::Value;

use crate::binding::{Carrier, Credential, Place};
use crate::document::Document;

/// The alternatives that can be met. It is an error when there are some and none can.
pub fn alternatives(
    document: &Document,
    operation: &Value,
) -> Result<Vec<Vec<Credential>>, String> {
    let requirements = operation
        .get("security")
        .unwrap_or(&document.root["security"])
        .as_array();
    let read = |requirement: &Value| {
        requirement
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, _)| credential(document, name))
            .collect()
    };
    let (usable, unusable): (Vec<Result<Vec<_>, _>>, _) = requirements
        .into_iter()
        .flatten()
        .map(read)
        .partition(Result::is_ok);
    if usable.is_empty() { unusable } else { usable }
        .into_iter()
        .collect()
}

fn credential(document: &Document, name: &str) -> Result<Credential, String> {
    let schemes = if document.is_swagger() {
        &document.root["securityDefinitions"]
    } else {
        &document.root["components"]["securitySchemes"]
    };
    let scheme = document.follow(
        schemes
            .get(name)
            .ok_or_else(|| format!("the security scheme `{name}` is not defined"))?,
    )?;
    let word = |key: &str| {
        scheme[key]
            .as_str()
            .unwrap_or_default()
            .to_ascii_lowercase()
    };
    let carrier = match (
        word("type").as_str(),
        word("scheme").as_str(),
        Place::deserialize(&scheme["in"]),
        scheme["name"].as_str(),
    ) {
        ("basic", ..) | ("http", "basic", ..) => Carrier::Basic,
        ("oauth2" | "openidconnect", ..) | ("http", "bearer", ..) => Carrier::Bearer,
        ("apikey", _, Ok(place @ (Place::Query | Place::Header | Place::Cookie)), Some(key)) => {
            Carrier::Key(place, key.to_owned())
        }
        (kind, detail, ..) => {
            return Err(format!(
                "the security scheme `{name}` ({}) is not supported",
                format!("{kind} {detail}").trim()
            ));
        }
    };
    Ok(Credential {
        secret: name.to_owned(),
        carrier,
    })
}
