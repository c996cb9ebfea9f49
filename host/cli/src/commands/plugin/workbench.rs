//! A whole host on a throwaway data folder, so that what works here works on a real one.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use serde_json::value::RawValue;
use tempfile::TempDir;
use tokio::sync::mpsc;
use toolbay_calls::{Call, Observation, Progress};
use toolbay_model::controls::GuardSetting;
use toolbay_model::{Admin, MIB, Slug, ToolName};
use toolbay_policy::{ActivationChange, Guard, GuardKind};
use toolbay_registry::{
    BuildRequest, Built, Bundler, InstallReport, InstallRequest, Offered, PluginSettings,
    RolloutOptions,
};
use toolbay_runner::Verdict;
use toolbay_server::Services;
use toolbay_server::settings::{Settings, SigningSettings};

use super::explain_error;
use super::project::{self, Artifact, Project};
use crate::assets;
use crate::commands::activation::NAMES_IN_A_CHANGE;

const PROGRESS_BACKLOG: usize = 64;

pub struct Workbench {
    pub services: Services,
    admin: Admin,
    pub bundler: Bundler,
    /// The name of the build that is live.
    plugin: Option<Slug>,
    /// That build, if it is a guard.
    guard: Option<Guard>,
    _data_folder: TempDir,
}

impl Workbench {
    pub async fn open() -> Result<Self> {
        let data_folder = tempfile::tempdir()?;
        let mut settings =
            Settings::try_parse_from(["toolbay", "--egress-allow", "127.0.0.0/8,::1"])?;
        settings.keep_everything_in(data_folder.path());
        // What an author tries here is not signed yet, whatever their environment says of a host.
        settings.signing = SigningSettings::default();
        settings.cache_dir = Some(project::cache_folder()?);
        let no_listener = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
        Ok(Self {
            services: Services::start(&settings, assets::all()?, no_listener).await?,
            admin: toolbay_auth::first_admin()?,
            bundler: project::bundler()?,
            plugin: None,
            guard: None,
            _data_folder: data_folder,
        })
    }

    /// Builds the project, and switches all of its tools on.
    pub async fn rebuild(&mut self, options: &project::Options) -> Result<()> {
        let started = Instant::now();
        let project = Project::read(options)?;
        let report = self.install(&project).await?;
        self.guard = None;
        if report.install.needs.guard {
            let setting = GuardSetting {
                guard: project.name.clone(),
                tools: None,
                projects: None,
                config: None,
                order: None,
            };
            self.guard = Some(
                self.services
                    .guards
                    .resolve(self.admin.org(), project.name.clone(), setting)
                    .await?,
            );
            println!("built in {:.1} s: a guard", started.elapsed().as_secs_f64());
            return Ok(());
        }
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
        if project.is_source {
            let origins = report
                .install
                .granted_origins()
                .into_iter()
                .map(|origin| origin.to_string());
            for grant in origins.chain(
                report
                    .install
                    .granted_tools()
                    .iter()
                    .map(ToolName::to_string),
            ) {
                println!("granted: {grant}");
            }
        }
        if let Some(reason) = &report.install.health.reason {
            println!("warning: {reason}");
        }
        for tool in &report.withheld {
            println!("warning: `{}` is withheld: {}", tool.name, tool.reason);
        }
        for grant in report.install.missing_grants() {
            println!("warning: it asks for {grant}, which `allow` or `tools` must name");
        }
        self.plugin = Some(project.name);
        Ok(())
    }

    pub async fn component_of(&self, artifact: Artifact) -> Result<Vec<u8>> {
        match artifact {
            Artifact::Component(component) => Ok(component),
            Artifact::Script(code) => {
                let files = [(project::BUNDLE_FILE.to_owned(), code)].into();
                self.services
                    .registry
                    .drafts
                    .component_of(files)
                    .await
                    .map_err(explain_error)
            }
        }
    }

    async fn install(&self, project: &Project) -> Result<InstallReport> {
        // Through JSON text, as a host would read them.
        let settings = project.settings.with_secrets()?.to_string();
        let artifact = project.build(&self.bundler).await?;
        if project.is_source {
            let request =
                serde_json::from_str(&settings).context("the source's settings are malformed")?;
            self.install_source(&project.name, artifact, request).await
        } else {
            let settings =
                serde_json::from_str(&settings).context("the plugin's settings are malformed")?;
            Ok(self
                .install_plugin(project, artifact, settings)
                .await?
                .report)
        }
    }

    /// Mounts it, and installs it under its own name.
    async fn install_source(
        &self,
        name: &Slug,
        artifact: Artifact,
        mut request: InstallRequest,
    ) -> Result<InstallReport> {
        let registry = &self.services.registry;
        let operator = (*self.admin).clone().into_super_admin()?;
        let offered = Offered::Upload(self.component_of(artifact).await?);
        let options = RolloutOptions {
            force: true,
            ..RolloutOptions::default()
        };
        registry
            .upgrades
            .mount_source(&operator, name, offered, &options)
            .await
            .map_err(explain_error)?;
        request
            .config
            .get_or_insert(RawValue::from_string("{}".to_owned())?);
        let (_, report) = registry
            .installs
            .put(&self.admin, name, name, request)
            .await?;
        Ok(report)
    }

    async fn install_plugin(
        &self,
        project: &Project,
        artifact: Artifact,
        settings: PluginSettings,
    ) -> Result<Built> {
        let plugins = &self.services.registry.plugins;
        let built = match artifact {
            Artifact::Component(component) => {
                plugins
                    .upload(
                        &self.admin,
                        &project.name,
                        Offered::Upload(component),
                        settings,
                    )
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
        if let Some(guard) = &self.guard {
            return self.check(guard, line).await;
        }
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
        let called = outcome?;
        println!("{}", called.value);
        ensure!(
            !called.is_error,
            "the tool ran, and reports that it did not succeed"
        );
        Ok(())
    }

    /// `line` is a kind of value, a tool's name if that matters, and then the value.
    async fn check(&self, guard: &Guard, line: &str) -> Result<()> {
        let (kind, rest) = line
            .trim()
            .split_once(char::is_whitespace)
            .context("type a kind and a JSON value, such as: result {\"sent\": true}")?;
        let is_json = |text| serde_json::from_str::<&RawValue>(text).is_ok();
        let (tool, value) = rest
            .trim()
            .split_once(char::is_whitespace)
            .filter(|_| !is_json(rest))
            .unwrap_or(("tool", rest));
        ensure!(is_json(value), "the value is not valid JSON");
        match self
            .services
            .guards
            .verdict_of(
                guard,
                &self.admin,
                &ToolName::parse(tool)?,
                GuardKind::parse(kind)?,
                value,
            )
            .await?
        {
            Verdict::Pass => println!("pass"),
            Verdict::Change(value) => println!("change: {value}"),
            Verdict::Refuse(reason) => println!("refuse: {reason}"),
        }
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
