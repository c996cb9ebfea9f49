//! One operation of a document, made into a tool.

mod inputs;

use toolbay_sdk::{Tool, Value, json};
use url::Url;

use self::inputs::Inputs;
use crate::binding::Binding;
use crate::document::Document;
use crate::{schema, security};

const MAX_DESCRIPTION_CHARACTERS: usize = 2000;

pub struct Operation<'a> {
    pub document: &'a Document,
    pub name: String,
    pub path: &'a str,
    pub method: &'static str,
    /// What all the methods of its path share.
    pub item: &'a Value,
    pub own: &'a Value,
}

impl Operation<'_> {
    pub fn id(&self) -> Option<&str> {
        self.own["operationId"]
            .as_str()
            .map(str::trim)
            .filter(|id| !id.is_empty())
    }

    pub fn has_tag(&self, tag: &str) -> bool {
        self.own["tags"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
            .any(|own| own.eq_ignore_ascii_case(tag))
    }

    /// The URL that its path goes after.
    pub fn server(&self) -> Result<String, String> {
        let document = self.document;
        let declared = document.base_url.clone().unwrap_or_else(|| {
            if document.is_swagger() {
                self.swagger_server()
            } else {
                self.openapi_server()
            }
        });
        let url = Url::options()
            .base_url(document.location.as_ref())
            .parse(&declared)
            .ok();
        let url = url.filter(|url| {
            matches!(url.scheme(), "http" | "https")
                && url.query().is_none()
                && url.fragment().is_none()
                && !declared.contains('{')
        });
        let url = url.ok_or_else(|| {
            format!(
                "the server {declared:?} is not a whole http(s) URL with no query: give `baseUrl`"
            )
        })?;
        Ok(url.as_str().trim_end_matches('/').to_owned())
    }

    fn swagger_server(&self) -> String {
        let root = &self.document.root;
        let schemes = self
            .own
            .get("schemes")
            .unwrap_or(&root["schemes"])
            .as_array();
        let scheme = if schemes.is_some_and(|schemes| {
            schemes.contains(&json!("http")) && !schemes.contains(&json!("https"))
        }) {
            "http"
        } else {
            "https"
        };
        let origin = root["host"]
            .as_str()
            .map(|host| format!("{scheme}://{host}"))
            .unwrap_or_default();
        format!(
            "{origin}/{}",
            root["basePath"]
                .as_str()
                .unwrap_or_default()
                .trim_start_matches('/')
        )
    }

    fn openapi_server(&self) -> String {
        let server = [self.own, self.item, &self.document.root]
            .into_iter()
            .find_map(|level| level["servers"].get(0))
            .unwrap_or(&Value::Null);
        let variables = server["variables"]
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, variable)| !variable["default"].is_null());
        variables.fold(
            server["url"].as_str().unwrap_or("/").to_owned(),
            |url, (name, variable)| {
                url.replace(
                    &format!("{{{name}}}"),
                    &variable["default"]
                        .as_str()
                        .map_or_else(|| variable["default"].to_string(), str::to_owned),
                )
            },
        )
    }

    /// The error is why it has to be withheld.
    pub fn to_tool(&self) -> Result<Tool, String> {
        self.document.follow(self.own)?;
        if self.method == "trace" || !self.path.starts_with('/') {
            return Err(format!(
                "{} {} is not a request that toolbay sends",
                self.method.to_ascii_uppercase(),
                self.path
            ));
        }
        let security = security::alternatives(self.document, self.own)?;
        let Inputs {
            parameters,
            body,
            fields,
        } = Inputs::of(self, &security)?;
        let path = self.path.split('#').next().unwrap_or_default().to_owned();
        let binding = Binding {
            method: self.method.to_ascii_uppercase(),
            server: self.server()?,
            path,
            parameters,
            body,
            security,
        };
        let reads = matches!(self.method, "get" | "head" | "options");
        let annotations = json!({
            "readOnlyHint": reads,
            "destructiveHint": matches!(self.method, "delete" | "put" | "patch"),
            "idempotentHint": reads || matches!(self.method, "delete" | "put"),
        });
        let tool = Tool::new(&self.name, &self.description())
            .input_schema(schema::of_fields(self.document, &fields)?);
        tool.with("annotations", annotations)
            .binding(&binding)
            .map_err(|failure| failure.message)
    }

    fn description(&self) -> String {
        let text = |key: &str| {
            self.own
                .get(key)
                .unwrap_or(&self.item[key])
                .as_str()
                .unwrap_or_default()
                .trim()
        };
        let (summary, detail) = (text("summary"), text("description"));
        let parts = [
            if self.own["deprecated"] == true {
                "Deprecated."
            } else {
                ""
            },
            if detail.starts_with(summary) {
                ""
            } else {
                summary
            },
            detail,
        ];
        let joined = parts
            .into_iter()
            .filter(|part| !part.is_empty())
            .collect::<Vec<_>>()
            .join("\n\n");
        if joined.is_empty() {
            format!("{} {}", self.method.to_ascii_uppercase(), self.path)
        } else {
            schema::shortened(&joined, MAX_DESCRIPTION_CHARACTERS)
        }
    }
}
