//! Listing, switching and calling tools.

use std::collections::BTreeSet;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};
use globset::Glob;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use toolbay_model::json as json_text;

use super::client::{Client, PROJECT_HEADER, query, with_progress};
use super::output::{emit, items, say, text};

const NAMES_IN_A_CHANGE: usize = 256;
const COLUMNS: [&str; 4] = ["name", "source", "activated", "description"];

#[derive(Subcommand)]
pub enum Command {
    /// Every tool, by name
    List {
        /// Only this source's, such as `mcp`
        #[arg(long)]
        source: Option<String>,
        /// Only those that are switched on
        #[arg(long)]
        activated: bool,
    },
    /// The tools that best match some words
    Search {
        #[arg(required = true)]
        words: Vec<String>,
        /// How many
        #[arg(long, default_value = "10")]
        limit: String,
    },
    /// One tool, with its schema
    Show { name: String },
    /// The pinned tools that have changed, as they were and as they are
    Changes,
}

#[derive(Args)]
pub struct Names {
    /// Names, or quoted globs such as 'github_*'
    #[arg(required = true)]
    names: Vec<String>,
}

#[derive(Args)]
pub struct Activation {
    #[command(flatten)]
    names: Names,
    /// Approve them only as they are now
    #[arg(long)]
    pin: bool,
}

#[derive(Args)]
pub struct Call {
    name: String,
    /// A JSON object, or - to read one from standard input
    #[arg(default_value = "{}")]
    arguments: String,
    /// A repeat with the same key gives the first result
    #[arg(long, value_name = "TEXT")]
    idempotency_key: Option<String>,
}

impl Command {
    pub async fn run(self, client: &Client) -> Result<()> {
        match self {
            Self::List { source, activated } => {
                let reply = client
                    .get(&query(
                        "",
                        &[
                            ("source", source.as_deref()),
                            ("activated", activated.then_some("1")),
                        ],
                    ))
                    .await?;
                items(&reply["incomplete"]).for_each(|name| {
                    eprintln!(
                        "warning: the latest listing of {name} failed: see `toolbay installs list`"
                    )
                });
                client.table(
                    &reply,
                    "tools",
                    &COLUMNS,
                    "No tools. Add some with `toolbay servers add`, or switch some on.",
                )
            }
            Self::Search { words, limit } => {
                let reply = client
                    .get(&query(
                        "",
                        &[("q", Some(&words.join(" "))), ("limit", Some(&limit))],
                    ))
                    .await?;
                client.table(&reply, "tools", &COLUMNS, "No tool has any of those words.")
            }
            Self::Show { name } => {
                let reply = client
                    .get(&query("", &[("q", Some(&name)), ("limit", Some("1"))]))
                    .await?;
                let tool = items(&reply["tools"]).find(|tool| tool["name"] == name);
                client.whole(tool.with_context(|| {
                    format!("no tool is named {name:?}: try `toolbay tools search`")
                })?)
            }
            Self::Changes => client.whole(&client.get("/activation/changes").await?),
        }
    }
}

/// `verb` is `activate` or `deactivate`.
pub async fn switch(
    client: &Client,
    project: Option<&str>,
    verb: &str,
    names: &[impl AsRef<str>],
    pin: Option<bool>,
) -> Result<()> {
    let headers = Vec::from_iter(project.map(|project| (PROJECT_HEADER, project)));
    for (number, batch) in names.chunks(NAMES_IN_A_CHANGE).enumerate() {
        let body = json!({ verb: batch.iter().map(AsRef::as_ref).collect::<Vec<_>>(), "pin": pin })
            .to_string();
        let sent = client
            .send("PUT", "/activation", &headers, body.into())
            .await;
        sent.map_err(|error| {
            if number == 0 {
                error
            } else {
                error.context(format!(
                    "only the first {} names were changed",
                    number * NAMES_IN_A_CHANGE
                ))
            }
        })?;
    }
    Ok(())
}

