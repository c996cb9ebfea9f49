//! One operation of a document, made into a tool.

mod bodies;
mod inputs;
mod outline;
mod replies;
mod styles;

use toolbay_sdk::{Tool, Value, json};
use url::Url;

use self::inputs::Inputs;
use crate::binding::Binding;
use crate::document::Document;
use crate::security::TokenParameters;
use crate::{lenient, schema, security};

const MAX_DESCRIPTION_CHARACTERS: usize = 2000;
const MAX_KEYWORD_CHARACTERS: usize = 700;
const MAX_TAGS: usize = 8;

pub struct Operation<'a> {
    pub document: &'a Document,
    pub name: String,
    pub path: &'a str,
    /// In lower case.
    pub method: String,
    /// What all the methods of its path share.
    pub path_item: &'a Value,
    pub definition: &'a Value,
}

impl<'a> Operation<'a> {
    pub fn id(&self) -> Option<&str> {
        self.definition["operationId"]
            .as_str()
            .map(str::trim)
            .filter(|id| !id.is_empty())
    }

    pub fn has_tag(&self, tag: &str) -> bool {
        lenient::items(&self.definition["tags"])
            .iter()
            .filter_map(Value::as_str)
            .any(|own| own.eq_ignore_ascii_case(tag))
    }

    /// The URL that its path goes after.
    pub fn server(&self) -> Result<String, String> {
        let document = self.document;
        let declared = match &document.base_url {
            Some(base_url) => base_url.clone(),
            None if document.is_swagger() => self.swagger_server(),
            None => self.openapi_server(),
        };
        let has_unfilled_variable = declared.contains('{');
        match Url::options()
            .base_url(document.url.as_ref())
            .parse(&declared)
        {
            Ok(url) if can_take_a_path(&url) && !has_unfilled_variable => {
                Ok(url.as_str().trim_end_matches('/').to_owned())
            }
            _ => Err(format!(
                "the server {declared:?} is not a whole http(s) URL with no query: give `baseUrl`"
            )),
        }
    }

    /// A key of the operation, or else the document's default for it.
    pub fn inherited(&self, key: &str) -> &'a Value {
        self.definition.get(key).unwrap_or(&self.document.root[key])
    }

    fn swagger_server(&self) -> String {
        let root = &self.document.root;
        let schemes = lenient::items(self.inherited("schemes"));
        let is_http_only = schemes.contains(&json!("http")) && !schemes.contains(&json!("https"));
        let origin = match root["host"].as_str() {
            Some(host) if is_http_only => format!("http://{host}"),
            Some(host) => format!("https://{host}"),
            None => String::new(),
        };
        let base_path = root["basePath"].as_str().unwrap_or_default();
        format!("{origin}/{}", base_path.trim_start_matches('/'))
    }

    fn openapi_server(&self) -> String {
        let server = [self.definition, self.path_item, &self.document.root]
            .into_iter()
            .find_map(|level| level["servers"].get(0))
            .unwrap_or(&Value::Null);
        let mut url = server["url"].as_str().unwrap_or("/").to_owned();
        for (name, variable) in lenient::members(&server["variables"]) {
            let value = match &variable["default"] {
                Value::Null => continue,
                Value::String(text) => text.clone(),
                other => other.to_string(),
            };
            url = url.replace(&format!("{{{name}}}"), &value);
        }
        url
    }

    /// The error is why it has to be withheld.
    pub fn to_tool(&self, token_parameters: &TokenParameters) -> Result<Tool, String> {
        self.document.follow(self.definition)?;
        let method = self.method.as_str();
        if matches!(method, "trace" | "connect") || !self.path.starts_with('/') {
            return Err(format!(
                "{} {} is not a request that toolbay sends",
                self.method.to_ascii_uppercase(),
                self.path
            ));
        }
        let security = security::alternatives(self)?;
        let Inputs {
            parameters,
            mut bodies,
            text_needs_asking,
            arguments,
        } = Inputs::of(self, &security, token_parameters)?;
        let other_bodies = bodies.split_off(bodies.len().min(1));
        let path = self.path.split('#').next().unwrap_or_default().to_owned();
        let binding = Binding {
            method: self.method.to_ascii_uppercase(),
            server: self.server()?,
            path,
            parameters,
            body: bodies.pop(),
            security,
            other_bodies,
            text_needs_asking,
            accept: replies::accept(self),
            headers: self.document.headers.clone(),
            reply_headers: replies::header_names(self),
        };
        let reads = matches!(method, "get" | "head" | "options" | "query");
        let annotations = json!({
            "readOnlyHint": reads,
            "destructiveHint": matches!(method, "delete" | "put" | "patch"),
            "idempotentHint": reads || matches!(method, "delete" | "put"),
        });
        let tool = Tool::new(&self.name, &self.description())
            .input_schema(schema::of_arguments(self.document, &arguments)?)
            .keywords(self.keywords())
            .result_outline(outline::of_result(self));
        tool.with("annotations", annotations)
            .binding(&binding)
            .map_err(|failure| failure.message)
    }

    /// Its method, path and tags, and what the document says of those tags and of the thing that it gives.
    fn keywords(&self) -> String {
        let tags = lenient::items(&self.definition["tags"])
            .iter()
            .take(MAX_TAGS);
        let declared_tags = lenient::items(&self.document.root["tags"]);
        let about_tags = tags.clone().filter_map(|name| {
            declared_tags.iter().find(|tag| tag["name"] == *name)?["description"].as_str()
        });
        let texts = [self.method.as_str(), self.path]
            .into_iter()
            .chain(tags.filter_map(Value::as_str))
            .chain(replies::subject(self))
            .chain(about_tags);
        texts
            .flat_map(|text| text.chars().chain([' ']))
            .take(MAX_KEYWORD_CHARACTERS)
            .collect()
    }

    fn description(&self) -> String {
        let text = |key: &str| {
            self.definition
                .get(key)
                .unwrap_or(&self.path_item[key])
                .as_str()
                .unwrap_or_default()
                .trim()
        };
        let summary = text("summary");
        let detail = text("description");
        let mut paragraphs = Vec::new();
        if self.definition["deprecated"] == true {
            paragraphs.push("Deprecated.");
        }
        if !detail.starts_with(summary) {
            paragraphs.push(summary);
        }
        if !detail.is_empty() {
            paragraphs.push(detail);
        }
        if paragraphs.is_empty() {
            return format!("{} {}", self.method.to_ascii_uppercase(), self.path);
        }
        schema::shortened(&paragraphs.join("\n\n"), MAX_DESCRIPTION_CHARACTERS)
    }
}

fn can_take_a_path(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https") && url.query().is_none() && url.fragment().is_none()
}
