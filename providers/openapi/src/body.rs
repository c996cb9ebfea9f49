//! A request's body, in the format that its operation takes.

use base64::prelude::{BASE64_STANDARD, Engine};
use toolbay_sdk::http::Request;
use toolbay_sdk::{Failure, RawValue, Result};

use crate::argument::{Members, as_pairs, join_pairs, percent_encoded};
use crate::binding::{Binding, Body, CONTENT_TYPE, Format, JSON_PATCH, Location, Style};
use crate::multipart::{self, Multipart};

pub struct FormField<'a> {
    pub name: String,
    pub value: &'a RawValue,
    pub style: Style,
}

/// `given_type` is the config's `Content-Type`. It cannot relabel a form, a file or a patch.
pub fn attach(
    request: Request,
    binding: &Binding,
    arguments: &Members,
    given_type: Option<&str>,
) -> Result<Request> {
    let without_a_body = |request: Request| match given_type {
        Some(given) => request.header("content-type", given),
        None => request,
    };
    let Some(body) = choose(binding, arguments)? else {
        return Ok(without_a_body(request));
    };
    let bytes = match (body.format, body_argument(binding, arguments)) {
        (Format::Form, _) => {
            let mut pairs = Vec::new();
            for field in form_fields(binding, body, arguments)? {
                pairs.extend(as_pairs(
                    &field.name,
                    field.value,
                    field.style,
                    percent_encoded,
                )?);
            }
            join_pairs(&pairs, "&").into_bytes()
        }
        (Format::Multipart, _) => {
            let mut multipart = Multipart::new();
            for field in form_fields(binding, body, arguments)? {
                multipart.add_field(&field, body.part_types.get(&field.name))?;
            }
            let request = request.header("content-type", multipart.content_type());
            return Ok(request.body(multipart.finish()));
        }
        (_, None) => return Ok(without_a_body(request)),
        (Format::Json, Some(value)) => value.get().into(),
        // JSON is YAML.
        (Format::Text, Some(value)) if body.media_type.ends_with("yaml") && !is_text(value) => {
            value.get().into()
        }
        (Format::Text | Format::Binary, Some(value)) if !is_text(value) => {
            return Err(Failure::new(
                "invalid_arguments",
                format!("as {}, `body` must be a string", body.media_type),
            ));
        }
        (Format::Text, Some(value)) => serde_json::from_str::<String>(value.get())?.into_bytes(),
        (Format::Binary, Some(value)) => {
            decode_base64("body", &serde_json::from_str::<String>(value.get())?)?
        }
    };
    let is_plain_json = body.format == Format::Json
        && body.media_type != JSON_PATCH
        && !arguments.contains_key(CONTENT_TYPE);
    let media_type = given_type
        .filter(|_| is_plain_json)
        .unwrap_or(&body.media_type);
    Ok(request.header("content-type", media_type).body(bytes))
}

fn is_text(value: &RawValue) -> bool {
    value.get().starts_with('"')
}

/// The type that the caller asks for, or else the first that fits the body.
fn choose<'a>(binding: &'a Binding, arguments: &Members) -> Result<Option<&'a Body>> {
    let mut types = binding.body.iter().chain(&binding.other_bodies);
    let is_a_parameter = binding
        .parameters
        .iter()
        .any(|parameter| parameter.argument == CONTENT_TYPE);
    if let Some(asked) = arguments.get(CONTENT_TYPE).filter(|_| !is_a_parameter) {
        let asked: String = serde_json::from_str(asked.get())?;
        return Ok(types.find(|body| body.media_type == asked));
    }
    let Some(given) = body_argument(binding, arguments) else {
        return Ok(binding.body.as_ref());
    };
    if binding.text_needs_asking && is_text(given) {
        return Err(Failure::new(
            "invalid_arguments",
            format!("`body` is a string: give it as a value, or name its type in `{CONTENT_TYPE}`"),
        ));
    }
    if binding.other_bodies.is_empty() {
        return Ok(binding.body.as_ref());
    }
    let fitting = match serde_json::from_str::<Vec<Members>>(given.get()) {
        Ok(steps)
            if steps
                .iter()
                .all(|step| step.contains_key("op") && step.contains_key("path")) =>
        {
            types.find(|body| body.media_type == JSON_PATCH)
        }
        _ if multipart::holds_file(given) => types.find(|body| body.format == Format::Multipart),
        _ => {
            let members: Members = serde_json::from_str(given.get()).unwrap_or_default();
            types.find(|body| {
                body.format.is_structured() && members.keys().all(|name| body.fields.contains(name))
            })
        }
    };
    Ok(fitting.or(binding.body.as_ref()))
}

/// Where the form is made of parameters, an argument named `body` is not the body.
fn body_argument<'a>(binding: &Binding, arguments: &Members<'a>) -> Option<&'a RawValue> {
    if binding.parameters_in(Location::FormData).next().is_some() {
        return None;
    }
    arguments.get("body").copied()
}

/// Swagger makes each field a parameter, and OpenAPI a member of the body.
fn form_fields<'a>(
    binding: &Binding,
    body: &Body,
    arguments: &Members<'a>,
) -> Result<Vec<FormField<'a>>> {
    let mut fields = Vec::new();
    for parameter in binding.parameters_in(Location::FormData) {
        if let Some(value) = arguments.get(&parameter.argument) {
            fields.push(FormField {
                name: parameter.name.clone(),
                value,
                style: parameter.style,
            });
        }
    }
    if let Some(given) = body_argument(binding, arguments) {
        let members: Members = serde_json::from_str(given.get()).map_err(|_| {
            Failure::new(
                "invalid_arguments",
                "`body` must be an object of the form's fields",
            )
        })?;
        for (name, value) in members {
            let style = body.styles.get(&name).copied().unwrap_or(Style::Field);
            fields.push(FormField { name, value, style });
        }
    }
    Ok(fields)
}

pub fn decode_base64(name: &str, text: &str) -> Result<Vec<u8>> {
    BASE64_STANDARD.decode(text).map_err(|error| {
        Failure::new(
            "invalid_arguments",
            format!("`{name}` is not base64: {error}"),
        )
    })
}
