//! What an install lists beside tools, and what can be asked of each kind.

use serde::{Deserialize, Serialize};

/// A prompt, a resource or a template is named, activated, judged and recorded as a tool is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ItemKind {
    #[default]
    Tool,
    Prompt,
    Resource,
    Template,
}

impl ItemKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Tool => "tool",
            Self::Prompt => "prompt",
            Self::Resource => "resource",
            Self::Template => "template",
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum RequestKind {
    #[default]
    Call,
    Prompt,
    /// Its arguments are `{"uri"}`.
    Read,
    CompletePrompt,
    CompleteTemplate,
}

impl RequestKind {
    /// MCP's method.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Call => "tools/call",
            Self::Prompt => "prompts/get",
            Self::Read => "resources/read",
            Self::CompletePrompt | Self::CompleteTemplate => "completion/complete",
        }
    }

    /// What it is asked of. A read may also be of a tool's view, or of a link that anything gave.
    pub fn subject(self) -> ItemKind {
        match self {
            Self::Call => ItemKind::Tool,
            Self::Prompt | Self::CompletePrompt => ItemKind::Prompt,
            Self::Read => ItemKind::Resource,
            Self::CompleteTemplate => ItemKind::Template,
        }
    }

    pub fn is_completion(self) -> bool {
        matches!(self, Self::CompletePrompt | Self::CompleteTemplate)
    }
}

/// What gave a result whose URIs can be read through this host.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Giver {
    /// As it is listed.
    pub name: String,
    /// Of its install.
    pub authority: String,
}
