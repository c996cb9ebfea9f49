//! Making, listing and revoking API keys.

use std::time::Duration;

use anyhow::Result;
use clap::Subcommand;
use serde_json::{Value, json};
use toolbay_model::time;

use super::client::{Client, escaped, query};
use super::output::text;

#[derive(Subcommand)]
pub enum Command {
    /// The org's keys
    List {
        /// Another org's, for a SuperAdmin
        #[arg(long)]
        org: Option<String>,
    },
    /// Make a key, and print it this once. With --project, it is bound to that project
    Create {
        /// Whom the audit log is to name
        user: String,
        #[arg(long, default_value = "member", value_parser = ["member", "admin", "superadmin"])]
        role: String,
        /// In another org, for a SuperAdmin
        #[arg(long)]
        org: Option<String>,
        /// Such as 12h or 90days
        #[arg(long, value_parser = humantime::parse_duration, value_name = "TIME")]
        expires_in: Option<Duration>,
    },
    /// Revoke a key by its id
    Revoke { id: String },
}

impl Command {
    pub async fn run(self, client: &Client) -> Result<()> {
        match self {
            Self::List { org } => {
                let reply = client
                    .get(&query("/keys", &[("org", org.as_deref())]))
                    .await?;
                client.table(
                    &reply,
                    "keys",
                    &["id", "user", "role", "project", "createdAt", "expiresAt"],
                    "No keys. Make one with `toolbay keys create`.",
                )
            }
            Self::Create {
                user,
                role,
                org,
                expires_in,
            } => {
                let expires_at =
                    expires_in.map(|lifetime| time::to_seconds(time::ms_from_now(lifetime)));
                let made = client.change("POST", "/keys", json!({ "user": user, "role": role, "org": org, "project": client.project, "expiresAt": expires_at })).await?;
                client.report(&made, text(&made["key"]))
            }
            Self::Revoke { id } => {
                client
                    .change("DELETE", &format!("/keys/{}", escaped(&id)), Value::Null)
                    .await?;
                client.report(&json!({ "revoked": id }), format!("Revoked {id}"))
            }
        }
    }
}
