//! `toolbay apply`: reads an org file and its secrets, has the host apply them, and shows the plan.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::{Value, json};
use toolbay_model::org_file::{OrgFile, Plan, SecretEntry, SecretPlace};

use crate::client::Client;
use crate::input::read_text;
use crate::{org_file, secret};

#[derive(Args)]
pub struct Options {
    /// The file, in YAML or JSON, or - for standard input
    #[arg(long, short)]
    file: PathBuf,
    /// Run every check and show the difference, but change nothing
    #[arg(long)]
    dry_run: bool,
    /// Also delete what the file's sections leave out
    #[arg(long)]
    prune: bool,
}

impl Options {
    pub async fn run(self, client: &Client) -> Result<()> {
        let text = read_text(&self.file)?;
        let file = org_file::parse(&text)
            .with_context(|| format!("{} is not usable", self.file.display()))?;
        let mut request = json!(file);
        request["prune"] = self.prune.into();
        request["dryRun"] = self.dry_run.into();
        let not_compared = put_in_secrets(&file, &mut request)?;

        let mut plan: Plan = serde_json::from_value(client.post("/apply", &request).await?)?;
        plan.warnings.extend(not_compared);
        for warning in &plan.warnings {
            eprintln!("warning: {warning}");
        }
        client.report(&json!(plan), shown(&plan))
    }
}

/// One that is not there stays a reference, for which the host keeps its value or refuses. Gives a warning for each.
fn put_in_secrets(file: &OrgFile, request: &mut Value) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    for (install, entry) in file.installs.iter().flatten() {
        for (name, secret) in &entry.secrets {
            let SecretEntry::Place(place) = secret else {
                continue;
            };
            let label = format!("{name} of {install}");
            let Some(value) = secret::read_if_present(place, &label)? else {
                warnings.push(format!(
                    "{place} gave no value, so the secret {label} stays as it is stored"
                ));
                continue;
            };
            ensure!(
                SecretPlace::parse(&value).is_none(),
                "the secret {label} reads like a reference to one: store it with `toolbay installs secret`, and leave {place} unset"
            );
            request["installs"][install]["secrets"][name.as_str()] = value.into();
        }
    }
    Ok(warnings)
}

fn shown(plan: &Plan) -> String {
    let mut text = String::new();
    for change in &plan.changes {
        text += &format!("{}\n", change.summary);
        for line in &change.details {
            text += &format!("    {line}\n");
        }
    }
    text += if plan.changes.is_empty() {
        "Nothing to change."
    } else if plan.applied {
        "Applied."
    } else {
        "Nothing was changed, as this is a dry run."
    };
    text
}
