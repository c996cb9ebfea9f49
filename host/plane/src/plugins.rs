//! Authored plugins: a view of the installs of source `plugin`.

mod spec;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use toolbay_model::{
    Admin, Caller, Code, Error, Install, InstallLimits, Origin, Result, Secret, SecretName, Slug,
    Status, ToolName, excerpt,
};

use crate::built_in::slug;
use crate::guest_host::AUTH_LABEL;
use crate::installs::{Edit, not_found, null_as_default};
use crate::own_code::{Authored, Form, OwnCode};
use crate::{InstallReport, InstallRequest, Plane, internal};

const SOURCE: &str = "plugin";

/// What a plugin runs with. Whatever is left out stays as it is, so a rebuild need send only code.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PluginSettings {
    /// The secret that `ctx.auth` stands for. An empty one names none.
    pub provider: Option<String>,
    pub config: Option<Box<RawValue>>,
    pub allow: Option<BTreeSet<Origin>>,
    pub tools: Option<BTreeSet<ToolName>>,
    pub secrets: Option<BTreeMap<SecretName, Option<Secret>>>,
    pub limits: Option<InstallLimits>,
}

/// An empty field is one that was left out.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct BuildRequest {
    #[serde(deserialize_with = "null_as_default")]
    pub name: String,
    #[serde(deserialize_with = "null_as_default")]
    pub source: String,
    #[serde(deserialize_with = "null_as_default")]
    pub files: BTreeMap<String, String>,
    #[serde(deserialize_with = "null_as_default")]
    pub spec: String,
}

pub struct Plugin {
    /// Kept across rebuilds of a name.
    pub id: String,
    pub install: Install,
    pub provider: Option<String>,
    /// The entry file. A ready component has none.
    pub source: String,
}

pub enum PluginCode {
    Files(BTreeMap<String, String>),
    Component(Vec<u8>),
}

pub struct Built {
    pub is_new: bool,
    /// Whether a model wrote it.
    pub generated: bool,
    /// The size of the bundle or the component.
    pub bytes: usize,
    pub plugin: Plugin,
    pub report: InstallReport,
}

fn id_of(install: &Install) -> String {
    format!("p{}", &install.id.as_str()[..12])
}

impl Plane {
    /// The name of each mounted provider and then of each of the org's plugins, with whether it works.
    pub async fn mounted(&self, caller: &Caller) -> Result<Vec<(Slug, bool)>> {
        let providers = self
            .registry()
            .sources()
            .await?
            .into_iter()
            .map(|source| (source.name, true));
        let plugins = self
            .plugin_installs(caller)
            .await?
            .into_iter()
            .map(|install| (install.name, install.health.status == Status::Ok));
        Ok(providers.chain(plugins).collect())
    }

    /// Newest first.
    pub async fn plugins(&self, caller: &Caller) -> Result<Vec<Plugin>> {
        let mut plugins = Vec::new();
        for install in self.plugin_installs(caller).await? {
            plugins.push(self.read_plugin(install).await?);
        }
        plugins.sort_by_key(|plugin| std::cmp::Reverse(plugin.install.created_at_ms));
        Ok(plugins)
    }

    /// A failed build stores nothing, and leaves the version before it live.
    pub async fn build_plugin(
        self: &Arc<Self>,
        admin: &Admin,
        request: BuildRequest,
        settings: PluginSettings,
    ) -> Result<Built> {
        let name = Slug::parse(&request.name)?;
        let authored = match (
            request.source.trim().is_empty(),
            request.files.is_empty(),
            request.spec.trim().is_empty(),
        ) {
            (false, true, true) => Authored::of_source(request.source)?,
            (true, false, true) => Authored::of_files(request.files)?,
            (true, true, false) => {
                return self
                    .build_from_spec(admin, &name, &request.spec, &settings)
                    .await;
            }
            _ => {
                return Err(Code::InvalidRequest
                    .because("give exactly one of `source`, `files` and `spec`"));
            }
        };
        let source = authored.source().to_owned();
        self.build_authored(admin, &name, authored, settings)
            .await
            .map_err(|error| with_source(error, source, false))
    }

    async fn build_authored(
        self: &Arc<Self>,
        admin: &Admin,
        name: &Slug,
        authored: Authored,
        settings: PluginSettings,
    ) -> Result<Built> {
        let edit = self.edit(admin, &slug(SOURCE), name).await?;
        let _turn = self.builds.take(admin.org()).await?;
        let (code, bytes) = self.bundle(authored, Form::Plugin).await?;
        self.store_plugin(admin, &edit, code, bytes, settings).await
    }

