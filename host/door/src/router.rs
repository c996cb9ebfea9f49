//! Puts each route behind its layers, and answers what matches none.

use std::sync::Arc;

use axum::Router;
use axum::http::{Method, Uri};
use axum::middleware::from_fn_with_state;
use axum::routing::MethodRouter;
use toolbay_ledger::Records;
use toolbay_model::{Code, excerpt};

use crate::changes::{self, ChangeRecorder};
use crate::extract::Authenticator;
use crate::problem::Problem;
use crate::strict::{self, StrictInput};

/// A route whose handler has its state.
pub struct ReadyRoute {
    pub path: String,
    pub handler: MethodRouter,
    /// `None` lets unknown parameters and fields pass.
    pub strict: Option<StrictInput>,
    /// What the audit log calls the change that it makes.
    pub action: Option<&'static str>,
}

pub fn of(
    routes: Vec<ReadyRoute>,
    authenticator: &Arc<Authenticator>,
    records: &Arc<Records>,
) -> Router {
    let mut router = Router::new();
    for route in routes {
        let mut handler = route.handler;
        if let Some(strict) = route.strict {
            handler = handler.route_layer(from_fn_with_state(Arc::new(strict), strict::check));
        }
        if let Some(action) = route.action {
            let recorder = ChangeRecorder {
                authenticator: Arc::clone(authenticator),
                records: Arc::clone(records),
                action,
            };
            handler = handler.route_layer(from_fn_with_state(recorder, changes::record));
        }
        router = router.route(&route.path, handler);
    }
    router
        .fallback(no_route)
        .method_not_allowed_fallback(wrong_method)
        .with_state(())
}

async fn no_route(uri: Uri) -> Problem {
    let path = excerpt(uri.path(), 200);
    Problem(Code::NotFound.because(format!(
        "there is no route {path:?}: `toolbay routes` lists them"
    )))
}

async fn wrong_method(method: Method) -> Problem {
    let method = excerpt(method.as_str(), 20);
    Problem(Code::MethodNotAllowed.because(format!(
        "this route does not take {method}: the Allow header says what it does"
    )))
}