impl Names {
    /// A glob has to match, and a plain name need not.
    async fn among(&self, client: &Client, also: &Value) -> Result<Vec<String>> {
        let (listed, mut names) = (client.get("").await?, BTreeSet::new());
        let known: BTreeSet<_> = items(&listed["tools"])
            .map(|tool| &tool["name"])
            .chain(items(also))
            .map(text)
            .collect();
        for given in &self.names {
            if given.contains(['*', '?', '[', '{']) {
                let glob = Glob::new(given)?.compile_matcher();
                let matches: Vec<_> = known
                    .iter()
                    .filter(|name| glob.is_match(name))
                    .map(|name| (*name).to_owned())
                    .collect();
                ensure!(!matches.is_empty(), "no tool matches {given:?}");
                names.extend(matches);
            } else if names.insert(given.clone()) && !known.contains(given.as_str()) {
                eprintln!("warning: nothing offers {given:?} yet");
            }
        }
        Ok(names.into_iter().collect())
    }

    pub async fn deactivate(self, client: &Client) -> Result<()> {
        let names = self
            .among(client, &client.get("/activation").await?["enabled"])
            .await?;
        switch(client, None, "deactivate", &names, None).await?;
        client.report(
            &json!({ "deactivated": names }),
            format!("Switched off {}", counted(&names)),
        )
    }
}

impl Activation {
    pub async fn run(self, client: &Client) -> Result<()> {
        let mut names = self.names.among(client, &Value::Null).await?;
        for changed in items(&client.get("/activation/changes").await?["changes"])
            .map(|change| text(&change["name"]))
        {
            if let Some(index) = names
                .iter()
                .position(|name| name == changed && !self.names.names.contains(name))
            {
                eprintln!(
                    "warning: {} has changed since it was pinned: see `toolbay tools changes`, and activate it by name",
                    names.remove(index)
                );
            }
        }
        switch(client, None, "activate", &names, self.pin.then_some(true)).await?;
        client.report(
            &json!({ "activated": names }),
            format!("Switched on {}", counted(&names)),
        )
    }
}

fn counted(names: &[String]) -> String {
    if names.len() <= 3 {
        names.join(", ")
    } else {
        format!("{} tools", names.len())
    }
}

impl Call {
    /// Fails too when the tool ran and reports an error.
    pub async fn run(self, client: &Client) -> Result<ExitCode> {
        #[derive(Deserialize)]
        struct Reply {
            result: Box<RawValue>,
        }
        let arguments = if self.arguments == "-" {
            super::read_text("-".as_ref())?
        } else {
            self.arguments
        };
        let arguments: &RawValue =
            serde_json::from_str(&arguments).context("the arguments are not JSON")?;
        let body = json_text::object(|body| {
            _ = body
                .string("name", &self.name)
                .raw("arguments", arguments.get())
        });
        let headers = Vec::from_iter(
            self.idempotency_key
                .as_deref()
                .map(|key| ("idempotency-key", key)),
        );
        let reply = with_progress(
            client.send("POST", "/call", &headers, body.into()),
            async || format!("Calling {}", self.name),
        )
        .await?;
        let Reply { result } = client.parse(&reply)?;
        let parsed: Value = serde_json::from_str(result.get()).unwrap_or_default();
        match parsed["content"].as_array().filter(|blocks| {
            !blocks.is_empty() && blocks.iter().all(|block| block["type"] == "text")
        }) {
            _ if client.wants_json => emit(reply)?,
            Some(blocks) => blocks
                .iter()
                .try_for_each(|block| say(text(&block["text"])))?,
            None => emit(result)?,
        }
        let is_refused = parsed.get("body").is_some()
            && parsed["status"]
                .as_u64()
                .is_some_and(|status| status >= 300);
        if parsed["isError"] == true
            || (parsed["ok"] == false && parsed.get("statusCode").is_some())
            || is_refused
        {
            eprintln!("error: the tool ran, and reports a failure");
            return Ok(ExitCode::FAILURE);
        }
        Ok(ExitCode::SUCCESS)
    }
}
