use std::collections::BTreeMap;

use axum::http::HeaderMap;
use base64::prelude::{BASE64_STANDARD, Engine};
use schemars::JsonSchema;
use serde::Deserialize;
use toolbay_model::{Admin, Caller, OrgId, Slug, ToolName, Withheld, time};
use toolbay_plane::{BuildRequest, PluginCode, PluginSettings};

use super::skills::Deleted;
use crate::changes::Noting;
use crate::extract::{Auth, Component, Flag, Query, Segments, Unread, parse_json, read_upload};
use crate::reply::{Created, Reply, Shown, Stored, show, unless_empty, view};
use crate::routes::AppState;

/// A component fills the body, and may need its config, grants and secrets in order to list its tools.
pub const SETTINGS_HEADER: &str = "x-plugin-settings";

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

view! { Plugin { id: String, org: OrgId, name: Slug, source: String, created_at: i64, version: i64 } optional { provider: String } }
view! { Plugins { plugins: Vec<Plugin> } }
view! { Mount { name: Slug, enabled: bool, prefixes: Vec<String> } }
view! { Mounts { plugins: Vec<Mount> } }

view! {
    Built { bytes: usize, generated: bool, plugin: Plugin, tools: Vec<ToolName> }
    optional { withheld: Vec<Withheld>, missing: Vec<String> }
}

view! {
    Code {} optional {
        files: BTreeMap<String, String>,
        /// In base64.
        component: String,
    }
}

fn shown(
    toolbay_plane::Plugin {
        id,
        install,
        provider,
        source,
    }: toolbay_plane::Plugin,
) -> Plugin {
    Plugin {
        id,
        org: install.org,
        name: install.name,
        provider,
        source,
        created_at: time::to_seconds(install.created_at_ms),
        version: install.version,
    }
}

fn built<const STATUS: u16, const OR: u16>(
    toolbay_plane::Built {
        bytes,
        generated,
        plugin,
        report,
        ..
    }: toolbay_plane::Built,
) -> Reply<Shown<Built, STATUS, OR>> {
    let (details, missing) = (
        super::installs::noted(&report),
        unless_empty(report.install.missing_grants()),
    );
    let built = Built {
        bytes,
        generated,
        plugin: shown(plugin),
        tools: report.tools,
        withheld: unless_empty(report.withheld),
        missing,
    };
    show(&built).naming(report.install.name).noting(details)
}

pub async fn mounted(
    app: AppState,
    Auth(caller): Auth<Caller>,
    Query(query): Query<ListQuery>,
) -> Reply<Shown<Mounts>> {
    let mounted = app
        .plane
        .mounted(&caller)
        .await?
        .into_iter()
        .filter(|(_, enabled)| *enabled || query.all.0);
    show(&Mounts {
        plugins: mounted
            .map(|(name, enabled)| Mount {
                name,
                enabled,
                prefixes: Vec::new(),
            })
            .collect(),
    })
}

pub async fn authored(app: AppState, Auth(caller): Auth<Caller>) -> Reply<Shown<Plugins>> {
    show(&Plugins {
        plugins: app
            .plane
            .plugins(&caller)
            .await?
            .into_iter()
            .map(shown)
            .collect(),
    })
}

pub async fn code(
    app: AppState,
    Auth(admin): Auth<Admin>,
    Segments(name): Segments<Slug>,
) -> Reply<Shown<Code>> {
    show(&match app.plane.plugin_code(&admin, &name).await? {
        PluginCode::Files(files) => Code {
            files: Some(files),
            component: None,
        },
        PluginCode::Component(bytes) => Code {
            files: None,
            component: Some(BASE64_STANDARD.encode(bytes)),
        },
    })
}

pub async fn build(
    app: AppState,
    Auth(admin): Auth<Admin>,
    Unread(request, _): Unread<Build>,
) -> Reply<Created<Built>> {
    let limits = app.plane.limits();
    let body = read_upload(request.into_body(), limits).await?;
    let build = Build {
        code: parse_json(&body, limits)?,
        settings: parse_json(&body, limits)?,
    };
    built(
        app.plane
            .build_plugin(&admin, build.code, build.settings)
            .await?,
    )
}

pub async fn upload(
    app: AppState,
    Auth(admin): Auth<Admin>,
    Segments(name): Segments<Slug>,
    headers: HeaderMap,
    Component(component): Component,
) -> Reply<Stored<Built>> {
    let settings = headers
        .get(SETTINGS_HEADER)
        .map(|value| parse_json(value.as_bytes(), app.plane.limits()))
        .transpose();
    let settings = settings
        .map_err(|error| {
            error
                .code
                .because(error.detail.replacen("the body", "X-Plugin-Settings", 1))
        })?
        .unwrap_or_default();
    let uploaded = app
        .plane
        .upload_plugin(&admin, &name, component.into(), settings)
        .await?;
    let is_new = uploaded.is_new;
    Ok(built(uploaded)?.created_if(is_new))
}

pub async fn delete(
    app: AppState,
    Auth(admin): Auth<Admin>,
    Segments(id): Segments<String>,
) -> Reply<Shown<Deleted>> {
    app.plane.delete_plugin(&admin, &id).await?;
    show(&Deleted::from(id))
}
