//! The deployment's language model, and its key.

use std::collections::BTreeSet;

use toolbay_egress::BoundSecret;
use toolbay_model::{Install, Origin, Result, Secret, SecretName};

#[derive(Clone)]
pub struct Llm {
    /// Ends in `/v1`, with no `/` after it.
    pub url: String,
    pub name: Option<String>,
    /// The other names that tenants may ask for. `None` when they may ask for any.
    pub others: Option<Vec<String>>,
    pub origins: BTreeSet<Origin>,
    key: Option<Secret>,
}

impl Llm {
    /// What its key is called in a keyring.
    pub const KEY_NAME: &str = "toolbay:model";

    pub fn new(
        url: &str,
        name: Option<String>,
        others: Option<Vec<String>>,
        key: Option<Secret>,
    ) -> Result<Self> {
        Ok(Self {
            origins: [Origin::parse(url)?].into(),
            url: url.trim().trim_end_matches('/').to_owned(),
            name,
            others,
            key,
        })
    }

    pub fn is_lent_to(&self, install: &Install) -> bool {
        install.needs.model && install.source.capabilities.is_agent
    }

    pub fn bound_key(&self) -> Result<Option<BoundSecret>> {
        let name = SecretName::parse(Self::KEY_NAME)?;
        Ok(self.key.clone().map(|value| BoundSecret {
            name,
            value,
            origins: self.origins.clone(),
        }))
    }
}
