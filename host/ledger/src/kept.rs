//! How a call ended, as it is stored for a repeat or for a task.

use serde::{Deserialize, Serialize};
use toolbay_model::{Called, Code, Error, Extras, Result};

/// Stored as JSON.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Kept {
    Result(Called),
    Error(KeptError),
    TooLarge,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct KeptError {
    code: String,
    detail: String,
    extra: Box<Extras>,
}

impl Kept {
    pub fn of(ending: &Result<Called>) -> Self {
        match ending {
            Ok(called) => Self::Result(called.clone()),
            Err(error) => Self::Error(KeptError {
                code: error.code.as_str().to_owned(),
                detail: error.detail.clone(),
                extra: error.extra.clone(),
            }),
        }
    }
}

impl From<KeptError> for Error {
    fn from(
        KeptError {
            code,
            detail,
            extra,
        }: KeptError,
    ) -> Self {
        Self {
            code: Code::parse(&code).unwrap_or(Code::ToolFailed),
            detail,
            extra,
        }
    }
}
