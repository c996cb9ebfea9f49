//! Puts every request that would change something in the audit log, whether or not it is allowed to.

use std::sync::Arc;

use axum::Extension;
use axum::extract::rejection::RawPathParamsRejection;
use axum::extract::{RawPathParams, Request, State};
use axum::middleware::Next;
use axum::response::Response;
use serde_json::Value;
use toolbay_model::{Code, Outcome};
use toolbay_plane::{Note, Verdict};

use crate::extract::{self, RequestId};
use crate::reply::{Reply, Shown, without_nulls};
use crate::routes::App;

/// Lets a handler say what it changed. Unless it names a resource, the path's variables do.
pub trait Noting: Sized {
    fn naming(self, resource: impl ToString) -> Self;
    /// `details` is an object.
    fn noting(self, details: Value) -> Self;
}

impl<T, const STATUS: u16, const OR: u16> Noting for Reply<Shown<T, STATUS, OR>> {
    fn naming(self, resource: impl ToString) -> Self {
        let mut shown = self?;
        shown
            .0
            .extensions_mut()
            .get_or_insert_default::<Note>()
            .resource = Some(resource.to_string());
        Ok(shown)
    }

    fn noting(self, details: Value) -> Self {
        let mut shown = self?;
        shown
            .0
            .extensions_mut()
            .get_or_insert_default::<Note>()
            .details = serde_json::from_value(without_nulls(details)).unwrap_or_default();
        Ok(shown)
    }
}

pub async fn record(
    State((app, action)): State<(Arc<App>, &'static str)>,
    Extension(RequestId(request_id)): Extension<RequestId>,
    variables: Result<RawPathParams, RawPathParamsRejection>,
    request: Request,
    next: Next,
) -> Reply {
    let mut caller = extract::authenticate(&app.plane, request.headers()).await?;
    // The handler refuses a project that the caller may not enter, and the record is then in the caller's own.
    drop(extract::enter_project(&mut caller, request.headers()));
    let resource = variables
        .iter()
        .flatten()
        .map(|(_, value)| value)
        .collect::<Vec<_>>()
        .join("/");
    let change = async move {
        let mut response: Response = next.run(request).await;
        let done = Verdict {
            outcome: Outcome::Ok,
            status: response.status().as_u16(),
            code: None,
        };
        let verdict = response
            .extensions()
            .get::<Code>()
            .copied()
            .map_or(done, Verdict::refused);
        let note = response.extensions_mut().remove().unwrap_or_default();
        (response, verdict, note)
    };
    Ok(app
        .plane
        .record_change(&caller, request_id, action, &resource, change)
        .await?)
}
