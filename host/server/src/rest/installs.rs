use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::value::RawValue;
use serde_json::{Value, json};
use toolbay_model::{
    Admin, Caller, Install, InstallLimits, OAuthSettings, OrgId, Origin, ProjectId, SecretName,
    Slug, Status, ToolName, Withheld, time,
};
use toolbay_plane::{InstallReport, InstallRequest};

use super::policy::Whose;
use crate::changes::Noting;
use crate::extract::{Auth, Query, Segments, Upload};
use crate::reply::{Reply, Shown, Stored, no_content, show, unless_empty, view};
use crate::routes::AppState;

pub type Place = Segments<(Slug, Slug)>;

view! {
    /// Another org learns that a shared install exists and how it is, and nothing of where it points.
    InstallSummary {
        source: Slug, name: Slug, shared: bool, version: i64, created_at: i64, status: Status, tool_count: usize,
        limits: InstallLimits, identity: bool, require_user_credential: bool,
    } optional {
        org: OrgId, reason: String, listed_at: i64, allow: BTreeSet<Origin>, granted_tools: BTreeSet<ToolName>,
        missing: Vec<String>, oauth: OAuthSettings, labels: BTreeMap<String, String>,
    }
}

view! { OwnCredential { created_at: i64, lent: bool } }

view! {
    WholeInstall {
        #[serde(flatten)]
        summary: InstallSummary,
        tools: Vec<ToolName>, withheld: Vec<Withheld>, has_org_sign_in: bool,
    } optional { credential: OwnCredential, secret_names: Vec<SecretName>, config: Box<RawValue> }
}

view! { Installs { installs: Vec<InstallSummary> } }
view! { LogLine { time: i64, level: String, message: String } optional { project: ProjectId, request_id: Arc<str> } }
view! { LogLines { lines: Vec<LogLine> } }

fn summary(install: &Install, caller: &Caller) -> InstallSummary {
    let own = (install.org == *caller.org()).then_some(install);
    InstallSummary {
        source: install.source.name.clone(),
        name: install.name.clone(),
        shared: install.shared,
        version: install.version,
        created_at: time::to_seconds(install.created_at_ms),
        status: install.health.status,
        tool_count: install.health.tools,
        limits: install.settings.limits,
        identity: install.settings.identity,
        require_user_credential: install.settings.require_user_credential,
        listed_at: install.health.listed_at_ms.map(time::to_seconds),
        org: own.map(|own| own.org.clone()),
        reason: own.and_then(|own| own.health.reason.clone()),
        allow: own.map(|own| own.settings.allow.clone()),
        granted_tools: own.map(|own| own.settings.tools.clone()),
        missing: own.map(Install::missing_grants).and_then(unless_empty),
        oauth: own.and_then(|own| own.settings.oauth.clone()),
        labels: own
            .map(|own| own.settings.labels.clone())
            .filter(|labels| !labels.is_empty()),
    }
}

/// The powers that a version was given, for the audit log.
pub fn noted(
    InstallReport {
        install, secrets, ..
    }: &InstallReport,
) -> Value {
    let (origins, tools) = (install.granted_origins(), install.granted_tools());
    json!({ "version": install.version, "shared": install.shared, "origins": origins, "grantedTools": tools, "secretNames": secrets })
}

pub fn in_full<const OR: u16>(
    report: InstallReport,
    caller: &Caller,
) -> Reply<Shown<WholeInstall, 200, OR>> {
    let details = noted(&report);
    let whole = WholeInstall {
        summary: summary(&report.install, caller),
        tools: report.tools,
        withheld: report.withheld,
        has_org_sign_in: report.has_org_sign_in,
        credential: report.credential.map(|own| OwnCredential {
            created_at: time::to_seconds(own.created_at_ms),
            lent: own.lent,
        }),
        secret_names: report.config.is_some().then_some(report.secrets),
        config: report
            .config
            .and_then(|config| RawValue::from_string(config).ok()),
    };
    show(&whole).noting(details)
}

pub async fn list(app: AppState, Auth(caller): Auth<Caller>) -> Reply<Shown<Installs>> {
    show(&Installs {
        installs: app
            .plane
            .installs(&caller)
            .await?
            .iter()
            .map(|install| summary(install, &caller))
            .collect(),
    })
}

pub async fn get(
    app: AppState,
    Auth(caller): Auth<Caller>,
    Segments((source, name)): Place,
) -> Reply<Shown<WholeInstall>> {
    in_full(app.plane.install(&caller, &source, &name).await?, &caller)
}

pub async fn put(
    app: AppState,
    Auth(admin): Auth<Admin>,
    Segments((source, name)): Place,
    Upload(request): Upload<InstallRequest>,
) -> Reply<Stored<WholeInstall>> {
    let (is_new, report) = app
        .plane
        .put_install(&admin, &source, &name, request)
        .await?;
    Ok(in_full(report, &admin)?.created_if(is_new))
}

pub async fn refresh(
    app: AppState,
    Auth(admin): Auth<Admin>,
    Segments((source, name)): Place,
) -> Reply<Shown<WholeInstall>> {
    in_full(
        app.plane.refresh_install(&admin, &source, &name).await?,
        &admin,
    )
}

pub async fn roll_back(
    app: AppState,
    Auth(admin): Auth<Admin>,
    Segments((source, name)): Place,
) -> Reply<Shown<WholeInstall>> {
    in_full(
        app.plane.roll_back_install(&admin, &source, &name).await?,
        &admin,
    )
}

pub async fn delete(
    app: AppState,
    Auth(admin): Auth<Admin>,
    Segments((source, name)): Place,
) -> Reply<Shown<(), 204>> {
    app.plane.delete_install(&admin, &source, &name).await?;
    no_content()
}

pub async fn logs(
    app: AppState,
    Auth(admin): Auth<Admin>,
    Segments((source, name)): Place,
    Query(Whose { org }): Query<Whose>,
) -> Reply<Shown<LogLines>> {
    let lines = app
        .plane
        .log_lines(&admin, &source, &name, org.as_ref())
        .await?
        .into_iter();
    let lines = lines.map(|line| LogLine {
        time: time::to_seconds(line.time_ms),
        level: line.level,
        message: line.message,
        project: line.project,
        request_id: line.request_id,
    });
    show(&LogLines {
        lines: lines.collect(),
    })
}
