//! How the command line names an install.

use std::fmt;
use std::str::FromStr;

use serde_json::Value;

use crate::client::segment;
use crate::output::text;

/// Written as `SOURCE/NAME`.
#[derive(Clone, PartialEq, Eq)]
pub struct InstallName {
    pub source: String,
    pub name: String,
}

impl InstallName {
    pub fn new(source: &str, name: &str) -> Self {
        Self {
            source: source.to_owned(),
            name: name.to_owned(),
        }
    }

    /// From a row of the host's list. An install that another org shares has no `org`, and gives `None`.
    pub fn of_own(summary: &Value) -> Option<Self> {
        summary.get("org")?;
        Some(Self::new(text(&summary["source"]), text(&summary["name"])))
    }

    /// Its path in the API.
    pub fn path(&self) -> String {
        format!(
            "/installs/{}/{}",
            segment(&self.source),
            segment(&self.name)
        )
    }
}

impl FromStr for InstallName {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        match text.split_once('/') {
            Some((source, name)) => Ok(Self::new(source, name)),
            None => anyhow::bail!("write it as SOURCE/NAME, such as mcp/demo"),
        }
    }
}

impl fmt::Display for InstallName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.source, self.name)
    }
}
