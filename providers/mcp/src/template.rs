//! `{name}` in the URL or in a header stands for the secret of that name.

use std::collections::BTreeSet;

use toolbay_sdk::template::{self, names_in};
use toolbay_sdk::{Context, Result};

use crate::Config;

/// Where no `{secret}` says otherwise, it goes in `authHeader`, or as a bearer token.
pub const MAIN_SECRET: &str = "secret";
const CONFIG_PREFIX: &str = "config:";

impl Config {
    pub fn named_secrets(&self) -> BTreeSet<&str> {
        let texts = self.headers.values().chain([&self.url]);
        texts.flat_map(|text| names_in(text)).collect()
    }

    /// Those that a caller can give in place of the org's.
    pub fn credential_names(&self) -> BTreeSet<&str> {
        let mut names = self.named_secrets();
        names.retain(|name| !name.starts_with(CONFIG_PREFIX));
        if names.is_empty() || self.auth_header.is_some() {
            names.insert(MAIN_SECRET);
        }
        names
    }

    /// The main secret may be missing from a header, as the server's answer to that is what leads to a sign-in.
    pub fn check_secrets_exist(&self, context: &Context) -> Result<()> {
        let is_missing = |name: &&str| {
            (*name != MAIN_SECRET || self.url.contains("{secret}"))
                && !context.secrets.contains_key(*name)
        };
        match self.named_secrets().into_iter().find(is_missing) {
            Some(name) => Err(template::missing(name)),
            None => Ok(()),
        }
    }
}
