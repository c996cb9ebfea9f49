//! `toolbay import`: the servers of an `mcp.json`, as installs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use serde_json::{Value, json};
use toolbay_model::{Origin, Slug};
use toolbay_registry::take_out_keys;

use super::servers::send_and_follow;
use crate::bridge::{TOKEN_VARIABLE, token_in_environment};
use crate::client::{Client, Seen};
use crate::install_name::InstallName;
use crate::mcp_file::{McpFile, Passwords, Program, Server, Target, Values};
use crate::output::{items, print_data, print_text, text};
use crate::secret;

#[derive(Args)]
pub struct Options {
    file: PathBuf,
    /// Show the plan, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// A server from npm that keeps nothing between calls, and so can run in the sandbox; repeat for more
    #[arg(long, value_name = "SERVER")]
    stateless: Vec<String>,
    /// An origin that a server may reach; repeat for more
    #[arg(long, value_name = "SERVER=ORIGIN")]
    allow: Vec<String>,
    /// Where `toolbay bridge` serves a server, with the token in TOOLBAY_BRIDGE_TOKEN; repeat for more
    #[arg(long, value_name = "SERVER=URL")]
    bridged: Vec<String>,
    #[command(flatten)]
    values: Values,
}

enum Step {
    Add {
        install: InstallName,
        request: Value,
        summary: String,
    },
    /// Nothing is wrong.
    Pass(String),
}

/// The values that repeated `SERVER=VALUE` options give to one server.
fn given_to<'a>(server: &'a str, options: &'a [String]) -> impl Iterator<Item = &'a str> {
    options
        .iter()
        .filter_map(move |option| option.strip_prefix(server)?.strip_prefix('='))
}

/// The headers, variables and arguments that hold more than a secret's name.
fn plain_settings<'a>(config: &'a Value, secrets: &BTreeMap<String, String>) -> Vec<&'a str> {
    let is_plain = |value: &Value| {
        let own = text(value).trim_start_matches("Bearer ");
        !secrets.keys().any(|name| own == format!("{{{name}}}"))
    };
    let named = ["headers", "env"]
        .into_iter()
        .filter_map(|part| config[part].as_object())
        .flatten();
    let names = named
        .filter(|(_, value)| is_plain(value))
        .map(|(name, _)| name.as_str());
    names
        .chain(
            items(&config["args"])
                .any(is_plain)
                .then_some("its arguments"),
        )
        .collect()
}

impl Options {
    /// Fails if any server is left out, after adding the others.
    pub async fn run(self, client: &Client) -> Result<ExitCode> {
        let file = McpFile::read(&self.file, &self.values, Passwords::AsNames)?;
        self.check_names(&file)?;
        let listed = client.get("/installs").await?;
        let mut steps = Vec::new();
        let mut ids = BTreeSet::new();
        for name in file.names() {
            let id = Slug::from_display_name(name, "server");
            let step = if items(&listed["installs"])
                .filter_map(InstallName::of_own)
                .any(|own| own == InstallName::new("mcp", id.as_str()))
            {
                Ok(Step::Pass(format!("mcp/{id} exists, and stays as it is")))
            } else {
                file.server(name)
                    .and_then(|server| self.step_for(name, &id, server))
            };
            let step = step.and_then(|step| {
                ensure!(
                    ids.insert(id.clone()),
                    "another of the file's servers is mcp/{id}: rename one of them"
                );
                Ok(step)
            });
            steps.push((name, step));
        }

        let say = |line: String| {
            if client.wants_json {
                Ok(())
            } else {
                print_text(line)
            }
        };
        let mut outcomes = Vec::new();
        for (name, step) in &steps {
            let (sign, state, detail) = match step {
                Ok(Step::Add { summary, .. }) => ('+', "planned", summary.clone()),
                Ok(Step::Pass(reason)) => ('=', "passed", reason.clone()),
                Err(error) => ('!', "left_out", format!("{error:#}")),
            };
            say(format!("{sign} {name}: {detail}"))?;
            outcomes.push(json!({ "name": name, "state": state, "detail": detail }));
        }
        for ((name, step), outcome) in steps.iter().zip(&mut outcomes).filter(|_| !self.dry_run) {
            let Ok(Step::Add {
                install, request, ..
            }) = step
            else {
                continue;
            };
            let is_new = [Seen::Nothing.header()];
            let (state, detail) =
                match send_and_follow(client, "PUT", &install.path(), &is_new, request).await {
                    Ok(added) => (
                        "added",
                        format!(
                            "added as {install}: {}, {} tools. {}",
                            text(&added["status"]),
                            added["toolCount"],
                            text(&added["reason"])
                        ),
                    ),
                    Err(error) => ("left_out", format!("left out: {error:#}")),
                };
            say(format!("{name} is {}", detail.trim_end()))?;
            *outcome = json!({ "name": name, "state": state, "detail": detail.trim_end() });
        }

        let left_out = outcomes
            .iter()
            .filter(|outcome| outcome["state"] == "left_out")
            .count();
        say(if self.dry_run {
            "Nothing was changed, as this is a dry run.".to_owned()
        } else {
            format!(
                "{left_out} of {} left out. New tools start off. The file is unchanged, and still holds any keys that it had.",
                outcomes.len()
            )
        })?;
        if client.wants_json {
            print_data(json!({ "servers": outcomes }))?;
        }
        Ok(if left_out == 0 {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        })
    }

