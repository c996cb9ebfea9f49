//! A request's body, in the format that its operation takes.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use toolbay_sdk::http::Request;
use toolbay_sdk::{Failure, RawValue, Result};

use crate::argument::{Argument, Members, as_pairs, join_pairs, percent_encoded};
use crate::binding::{Binding, Body, Format, Place, Style};

type Field<'a> = (String, &'a RawValue, Style);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct File {
    filename: String,
    base64: String,
    content_type: Option<String>,
}

pub fn attach(request: Request, binding: &Binding, arguments: &Members) -> Result<Request> {
    let Some(body) = &binding.body else {
        return Ok(request);
    };
    let has_form_parameters = binding
        .parameters
        .iter()
        .any(|parameter| parameter.place == Place::FormData);
    let bytes = match (
        body.format,
        arguments.get("body").filter(|_| !has_form_parameters),
    ) {
        (Format::Form, given) => {
            let pairs = fields(binding, body, arguments, given)?
                .into_iter()
                .map(|(name, value, style)| as_pairs(&name, value, style, percent_encoded));
            join_pairs(&pairs.collect::<Result<Vec<_>>>()?.concat(), "&").into_bytes()
        }
        (Format::Multipart, given) => {
            let boundary = format!(
                "toolbay{:016x}{:016x}",
                toolbay_sdk::random_u64(),
                toolbay_sdk::random_u64()
            );
            let bytes = multipart(&boundary, fields(binding, body, arguments, given)?)?;
            return Ok(request
                .header(
                    "content-type",
                    format!("multipart/form-data; boundary={boundary}"),
                )
                .body(bytes));
        }
        (_, None) => return Ok(request),
        (Format::Json, Some(value)) => value.get().into(),
        (Format::Text, Some(value)) => serde_json::from_str::<String>(value.get())?.into_bytes(),
        (Format::Binary, Some(value)) => {
            decode("body", &serde_json::from_str::<String>(value.get())?)?
        }
    };
    Ok(request.header("content-type", &body.media_type).body(bytes))
}

/// Swagger makes each field a parameter, and OpenAPI a member of the body.
fn fields<'a>(
    binding: &Binding,
    body: &Body,
    arguments: &Members<'a>,
    given: Option<&&'a RawValue>,
) -> Result<Vec<Field<'a>>> {
    let parameters = binding
        .parameters
        .iter()
        .filter(|parameter| parameter.place == Place::FormData);
    let parameters = parameters.filter_map(|parameter| {
        Some((
            parameter.name.clone(),
            *arguments.get(&parameter.argument)?,
            parameter.style,
        ))
    });
    let members: Members =
        serde_json::from_str(given.map_or("{}", |given| given.get())).map_err(|_| {
            Failure::new(
                "invalid_arguments",
                "`body` must be an object of the form's fields",
            )
        })?;
    let members = members.into_iter().map(|(name, value)| {
        (
            name.clone(),
            value,
            body.styles.get(&name).copied().unwrap_or(Style::Field),
        )
    });
    Ok(parameters.chain(members).collect())
}

fn decode(name: &str, text: &str) -> Result<Vec<u8>> {
    BASE64_STANDARD.decode(text).map_err(|error| {
        Failure::new(
            "invalid_arguments",
            format!("`{name}` is not base64: {error}"),
        )
    })
}

/// As browsers do, so that a name cannot end its quotes or its line.
fn quotable(text: &str) -> String {
    text.replace('\\', "%5C")
        .replace('"', "%22")
        .replace('\r', "%0D")
        .replace('\n', "%0A")
}

fn multipart(boundary: &str, fields: Vec<Field>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut add = |name: &str, rest_of_head: &str, content: &[u8]| {
        let head = format!(
            "--{boundary}\r\nContent-Disposition: form-data; name=\"{}\"{rest_of_head}\r\n\r\n",
            quotable(name)
        );
        bytes.extend([head.as_bytes(), content, b"\r\n"].concat());
    };
    for (name, value, style) in fields {
        let argument = Argument::read(value)?;
        let items = if let Argument::List(items) = &argument {
            items.clone()
        } else {
            vec![value]
        };
        if let Ok(files) = items
            .iter()
            .map(|item| serde_json::from_str::<File>(item.get()))
            .collect::<Result<Vec<_>, _>>()
        {
            for File {
                filename,
                base64,
                content_type,
            } in files
            {
                let media_type = content_type
                    .filter(|given| !given.contains(['\r', '\n']))
                    .unwrap_or_else(|| "application/octet-stream".to_owned());
                add(
                    &name,
                    &format!(
                        "; filename=\"{}\"\r\nContent-Type: {media_type}",
                        quotable(&filename)
                    ),
                    &decode(&name, &base64)?,
                );
            }
            continue;
        }
        let is_json = style == Style::Json
            || (style == Style::Field && matches!(argument, Argument::Object(_)));
        for (name, text) in as_pairs(&name, value, style, str::to_owned)? {
            add(
                &name,
                if is_json {
                    "\r\nContent-Type: application/json"
                } else {
                    ""
                },
                text.as_bytes(),
            );
        }
    }
    bytes.extend(format!("--{boundary}--\r\n").bytes());
    Ok(bytes)
}
