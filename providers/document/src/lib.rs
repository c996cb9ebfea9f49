//! Reads the documents that people write, for the providers and the command line alike.

pub mod bundle;
pub mod yaml;

use serde_json::Value;

/// From JSON or YAML. The error says what the text is not.
pub fn parse(text: &str) -> Result<Value, String> {
    let text = text.trim_start_matches('\u{feff}');
    if text.trim_start().starts_with('{') {
        return serde_json::from_str(text).map_err(|error| format!("is not valid JSON: {error}"));
    }
    yaml::parse(text).map_err(|error| format!("is not valid YAML: {error}"))
}
