//! `plugin dev`: a whole plane on a throwaway data folder, so what works here works on a host.

use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};
use clap::{Args, Parser};
use serde_json::value::RawValue;
use tokio::sync::mpsc;
use toolbay_model::{Admin, MIB, Slug, ToolName};
use toolbay_plane::{ActivationChange, BuildRequest, Bundler, Call, Observation, Plane};

use super::explain_error;
use super::project::{self, Artifact, Project};
use crate::serve::{open_plane, stop_on_signal};
use crate::settings::Settings;

const POLL: Duration = Duration::from_millis(250);
const UNWATCHED: [&str; 3] = ["node_modules", "target", "Cargo.lock"];

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    project: project::Options,
}

struct Workbench {
    plane: Arc<Plane>,
    admin: Admin,
    bundler: Bundler,
    /// Of the build that is live.
    name: Option<Slug>,
}

/// Reads calls from standard input until it ends. The exit code is that of the last build or call.
pub async fn run(Options { project }: Options) -> Result<ExitCode> {
    let (data, cache, stopping) = (
        tempfile::tempdir()?,
        project::cache_folder()?,
        stop_on_signal()?,
    );
    let mut settings = Settings::try_parse_from(["toolbay", "--egress-allow", "127.0.0.0/8,::1"])?;
    (settings.store.data, settings.cache_dir) = (data.path().to_owned(), Some(cache.clone()));
    let plane = open_plane(&settings, ([127, 0, 0, 1], 0).into()).await?;
    let mut bench = Workbench {
        admin: plane.first_admin()?,
        plane,
        bundler: Bundler::new(cache),
        name: None,
    };

    let work = async {
        let (mut lines, mut files, mut last_call) =
            (read_lines(), modification_times(&project.path), None);
        let mut succeeded = report(bench.rebuild(&project).await);
        if std::io::stdin().is_terminal() {
            println!(
                "Type a tool and its arguments, such as: greet {{\"name\": \"world\"}}. Saving a file repeats the last call."
            );
        }
        loop {
            match tokio::time::timeout(POLL, lines.recv()).await {
                Ok(None) => return succeeded,
                Ok(Some(line)) => succeeded = report(bench.call(last_call.insert(line)).await),
                Err(_) if files != modification_times(&project.path) => {
                    files = modification_times(&project.path);
                    succeeded = report(bench.rebuild(&project).await);
                    if let Some(line) = last_call.as_ref().filter(|_| succeeded) {
                        succeeded = report(bench.call(line).await);
                    }
                }
                Err(_) => {}
            }
        }
    };
    let succeeded = stopping.run_until_cancelled(work).await.unwrap_or(true);
    Ok(if succeeded {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn report(outcome: Result<()>) -> bool {
    outcome
        .inspect_err(|error| println!("error: {error:#}"))
        .is_ok()
}

fn read_lines() -> mpsc::Receiver<String> {
    let (sender, lines) = mpsc::channel(1);
    let typed = || {
        std::io::stdin()
            .lines()
            .map_while(Result::ok)
            .filter(|line| !line.trim().is_empty())
    };
    std::thread::spawn(move || typed().try_for_each(|line| sender.blocking_send(line)));
    lines
}

fn modification_times(root: &Path) -> BTreeMap<PathBuf, SystemTime> {
    let (mut times, mut pending) = (BTreeMap::new(), vec![root.to_owned()]);
    while let Some(path) = pending.pop() {
        let Ok(entries) = std::fs::read_dir(&path) else {
            times.extend(
                path.metadata()
                    .and_then(|file| file.modified())
                    .map(|time| (path, time)),
            );
            continue;
        };
        let is_watched = |name: &str| !name.starts_with('.') && !UNWATCHED.contains(&name);
        let watched = entries
            .flatten()
            .filter(|entry| is_watched(&entry.file_name().to_string_lossy()));
        pending.extend(
            watched
                .map(|entry| entry.path())
                .filter(|path| !(path.is_symlink() && path.is_dir())),
        );
    }
    times
}

impl Workbench {
    async fn rebuild(&mut self, options: &project::Options) -> Result<()> {
        let (started, project) = (Instant::now(), Project::read(options)?);
        let settings = serde_json::from_str(&project.settings.to_string())
            .context("the plugin's settings are malformed")?;
        let built = match project.build(&self.bundler).await? {
            Artifact::Component(component) => {
                self.plane
                    .upload_plugin(&self.admin, &project.name, component, settings)
                    .await
            }
            Artifact::Script(code) => {
                let request = BuildRequest {
                    name: project.name.to_string(),
                    files: [("index.js".to_owned(), code)].into(),
                    ..BuildRequest::default()
                };
                self.plane
                    .build_plugin(&self.admin, request, settings)
                    .await
            }
        };
        let report = built.map_err(explain_error)?.report;
        let names: Vec<_> = report.tools.iter().map(ToolName::to_string).collect();
        for names in names.chunks(256) {
            self.plane
                .change_activation(
                    &self.admin,
                    ActivationChange {
                        activate: Some(names.to_vec()),
                        ..ActivationChange::default()
                    },
                )
                .await?;
        }
        println!(
            "built in {:.1} s: {}",
            started.elapsed().as_secs_f64(),
            names.join(", ")
        );
        report
            .withheld
            .iter()
            .for_each(|tool| println!("warning: `{}` is withheld: {}", tool.name, tool.reason));
        report.install.missing_grants().iter().for_each(|grant| {
            println!("warning: it asks for {grant}, which `allow` or `tools` must name")
        });
        self.name = Some(project.name);
        Ok(())
    }

    /// `line` is a tool, with or without the plugin's prefix, and then its arguments.
    async fn call(&self, line: &str) -> Result<()> {
        let plugin = self.name.as_ref().context("no build has succeeded yet")?;
        let (tool, arguments) = line
            .trim()
            .split_once(char::is_whitespace)
            .unwrap_or((line.trim(), "{}"));
        let arguments: &RawValue =
            serde_json::from_str(arguments).context("the arguments are not valid JSON")?;
        let is_listed = self.plane.toolbox(&self.admin).await?.get(tool).is_some();
        let name = if is_listed {
            tool.to_owned()
        } else {
            ToolName::listed(plugin, tool).to_string()
        };
        let mut call = Call::new(
            (*self.admin).clone(),
            "dev".into(),
            name,
            Some(arguments.get().to_owned()),
        );
        let ((observer, mut observations), (reporter, mut reports)) =
            (mpsc::unbounded_channel(), mpsc::channel(64));
        (call.observer, call.progress) = (Some(observer), Some(reporter));
        let show = async {
            loop {
                tokio::select! {
                    Some(observation) = observations.recv() => println!("{}", describe(observation)),
                    Some(report) = reports.recv() => println!("[progress] {} {}", report.progress, report.message.unwrap_or_default()),
                    else => return,
                }
            }
        };
        println!("{}", tokio::join!(self.plane.call(call), show).0?.value);
        Ok(())
    }
}

fn describe(observation: Observation) -> String {
    match observation {
        Observation::Log { level, text } => format!("[{level}] {text}"),
        Observation::Usage(usage) => format!(
            "[usage] {:.3} ms of {} ms, {:.1} MiB of {} MiB",
            usage.time.as_secs_f64() * 1000.0,
            usage.time_limit.as_millis(),
            usage.memory_bytes as f64 / MIB as f64,
            usage.memory_limit_bytes / MIB,
        ),
    }
}
