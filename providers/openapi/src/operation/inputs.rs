//! An operation's parameters and body, as the arguments of its tool.

use std::collections::BTreeMap;

use serde::Deserialize;
use toolbay_sdk::Value;

use super::Operation;
use crate::binding::{Body, Carrier, Credential, Format, Parameter, Place, Style};
use crate::schema::{Field, Shape};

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

#[derive(Default)]
pub struct Inputs<'a> {
    pub parameters: Vec<Parameter>,
    pub body: Option<Body>,
    pub fields: Vec<Field<'a>>,
}

impl<'a> Inputs<'a> {
    pub fn of(operation: &Operation<'a>, security: &[Vec<Credential>]) -> Result<Self, String> {
        let mut inputs = Self::default();
        let mut declared = BTreeMap::new();
        // An operation's own come last, and replace those of its path.
        for parameter in [operation.item, operation.own]
            .into_iter()
            .flat_map(|level| level["parameters"].as_array())
            .flatten()
        {
            let parameter = operation.document.follow(parameter)?;
            let name = parameter["name"]
                .as_str()
                .ok_or("a parameter has no `name` as text")?;
            match Place::deserialize(&parameter["in"]) {
                Ok(place) => _ = declared.insert((place, name), parameter),
                Err(_) if parameter["in"] == BODY => {
                    inputs.set_body(swagger_media_type(operation, None), parameter, parameter)
                }
                Err(_) => {
                    return Err(format!(
                        "the parameter `{name}` is in {}, which is not supported",
                        parameter["in"]
                    ));
                }
            }
        }
        for name in operation
            .path
            .split('{')
            .skip(1)
            .filter_map(|rest| Some(rest.split_once('}')?.0))
        {
            declared.entry((Place::Path, name)).or_insert(&Value::Null);
        }
        if let Some(request_body) = operation.own.get("requestBody") {
            inputs.add_request_body(operation, operation.document.follow(request_body)?)?;
        }
        let form: Vec<_> = declared
            .iter()
            .filter(|((place, _), _)| *place == Place::FormData)
            .collect();
        if !form.is_empty() {
            let media_type = swagger_media_type(
                operation,
                Some(form.iter().any(|(_, field)| field["type"] == "file")),
            );
            inputs.body = Some(Body {
                media_type: media_type.to_owned(),
                format: Format::of(media_type),
                styles: BTreeMap::new(),
            });
        }
        declared.retain(|&(place, name), _| is_argument(place, name, security));
        for (&(place, name), parameter) in &declared {
            let is_taken =
                |argument: &str| inputs.fields.iter().any(|field| field.name == argument);
            let mut argument = name.to_owned();
            while is_taken(&argument)
                || (argument != name && declared.keys().any(|(_, other)| *other == argument))
            {
                argument = format!("{argument}_{}", parameter["in"].as_str().unwrap_or("path"));
            }
            inputs.add_parameter(operation, argument, place, name, parameter);
        }
        Ok(inputs)
    }

    fn add_parameter(
        &mut self,
        operation: &Operation,
        argument: String,
        place: Place,
        name: &str,
        parameter: &'a Value,
    ) {
        let content = parameter["content"]
            .as_object()
            .and_then(|content| content.iter().next());
        let (schema, style) = match content {
            Some((media_type, media)) => (
                &media["schema"],
                if Format::of(media_type) == Format::Json {
                    Style::Json
                } else {
                    Style::Joined(',')
                },
            ),
            None if operation.document.is_swagger() => (parameter, collection_style(parameter)),
            None => (
                &parameter["schema"],
                style(parameter, matches!(place, Place::Query | Place::Cookie)),
            ),
        };
        self.fields.push(Field {
            name: argument.clone(),
            shape: if place == Place::FormData {
                Shape::WithFiles(schema)
            } else {
                Shape::Plain(schema)
            },
            description: parameter["description"].as_str(),
            required: place == Place::Path || parameter["required"] == true,
        });
        self.parameters.push(Parameter {
            argument,
            name: name.to_owned(),
            place,
            style,
        });
    }

    fn add_request_body(
        &mut self,
        operation: &Operation,
        request_body: &'a Value,
    ) -> Result<(), String> {
        let content = request_body["content"].as_object().into_iter().flatten();
        let Some((media_type, media)) = content.min_by_key(|(media_type, _)| {
            (Format::of(media_type), *media_type != "application/json")
        }) else {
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
        let encodings = media["encoding"].as_object().into_iter().flatten();
        let styles = encodings.filter_map(|(field, encoding)| {
            let is_json = encoding["contentType"]
                .as_str()
                .is_some_and(|media_type| media_type.ends_with("json"));
            let has_style = encoding.get("style").or(encoding.get("explode")).is_some();
            Some((
                field.clone(),
                if has_style {
                    style(encoding, true)
                } else {
                    is_json.then_some(Style::Json)?
                },
            ))
        });
        let media_type = match format {
            Format::Json if media_type.contains('*') => "application/json",
            Format::Text if media_type.contains('*') => "text/plain",
            _ if media_type.contains('*') => "application/octet-stream",
            _ => media_type,
        };
        self.body = Some(Body {
            media_type: media_type.to_owned(),
            format,
            styles: styles.collect(),
        });
        self.fields.retain(|field| field.name != BODY);
        let (description, required) = (
            request_body["description"].as_str(),
            request_body["required"] == true,
        );
        self.fields.push(Field {
            name: BODY.to_owned(),
            shape,
            description,
            required,
        });
    }
}

/// A parameter that carries a credential is filled from its secret, and never by the caller.
fn is_argument(place: Place, name: &str, security: &[Vec<Credential>]) -> bool {
    let carries = |credential: &Credential| matches!(&credential.carrier, Carrier::Key(at, key) if *at == place && key.eq_ignore_ascii_case(name));
    let is_reserved = place == Place::Header
        && NOT_ARGUMENTS
            .iter()
            .any(|header| header.eq_ignore_ascii_case(name));
    !is_reserved && !security.iter().flatten().any(carries)
}

/// For a form, `has_file` says whether a field is one. For a body it is `None`.
fn swagger_media_type<'a>(operation: &Operation<'a>, has_file: Option<bool>) -> &'a str {
    let consumes = operation
        .own
        .get("consumes")
        .unwrap_or(&operation.document.root["consumes"])
        .as_array()
        .into_iter()
        .flatten();
    let offered = consumes.filter_map(Value::as_str);
    match has_file {
        None => offered
            .min_by_key(|media_type| Format::of(media_type))
            .unwrap_or("application/json"),
        Some(true) => "multipart/form-data",
        Some(false) => {
            let forms = offered.filter(|media_type| {
                matches!(Format::of(media_type), Format::Form | Format::Multipart)
            });
            forms
                .min_by_key(|media_type| Format::of(media_type))
                .unwrap_or("application/x-www-form-urlencoded")
        }
    }
}

fn collection_style(parameter: &Value) -> Style {
    match parameter["collectionFormat"].as_str() {
        Some("multi") => Style::Exploded,
        Some("ssv") => Style::Joined(' '),
        Some("tsv") => Style::Joined('\t'),
        Some("pipes") => Style::Joined('|'),
        _ => Style::Joined(','),
    }
}

fn style(parameter: &Value, is_form_by_default: bool) -> Style {
    let name = parameter["style"]
        .as_str()
        .unwrap_or(if is_form_by_default { "form" } else { "simple" });
    let explode = parameter["explode"].as_bool().unwrap_or(name == "form");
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
