//! What the endpoint's URL may say in its query.

use axum::http::HeaderMap;
use schemars::JsonSchema;
use serde::Deserialize;
use toolbay_model::{Caller, Code, Result};

use super::headers::header;
use crate::extract::{self, PROJECT_HEADER};

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    List,
    Search,
    Code,
}

#[derive(Deserialize, JsonSchema)]
pub struct Options {
    #[serde(default)]
    pub mode: Mode,
    /// For clients that cannot set `X-Project-Id`.
    project: Option<String>,
}

impl Options {
    pub fn enter_project(&self, caller: &mut Caller, headers: &HeaderMap) -> Result<()> {
        extract::enter_project(caller, headers)?;
        let Some(project) = &self.project else {
            return Ok(());
        };
        let has_header = !header(headers, PROJECT_HEADER).is_empty();
        if has_header && caller.scope().project.as_str() != project {
            return Err(Code::InvalidRequest
                .because("the URL's `project` and the X-Project-Id header disagree: give one"));
        }
        caller.enter(project)
    }
}
