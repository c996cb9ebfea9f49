//! Calls to other tools, as the same caller. The install needs a grant for each.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::operation::Operation;
use crate::{Result, host};

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Called {
    pub result: Box<RawValue>,
    /// The tool ran, and reports that it did not succeed.
    pub is_error: bool,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Granted {
    pub name: String,
    pub description: String,
    pub input_schema: Box<RawValue>,
}

/// A call under way. Dropping it cancels it.
#[derive(Debug)]
pub struct PendingCall(Operation);

impl PendingCall {
    pub fn wait(self) -> Result<Called> {
        let reply = self.0.finish()?.unwrap_or_default();
        Ok(serde_json::from_str(&reply)?)
    }
}

pub fn call(name: &str, arguments: &impl Serialize) -> Result<Called> {
    start(name, arguments)?.wait()
}

/// Start several, then wait for each, and they run side by side.
pub fn start(name: &str, arguments: &impl Serialize) -> Result<PendingCall> {
    let arguments = serde_json::to_string(arguments)?;
    let operation = Operation(host::start_call(name, &arguments)?);
    Ok(PendingCall(operation))
}

/// The granted tools that the caller has activated.
pub fn granted() -> Result<Vec<Granted>> {
    Ok(serde_json::from_str(&host::granted()?)?)
}