    pub async fn upload_plugin(
        self: &Arc<Self>,
        admin: &Admin,
        name: &Slug,
        component: Vec<u8>,
        settings: PluginSettings,
    ) -> Result<Built> {
        let (edit, bytes) = (
            self.edit(admin, &slug(SOURCE), name).await?,
            component.len(),
        );
        let _turn = self.builds.take(admin.org()).await?;
        self.store_plugin(
            admin,
            &edit,
            OwnCode::of_component(component)?,
            bytes,
            settings,
        )
        .await
    }

    /// What was submitted for its current version.
    pub async fn plugin_code(&self, admin: &Admin, name: &Slug) -> Result<PluginCode> {
        let install = self
            .registry()
            .install(admin.org(), &slug(SOURCE), name, false)
            .await?;
        let (install, code) = install
            .and_then(|install| install.code.map(|code| (install, code)))
            .ok_or_else(|| not_found(&slug(SOURCE), name))?;
        match self.registry().authored(&install).await? {
            Some(authored) => Ok(PluginCode::Files(
                serde_json::from_str::<Authored>(&authored)
                    .map_err(internal)?
                    .into_files(),
            )),
            None => self.blob(code).await.map(PluginCode::Component),
        }
    }

    /// By id, or else by name.
    pub async fn delete_plugin(&self, admin: &Admin, id: &str) -> Result<()> {
        let installs = self.plugin_installs(admin).await?;
        let found = installs
            .iter()
            .find(|install| id_of(install) == id)
            .or_else(|| installs.iter().find(|install| install.name.as_str() == id));
        let install = found.ok_or_else(|| {
            Code::NotFound.because(format!("your org has no plugin {:?}", excerpt(id, 64)))
        })?;
        self.delete_install(admin, &install.source.name, &install.name)
            .await
    }

    async fn store_plugin(
        self: &Arc<Self>,
        admin: &Admin,
        edit: &Edit,
        code: OwnCode,
        bytes: usize,
        settings: PluginSettings,
    ) -> Result<Built> {
        let mut request = match &edit.current {
            Some(current) => self.request_for(current).await?,
            None => InstallRequest::default(),
        };
        request.config = settings.config.or(request.config);
        request.allow = settings.allow.unwrap_or(request.allow);
        request.tools = settings.tools.unwrap_or(request.tools);
        request.limits = settings.limits.unwrap_or(request.limits);
        request.secrets = settings.secrets.unwrap_or_default();
        if let Some(provider) = settings.provider {
            let named = (!provider.is_empty())
                .then(|| SecretName::parse(&provider))
                .transpose()?;
            request.labels = Some(
                named
                    .map(|_| (AUTH_LABEL.to_owned(), provider))
                    .into_iter()
                    .collect(),
            );
        }
        self.write_version(admin, edit, request, Some(code), edit.next_version())
            .await?;
        let report = self.install(admin, &edit.source, &edit.name).await?;
        Ok(Built {
            is_new: edit.current.is_none(),
            generated: false,
            bytes,
            plugin: self.read_plugin(report.install.clone()).await?,
            report,
        })
    }

    async fn plugin_installs(&self, caller: &Caller) -> Result<Vec<Install>> {
        let mut installs = self.installs(caller).await?;
        installs.retain(|install| {
            install.source.name.as_str() == SOURCE && install.org == *caller.org()
        });
        Ok(installs)
    }

    async fn read_plugin(&self, install: Install) -> Result<Plugin> {
        let authored = self.registry().authored(&install).await?;
        let authored: Option<Authored> = authored
            .map(|authored| serde_json::from_str(&authored))
            .transpose()
            .map_err(internal)?;
        Ok(Plugin {
            id: id_of(&install),
            provider: install.settings.labels.get(AUTH_LABEL).cloned(),
            source: authored.as_ref().map_or("", Authored::source).to_owned(),
            install,
        })
    }
}

/// What a client needs to show a failed build.
fn with_source(error: Error, source: String, generated: bool) -> Error {
    if error.code.status() != 422 {
        return error;
    }
    let diagnostics = error.extra.get("diagnostics").cloned();
    let diagnostics = diagnostics
        .unwrap_or_else(|| json!([toolbay_model::Diagnostic::from(error.detail.clone())]));
    error
        .with("source", source)
        .with("generated", generated)
        .with("diagnostics", diagnostics)
}
