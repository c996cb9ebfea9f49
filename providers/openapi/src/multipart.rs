//! Writes a `multipart/form-data` body.

use serde::Deserialize;
use toolbay_sdk::{RawValue, Result, random_u64};

use crate::argument::{Argument, Members, as_pairs};
use crate::binding::Style;
use crate::body::{FormField, decode_base64};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct File {
    filename: String,
    base64: String,
    content_type: Option<String>,
}

struct Part<'a> {
    name: &'a str,
    filename: Option<&'a str>,
    media_type: Option<&'a str>,
    content: &'a [u8],
}

pub struct Multipart {
    boundary: String,
    bytes: Vec<u8>,
}

impl Multipart {
    pub fn new() -> Self {
        Self {
            boundary: format!("toolbay{:016x}{:016x}", random_u64(), random_u64()),
            bytes: Vec::new(),
        }
    }

    pub fn content_type(&self) -> String {
        format!("multipart/form-data; boundary={}", self.boundary)
    }

    pub fn add_field(&mut self, field: &FormField, declared_type: Option<&String>) -> Result<()> {
        let declared_type = declared_type.map(String::as_str);
        let argument = Argument::read(field.value)?;
        let files = match &argument {
            Argument::List(items) => as_files(items),
            _ => as_files(&[field.value]),
        };
        if let Some(files) = files {
            for file in &files {
                self.add_file(&field.name, file, declared_type)?;
            }
            return Ok(());
        }
        let media_type = match (field.style, argument) {
            (Style::Json, _) | (Style::Field, Argument::Object(_)) => {
                declared_type.or(Some("application/json"))
            }
            _ => declared_type,
        };
        for pair in as_pairs(&field.name, field.value, field.style, str::to_owned)? {
            self.add_part(Part {
                name: &pair.name,
                filename: None,
                media_type,
                content: pair.value.as_bytes(),
            });
        }
        Ok(())
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.bytes
            .extend(format!("--{}--\r\n", self.boundary).bytes());
        self.bytes
    }

    fn add_file(&mut self, name: &str, file: &File, declared_type: Option<&str>) -> Result<()> {
        let media_type = match &file.content_type {
            Some(given) if !given.contains(['\r', '\n']) => given,
            _ => declared_type.unwrap_or("application/octet-stream"),
        };
        self.add_part(Part {
            name,
            filename: Some(&file.filename),
            media_type: Some(media_type),
            content: &decode_base64(name, &file.base64)?,
        });
        Ok(())
    }

    fn add_part(&mut self, part: Part) {
        let mut head = format!("--{}\r\n", self.boundary);
        head += &format!("Content-Disposition: form-data; name={}", quoted(part.name));
        if let Some(filename) = part.filename {
            head += &format!("; filename={}", quoted(filename));
        }
        if let Some(media_type) = part.media_type {
            head += &format!("\r\nContent-Type: {media_type}");
        }
        head += "\r\n\r\n";
        self.bytes
            .extend([head.as_bytes(), part.content, b"\r\n"].concat());
    }
}

/// Whether one of the object's members is a file.
pub fn holds_file(body: &RawValue) -> bool {
    let members: Members = serde_json::from_str(body.get()).unwrap_or_default();
    members.values().any(|member| match Argument::read(member) {
        Ok(Argument::List(items)) => !items.is_empty() && as_files(&items).is_some(),
        _ => as_files(&[member]).is_some(),
    })
}

/// `None` unless every item is a file.
fn as_files(items: &[&RawValue]) -> Option<Vec<File>> {
    // serde would also read a list of three strings as one.
    let as_file = |text: &str| {
        serde_json::from_str(text)
            .ok()
            .filter(|_| text.starts_with('{'))
    };
    items.iter().map(|item| as_file(item.get())).collect()
}

/// Escapes as browsers do, so that a name cannot end its quotes or its line.
fn quoted(text: &str) -> String {
    let escaped = text
        .replace('\\', "%5C")
        .replace('"', "%22")
        .replace('\r', "%0D")
        .replace('\n', "%0A");
    format!("\"{escaped}\"")
}
