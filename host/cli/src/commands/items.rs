//! `toolbay prompts` and `toolbay resources`

use std::io::{IsTerminal, Write};

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use clap::Subcommand;
use serde_json::{Value, json};

use crate::client::Client;
use crate::output::{Table, items, print_data, print_text, text};

/// Where everything but tools is listed.
pub const LISTS: [&str; 3] = ["/prompts", "/resources", "/resources/templates"];

#[derive(Subcommand)]
pub enum Prompts {
    /// Every prompt, on or off
    List,
    /// Print a prompt's messages
    Get {
        name: String,
        /// As NAME=TEXT
        arguments: Vec<String>,
    },
}

#[derive(Subcommand)]
pub enum Resources {
    /// Every resource and template, on or off
    List,
    /// Print a resource
    Read {
        uri: String,
        /// Whose it is, where several installs have that URI
        #[arg(long, value_name = "NAME")]
        authority: Option<String>,
    },
}

impl Prompts {
    pub async fn run(self, client: &Client) -> Result<()> {
        let Self::Get { name, arguments } = self else {
            let table = Table {
                rows: "items",
                columns: &["name", "activated", "takes", "description"],
                when_empty: "No install offers a prompt.",
            };
            let mut listed = client.get("/prompts").await?;
            for prompt in listed["items"]
                .as_array_mut()
                .into_iter()
                .flatten()
                .filter(|_| !client.wants_json)
            {
                prompt["takes"] = items(&prompt["arguments"])
                    .map(|argument| argument["name"].clone())
                    .collect();
            }
            return client.print_table(&listed, table);
        };
        let mut given = serde_json::Map::new();
        for argument in &arguments {
            let (name, value) = argument
                .split_once('=')
                .with_context(|| format!("{argument:?} is not NAME=TEXT"))?;
            ensure!(
                given.insert(name.to_owned(), value.into()).is_none(),
                "{name:?} is given twice"
            );
        }
        let reply = client
            .post("/prompts/get", &json!({ "name": name, "arguments": given }))
            .await?;
        if client.wants_json {
            return print_data(reply);
        }
        for message in members_in(&reply, "messages")? {
            let content = &message["content"];
            let shown = content["text"]
                .as_str()
                .map_or_else(|| content.to_string(), str::to_owned);
            print_text(format!("{}: {shown}", text(&message["role"])))?;
        }
        Ok(())
    }
}

impl Resources {
    pub async fn run(self, client: &Client) -> Result<()> {
        let Self::Read { uri, authority } = self else {
            return list_resources(client).await;
        };
        let reply = client
            .post(
                "/resources/read",
                &json!({ "uri": uri, "authority": authority }),
            )
            .await?;
        if client.wants_json {
            return print_data(reply);
        }
        for content in members_in(&reply, "contents")? {
            let Some(blob) = content["blob"].as_str() else {
                print_text(text(&content["text"]))?;
                continue;
            };
            let mut output = std::io::stdout();
            ensure!(
                !output.is_terminal(),
                "the resource is not text: send the output to a file"
            );
            output.write_all(
                &BASE64_STANDARD
                    .decode(blob)
                    .context("the resource's `blob` is not base64")?,
            )?;
        }
        Ok(())
    }
}

/// The prompts, resources and templates of one install.
pub async fn names_of_items(client: &Client, source: &str, install: &str) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for list in LISTS {
        let listed = client.get(list).await?;
        let own = items(&listed["items"])
            .filter(|item| item["source"] == source && item["install"] == install);
        names.extend(own.map(|item| text(&item["name"]).to_owned()));
    }
    Ok(names)
}

async fn list_resources(client: &Client) -> Result<()> {
    let mut rows = Vec::new();
    for list in ["/resources", "/resources/templates"] {
        rows.extend(items(&client.get(list).await?["items"]).cloned());
    }
    for template in rows
        .iter_mut()
        .filter(|row| !client.wants_json && row["uri"].is_null())
    {
        template["uri"] = template["uriTemplate"].clone();
    }
    let table = Table {
        rows: "items",
        columns: &["name", "activated", "authority", "uri", "mimeType"],
        when_empty: "No install offers a resource.",
    };
    client.print_table(&json!({ "items": rows }), table)
}

fn members_in<'a>(reply: &'a Value, member: &str) -> Result<&'a Vec<Value>> {
    match reply["result"][member].as_array() {
        Some(found) => Ok(found),
        None => bail!("the answer has no `{member}`: see all of it with --json"),
    }
}
