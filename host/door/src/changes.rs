//! Puts every request that would change something in the audit log, whether or not it is allowed to.

use std::sync::Arc;

use axum::Extension;
use axum::extract::rejection::RawPathParamsRejection;
use axum::extract::{RawPathParams, Request, State};
use axum::middleware::Next;
use axum::response::Response;
use serde::Serialize;
use serde_json::{Value, json};
use toolbay_ledger::{ChangeNote, RecordOutcome, Records};
use toolbay_model::{Code, Outcome};

use crate::extract::{Authenticator, RequestId, enter_project};
use crate::reply::{Json, Reply};

/// The layer of one route.
#[derive(Clone)]
pub struct ChangeRecorder {
    pub authenticator: Arc<Authenticator>,
    pub records: Arc<Records>,
    /// What the audit log calls the route's change.
    pub action: &'static str,
}

/// Lets a handler say what it changed.
impl<T, const STATUS: u16, const OTHER_STATUS: u16> Json<T, STATUS, OTHER_STATUS> {
    /// Without this, the path's variables name the resource.
    pub fn audit_resource(mut self, resource: impl ToString) -> Self {
        self.note().resource = Some(resource.to_string());
        self
    }

    /// `details` is an object. Its null members are left out.
    pub fn audit_details(mut self, details: impl Serialize) -> Self {
        if let Value::Object(mut members) = json!(details) {
            members.retain(|_, value| !value.is_null());
            self.note().details = members;
        }
        self
    }

    fn note(&mut self) -> &mut ChangeNote {
        self.response.extensions_mut().get_or_insert_default()
    }
}

pub async fn record(
    State(recorder): State<ChangeRecorder>,
    Extension(RequestId(request_id)): Extension<RequestId>,
    variables: Result<RawPathParams, RawPathParamsRejection>,
    mut request: Request,
    next: Next,
) -> Reply {
    let mut caller = recorder
        .authenticator
        .authenticate(request.headers())
        .await?;
    // The handler refuses a project that the caller may not enter, and the record is then in the caller's own.
    drop(enter_project(&mut caller, request.headers()));
    let values: Vec<&str> = variables.iter().flatten().map(|(_, value)| value).collect();
    let resource = values.join("/");
    request.extensions_mut().insert(caller.org().clone());
    let change = Box::pin(async move {
        let mut response = next.run(request).await;
        let outcome = outcome_of(&response);
        let note = response.extensions_mut().remove().unwrap_or_default();
        (response, outcome, note)
    });
    let response = recorder
        .records
        .record_change(&caller, request_id, recorder.action, &resource, change)
        .await?;
    Ok(response)
}

fn outcome_of(response: &Response) -> RecordOutcome {
    match response.extensions().get::<Code>() {
        Some(code) => RecordOutcome::refused(*code),
        None => RecordOutcome::answered(Outcome::Ok, response.status().as_u16()),
    }
}
