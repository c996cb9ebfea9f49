//! Why a program could not be made, and why a run gave no answer.

use std::fmt::Display;
use std::time::Duration;

use toolbay_model::{ByteSize, Code, Diagnostic, Error, Failure};

/// A failure to make the sandbox, to compile or load a program, or to keep the cache.
#[derive(Debug, Clone, thiserror::Error)]
pub enum SandboxError {
    #[error("{0}")]
    InvalidComponent(String),
    /// The script did not parse, or its top level threw or was stopped.
    #[error("{0}")]
    ScriptFailed(Diagnostic),
    #[error("the sandbox failed: {0}")]
    Internal(String),
}

impl SandboxError {
    pub(crate) fn internal(cause: impl Display) -> Self {
        Self::Internal(format!("{cause:#}"))
    }
}

impl From<SandboxError> for Error {
    fn from(error: SandboxError) -> Self {
        match error {
            SandboxError::InvalidComponent(detail) => Code::InvalidComponent.because(detail),
            SandboxError::ScriptFailed(diagnostic) => Self::of_build(vec![diagnostic]),
            SandboxError::Internal(_) => Code::Internal.because(error.to_string()),
        }
    }
}

/// How a run ended without an answer. No variant says whether the guest had an effect first.
#[derive(Debug, Clone, thiserror::Error)]
pub enum RunError {
    #[error(
        "it was stopped at the time limit of {} ms; what it had sent by then may have taken effect",
        .limit.as_millis()
    )]
    Timeout { limit: Duration },
    #[error("the caller cancelled the call")]
    Cancelled,
    #[error("it was stopped at the memory limit of {}", ByteSize(*.limit_bytes))]
    MemoryLimit { limit_bytes: usize },
    #[error("{0}")]
    Trap(String),
    /// The host's memory budget had no more for it.
    #[error(transparent)]
    NoRoom(Error),
    /// The guest itself returned this failure.
    #[error("{}", .0.message)]
    Failed(Failure),
}

impl From<RunError> for Error {
    fn from(error: RunError) -> Self {
        let code = match error {
            RunError::Timeout { .. } => Code::Timeout,
            RunError::Cancelled => Code::Cancelled,
            RunError::MemoryLimit { .. } => Code::MemoryLimit,
            RunError::Trap(_) => Code::Trap,
            RunError::NoRoom(refusal) => return refusal,
            RunError::Failed(failure) => return failure.into(),
        };
        code.because(error.to_string())
    }
}
