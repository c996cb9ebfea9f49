pub use crate::bindings::toolbay::provider::types::Failure;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

impl Failure {
    /// `code` is a snake_case word. The WIT lists those that mean something to the host.
    pub fn new(code: &str, message: impl Into<String>) -> Self {
        Self {
            code: code.to_owned(),
            message: message.into(),
            data: None,
        }
    }

    /// Refuses the install.
    pub fn invalid_config(message: impl Into<String>) -> Self {
        Self::new("invalid_config", message)
    }

    /// The upstream answered, wrongly or with an error of its own.
    pub fn upstream(message: impl Into<String>) -> Self {
        Self::new("upstream_error", message)
    }

    /// Adds details for the caller. `data` should be an object.
    #[must_use]
    pub fn with_data(self, data: &serde_json::Value) -> Self {
        Self {
            data: Some(data.to_string()),
            ..self
        }
    }
}

impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        Self::new("invalid_json", error.to_string())
    }
}
