//! A tool, from its source's declaration to a project's approval.

use indexmap::IndexMap;
use serde_json::value::RawValue;

use crate::{Digest, Install, InstallId, ItemKind, Precedence, Price, ToolName};

/// What a source declared of a tool, as the JSON text that it sent.
#[derive(Debug, Clone)]
pub struct Definition {
    pub input_schema: Option<Box<RawValue>>,
    /// An object: `description`, and every other member but the name and the input schema.
    pub members: Box<RawValue>,
}

impl Definition {
    pub fn members(&self) -> IndexMap<String, &RawValue> {
        serde_json::from_str(self.members.get()).unwrap_or_default()
    }

    pub fn input_schema_text(&self) -> Option<&str> {
        self.input_schema.as_deref().map(RawValue::get)
    }

    pub fn text_bytes(&self) -> usize {
        self.members.get().len() + self.input_schema_text().map_or(0, str::len)
    }
}

/// A tool as it is listed, or an item of another kind.
#[derive(Debug, Clone)]
pub struct ListedTool {
    pub install: InstallId,
    pub name: ToolName,
    pub kind: ItemKind,
    pub definition: Definition,
    pub dispatchable: bool,
    /// Covers the install's id, the definition and the binding.
    pub fingerprint: Digest,
    pub price: Option<Box<Price>>,
    /// Further words by which a search finds it.
    pub keywords: String,
}

impl ListedTool {
    pub fn precedence(&self, install: &Install) -> Precedence {
        install.precedence().of_kind(self.kind)
    }

    /// What a pin approves: this tool, from this install with this config and code.
    pub fn pin(&self, install: &Install) -> Digest {
        Digest::of_parts(&[
            self.fingerprint.as_ref(),
            install.settings.content.as_bytes(),
        ])
    }
}

/// Stored pins cover this, so a change to it needs a migration.
pub fn fingerprint_of(
    install: &InstallId,
    original: &str,
    definition: &Definition,
    binding: &str,
) -> Digest {
    let schema = definition.input_schema_text().unwrap_or_default();
    Digest::of_parts(&[
        install.as_str(),
        original,
        definition.members.get(),
        schema,
        binding,
    ])
}

/// A listed tool, with what its source needs to run it.
#[derive(Debug, Clone)]
pub struct Tool {
    pub listed: ListedTool,
    /// The name that the source gave it.
    pub original: String,
    /// JSON text that only the source reads, such as the method and the path of an operation.
    pub binding: String,
}

/// A project's approval of a name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Activation {
    pub pin: Option<Digest>,
}
