//! The types in which an operation takes its body, and the one schema that covers them.

use std::collections::BTreeSet;

use toolbay_sdk::Value;

use super::styles;
use crate::binding::{Body, Format, JSON_PATCH};
use crate::document::Document;
use crate::lenient;
use crate::schema::{Shape, may_be};

pub struct Bodies<'a> {
    /// The preferred one comes first.
    pub types: Vec<Body>,
    pub shape: Shape<'a>,
    /// The schema lets a string through only for the sake of a type that is not the preferred one.
    pub text_needs_asking: bool,
}

/// Plain JSON, then the kinds of JSON that take an object as it is, then the other formats.
fn preference(media_type: &str) -> (Format, u8) {
    let rank = match media_type {
        "application/json" => 0,
        JSON_PATCH => 2,
        _ => 1,
    };
    (Format::of(media_type), rank)
}

fn shape_of<'a>(media_type: &str, media: &'a Value) -> Shape<'a> {
    match Format::of(media_type) {
        Format::Json | Format::Form => Shape::Plain(&media["schema"]),
        Format::Multipart => Shape::WithFiles(&media["schema"]),
        Format::Text => Shape::Text(media_type.to_owned()),
        Format::Binary => Shape::Base64,
    }
}

fn body_of(media_type: &str, media: &Value) -> Body {
    let format = Format::of(media_type);
    let media_type = match format {
        _ if !media_type.contains('*') => media_type,
        Format::Json => "application/json",
        Format::Text => "text/plain",
        _ => "application/octet-stream",
    };
    Body {
        media_type: media_type.to_owned(),
        format,
        styles: styles::of_form_fields(media),
        part_types: styles::part_types(media),
        fields: BTreeSet::new(),
    }
}

fn takes_text(schema: &Value) -> bool {
    let says_otherwise = ["type", "properties", "allOf"]
        .iter()
        .any(|keyword| schema.get(keyword).is_some());
    may_be(schema, "string") || !says_otherwise
}

/// `declared` pairs each media type with what holds its `schema`. `None` when it is empty.
pub fn read<'a>(
    document: &'a Document,
    mut declared: Vec<(&'a str, &'a Value)>,
) -> Result<Option<Bodies<'a>>, String> {
    declared.sort_by_key(|(media_type, _)| preference(media_type));
    let Some(&(preferred, _)) = declared.first() else {
        return Ok(None);
    };
    declared.retain(|(media_type, _)| {
        !media_type.starts_with("multipart/") || Format::of(media_type) == Format::Multipart
    });
    let Some(&(first_type, first_media)) = declared.first() else {
        return Err(format!("a body of type {preferred} is not supported"));
    };

    let mut types = vec![body_of(first_type, first_media)];
    let mut shapes = vec![shape_of(first_type, first_media)];
    let mut schemas = vec![&first_media["schema"]];
    let mut schema_of_each = schemas.clone();
    let mut also = Vec::new();
    for &(media_type, media) in &declared[1..] {
        let body = body_of(media_type, media);
        if types
            .iter()
            .any(|earlier| earlier.media_type == body.media_type)
        {
            continue;
        }
        if !body.format.is_structured() {
            also.push("string");
        } else if !schemas.contains(&&media["schema"]) {
            schemas.push(&media["schema"]);
            shapes.push(shape_of(media_type, media));
        } else if media_type == JSON_PATCH && first_type != "application/json" {
            // A description that has one schema for every kind of patch does not describe this one.
            also.push("array");
        }
        types.push(body);
        schema_of_each.push(&media["schema"]);
    }
    if schemas.len() > 1 {
        for (body, schema) in types.iter_mut().zip(schema_of_each) {
            body.fields = lenient::members(&document.follow(schema)?["properties"])
                .map(|(name, _)| name.clone())
                .collect();
        }
    }
    also.retain(|_| types[0].format.is_structured());
    Ok(Some(Bodies {
        text_needs_asking: also.contains(&"string")
            && !takes_text(document.follow(&first_media["schema"])?),
        types,
        shape: Shape::AnyOf { shapes, also },
    }))
}
