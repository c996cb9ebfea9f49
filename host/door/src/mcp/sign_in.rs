//! Lets somebody who has only a chat client confirm a sign-in: the model gives its code to the tool that asked for it.

use std::sync::Arc;

use serde_json::json;
use serde_json::value::RawValue;
use toolbay_model::{Code, Result};

use super::{Request, refusal};
use crate::json::{members_of, to_raw};

pub const CODE_ARGUMENT: &str = "toolbay_sign_in_code";

/// `None` for an ordinary call.
pub fn code_in(arguments: Option<&RawValue>) -> Option<String> {
    let arguments = arguments.filter(|arguments| arguments.get().contains(CODE_ARGUMENT))?;
    let code = *members_of(arguments).get(CODE_ARGUMENT)?;
    // Some models fill every argument that they have heard of, with null or with empty text.
    match serde_json::from_str::<Option<String>>(code.get()) {
        Ok(code) => code.filter(|code| !code.is_empty()),
        Err(_) => Some(String::new()),
    }
}

/// The tool does not run, so even a success is marked as an error: a client would hold any other result to the tool's schema.
pub async fn confirm(request: &Request<'_>, name: &str, code: String) -> Box<RawValue> {
    if let Err(error) = confirm_for_tool(request, name, code).await {
        return refusal::as_result(request.era, &error);
    }
    let text = format!(
        "The sign-in is confirmed. The tool has not run yet: call it again, without `{CODE_ARGUMENT}`."
    );
    let mut result = json!({ "content": [{ "type": "text", "text": text }], "isError": true });
    request.era.mark_as_finished(&mut result);
    to_raw(&result)
}

async fn confirm_for_tool(request: &Request<'_>, name: &str, code: String) -> Result<()> {
    let endpoint = request.endpoint;
    let resolved = endpoint.resolver.find(request.caller.scope(), name).await?;
    let resolved = resolved.ok_or_else(|| {
        Code::UnknownTool.because("give the code to the tool that asked for the sign-in")
    })?;
    let request_id = Arc::clone(&request.request_id);
    endpoint
        .credentials
        .confirm_sign_in_on_record(&request.caller, request_id, resolved.install.clone(), code)
        .await
}
