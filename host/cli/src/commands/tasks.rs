//! `toolbay tasks`

use anyhow::{Context, Result};
use clap::Subcommand;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::client::{Body, Client, segment};
use crate::output::{Table, print_data, text};

const TABLE: Table = Table {
    rows: "tasks",
    columns: &["id", "name", "status", "createdAt", "message"],
    when_empty: "You have no tasks.",
};

#[derive(Subcommand)]
pub enum Command {
    /// Call a tool without waiting for it, and print the task's id
    Start {
        name: String,
        /// A JSON object
        #[arg(default_value = "{}")]
        arguments: String,
    },
    /// Your own tasks, oldest first
    List,
    /// A task, with its open questions or its result
    Show { id: String },
    /// Answer a task's question
    Answer {
        id: String,
        /// Its key among the task's `inputRequests`
        question: String,
        /// MCP's result, such as '{"action": "accept", "content": {"seat": "12A"}}'
        answer: String,
    },
    /// Stop a task. What it has done stays done
    Cancel { id: String },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct TaskRequest {
    name: String,
    arguments: Box<RawValue>,
    client_capabilities: Value,
}

impl Command {
    pub async fn run(self, client: &Client) -> Result<()> {
        match self {
            Self::Start { name, arguments } => {
                let arguments =
                    RawValue::from_string(arguments).context("the arguments are not JSON")?;
                let request = TaskRequest {
                    name,
                    arguments,
                    client_capabilities: json!({ "elicitation": { "form": {}, "url": {} } }),
                };
                let reply = client
                    .send(
                        "POST",
                        "/tasks",
                        &[],
                        Body::Json(serde_json::to_string(&request)?),
                    )
                    .await?;
                let task: Value = client.parse(&reply)?;
                client.report(&task, text(&task["id"]))
            }
            Self::List => list(client).await,
            Self::Show { id } => {
                print_data(client.get_text(&format!("/tasks/{}", segment(&id))).await?)
            }
            Self::Answer {
                id,
                question,
                answer,
            } => {
                let answer: Value =
                    serde_json::from_str(&answer).context("the answer is not JSON")?;
                change(
                    client,
                    &id,
                    "answers",
                    &json!({ "inputResponses": { question: answer } }),
                )
                .await
            }
            Self::Cancel { id } => change(client, &id, "cancel", &json!({})).await,
        }
    }
}

async fn list(client: &Client) -> Result<()> {
    client.print_table(&client.get_all("/tasks", &[], "tasks").await?, TABLE)
}

async fn change(client: &Client, id: &str, action: &str, body: &Value) -> Result<()> {
    let task = client
        .post(&format!("/tasks/{}/{action}", segment(id)), body)
        .await?;
    client.report(
        &task,
        format!(
            "The task of {} is now {}.",
            text(&task["name"]),
            text(&task["status"])
        ),
    )
}
