//! `{name}` in the URL or in a header stands for the secret of that name.

use std::collections::BTreeSet;

use toolbay_sdk::{Context, Failure, Result};

use crate::Config;

/// Where no `{secret}` says otherwise, it goes in `authHeader`, or as a bearer token.
pub const MAIN_SECRET: &str = "secret";
const CONFIG_PREFIX: &str = "config:";

fn names_in(text: &str) -> impl Iterator<Item = &str> {
    let is_name = |name: &&str| {
        !name.is_empty()
            && name
                .chars()
                .all(|letter| letter.is_ascii_alphanumeric() || "_-.:".contains(letter))
    };
    let candidates = text
        .split('{')
        .skip(1)
        .filter_map(|rest| Some(rest.split_once('}')?.0));
    candidates.filter(is_name)
}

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
            Some(name) => Err(Failure::new(
                "missing_secret",
                format!(
                    "the config has `{{{name}}}`, and neither you nor the install has a secret `{name}`"
                ),
            )),
            None => Ok(()),
        }
    }
}

pub fn fill_secrets(mut text: String, context: &Context) -> String {
    for (name, placeholder) in &context.secrets {
        text = text.replace(&format!("{{{name}}}"), placeholder);
    }
    text
}
