//! `toolbay apply`: plans the difference between a file and a host as steps, and takes them.

mod difference;
mod install;
mod step;
mod terms;

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use serde_json::json;

use self::step::Step;
use crate::client::Client;
use crate::input::read_text;
use crate::output::print_text;
use crate::setup::Setup;

#[derive(Args)]
pub struct Options {
    /// The file, in YAML or JSON, or - for standard input
    #[arg(long, short)]
    file: PathBuf,
    /// Only show the difference
    #[arg(long)]
    dry_run: bool,
    /// Also delete what the file's sections leave out
    #[arg(long)]
    prune: bool,
    /// Send every secret, and not only those that the host lacks. Their values cannot be compared
    #[arg(long)]
    resend_secrets: bool,
}

impl Options {
    pub async fn run(self, client: &Client) -> Result<()> {
        let text = read_text(&self.file)?;
        let wanted = Setup::parse(&text)
            .with_context(|| format!("{} is not usable", self.file.display()))?;
        let mut steps = install::plan_all(client, &wanted, &self).await?;
        let mut term_steps = terms::plan(client, &wanted, self.prune).await?;
        self.take_all(client, &mut steps).await?;
        // Deleting an install takes its prices and its activation with it.
        if !self.dry_run && !steps.is_empty() {
            term_steps = terms::plan(client, &wanted, self.prune).await?;
        }
        self.take_all(client, &mut term_steps).await?;
        steps.extend(term_steps);

        let conclusion = if steps.is_empty() {
            "Nothing to change."
        } else if self.dry_run {
            "Nothing was changed, as this is a dry run."
        } else {
            "Applied."
        };
        client.report(
            &json!({ "changes": steps, "applied": !self.dry_run }),
            conclusion,
        )
    }

    async fn take_all(&self, client: &Client, steps: &mut [Step]) -> Result<()> {
        // All secrets are read first, so that a missing one leaves the host as it was.
        if !self.dry_run {
            for step in steps.iter_mut() {
                step.read_secrets()?;
            }
        }
        for step in steps {
            if !client.wants_json {
                // A reader that has gone is no reason to stop halfway.
                drop(print_text(step.to_string()));
            }
            if !self.dry_run {
                step.take(client).await.with_context(|| {
                    format!(
                        "stopped at `{}`, with the steps before it done",
                        step.summary
                    )
                })?;
            }
        }
        Ok(())
    }
}
