//! Whether a project may use a tool. Calls, lists, search, notices and skills all ask here.

use toolbay_model::{Activation, Code, Install, ListedTool, ProjectId, Result, ToolName};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Decision {
    Callable,
    /// It is on, but its source says that it cannot be called.
    NotDispatchable,
    /// It was pinned, and is no longer what was approved.
    Changed,
    NotActivated,
}

pub fn decide(tool: &ListedTool, install: &Install, activation: Option<Activation>) -> Decision {
    match activation {
        None => Decision::NotActivated,
        Some(Activation { pin: Some(pin) }) if pin != tool.pin(install) => Decision::Changed,
        Some(_) if !tool.dispatchable => Decision::NotDispatchable,
        Some(_) => Decision::Callable,
    }
}

impl Decision {
    pub fn is_activated(self) -> bool {
        matches!(self, Self::Callable | Self::NotDispatchable)
    }

    /// The refusal that a call gets, unless the tool is callable.
    pub fn allow_call(self, name: &ToolName, project: &ProjectId) -> Result<()> {
        match self {
            Self::Callable => Ok(()),
            Self::NotDispatchable => Err(Code::NotDispatchable.because(format!(
                "`{name}` is listed, but its source says that it cannot be called"
            ))),
            Self::Changed => Err(Code::DefinitionChanged.because(format!(
                "`{name}` has changed since it was pinned in project `{project}`: \
                 an admin must review it at GET /v1/tools/activation/changes"
            ))),
            Self::NotActivated => Err(Code::NotActivated.because(format!(
                "`{name}` is not activated in project `{project}`: \
                 an admin can switch it on with PUT /v1/tools/activation"
            ))),
        }
    }
}
