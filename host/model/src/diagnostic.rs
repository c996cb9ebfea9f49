use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Code, Error, excerpt};

/// Something wrong with an author's code. Lines and columns count from 1, and 0 is no place at all.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Diagnostic {
    pub file: String,
    pub line: u32,
    pub column: u32,
    pub message: String,
}

impl From<String> for Diagnostic {
    fn from(message: String) -> Self {
        Self {
            message,
            ..Self::default()
        }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.line > 0 {
            write!(formatter, "{}:{}:{}: ", self.file, self.line, self.column)?;
        }
        formatter.write_str(&self.message)
    }
}

impl Error {
    /// The first diagnostic is the detail, and all are in `diagnostics`.
    pub fn of_build(mut diagnostics: Vec<Diagnostic>) -> Self {
        for diagnostic in &mut diagnostics {
            diagnostic.file = excerpt(&diagnostic.file, 300);
            diagnostic.message = excerpt(&diagnostic.message, 2000);
        }
        let first = diagnostics
            .first()
            .map(ToString::to_string)
            .unwrap_or_default();
        let mut error = Code::BuildFailed.because(format!("the code does not build: {first}"));
        error.extra.diagnostics = Some(diagnostics);
        error
    }
}
