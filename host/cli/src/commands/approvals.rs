//! `toolbay approvals`

use anyhow::Result;
use clap::{Args, Subcommand};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::client::{Client, segment};
use crate::output::{Table, cell, print_data, print_text, text};

const TABLE: Table = Table {
    rows: "approvals",
    columns: &[
        "id",
        "state",
        "user",
        "project",
        "tool",
        "rule",
        "createdAt",
    ],
    when_empty: "No such approvals.",
};
const SHOWN: [&str; 11] = [
    "id",
    "state",
    "user",
    "project",
    "tool",
    "via",
    "rule",
    "reason",
    "expiresAt",
    "decidedBy",
    "note",
];

#[derive(Subcommand)]
pub enum Command {
    /// Those that you asked for or may decide, newest first
    List {
        #[arg(long, default_value = "pending", value_parser = ["pending", "approved", "rejected", "asking", "used", "expired", "all"])]
        state: String,
    },
    /// One call, with its arguments
    Show { id: String },
    /// Let its caller make it once
    Approve(Decision),
    /// Refuse it until it expires
    Reject(Decision),
}

#[derive(Args)]
pub struct Decision {
    id: String,
    /// For the audit log. A caller who is rejected is told it
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
}

/// As text, so that an approver reads the very digits that would be sent.
#[derive(Deserialize)]
struct Arguments {
    arguments: Box<RawValue>,
}

impl Command {
    pub async fn run(self, client: &Client) -> Result<()> {
        match self {
            Self::List { state } => {
                list(client, Some(state.as_str()).filter(|state| *state != "all")).await
            }
            Self::Show { id } => show(client, &id).await,
            Self::Approve(decision) => decision.send(client, "approve").await,
            Self::Reject(decision) => decision.send(client, "reject").await,
        }
    }
}

async fn list(client: &Client, state: Option<&str>) -> Result<()> {
    let approvals = client
        .get_all("/approvals", &[("state", state)], "approvals")
        .await?;
    client.print_table(&approvals, TABLE)
}

async fn show(client: &Client, id: &str) -> Result<()> {
    let reply = client
        .get_text(&format!("/approvals/{}", segment(id)))
        .await?;
    if client.wants_json {
        return print_data(reply);
    }
    let approval: Value = client.parse(&reply)?;
    for field in SHOWN.into_iter().filter(|field| !approval[field].is_null()) {
        print_text(format!("{field:<10} {}", cell(&approval, field)))?;
    }
    print_text(format!(
        "arguments  {}",
        client.parse::<Arguments>(&reply)?.arguments
    ))
}

impl Decision {
    async fn send(self, client: &Client, verb: &str) -> Result<()> {
        let decided = client
            .post(
                &format!("/approvals/{}/{verb}", segment(&self.id)),
                &json!({ "note": self.note }),
            )
            .await?;
        client.report(
            &decided,
            format!(
                "The call of {} by {} is {}.",
                text(&decided["tool"]),
                text(&decided["user"]),
                text(&decided["state"])
            ),
        )
    }
}
