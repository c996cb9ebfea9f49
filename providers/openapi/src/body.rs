//! A request's body, in the format that its operation takes.

use base64::prelude::{BASE64_STANDARD, Engine};
use toolbay_sdk::http::Request;
use toolbay_sdk::{Failure, RawValue, Result};

use crate::argument::{Members, as_pairs, join_pairs, percent_encoded};
use crate::binding::{Binding, Body, Format, Location, Style};
use crate::multipart::Multipart;

pub struct FormField<'a> {
    pub name: String,
    pub value: &'a RawValue,
    pub style: Style,
}

pub fn attach(request: Request, binding: &Binding, arguments: &Members) -> Result<Request> {
    let Some(body) = &binding.body else {
        return Ok(request);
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
                multipart.add_field(&field)?;
            }
            let request = request.header("content-type", multipart.content_type());
            return Ok(request.body(multipart.finish()));
        }
        (_, None) => return Ok(request),
        (Format::Json, Some(value)) => value.get().into(),
        (Format::Text, Some(value)) => serde_json::from_str::<String>(value.get())?.into_bytes(),
        (Format::Binary, Some(value)) => {
            decode_base64("body", &serde_json::from_str::<String>(value.get())?)?
        }
    };
    Ok(request.header("content-type", &body.media_type).body(bytes))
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
