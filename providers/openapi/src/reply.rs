//! An API's answer, as a tool's result.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use toolbay_sdk::http::Response;
use toolbay_sdk::{RawValue, Reply, Result, Value, json};

use crate::binding::{Binding, Format};

/// They say where a new thing is, and where the next page is.
const ALWAYS_SHOWN: [&str; 2] = ["link", "location"];

pub fn read(response: Response, binding: &Binding) -> Result<Reply> {
    let status = response.status();
    let failed = !response.is_success();
    let headers = shown_headers(&response, binding);
    let media_type = response.media_type();
    let charset = response.charset();
    let bytes = response.bytes()?;
    let format = if media_type.is_empty() {
        Format::Json
    } else {
        Format::of(&media_type)
    };
    let body = match charset
        .decode(&bytes)
        .as_deref()
        .map(|text| text.trim_start_matches('\u{feff}'))
    {
        Some("") => Value::Null.to_string(),
        Some(text) if format == Format::Json && serde_json::from_str::<&RawValue>(text).is_ok() => {
            text.to_owned()
        }
        Some(text) if format != Format::Binary => json!(text).to_string(),
        _ => json!({ "contentType": media_type, "base64": BASE64_STANDARD.encode(&bytes) })
            .to_string(),
    };
    let result = if headers.is_empty() {
        format!(r#"{{"status":{status},"body":{body}}}"#)
    } else {
        format!(
            r#"{{"status":{status},"headers":{},"body":{body}}}"#,
            json!(headers)
        )
    };
    Ok(Reply::verbatim(result).error_if(failed))
}

/// A cookie may be a credential, which is not for the caller.
fn shown_headers(response: &Response, binding: &Binding) -> BTreeMap<String, String> {
    let mut shown = BTreeMap::<String, String>::new();
    for (name, value) in response.headers() {
        let name = name.to_ascii_lowercase();
        if ALWAYS_SHOWN.contains(&name.as_str())
            || (binding.reply_headers.contains(&name) && name != "set-cookie")
        {
            shown
                .entry(name)
                .and_modify(|earlier| *earlier += &format!(", {value}"))
                .or_insert_with(|| value.clone());
        }
    }
    shown
}
