//! Reading an org's set-up off a host.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Context, Result};
use serde_json::json;
use toolbay_auth::CLIENT_SECRET;
use toolbay_model::Role;

use super::{Install, Terms};
use crate::client::Client;
use crate::install_name::InstallName;
use crate::output::{items, text};
use crate::secret::Reference;

/// The members of an install that a file and the API call by the same name.
const SAME_MEMBERS: [&str; 8] = [
    "labels",
    "allow",
    "limits",
    "shared",
    "identity",
    "requireUserCredential",
    "oauth",
    "config",
];

pub async fn is_super_admin(client: &Client) -> Result<bool> {
    Ok(client.get("/me").await?["role"] == json!(Role::SuperAdmin))
}

pub async fn terms(client: &Client) -> Result<Terms> {
    let mut activation = client.get("/activation/projects").await?;
    let mut prices = client.get("/prices").await?;
    let policy = client.get("/policy").await?;
    Ok(Terms {
        activation: serde_json::from_value(activation["projects"].take())?,
        prices: serde_json::from_value(prices["prices"].take())?,
        policy: serde_json::from_value(policy)?,
    })
}

/// The org's own, by `source/name`.
pub async fn installs(client: &Client) -> Result<BTreeMap<String, Install>> {
    let listed = client.get("/installs").await?;
    let mut installs = BTreeMap::new();
    let mut variables = Variables::default();
    for name in items(&listed["installs"]).filter_map(InstallName::of_own) {
        let install = install(client, &name, &mut variables)
            .await
            .with_context(|| format!("cannot read {name}"))?;
        installs.insert(name.to_string(), install);
    }
    Ok(installs)
}

async fn install(
    client: &Client,
    name: &InstallName,
    variables: &mut Variables,
) -> Result<Install> {
    let reply = client.get(&name.path()).await?;
    let mut members = match name.code_path() {
        Some(path) => client.get(&path).await?,
        None => json!({}),
    };
    for member in SAME_MEMBERS {
        members[member] = reply[member].clone();
    }
    members["tools"] = reply["grantedTools"].clone();

    let mut install: Install = serde_json::from_value(members)?;
    for secret in items(&reply["secretNames"]).map(text) {
        install
            .secrets
            .insert(secret.to_owned(), variables.new_for(name, secret));
    }
    Ok(install)
}

/// The host never gives a secret's value, so the file names a variable to hold it.
#[derive(Default)]
struct Variables {
    taken: HashSet<String>,
}

impl Variables {
    /// Names that differ only in their case or their punctuation get a number, from the second on.
    fn new_for(&mut self, install: &InstallName, secret: &str) -> Reference {
        let word = if secret == CLIENT_SECRET {
            "client_secret"
        } else {
            secret
        };
        let plain = format!("SECRET_{install}_{word}")
            .to_ascii_uppercase()
            .replace(|character: char| !character.is_ascii_alphanumeric(), "_");
        let mut variable = plain.clone();
        let mut number = 1;
        while !self.taken.insert(variable.clone()) {
            number += 1;
            variable = format!("{plain}_{number}");
        }
        Reference::Variable(variable)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_secrets_never_share_a_variable() {
        let mut variables = Variables::default();
        let names = ["a-b", "a_b"]
            .map(|name| String::from(variables.new_for(&InstallName::new("mcp", name), "key")));
        assert_eq!(
            names,
            ["env:SECRET_MCP_A_B_KEY", "env:SECRET_MCP_A_B_KEY_2"]
        );
    }
}
