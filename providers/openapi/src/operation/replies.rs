//! What an operation's replies mean for its requests and its results.

use std::collections::BTreeSet;

use toolbay_sdk::Value;

use super::Operation;
use crate::lenient;

/// Each with its status.
fn responses<'a>(operation: &Operation<'a>) -> impl Iterator<Item = (&'a String, &'a Value)> {
    let document = operation.document;
    let declared = document
        .follow(&operation.definition["responses"])
        .unwrap_or(&Value::Null);
    lenient::members(declared)
        .filter_map(|(status, response)| Some((status, document.follow(response).ok()?)))
}

/// `None` where asking for plain JSON, or else for anything, will do.
pub fn accept(operation: &Operation) -> Option<String> {
    let types: BTreeSet<&str> = if operation.document.is_swagger() {
        lenient::items(operation.inherited("produces"))
            .iter()
            .filter_map(Value::as_str)
            .collect()
    } else {
        let successes = responses(operation).filter(|(status, _)| status.starts_with('2'));
        successes
            .flat_map(|(_, response)| lenient::members(&response["content"]))
            .map(|(name, _)| name.as_str())
            .collect()
    };
    if types.is_empty() || types.contains("application/json") || types.contains("*/*") {
        return None;
    }
    Some(Vec::from_iter(types).join(", "))
}

/// The schema of the first success that is JSON.
pub fn json_body<'a>(operation: &Operation<'a>) -> Option<&'a Value> {
    let mut successes = responses(operation).filter(|(status, _)| status.starts_with('2'));
    successes.find_map(|(_, response)| {
        let mut types = lenient::members(&response["content"]);
        let json = types.find(|(name, _)| name.contains("json") || *name == "*/*");
        json.map_or(response, |(_, content)| content).get("schema")
    })
}

/// The description of what it gives or, for a page, of the things on that page.
pub fn subject<'a>(operation: &Operation<'a>) -> Option<&'a str> {
    let follow = |schema: &'a Value| operation.document.follow(schema).unwrap_or(&Value::Null);
    let body = follow(json_body(operation)?);
    let lists = lenient::members(&body["properties"])
        .map(|(_, property)| follow(property))
        .chain([body]);
    let mut schemas = [body]
        .into_iter()
        .chain(lists.map(|list| follow(&list["items"])));
    schemas.find_map(|schema| {
        schema["description"]
            .as_str()
            .filter(|text| !text.is_empty())
    })
}

/// In lower case.
pub fn header_names(operation: &Operation) -> BTreeSet<String> {
    let declared =
        responses(operation).flat_map(|(_, response)| lenient::members(&response["headers"]));
    declared
        .map(|(name, _)| name.to_ascii_lowercase())
        .collect()
}
