use serde_json::json;
use toolbay_model::Code;

use crate::reply::{Reply, ok};
use crate::routes::AppState;

pub async fn live() -> Reply {
    ok(&json!({ "status": "ok" }))
}

pub async fn ready(app: AppState) -> Reply {
    if app.stopping.is_cancelled() {
        return Err(Code::Draining.because("this host is stopping").into());
    }
    app.plane.check_ready().await?;
    ok(&json!({ "status": "ready" }))
}
