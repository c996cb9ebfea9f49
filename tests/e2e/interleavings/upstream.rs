//! The counting upstream. It is the MCP server at `/<scene>/server/<version>`, and the plugin's API at
//! `/<scene>/shop/<route>`.

use std::sync::Arc;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use toolbay_harness::mock::{Mock, Seen, drop_connection};
use toolbay_harness::upstream::reply;

use super::history::{Address, Purpose, Request, Version, description};
use super::scene::{Scene, Scenes, call_in};
use super::steps::{Call, Ending, Hold, Price};

pub fn start(scenes: &Scenes, origin: usize) -> Mock {
    let scenes = scenes.clone();
    Mock::start(move |seen| route(scenes.clone(), origin, seen))
}

async fn route(scenes: Scenes, origin: usize, seen: Seen) -> Response {
    let segments: Vec<_> = seen.path().split('/').collect();
    let ["", scene, service, rest] = segments[..] else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let scene = scenes.get(scene.parse().unwrap());
    let purpose = match (service, rest) {
        ("server", version) => {
            let number = version.parse().unwrap();
            return serve_mcp(&scene, Version { number, origin }, &seen).await;
        }
        ("shop", "work") => Purpose::Work,
        ("shop", "pause") => Purpose::Pause,
        ("shop", "beside-work") => Purpose::BesideWork,
        ("shop", "after-write") => Purpose::AfterWrite,
        _ => return StatusCode::NOT_FOUND.into_response(),
    };
    serve_call(&scene, purpose, None, &seen).await
}

async fn serve_mcp(scene: &Arc<Scene>, url: Version, seen: &Seen) -> Response {
    let prefix = format!("Bearer {}", scene.secret_prefix());
    let secret = seen
        .header("authorization")
        .strip_prefix(&prefix)
        .and_then(|number| number.parse().ok());
    let address = Address { url, secret };
    scene.history().addresses.push(address);
    match seen.json()["method"].as_str() {
        Some("server/discover") => reply(
            seen,
            r#"{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}"#,
        ),
        Some("tools/list") => {
            let gate = scene.listing_gate.lock().take();
            if let Some(gate) = gate {
                gate.pass().await;
            }
            reply(seen, &listing(url).to_string())
        }
        Some("tools/call") => serve_call(scene, Purpose::Work, Some(address), seen).await,
        _ => StatusCode::ACCEPTED.into_response(),
    }
}

fn listing(url: Version) -> Value {
    let tools = Price::ALL.map(|price| {
        json!({
            "name": price.tool_name(),
            "description": description(url),
            "inputSchema": { "type": "object" },
        })
    });
    json!({ "tools": tools })
}

async fn serve_call(
    scene: &Arc<Scene>,
    purpose: Purpose,
    address: Option<Address>,
    seen: &Seen,
) -> Response {
    let Some(request) = OpenRequest::count(scene, purpose, address, seen) else {
        return StatusCode::BAD_REQUEST.into_response();
    };
    let call = request.call;
    let gates = scene.gates(call.number);
    if purpose == Purpose::Work {
        gates.work_arrived.open();
    }
    if purpose == Purpose::BesideWork {
        gates.work_arrived.pass().await;
    } else if call.hold == Hold::Upstream {
        gates.release.pass().await;
    }
    request.mark_answered();
    let ending = match purpose {
        Purpose::Work => call.ending,
        Purpose::Pause => Ending::Success,
        Purpose::BesideWork | Purpose::AfterWrite => Ending::Unauthorized,
    };
    match ending {
        Ending::Success => reply(seen, r#"{"content":[]}"#),
        // The challenge makes the host report `needs_credential`, which invites a repeat.
        Ending::Unauthorized => {
            (StatusCode::UNAUTHORIZED, [("www-authenticate", "Bearer")]).into_response()
        }
        Ending::ServerError => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        Ending::DroppedConnection => drop_connection(),
    }
}

/// Closes its request in the history when it is dropped, as it is when the host hangs up.
struct OpenRequest {
    scene: Arc<Scene>,
    index: usize,
    call: Call,
}

impl OpenRequest {
    fn count(
        scene: &Arc<Scene>,
        purpose: Purpose,
        address: Option<Address>,
        seen: &Seen,
    ) -> Option<Self> {
        let mut history = scene.history();
        let attempt =
            call_in(seen.header("traceparent")).and_then(|call| history.attempts.get(&call));
        let Some(attempt) = attempt else {
            history.strays.push(seen.target.clone());
            return None;
        };
        let call = attempt.call;
        let arrived = history.now();
        let index = history.requests.len();
        history.requests.push(Request {
            call,
            purpose,
            address,
            arrived,
            answered: None,
            is_open: true,
        });
        Some(Self {
            scene: Arc::clone(scene),
            index,
            call,
        })
    }

    fn mark_answered(&self) {
        let mut history = self.scene.history();
        history.requests[self.index].answered = Some(history.now());
    }
}

impl Drop for OpenRequest {
    fn drop(&mut self) {
        self.scene.history().requests[self.index].is_open = false;
    }
}
