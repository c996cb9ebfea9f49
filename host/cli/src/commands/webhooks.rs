//! `toolbay webhooks`

use anyhow::{Context, Result, ensure};
use clap::Subcommand;
use serde_json::json;
use toolbay_model::org_file::SecretPlace;

use crate::client::{Body, Client, segment};
use crate::output::{Table, text};
use crate::secret;

const TABLE: Table = Table {
    rows: "webhooks",
    columns: &[
        "name",
        "url",
        "waiting",
        "dropped",
        "deliveredAt",
        "lastError",
    ],
    when_empty: "There are none. Make one with `toolbay webhooks set`.",
};

#[derive(Subcommand)]
pub enum Command {
    /// Each one, and how its deliveries are going
    List,
    /// Make or replace one. A new one with no --secret gets one, which is printed this once
    Set {
        name: String,
        #[arg(value_name = "URL")]
        receiver: String,
        /// install.failed, install.recovered, pin.changed, budget.nearly_spent or approval.requested; repeat for more [default: all]
        #[arg(long = "event", value_name = "EVENT")]
        events: Vec<String>,
        /// Where its signing secret is: prompt, env:VARIABLE or file:PATH
        #[arg(long, value_name = "PLACE")]
        secret: Option<String>,
    },
    /// Send it a signed event of the type webhook.test
    Test { name: String },
    /// Delete it, with the events that wait for it
    Delete { name: String },
}

impl Command {
    pub async fn run(self, client: &Client) -> Result<()> {
        let path = |name: &str| format!("/webhooks/{}", segment(name));
        match self {
            Self::List => client.print_table(&client.get("/webhooks").await?, TABLE),
            Self::Set {
                name,
                receiver,
                events,
                secret,
            } => {
                let mut request = json!({ "url": receiver, "secret": secret.as_deref().map(read_secret).transpose()? });
                if !events.is_empty() {
                    request["events"] = events.into();
                }
                let stored = client.put(&path(&name), &request).await?;
                client.report(&stored, stored["secret"].as_str().unwrap_or("Stored"))
            }
            Self::Test { name } => {
                let test = client
                    .change("POST", &format!("{}/test", path(&name)), Body::Empty)
                    .await?;
                ensure!(
                    test["delivered"] == true,
                    "{name} did not take the event: {}",
                    text(&test["cause"])
                );
                client.report(&test, "Delivered")
            }
            Self::Delete { name } => {
                client.delete(&path(&name)).await?;
                client.report(&json!({ "deleted": name }), format!("Deleted {name}"))
            }
        }
    }
}

fn read_secret(place: &str) -> Result<String> {
    let place = SecretPlace::parse(place).context(SecretPlace::EXPECTED)?;
    secret::read_if_present(&place, "of the webhook")?
        .with_context(|| format!("{place} gave no value"))
}
