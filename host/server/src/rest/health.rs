use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;

use toolbay_model::{Code, Digest};

use crate::extract;
use crate::reply::{Reply, Shown, show, view};
use crate::routes::AppState;

view! { Health { status: &'static str } }

pub async fn live() -> Reply<Shown<Health>> {
    show(&Health { status: "ok" })
}

pub async fn ready(app: AppState) -> Reply<Shown<Health>> {
    if app.stopping.is_cancelled() {
        return Err(Code::Draining.because("this host is stopping").into());
    }
    app.plane.check_ready().await?;
    show(&Health { status: "ready" })
}

/// For the key that is set apart for it, or a SuperAdmin.
pub async fn metrics(app: AppState, headers: HeaderMap) -> Reply {
    if !extract::credential(&headers).is_ok_and(|key| app.metrics_key == Some(Digest::of(key))) {
        extract::authenticate(&app.plane, &headers)
            .await?
            .into_super_admin()?;
    }
    Ok((
        [(
            CONTENT_TYPE,
            "application/openmetrics-text; version=1.0.0; charset=utf-8",
        )],
        app.plane.metrics()?,
    )
        .into_response())
}
