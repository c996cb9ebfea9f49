//! An operation's parameters and body, as the arguments of its tool.

use std::collections::BTreeMap;

use serde::Deserialize;
use toolbay_sdk::Value;

use super::{Operation, styles};
use crate::binding::{Body, Credential, Format, Location, Parameter, Style};
use crate::lenient;
use crate::schema::{Shape, ToolArgument};

const BODY: &str = "body";
/// The specification has the first three ignored. The rest belong to the connection.
const NOT_ARGUMENTS: [&str; 6] = [
    "accept",
    "content-type",
    "authorization",
    "content-length",
    "host",
    "cookie",
];

/// What makes a parameter unique. Parameters are bound, and given their arguments' names, in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct ParameterId<'a> {
    location: Location,
    name: &'a str,
}

type Declared<'a> = BTreeMap<ParameterId<'a>, &'a Value>;

#[derive(Default)]
pub struct Inputs<'a> {
    pub parameters: Vec<Parameter>,
    pub body: Option<Body>,
    pub arguments: Vec<ToolArgument<'a>>,
}

impl<'a> Inputs<'a> {
    pub fn of(operation: &Operation<'a>, security: &[Vec<Credential>]) -> Result<Self, String> {
        let mut inputs = Self::default();
        let mut declared = inputs.read_parameters(operation)?;
        declare_path_slots(&mut declared, operation.path);
        if let Some(request_body) = operation.definition.get("requestBody") {
            inputs.add_request_body(operation, operation.document.follow(request_body)?)?;
        }
        if let Some(form) = swagger_form(operation, &declared) {
            inputs.body = Some(form);
        }
        declared.retain(|&id, _| is_argument(id, security));
        for (&id, parameter) in &declared {
            let argument = inputs.free_name(id.name, parameter, &declared);
            inputs.add_parameter(operation, argument, id, parameter);
        }
        Ok(inputs)
    }

