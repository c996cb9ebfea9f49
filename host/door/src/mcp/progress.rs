//! A call's reports of progress, as notifications.

use axum::response::sse::Event;
use serde::Serialize;
use serde_json::Number;
use serde_json::value::RawValue;
use toolbay_calls::Progress;

use super::rpc;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ProgressParams<'a> {
    progress_token: &'a RawValue,
    #[serde(skip_serializing_if = "Option::is_none")]
    progress: Option<Number>,
    #[serde(skip_serializing_if = "Option::is_none")]
    total: Option<Number>,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
}

pub fn event(token: &RawValue, report: Progress) -> Event {
    let params = ProgressParams {
        progress_token: token,
        progress: shortest(report.progress),
        total: report.total.and_then(shortest),
        message: report.message,
    };
    rpc::event(rpc::notification("notifications/progress", params))
}

/// `3` and not `3.0`, for clients that type these as integers. JSON has no number that is not finite.
fn shortest(value: f64) -> Option<Number> {
    value.to_string().parse().ok()
}
