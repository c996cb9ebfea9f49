use crate::{Digest, Install, InstallId, Price, ToolName};

/// What a source declared of a tool, as the JSON text that it sent.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Definition {
    pub input_schema: Option<String>,
    /// An object: `description`, and every other member but the name and the input schema.
    pub members: String,
}

/// A tool as it is listed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Offer {
    pub install: InstallId,
    pub name: ToolName,
    pub definition: Definition,
    pub dispatchable: bool,
    /// Covers the install's id and the definition.
    pub fingerprint: Digest,
    pub price: Option<Box<Price>>,
}

impl Offer {
    /// What a pin approves: this definition, from this install with this config and code.
    pub fn pin(&self, install: &Install) -> Digest {
        Digest::of_parts(&[
            self.fingerprint.as_ref(),
            install.settings.content.as_bytes(),
        ])
    }
}

/// An offer, with what its source needs to run it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tool {
    pub offer: Offer,
    /// The name that the source gave it.
    pub original: String,
    pub binding: String,
}

/// A project's approval of a name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Activation {
    pub pin: Option<Digest>,
}

impl Activation {
    pub fn covers(self, offer: &Offer, install: &Install) -> bool {
        self.pin.is_none_or(|pin| pin == offer.pin(install))
    }
}
