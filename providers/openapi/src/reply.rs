//! An API's answer, as a tool's result.

use base64::prelude::{BASE64_STANDARD, Engine};
use toolbay_sdk::http::Response;
use toolbay_sdk::{RawValue, Reply, Result, Value, json};

use crate::binding::Format;

pub fn read(response: Response) -> Result<Reply> {
    let status = response.status();
    let failed = !response.is_success();
    let media_type = response.media_type();
    let bytes = response.bytes()?;
    let format = if media_type.is_empty() {
        Format::Json
    } else {
        Format::of(&media_type)
    };
    let body = match str::from_utf8(&bytes).map(|text| text.trim_start_matches('\u{feff}')) {
        Ok("") => Value::Null.to_string(),
        Ok(text) if format == Format::Json && serde_json::from_str::<&RawValue>(text).is_ok() => {
            text.to_owned()
        }
        Ok(text) if format != Format::Binary => json!(text).to_string(),
        _ => json!({ "contentType": media_type, "base64": BASE64_STANDARD.encode(&bytes) })
            .to_string(),
    };
    Ok(Reply::verbatim(format!(r#"{{"status":{status},"body":{body}}}"#)).error_if(failed))
}
