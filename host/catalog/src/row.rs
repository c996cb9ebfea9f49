//! One row of a registry's page. Anyone can publish there, so nothing in it is taken on trust.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;
use toolbay_model::catalog::{CatalogEntry, EntryStatus, Package, Remote};
use toolbay_model::{excerpt, parse_url};

use super::inputs::VARIABLE;

const MAX_ROW_BYTES: usize = 256 * 1024;
const MAX_NAME_BYTES: usize = 200;

static NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("^[a-zA-Z0-9.-]+/[a-zA-Z0-9._-]+$").expect("it is a valid pattern")
});

/// `None` for a version that is not the latest. The error says what is wrong with the row.
pub(super) fn read(text: &str) -> Result<Option<CatalogEntry>, String> {
    if text.len() > MAX_ROW_BYTES {
        return Err("it is over the limit of 256 KiB".to_owned());
    }
    let mut row: Value = serde_json::from_str(text).map_err(|error| error.to_string())?;
    drop_nulls(&mut row);
    let server = &row["server"];
    let official = &row["_meta"]["io.modelcontextprotocol.registry/official"];
    if official["isLatest"] == false {
        return Ok(None);
    }
    let name = server["name"]
        .as_str()
        .filter(|name| name.len() <= MAX_NAME_BYTES && NAME.is_match(name));
    let name = name.ok_or_else(|| {
        format!(
            "{} is not a server's name",
            excerpt(&server["name"].to_string(), 100)
        )
    })?;
    let entry = || -> Result<CatalogEntry, serde_json::Error> {
        let mut remotes: Vec<Remote> = or_default(&server["remotes"])?;
        remotes.retain(|remote| parse_url(&VARIABLE.replace_all(&remote.url, "1")).is_ok());
        Ok(CatalogEntry {
            name: name.to_owned(),
            title: text_of(&server["title"]),
            description: or_default(&server["description"])?,
            version: or_default(&server["version"])?,
            repo: link(&server["repository"]["url"]),
            site: link(&server["websiteUrl"]),
            icon: server["icons"]
                .as_array()
                .and_then(|icons| icons.iter().find_map(|icon| link(&icon["src"]))),
            packages: or_default::<Vec<Value>>(&server["packages"])?
                .iter()
                .map(package)
                .collect(),
            remotes,
            status: or_default::<EntryStatus>(&official["status"])?,
            status_message: text_of(&official["statusMessage"]),
        })
    };
    entry()
        .map(Some)
        .map_err(|error| format!("in {name}, {}", excerpt(&error.to_string(), 200)))
}

/// Registries written in Go give an empty list as null.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(members) => members.retain(|_, member| {
            drop_nulls(member);
            !member.is_null()
        }),
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

fn or_default<'a, T: Deserialize<'a> + Default>(value: &'a Value) -> Result<T, serde_json::Error> {
    Option::deserialize(value).map(Option::unwrap_or_default)
}

fn text_of(value: &Value) -> Option<String> {
    value
        .as_str()
        .filter(|text| !text.is_empty())
        .map(str::to_owned)
}

fn link(value: &Value) -> Option<String> {
    text_of(value).filter(|url| parse_url(url).is_ok())
}

fn package(package: &Value) -> Package {
    Package {
        registry: text_of(&package["registryType"]).unwrap_or_default(),
        identifier: text_of(&package["identifier"]).unwrap_or_default(),
        version: text_of(&package["version"]),
        runtime: text_of(&package["runtimeHint"]),
        transport: text_of(&package["transport"]["type"]).unwrap_or_default(),
        environment: or_default(&package["environmentVariables"]).unwrap_or_default(),
        arguments: or_default(&package["packageArguments"]).unwrap_or_default(),
    }
}
