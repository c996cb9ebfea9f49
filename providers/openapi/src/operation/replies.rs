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

/// In lower case.
pub fn header_names(operation: &Operation) -> BTreeSet<String> {
    let declared =
        responses(operation).flat_map(|(_, response)| lenient::members(&response["headers"]));
    declared
        .map(|(name, _)| name.to_ascii_lowercase())
        .collect()
}
