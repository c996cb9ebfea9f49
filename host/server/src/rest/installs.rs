use axum::body::Body;
use axum::http::StatusCode;
use serde_json::{Value, json};
use toolbay_model::{Admin, Caller, Install, Slug, json as json_text, time};
use toolbay_plane::{InstallReport, LogLine};

use super::policy::Whose;

use crate::changes::Noting;
use crate::extract::{Auth, Query, Segments, parse_json, read_upload};
use crate::reply::{self, Reply, created_or_ok, no_content, ok, without_nulls};
use crate::routes::AppState;

pub type Place = Segments<(Slug, Slug)>;

/// Another org learns that a shared install exists and how it is, and nothing of where it points.
fn summary(install: &Install, caller: &Caller) -> Value {
    let own = (install.org == *caller.org()).then_some(install);
    without_nulls(json!({
        "source": install.source.name,
        "name": install.name,
        "org": own.map(|own| &own.org),
        "shared": install.shared,
        "version": install.version,
        "createdAt": time::to_seconds(install.created_at_ms),
        "status": install.health.status,
        "reason": own.map(|own| &own.health.reason),
        "listedAt": install.health.listed_at_ms.map(time::to_seconds),
        "toolCount": install.health.tools,
        "allow": own.map(|own| &own.settings.allow),
        "grantedTools": own.map(|own| &own.settings.tools),
        "missing": own.map(Install::missing_grants).filter(|missing| !missing.is_empty()),
        "limits": install.settings.limits,
        "identity": install.settings.identity,
        "requireUserCredential": install.settings.require_user_credential,
        "oauth": own.map(|own| &own.settings.oauth),
    }))
}

/// The powers that a version was given, for the audit log.
pub fn noted(InstallReport { install, secrets, .. }: &InstallReport) -> Value {
    json!({ "version": install.version, "shared": install.shared, "origins": install.granted_origins(), "grantedTools": install.granted_tools(), "secretNames": secrets })
}

pub fn in_full(status: StatusCode, report: &InstallReport, caller: &Caller) -> Reply {
    let mut members = summary(&report.install, caller);
    members["tools"] = json!(report.tools);
    members["withheld"] = json!(report.withheld);
    members["hasOrgSignIn"] = report.has_org_sign_in.into();
    if let Some(own) = &report.credential {
        members["credential"] = json!({ "createdAt": time::to_seconds(own.created_at_ms), "lent": own.lent });
    }
    let body = json_text::object(|body| {
        body.members_of(&members.to_string());
        if let Some(config) = &report.config {
            body.raw("secretNames", &json!(report.secrets).to_string()).raw("config", config);
        }
    });
    Ok(reply::json_text(status, body)).noting(noted(report))
}

pub async fn list(app: AppState, Auth(caller): Auth<Caller>) -> Reply {
    let installs = app.plane.installs(&caller).await?;
    ok(&json!({ "installs": installs.iter().map(|install| summary(install, &caller)).collect::<Value>() }))
}

pub async fn get(app: AppState, Auth(caller): Auth<Caller>, Segments((source, name)): Place) -> Reply {
    in_full(StatusCode::OK, &app.plane.install(&caller, &source, &name).await?, &caller)
}

pub async fn put(app: AppState, Auth(admin): Auth<Admin>, Segments((source, name)): Place, body: Body) -> Reply {
    let limits = app.plane.limits();
    let request = parse_json(&read_upload(body, limits).await?, limits)?;
    let (is_new, report) = app.plane.put_install(&admin, &source, &name, request).await?;
    in_full(created_or_ok(is_new), &report, &admin)
}

pub async fn refresh(app: AppState, Auth(admin): Auth<Admin>, Segments((source, name)): Place) -> Reply {
    in_full(StatusCode::OK, &app.plane.refresh_install(&admin, &source, &name).await?, &admin)
}

pub async fn roll_back(app: AppState, Auth(admin): Auth<Admin>, Segments((source, name)): Place) -> Reply {
    in_full(StatusCode::OK, &app.plane.roll_back_install(&admin, &source, &name).await?, &admin)
}

pub async fn delete(app: AppState, Auth(admin): Auth<Admin>, Segments((source, name)): Place) -> Reply {
    app.plane.delete_install(&admin, &source, &name).await?;
    no_content()
}

pub async fn logs(
    app: AppState,
    Auth(admin): Auth<Admin>,
    Segments((source, name)): Place,
    Query(Whose { org }): Query<Whose>,
) -> Reply {
    let shown = |line: LogLine| {
        without_nulls(
            json!({ "time": time::to_seconds(line.time_ms), "level": line.level, "message": line.message, "project": line.project, "requestId": line.request_id }),
        )
    };
    ok(
        &json!({ "lines": app.plane.log_lines(&admin, &source, &name, org.as_ref()).await?.into_iter().map(shown).collect::<Value>() }),
    )
}
