use axum::body::Body;
use axum::http::{HeaderMap, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};
use toolbay_model::{Admin, Caller, Slug, time};
use toolbay_plane::{Built, Plugin};

use crate::changes::Noting;
use crate::extract::{Auth, Flag, Query, Segments, parse_json, read_upload};
use crate::reply::{Reply, created_or_ok, json_text, ok, without_nulls};
use crate::routes::AppState;

#[derive(Deserialize)]
pub struct ListQuery {
    #[serde(default)]
    all: Flag,
}

/// A component fills the body, and may need its config, grants and secrets in order to list its tools.
pub const SETTINGS_HEADER: &str = "x-plugin-settings";

fn shown(Plugin { id, install, provider, source }: Plugin) -> Value {
    without_nulls(json!({
        "id": id,
        "org": install.org,
        "name": install.name,
        "provider": provider,
        "source": source,
        "createdAt": time::to_seconds(install.created_at_ms),
        "version": install.version,
    }))
}

fn built(status: StatusCode, Built { bytes, generated, plugin, report, .. }: Built) -> Reply {
    let (name, details) = (report.install.name.clone(), super::installs::noted(&report));
    let body = without_nulls(json!({
        "bytes": bytes,
        "generated": generated,
        "plugin": shown(plugin),
        "tools": report.tools,
        "withheld": Some(report.withheld).filter(|withheld| !withheld.is_empty()),
        "missing": Some(report.install.missing_grants()).filter(|missing| !missing.is_empty()),
    }));
    Ok(json_text(status, body.to_string())).naming(name).noting(details)
}

pub async fn mounted(app: AppState, Auth(caller): Auth<Caller>, Query(query): Query<ListQuery>) -> Reply {
    let mounted = app.plane.mounted(&caller).await?.into_iter().filter(|(_, enabled)| *enabled || query.all.0);
    ok(
        &json!({ "plugins": mounted.map(|(name, enabled)| json!({ "name": name, "enabled": enabled, "prefixes": [] })).collect::<Value>() }),
    )
}

pub async fn authored(app: AppState, Auth(caller): Auth<Caller>) -> Reply {
    ok(&json!({ "plugins": app.plane.plugins(&caller).await?.into_iter().map(shown).collect::<Value>() }))
}

pub async fn build(app: AppState, Auth(admin): Auth<Admin>, body: Body) -> Reply {
    let limits = app.plane.limits();
    let body = read_upload(body, limits).await?;
    built(
        StatusCode::CREATED,
        app.plane.build_plugin(&admin, parse_json(&body, limits)?, parse_json(&body, limits)?).await?,
    )
}

pub async fn upload(
    app: AppState,
    Auth(admin): Auth<Admin>,
    Segments(name): Segments<Slug>,
    headers: HeaderMap,
    body: Body,
) -> Reply {
    let settings =
        headers.get(SETTINGS_HEADER).map(|value| parse_json(value.as_bytes(), app.plane.limits())).transpose();
    let settings = settings
        .map_err(|error| error.code.because(error.detail.replacen("the body", "X-Plugin-Settings", 1)))?
        .unwrap_or_default();
    let component = read_upload(body, app.plane.limits()).await?;
    let uploaded = app.plane.upload_plugin(&admin, &name, component.into(), settings).await?;
    built(created_or_ok(uploaded.is_new), uploaded)
}

pub async fn delete(app: AppState, Auth(admin): Auth<Admin>, Segments(id): Segments<String>) -> Reply {
    app.plane.delete_plugin(&admin, &id).await?;
    ok(&json!({ "deleted": id }))
}
