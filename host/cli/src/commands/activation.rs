//! `toolbay activate` and `toolbay deactivate`

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use clap::Args;
use globset::Glob;
use serde_json::json;

use super::items::LISTS;
use crate::client::Client;
use crate::output::{items, text};

/// The host takes no more names in one change.
pub const NAMES_IN_A_CHANGE: usize = 256;

#[derive(Args)]
pub struct Names {
    /// Names, or quoted globs such as 'github_*'
    #[arg(required = true)]
    names: Vec<String>,
}

#[derive(Args)]
pub struct Activate {
    #[command(flatten)]
    names: Names,
    /// Approve them only as they are now
    #[arg(long)]
    pin: bool,
}

#[derive(Clone, Copy)]
pub enum Switch {
    /// With no `pin`, the host decides.
    On {
        pin: Option<bool>,
    },
    Off,
}

impl Activate {
    pub async fn run(self, client: &Client) -> Result<()> {
        let mut names = self.names.expand(&listed_names(client).await?)?;
        let changed = client.get("/activation/changes").await?;
        for change in items(&changed["changes"]) {
            // A glob does not approve a change that nobody has looked at.
            let name = text(&change["name"]);
            if !self.names.includes_exactly(name) && names.remove(name) {
                eprintln!(
                    "warning: {name} has changed since it was pinned: see `toolbay tools changes`, and activate it by name"
                );
            }
        }

        let names = Vec::from_iter(names);
        let switch = Switch::On {
            pin: self.pin.then_some(true),
        };
        switch.send(client, &names).await?;
        client.report(
            &json!({ "activated": names }),
            format!("Switched on {}", summary(&names)),
        )
    }
}

impl Names {
    pub async fn deactivate(self, client: &Client) -> Result<()> {
        let activation = client.get("/activation").await?;
        let mut known = listed_names(client).await?;
        known.extend(items(&activation["enabled"]).map(|name| text(name).to_owned()));
        let names = Vec::from_iter(self.expand(&known)?);
        Switch::Off.send(client, &names).await?;
        client.report(
            &json!({ "deactivated": names }),
            format!("Switched off {}", summary(&names)),
        )
    }

    /// A glob has to match a known name, and a plain name need not.
    fn expand(&self, known: &BTreeSet<String>) -> Result<BTreeSet<String>> {
        let mut names = BTreeSet::new();
        for given in &self.names {
            if given.contains(['*', '?', '[', '{']) {
                let glob = Glob::new(given)?.compile_matcher();
                let matches: Vec<_> = known
                    .iter()
                    .filter(|name| glob.is_match(name))
                    .cloned()
                    .collect();
                ensure!(!matches.is_empty(), "no tool matches {given:?}");
                names.extend(matches);
            } else if names.insert(given.clone()) && !known.contains(given) {
                eprintln!("warning: nothing offers {given:?} yet");
            }
        }
        Ok(names)
    }

    fn includes_exactly(&self, name: &str) -> bool {
        self.names.iter().any(|given| given == name)
    }
}

impl Switch {
    pub async fn send(self, client: &Client, names: &[String]) -> Result<()> {
        let mut changed = 0;
        for batch in names.chunks(NAMES_IN_A_CHANGE) {
            let change = match self {
                Self::On { pin } => json!({ "activate": batch, "pin": pin }),
                Self::Off => json!({ "deactivate": batch }),
            };
            match client.put("/activation", &change).await {
                Ok(_) => changed += batch.len(),
                Err(error) if changed == 0 => return Err(error),
                Err(error) => {
                    return Err(
                        error.context(format!("only the first {changed} names were changed"))
                    );
                }
            }
        }
        Ok(())
    }
}

async fn listed_names(client: &Client) -> Result<BTreeSet<String>> {
    let mut names = BTreeSet::new();
    for (path, member) in [("", "tools")]
        .into_iter()
        .chain(LISTS.map(|path| (path, "items")))
    {
        names.extend(
            items(&client.get(path).await?[member]).map(|row| text(&row["name"]).to_owned()),
        );
    }
    Ok(names)
}

fn summary(names: &[String]) -> String {
    if (1..=3).contains(&names.len()) {
        names.join(", ")
    } else {
        format!("{} tools", names.len())
    }
}
