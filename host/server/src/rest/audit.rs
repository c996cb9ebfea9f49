use std::sync::Arc;

use axum::body::Body;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};
use toolbay_model::{Admin, Error, Record, time};
use toolbay_plane::{AuditQuery, Plane, Window};

use crate::extract::{Auth, Flag, Query};
use crate::reply::{Reply, ok, without_nulls};
use crate::routes::AppState;

#[derive(Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Format {
    #[default]
    Json,
    Jsonl,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Options {
    format: Format,
    changes: Flag,
}

fn shown(record: Record) -> Value {
    without_nulls(json!({
        "id": record.id.to_string(),
        "time": time::to_seconds(record.time_ms),
        "org": record.scope.org,
        "project": record.scope.project,
        "actor": record.actor,
        "auth": record.auth,
        "action": record.action,
        "resource": record.resource,
        "outcome": record.outcome,
        "status": record.status,
        "code": record.code,
        "metered": record.metered,
        "kind": record.metered.then_some("call"),
        "cents": record.metered.then_some(record.cents),
        "details": Some(record.details).filter(|details| !details.is_empty()),
        "durationMs": record.duration_ms,
        "requestId": record.request_id,
        "parent": record.parent.map(|parent| parent.to_string()),
    }))
}

pub async fn list(
    app: AppState,
    Auth(admin): Auth<Admin>,
    Query(query): Query<AuditQuery>,
    Query(window): Query<Window>,
    Query(options): Query<Options>,
) -> Reply {
    let query = AuditQuery { only_changes: options.changes.0, ..query };
    if let Format::Jsonl = options.format {
        return export(Arc::clone(&app.plane), admin, query, window).await;
    }
    let page = app.plane.audit(&admin, query, &window).await?;
    ok(&without_nulls(
        json!({ "records": page.items.into_iter().map(shown).collect::<Value>(), "nextCursor": page.next_cursor }),
    ))
}

/// Every match, read a page at a time as the client takes it. A failure midway breaks the connection.
async fn export(plane: Arc<Plane>, admin: Admin, query: AuditQuery, window: Window) -> Reply {
    let start = window.cursor.clone();
    let read = move |cursor| {
        let (plane, admin, query) = (Arc::clone(&plane), admin.clone(), query.clone());
        let window = Window { cursor, limit: Some(Window::MAX_SIZE), ..window };
        async move {
            let page = plane.audit(&admin, query, &window).await?;
            let lines: String = page.items.into_iter().map(|record| shown(record).to_string() + "\n").collect();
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
    Ok(([(CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(stream::iter([Ok(first)]).chain(rest)))
        .into_response())
}
