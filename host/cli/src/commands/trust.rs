//! `toolbay trust`

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{ArgAction, Subcommand};
use serde_json::Value;
use toolbay_oci::PublicKey;

use crate::client::Client;
use crate::input::read_text;
use crate::output::{items, joined, text};

#[derive(Subcommand)]
pub enum Command {
    /// The org's keys and the operator's, and whether each requires a signature
    Show,
    /// Trust a public key, such as a cosign.pub
    Add { name: String, file: PathBuf },
    /// Stop trusting a key. What it signed runs on
    Remove { name: String },
    /// Say whether new code is refused unless one of the org's keys has signed it
    Require {
        #[arg(action = ArgAction::Set, value_name = "true|false")]
        signed: bool,
    },
}

impl Command {
    pub async fn run(self, client: &Client) -> Result<()> {
        let (mut trust, seen) = client.get_for_change("/trust").await?;
        match self {
            Self::Show => return client.report(&trust, describe(&trust)),
            Self::Add { name, file } => {
                let pem = read_text(&file)?;
                // Here, so that a private key does not leave this machine.
                PublicKey::all_in(&pem)
                    .with_context(|| format!("{} is not usable", file.display()))?;
                ensure!(
                    trust["keys"].get(&name).is_none(),
                    "there is a key `{name}`: remove it, or choose another name"
                );
                trust["keys"][name] = pem.into();
            }
            Self::Remove { name } => {
                let removed = trust["keys"]
                    .as_object_mut()
                    .and_then(|keys| keys.remove(&name));
                removed.with_context(|| format!("there is no key `{name}`"))?;
            }
            Self::Require { signed } => trust["requireSigned"] = signed.into(),
        }
        let stored = client
            .change_as_seen(&seen, "PUT", "/trust", &trust)
            .await?;
        client.report(&stored, describe(&stored))
    }
}

fn describe(trust: &Value) -> String {
    let demand = |flag: &str| {
        if trust[flag] == true {
            "takes only signed code"
        } else {
            "takes unsigned code too"
        }
    };
    let mut lines = vec![format!("The org {}.", demand("requireSigned"))];
    for (name, fingerprint) in trust["fingerprints"].as_object().into_iter().flatten() {
        lines.push(format!("  {} {name}", text(fingerprint)));
    }
    lines.push(format!("The host {}.", demand("operatorRequiresSigned")));
    lines.extend(
        items(&trust["operatorFingerprints"]).map(|fingerprint| format!("  {}", text(fingerprint))),
    );
    if items(&trust["unsigned"]).next().is_some() {
        lines.push(format!(
            "These run on, and would now be refused: {}",
            joined(&trust["unsigned"])
        ));
    }
    lines.join("\n")
}
