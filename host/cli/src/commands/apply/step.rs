//! One step of an apply.

use std::fmt;

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;
use toolbay_model::ProjectId;

use super::install::InstallChange;
use crate::client::Client;
use crate::commands::activation::{Switch, listed_names};

#[derive(Serialize)]
pub struct Step {
    /// Starts with `+`, `~` or `-`.
    pub summary: String,
    pub details: Vec<String>,
    #[serde(skip)]
    pub action: Action,
}

pub enum Action {
    Put {
        path: String,
        body: Value,
    },
    Delete {
        path: String,
    },
    Switch {
        project: ProjectId,
        switch: Switch,
        names: Vec<String>,
    },
    Install(Box<InstallChange>),
}

impl Step {
    pub fn deleting(summary: String, path: String) -> Self {
        Self {
            summary,
            details: Vec::new(),
            action: Action::Delete { path },
        }
    }

    pub fn read_secrets(&mut self) -> Result<()> {
        match &mut self.action {
            Action::Install(change) => change.read_secrets(),
            _ => Ok(()),
        }
    }

    pub async fn take(&self, client: &Client) -> Result<()> {
        match &self.action {
            Action::Put { path, body } => client.put(path, body).await.map(drop),
            Action::Delete { path } => client.delete(path).await.map(drop),
            Action::Install(change) => change.send(client).await,
            Action::Switch {
                project,
                switch,
                names,
            } => {
                let names = match switch {
                    Switch::On { pin: Some(true) } => only_listed(client, names).await?,
                    _ => names.clone(),
                };
                switch.send(client, Some(project.as_str()), &names).await
            }
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.summary)?;
        for line in &self.details {
            write!(formatter, "\n    {line}")?;
        }
        Ok(())
    }
}

/// A pin on a name that nothing offers would match no tool that came later.
async fn only_listed(client: &Client, names: &[String]) -> Result<Vec<String>> {
    let listed = listed_names(client).await?;
    let mut kept = Vec::new();
    for name in names {
        if listed.contains(name) {
            kept.push(name.clone());
        } else {
            eprintln!("warning: nothing offers {name} yet, so it is left for the next apply");
        }
    }
    Ok(kept)
}