    /// Swagger's body is a parameter too. It becomes the body here, and is not returned.
    fn read_parameters(&mut self, operation: &Operation<'a>) -> Result<Declared<'a>, String> {
        let shared = lenient::items(&operation.path_item["parameters"]);
        let own = lenient::items(&operation.definition["parameters"]);
        let mut declared = Declared::new();
        // An operation's own come last, and replace those of its path.
        for parameter in shared.iter().chain(own) {
            let parameter = operation.document.follow(parameter)?;
            let name = parameter["name"]
                .as_str()
                .ok_or("a parameter has no `name` as text")?;
            if let Ok(location) = Location::deserialize(&parameter["in"]) {
                declared.insert(ParameterId { location, name }, parameter);
            } else if parameter["in"] == BODY {
                self.set_body(swagger_body_media_type(operation), parameter, parameter);
            } else {
                return Err(format!(
                    "the parameter `{name}` is in {}, which is not supported",
                    parameter["in"]
                ));
            }
        }
        Ok(declared)
    }

    /// The parameter's own name, or else that with its location after it, such as `id_query`.
    fn free_name(&self, name: &str, parameter: &Value, declared: &Declared) -> String {
        let mut candidate = name.to_owned();
        loop {
            let is_taken = self
                .arguments
                .iter()
                .any(|argument| argument.name == candidate);
            let is_anothers = candidate != name && declared.keys().any(|id| id.name == candidate);
            if !is_taken && !is_anothers {
                return candidate;
            }
            candidate = format!("{candidate}_{}", parameter["in"].as_str().unwrap_or("path"));
        }
    }

    fn add_parameter(
        &mut self,
        operation: &Operation,
        argument: String,
        id: ParameterId,
        parameter: &'a Value,
    ) {
        let schema;
        let style;
        if let Some((media_type, media)) = lenient::members(&parameter["content"]).next() {
            schema = &media["schema"];
            style = match Format::of(media_type) {
                Format::Json => Style::Json,
                _ => Style::Joined(','),
            };
        } else if operation.document.is_swagger() {
            schema = parameter;
            style = styles::of_swagger_parameter(parameter);
        } else {
            schema = &parameter["schema"];
            style = styles::of_parameter(parameter, id.location);
        }
        self.arguments.push(ToolArgument {
            name: argument.clone(),
            shape: match id.location {
                Location::FormData => Shape::WithFiles(schema),
                _ => Shape::Plain(schema),
            },
            description: parameter["description"].as_str(),
            required: id.location == Location::Path || parameter["required"] == true,
        });
        self.parameters.push(Parameter {
            argument,
            name: id.name.to_owned(),
            location: id.location,
            style,
        });
    }

    fn add_request_body(
        &mut self,
        operation: &Operation,
        request_body: &'a Value,
    ) -> Result<(), String> {
        // The best format comes first, and plain JSON before other kinds of JSON.
        let preferred = lenient::members(&request_body["content"]).min_by_key(|(media_type, _)| {
            (Format::of(media_type), *media_type != "application/json")
        });
        let Some((media_type, media)) = preferred else {
            return Ok(());
        };
        if media_type.starts_with("multipart/") && Format::of(media_type) != Format::Multipart {
            return Err(format!("a body of type {media_type} is not supported"));
        }
        // Some generators give every GET an empty form.
        let is_empty = media["schema"]["properties"]
            .as_object()
            .is_some_and(|properties| properties.is_empty());
        if !(is_empty && matches!(operation.method, "get" | "head")) {
            self.set_body(media_type, request_body, media);
        }
        Ok(())
    }

    fn set_body(&mut self, media_type: &str, request_body: &'a Value, media: &'a Value) {
        let format = Format::of(media_type);
        let shape = match format {
            Format::Json | Format::Form => Shape::Plain(&media["schema"]),
            Format::Multipart => Shape::WithFiles(&media["schema"]),
            Format::Text => Shape::Text(media_type.to_owned()),
            Format::Binary => Shape::Base64,
        };
        let media_type = match format {
            _ if !media_type.contains('*') => media_type,
            Format::Json => "application/json",
            Format::Text => "text/plain",
            _ => "application/octet-stream",
        };
        self.body = Some(Body {
            media_type: media_type.to_owned(),
            format,
            styles: styles::of_form_fields(media),
        });
        self.arguments.retain(|argument| argument.name != BODY);
        self.arguments.push(ToolArgument {
            name: BODY.to_owned(),
            shape,
            description: request_body["description"].as_str(),
            required: request_body["required"] == true,
        });
    }
}

/// A `{name}` in the path needs an argument, even when the document forgets to declare it.
fn declare_path_slots<'a>(declared: &mut Declared<'a>, path: &'a str) {
    for rest in path.split('{').skip(1) {
        if let Some((name, _)) = rest.split_once('}') {
            let id = ParameterId {
                location: Location::Path,
                name,
            };
            declared.entry(id).or_insert(&Value::Null);
        }
    }
}

/// A parameter that carries a credential is filled from its secret, and never by the caller.
fn is_argument(id: ParameterId, security: &[Vec<Credential>]) -> bool {
    let is_named = |name: &str| name.eq_ignore_ascii_case(id.name);
    let is_reserved = id.location == Location::Header && NOT_ARGUMENTS.into_iter().any(is_named);
    let carries_credential = security
        .iter()
        .flatten()
        .filter_map(|credential| credential.carrier.parameter_in(id.location))
        .any(is_named);
    !is_reserved && !carries_credential
}

fn consumed_media_types<'a>(operation: &Operation<'a>) -> impl Iterator<Item = &'a str> {
    lenient::items(operation.inherited("consumes"))
        .iter()
        .filter_map(Value::as_str)
}

fn swagger_body_media_type<'a>(operation: &Operation<'a>) -> &'a str {
    consumed_media_types(operation)
        .min_by_key(|media_type| Format::of(media_type))
        .unwrap_or("application/json")
}

/// The body that Swagger's `formData` parameters make, if there are any.
fn swagger_form(operation: &Operation, declared: &Declared) -> Option<Body> {
    let fields: Vec<_> = declared
        .iter()
        .filter(|(id, _)| id.location == Location::FormData)
        .map(|(_, field)| field)
        .collect();
    if fields.is_empty() {
        return None;
    }
    let media_type = if fields.iter().any(|field| field["type"] == "file") {
        "multipart/form-data"
    } else {
        consumed_media_types(operation)
            .filter(|media_type| matches!(Format::of(media_type), Format::Form | Format::Multipart))
            .min_by_key(|media_type| Format::of(media_type))
            .unwrap_or("application/x-www-form-urlencoded")
    };
    Some(Body {
        media_type: media_type.to_owned(),
        format: Format::of(media_type),
        styles: BTreeMap::new(),
    })
}
