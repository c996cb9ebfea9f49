use std::sync::Arc;

use axum::body::Body;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use futures_util::{StreamExt, stream};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use toolbay_model::{Admin, Error, OrgId, Outcome, ProjectId, Record, UserId, time};
use toolbay_plane::{AuditQuery, Plane, Window};

use crate::extract::{Auth, Flag, Query};
use crate::reply::{Reply, Shown, show, view};
use crate::routes::AppState;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Format {
    #[default]
    Json,
    Jsonl,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Options {
    format: Format,
    changes: Flag,
}

view! {
    AuditRecord {
        id: String, time: i64, org: OrgId, project: ProjectId, actor: UserId, auth: Arc<str>, action: Arc<str>,
        resource: String, outcome: Outcome, status: u16, metered: bool, duration_ms: i64, request_id: Arc<str>,
    } optional { code: String, kind: &'static str, cents: i64, details: Map<String, Value>, parent: String }
}

view! {
    #[schemars(extend("x-or-media-type" = "application/x-ndjson"))]
    AuditRecords { records: Vec<AuditRecord> } optional { next_cursor: String }
}

fn shown(record: Record) -> AuditRecord {
    AuditRecord {
        id: record.id.to_string(),
        time: time::to_seconds(record.time_ms),
        org: record.scope.org,
        project: record.scope.project,
        actor: record.actor,
        auth: record.auth,
        action: record.action,
        resource: record.resource,
        outcome: record.outcome,
        status: record.status,
        code: record.code,
        metered: record.metered,
        kind: record.metered.then_some("call"),
        cents: record.metered.then_some(record.cents),
        details: Some(record.details).filter(|details| !details.is_empty()),
        duration_ms: record.duration_ms,
        request_id: record.request_id,
        parent: record.parent.map(|parent| parent.to_string()),
    }
}

pub async fn list(
    app: AppState,
    Auth(admin): Auth<Admin>,
    Query(query): Query<AuditQuery>,
    Query(window): Query<Window>,
    Query(options): Query<Options>,
) -> Reply<Shown<AuditRecords>> {
    let query = AuditQuery {
        only_changes: options.changes.0,
        ..query
    };
    if let Format::Jsonl = options.format {
        return Shown::of_response(export(Arc::clone(&app.plane), admin, query, window).await?);
    }
    let page = app.plane.audit(&admin, query, &window).await?;
    show(&AuditRecords {
        records: page.items.into_iter().map(shown).collect(),
        next_cursor: page.next_cursor,
    })
}

/// Every match, read a page at a time as the client takes it. A failure midway breaks the connection.
async fn export(plane: Arc<Plane>, admin: Admin, query: AuditQuery, window: Window) -> Reply {
    let start = window.cursor.clone();
    let read = move |cursor| {
        let (plane, admin, query) = (Arc::clone(&plane), admin.clone(), query.clone());
        let window = Window {
            cursor,
            limit: Some(Window::MAX_SIZE),
            ..window
        };
        async move {
            let page = plane.audit(&admin, query, &window).await?;
            let lines: String = page
                .items
                .into_iter()
                .map(|record| json!(shown(record)).to_string() + "\n")
                .collect();
            Ok::<_, Error>((lines, page.next_cursor))
        }
    };
    let (first, cursor) = read(start).await?;
    let rest = stream::try_unfold(cursor, move |cursor| {
        let page = cursor.is_some().then(|| read(cursor));
        async {
            match page {
                Some(page) => page.await.map(Some),
                None => Ok(None),
            }
        }
    });
    Ok((
        [(CONTENT_TYPE, "application/x-ndjson")],
        Body::from_stream(stream::iter([Ok(first)]).chain(rest)),
    )
        .into_response())
}
