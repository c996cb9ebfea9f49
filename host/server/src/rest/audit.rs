use serde_json::{Value, json};
use toolbay_model::{Admin, Record, time};
use toolbay_plane::AuditQuery;

use crate::extract::{Auth, Query};
use crate::reply::{Reply, ok, without_nulls};
use crate::routes::AppState;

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
        "durationMs": record.duration_ms,
        "requestId": record.request_id,
        "parent": record.parent.map(|parent| parent.to_string()),
    }))
}

pub async fn list(app: AppState, Auth(admin): Auth<Admin>, Query(query): Query<AuditQuery>) -> Reply {
    let page = app.plane.audit(&admin, query).await?;
    ok(&without_nulls(
        json!({ "records": page.items.into_iter().map(shown).collect::<Value>(), "nextCursor": page.next_cursor }),
    ))
}