    fn check_names(&self, file: &McpFile) -> Result<()> {
        for name in &self.stateless {
            ensure!(
                file.names().any(|known| known == name),
                "the file has no server {name:?}"
            );
        }
        for option in self.allow.iter().chain(&self.bridged) {
            ensure!(
                file.names()
                    .any(|name| given_to(name, std::slice::from_ref(option))
                        .next()
                        .is_some()),
                "{option:?} does not start with one of the file's servers and `=`"
            );
        }
        Ok(())
    }

    fn step_for(&self, name: &str, id: &Slug, server: Server) -> Result<Step> {
        if server.is_disabled {
            return Ok(Step::Pass("the file has it disabled".to_owned()));
        }
        let mut secrets = server.passwords;
        let (mut config, mut summary) = match (&server.target, given_to(name, &self.bridged).next())
        {
            (Target::Remote { .. }, Some(_)) => bail!("it has a URL, and needs no --bridged"),
            (Target::Remote { url, headers }, None) => (
                json!({ "url": url, "headers": headers }),
                format!(
                    "the remote at {}",
                    Origin::parse(url).ok().context("its `url` is not usable")?
                ),
            ),
            (Target::Program(_), Some(url)) => {
                let token = token_in_environment()
                    .with_context(|| format!("set {TOKEN_VARIABLE} to its bridge's token"))?;
                secrets = [(secret::DEFAULT_NAME.to_owned(), token)].into();
                (json!({ "url": url }), format!("the bridge at {url}"))
            }
            (Target::Program(program), None) => self.as_package(name, program)?,
        };

        take_out_keys(&mut config, &mut secrets);

        let allow: Vec<_> = given_to(name, &self.allow).collect();
        if !secrets.is_empty() {
            summary += &format!(
                "; moves {} into the store",
                Vec::from_iter(secrets.keys().map(String::as_str)).join(", ")
            );
        }
        let plain = plain_settings(&config, &secrets);
        if !plain.is_empty() {
            summary += &format!(
                "; keeps {} in its config, which members can read",
                plain.join(", ")
            );
        }
        if config.get("package").is_some() && allow.is_empty() {
            summary += &format!("; reaches nothing without --allow {name}=ORIGIN");
        }
        if !server.unread.is_empty() {
            summary += &format!("; does not take its {}", server.unread.join(", "));
        }
        let request = json!({ "config": config, "secrets": secrets, "allow": allow, "labels": { "name": name } });
        Ok(Step::Add {
            install: InstallName::new("mcp", id.as_str()),
            request,
            summary,
        })
    }

    fn as_package(&self, name: &str, program: &Program) -> Result<(Value, String)> {
        let bridge = format!(
            "run `toolbay bridge --from {} --server {name}`, and add --bridged {name}=URL",
            self.file.display()
        );
        let Some((package, args)) = program.npm_package() else {
            bail!(
                "`{}` here is no package from npm: {bridge}",
                program.command
            );
        };
        ensure!(
            self.stateless.iter().any(|stateless| stateless == name),
            "if {} keeps nothing between calls, add --stateless {name}. Otherwise {bridge}",
            package.name
        );
        ensure!(
            program.folder.is_none(),
            "it has a `cwd`, and the sandbox has none of your folders: {bridge}"
        );
        let summary = format!("the npm package {}, in the sandbox", package.name);
        Ok((
            json!({ "package": package, "stateless": true, "args": args, "env": program.env }),
            summary,
        ))
    }
}
