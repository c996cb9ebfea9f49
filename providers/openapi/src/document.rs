//! An API description: reading it, following its references, and finding its operations.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use toolbay_document::bundle::{TooManyFiles, bundle};
use toolbay_sdk::http::{Request, Response};
use toolbay_sdk::{Failure, Result, Value};
use url::Url;

use crate::operation::Operation;
use crate::{Config, lenient, names};

const METHODS: [&str; 9] = [
    "get", "put", "post", "delete", "options", "head", "patch", "trace", "query",
];
const MAX_REFERENCE_HOPS: usize = 256;

pub struct Document {
    pub root: Value,
    pub base_url: Option<String>,
    /// The config's, for every request.
    pub headers: BTreeMap<String, String>,
    /// Where it was fetched from, which a relative server is relative to.
    pub url: Option<Url>,
}

impl Document {
    /// Takes the text out of the config, as both together may not fit in memory.
    pub fn of(config: &mut Config) -> Result<Self> {
        let mut url = None;
        let root = match config.document.take() {
            Some(Value::String(text)) => parse(&text)?,
            Some(root) => root,
            None => {
                let response = fetch(config.document_url.as_deref().unwrap_or_default())?;
                url = Url::parse(response.url()).ok();
                let mut root = parse(&response.text()?)?;
                if let Some(url) = &url {
                    bundle(&mut root, url, |file| fetch_part(url, file))
                        .map_err(|PartFailure(failure)| failure)?;
                }
                root
            }
        };
        // YAML makes a number of an unquoted 3.0.
        let starts = |key: &str, version: &str| {
            root[key]
                .to_string()
                .trim_start_matches('"')
                .starts_with(version)
        };
        if !starts("openapi", "3") && !starts("swagger", "2") {
            return Err(Failure::invalid_config(
                "the document is not an API description: it needs `openapi: 3.x` or `swagger: 2.0`",
            ));
        }
        Ok(Self {
            root,
            base_url: config.base_url.clone(),
            headers: config.headers.clone(),
            url,
        })
    }

    pub fn is_swagger(&self) -> bool {
        self.root.get("openapi").is_none()
    }

    /// What a `$ref` points at.
    pub fn lookup(&self, reference: &str) -> Result<&Value, String> {
        let pointer = reference.strip_prefix('#').ok_or_else(|| {
            format!("`{reference}` is in another file, which could not be had: give `documentUrl` with its files at that origin, or add the folder with `toolbay connectors add`")
        })?;
        self.root
            .pointer(&percent_decode_str(pointer).decode_utf8_lossy())
            .ok_or_else(|| format!("`{reference}` points at nothing"))
    }

    /// The value itself, or the end of its chain of references.
    pub fn follow<'a>(&'a self, mut value: &'a Value) -> Result<&'a Value, String> {
        for _ in 0..MAX_REFERENCE_HOPS {
            let Some(reference) = value["$ref"].as_str() else {
                return Ok(value);
            };
            value = self.lookup(reference)?;
        }
        Err(format!(
            "{} is in a loop of references, or a chain of over {MAX_REFERENCE_HOPS}",
            value["$ref"]
        ))
    }

    /// Each with the name that it has among all of them, so that `include` renames nothing.
    pub fn operations(&self) -> Result<Vec<Operation<'_>>> {
        let paths = self
            .follow(&self.root["paths"])
            .map_err(Failure::invalid_config)?
            .as_object()
            .filter(|paths| !paths.is_empty());
        let paths = paths.ok_or_else(|| {
            Failure::invalid_config(
                "the document has no `paths`, so there is nothing to make tools of",
            )
        })?;
        let mut operations = Vec::new();
        for (path, item) in paths.iter().filter(|(path, _)| !path.starts_with("x-")) {
            let operation = |method: &str, path_item, definition| Operation {
                document: self,
                name: String::new(),
                path,
                method: method.to_ascii_lowercase(),
                path_item,
                definition: self.follow(definition).unwrap_or(definition),
            };
            let Ok(item) = self.follow(item) else {
                // Kept, to be withheld with the reason.
                operations.push(operation("any", item, item));
                continue;
            };
            for (key, definition) in lenient::members(item) {
                let method = METHODS
                    .into_iter()
                    .find(|method| method.eq_ignore_ascii_case(key));
                if let Some(method) = method {
                    operations.push(operation(method, item, definition));
                }
            }
            for (method, definition) in lenient::members(&item["additionalOperations"]) {
                operations.push(operation(method, item, definition));
            }
        }
        names::assign(&mut operations);
        Ok(operations)
    }
}

fn fetch(url: &str) -> Result<Response> {
    let response = Request::get(url).send()?;
    if !response.is_success() {
        return Err(Failure::upstream(format!(
            "`documentUrl` answered HTTP {}",
            response.status()
        )));
    }
    Ok(response)
}

struct PartFailure(Failure);

impl From<TooManyFiles> for PartFailure {
    fn from(error: TooManyFiles) -> Self {
        Self(Failure::invalid_config(error.to_string()))
    }
}

/// A file that is not there costs only the operations that need it. One that may come back fails the listing, so that the last one stays.
fn fetch_part(root: &Url, file: &Url) -> Result<Option<Value>, PartFailure> {
    if file.origin() != root.origin() {
        return Ok(None);
    }
    let response = Request::get(file.as_str()).send().map_err(PartFailure)?;
    match response.status() {
        200..300 => Ok(toolbay_document::parse(&response.text().map_err(PartFailure)?).ok()),
        status @ (408 | 429 | 500..) => Err(PartFailure(Failure::upstream(format!(
            "{} answered HTTP {status}",
            file.path()
        )))),
        _ => Ok(None),
    }
}

fn parse(text: &str) -> Result<Value> {
    toolbay_document::parse(text)
        .map_err(|fault| Failure::invalid_config(format!("the document {fault}")))
}
