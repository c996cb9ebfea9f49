//! A whole host on a throwaway data folder, so that what works here works on a real one.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result};
use clap::Parser;
use serde_json::value::RawValue;
use tokio::sync::mpsc;
use toolbay_calls::{Call, Observation, Progress};
use toolbay_model::{Admin, MIB, Slug, ToolName};
use toolbay_policy::ActivationChange;
use toolbay_registry::{BuildRequest, Built, Bundler, PluginSettings};
use toolbay_server::Services;
use toolbay_server::settings::Settings;

use super::explain_error;
use super::project::{self, Artifact, Project};
use crate::assets;
use crate::commands::activation::NAMES_IN_A_CHANGE;

const PROGRESS_BACKLOG: usize = 64;

pub struct Workbench {
    services: Services,
    admin: Admin,
    bundler: Bundler,
    /// The name of the build that is live.
    plugin: Option<Slug>,
}

impl Workbench {
    pub async fn open(data_folder: &Path) -> Result<Self> {
        let mut settings =
            Settings::try_parse_from(["toolbay", "--egress-allow", "127.0.0.0/8,::1"])?;
        settings.store.data = data_folder.to_owned();
        settings.cache_dir = Some(project::cache_folder()?);
        let no_listener = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
        Ok(Self {
            services: Services::start(&settings, assets::all()?, no_listener).await?,
            admin: toolbay_auth::first_admin()?,
            bundler: project::bundler()?,
            plugin: None,
        })
    }

    /// Builds the project, and switches all of its tools on.
    pub async fn rebuild(&mut self, options: &project::Options) -> Result<()> {
        let started = Instant::now();
        let project = Project::read(options)?;
        let report = self.install(&project).await?.report;
        let names: Vec<String> = report.tools.iter().map(ToolName::to_string).collect();
        for batch in names.chunks(NAMES_IN_A_CHANGE) {
            let change = ActivationChange {
                activate: Some(batch.to_vec()),
                ..ActivationChange::default()
            };
            self.services
                .activations
                .change(&self.admin, change)
                .await?;
        }

        println!(
            "built in {:.1} s: {}",
            started.elapsed().as_secs_f64(),
            names.join(", ")
        );
        for tool in &report.withheld {
            println!("warning: `{}` is withheld: {}", tool.name, tool.reason);
        }
        for grant in report.install.missing_grants() {
            println!("warning: it asks for {grant}, which `allow` or `tools` must name");
        }
        self.plugin = Some(project.name);
        Ok(())
    }

    async fn install(&self, project: &Project) -> Result<Built> {
        // Through JSON text, as a host would read them.
        let settings: PluginSettings =
            serde_json::from_str(&serde_json::to_string(&project.settings)?)
                .context("the plugin's settings are malformed")?;
        let plugins = &self.services.registry.plugins;
        let built = match project.build(&self.bundler).await? {
            Artifact::Component(component) => {
                plugins
                    .upload(&self.admin, &project.name, component, settings)
                    .await
            }
            Artifact::Script(code) => {
                let request = BuildRequest {
                    name: project.name.to_string(),
                    files: [(project::BUNDLE_FILE.to_owned(), code)].into(),
                    ..BuildRequest::default()
                };
                plugins.build(&self.admin, request, settings).await
            }
        };
        built.map_err(explain_error)
    }

    /// `line` is a tool, with or without the plugin's prefix, and then its arguments.
    pub async fn call(&self, line: &str) -> Result<()> {
        let plugin = self.plugin.as_ref().context("no build has succeeded yet")?;
        let line = line.trim();
        let (tool, arguments) = line.split_once(char::is_whitespace).unwrap_or((line, "{}"));
        let arguments: Box<RawValue> =
            serde_json::from_str(arguments).context("the arguments are not valid JSON")?;
        let name = match self.services.lists.of(&self.admin).await?.get(tool) {
            Some(_) => tool.to_owned(),
            None => ToolName::listed(plugin, tool).to_string(),
        };

        let (observer, observations) = mpsc::unbounded_channel();
        let (reporter, reports) = mpsc::channel(PROGRESS_BACKLOG);
        let mut call = Call::new((*self.admin).clone(), "dev".into(), name, Some(arguments));
        call.observer = Some(observer);
        call.progress = Some(reporter);
        let (outcome, ()) = tokio::join!(
            self.services.calls.call(call),
            print_until_the_end(observations, reports)
        );
        println!("{}", outcome?.value);
        Ok(())
    }
}

async fn print_until_the_end(
    mut observations: mpsc::UnboundedReceiver<Observation>,
    mut reports: mpsc::Receiver<Progress>,
) {
    loop {
        tokio::select! {
            Some(observation) = observations.recv() => println!("{}", describe(observation)),
            Some(report) = reports.recv() => {
                println!("[progress] {} {}", report.progress, report.message.unwrap_or_default());
            }
            else => return,
        }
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
