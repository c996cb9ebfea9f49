//! Plugins: building one from source text, uploading one as a component, and reading it back.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::State;
use axum::http::HeaderMap;
use base64::prelude::{BASE64_STANDARD, Engine};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolbay_door::extract::{
    Auth, BodyFields, Component, Conditional, Flag, Query, Segments, Unread, read_upload,
};
use toolbay_door::reply::{Created, Deleted, Json, Reply, Stored, unless_empty};
use toolbay_model::{Admin, Caller, KnownFields, Limits, OrgId, Slug, ToolName, Withheld, time};
use toolbay_policy::ToolLists;
use toolbay_registry::{BuildRequest, PluginCode, PluginSettings, Plugins};

use super::installs::granted_powers;
use super::packages::{FromRegistry, PulledPackage, offered_in};

/// A component fills the body, and may need its config, grants and secrets in order to list its tools.
pub const PLUGIN_SETTINGS_HEADER: &str = "x-plugin-settings";

#[derive(Deserialize, JsonSchema)]
pub struct ListQuery {
    #[serde(default)]
    all: Flag,
}

/// Its two parts are read apart, as serde cannot flatten raw JSON.
#[derive(JsonSchema)]
pub struct Build {
    #[serde(flatten)]
    code: BuildRequest,
    #[serde(flatten)]
    settings: PluginSettings,
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "it only describes the body")]
pub struct PluginFromRegistry {
    #[schemars(flatten)]
    package: FromRegistry,
    #[schemars(flatten)]
    settings: PluginSettings,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Plugin {
    id: String,
    org: OrgId,
    name: Slug,
    source: String,
    created_at: i64,
    version: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    provider: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Plugins")]
pub struct PluginList {
    plugins: Vec<Plugin>,
}

#[derive(Serialize, JsonSchema)]
pub struct Mount {
    name: Slug,
    enabled: bool,
    prefixes: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Mounts {
    plugins: Vec<Mount>,
}

#[derive(Serialize, JsonSchema)]
pub struct Built {
    bytes: usize,
    generated: bool,
    /// Only for a guard, which has no tools.
    #[serde(skip_serializing_if = "Option::is_none")]
    guard: Option<bool>,
    plugin: Plugin,
    tools: Vec<ToolName>,
    #[serde(skip_serializing_if = "Option::is_none")]
    withheld: Option<Vec<Withheld>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    missing: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    package: Option<PulledPackage>,
}

#[derive(Serialize, JsonSchema)]
pub struct Code {
    #[serde(skip_serializing_if = "Option::is_none")]
    files: Option<BTreeMap<String, String>>,
    /// In base64.
    #[serde(skip_serializing_if = "Option::is_none")]
    component: Option<String>,
}

impl From<toolbay_registry::Plugin> for Plugin {
    fn from(plugin: toolbay_registry::Plugin) -> Self {
        Self {
            id: plugin.id,
            org: plugin.install.org,
            name: plugin.install.name,
            source: plugin.source,
            created_at: time::to_seconds(plugin.install.created_at_ms),
            version: plugin.install.version,
            provider: plugin.provider,
        }
    }
}

impl From<toolbay_registry::Built> for Built {
    fn from(built: toolbay_registry::Built) -> Self {
        Self {
            bytes: built.bytes,
            generated: built.generated,
            guard: built.report.install.needs.guard.then_some(true),
            plugin: built.plugin.into(),
            missing: unless_empty(built.report.install.missing_grants()),
            package: built
                .report
                .install
                .settings
                .package
                .map(|package| (*package).into()),
            tools: built.report.tools,
            withheld: unless_empty(built.report.withheld),
        }
    }
}

impl From<PluginCode> for Code {
    fn from(code: PluginCode) -> Self {
        match code {
            PluginCode::Files(files) => Self {
                files: Some(files),
                component: None,
            },
            PluginCode::Component(bytes) => Self {
                files: None,
                component: Some(BASE64_STANDARD.encode(bytes)),
            },
        }
    }
}

pub async fn mounted(
    State(plugins): State<Arc<Plugins>>,
    Auth(caller): Auth<Caller>,
    Query(query): Query<ListQuery>,
) -> Reply<Json<Mounts>> {
    let mut mounts = Vec::new();
    for mounted in plugins.mounted(&caller).await? {
        if mounted.works || query.all.0 {
            mounts.push(Mount {
                name: mounted.name,
                enabled: mounted.works,
                prefixes: Vec::new(),
            });
        }
    }
    Ok(Json::of(&Mounts { plugins: mounts }))
}

pub async fn authored(
    State(plugins): State<Arc<Plugins>>,
    State(lists): State<Arc<ToolLists>>,
    Auth(caller): Auth<Caller>,
) -> Reply<Json<PluginList>> {
    let hidden = lists.hidden_installs(&caller).await?;
    let mut found = plugins.list(&caller).await?;
    found.retain(|plugin| !hidden.contains(&plugin.install));
    Ok(Json::of(&PluginList {
        plugins: found.into_iter().map(Plugin::from).collect(),
    }))
}

pub async fn code(
    State(plugins): State<Arc<Plugins>>,
    State(lists): State<Arc<ToolLists>>,
    Auth(admin): Auth<Admin>,
    Segments(name): Segments<Slug>,
) -> Reply<Json<Code>> {
    let (install, code) = plugins.code(&admin, &name).await?;
    lists.hidden_installs(&admin).await?.check(&install)?;
    Ok(Json::of(&Code::from(code)).tagged(install.tag()))
}

pub async fn build(
    State(plugins): State<Arc<Plugins>>,
    State(limits): State<Arc<Limits>>,
    Conditional(admin): Conditional,
    unread: Unread<Build>,
) -> Reply<Created<Built>> {
    let body = read_upload(unread.request.into_body(), &limits).await?;
    let build = Build {
        code: unread.fields.parse(&body, &limits)?,
        settings: unread.fields.parse(&body, &limits)?,
    };
    let built = plugins.build(&admin, build.code, build.settings).await?;
    Ok(built_reply(built))
}

pub async fn upload(
    State(plugins): State<Arc<Plugins>>,
    State(limits): State<Arc<Limits>>,
    Conditional(admin): Conditional,
    Segments(name): Segments<Slug>,
    headers: HeaderMap,
    body: Component<PluginFromRegistry>,
) -> Reply<Stored<Built>> {
    let settings = match headers.get(PLUGIN_SETTINGS_HEADER) {
        Some(_) if body.is_json() => {
            let refusal = "with `oci`, the settings go in the body, and not in X-Plugin-Settings";
            return Err(toolbay_model::Code::InvalidRequest.because(refusal).into());
        }
        None if body.is_json() => body.parse()?,
        Some(value) => {
            let fields = BodyFields::new(KnownFields::of::<PluginSettings>());
            fields.parse_in("X-Plugin-Settings", value.as_bytes(), &limits)?
        }
        None => PluginSettings::default(),
    };
    let built = plugins
        .upload(&admin, &name, offered_in(body)?, settings)
        .await?;
    let is_new = built.is_new;
    Ok(built_reply(built).created_if(is_new))
}

pub async fn delete(
    State(plugins): State<Arc<Plugins>>,
    Conditional(admin): Conditional,
    Segments(id): Segments<String>,
) -> Reply<Json<Deleted>> {
    plugins.delete(&admin, &id).await?;
    Ok(Json::of(&Deleted { deleted: id }))
}

fn built_reply<const STATUS: u16, const OTHER_STATUS: u16>(
    built: toolbay_registry::Built,
) -> Json<Built, STATUS, OTHER_STATUS> {
    let powers = granted_powers(&built.report);
    let tag = built.report.install.tag();
    let built = Built::from(built);
    Json::of(&built)
        .tagged(tag)
        .audit_resource(&built.plugin.name)
        .audit_details(powers)
}
