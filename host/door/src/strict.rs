//! Refuses a parameter or a field that a route does not know. What it knows is read from its handler's types.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header::IF_MATCH;
use axum::middleware::Next;
use toolbay_model::{Code, KnownFields, Limits, UnknownName};
use url::form_urlencoded;

use crate::extract::{BodyFields, PRECONDITION_HEADERS, read_body};
use crate::operation::{Describe, Operation};
use crate::reply::Reply;

/// The layer of one route.
pub struct StrictInput {
    describe: Describe,
    action: Option<&'static str>,
    /// From an action, the fields that its body may have beside the handler's own.
    tolerated: fn(&str) -> KnownFields,
    limits: Arc<Limits>,
    /// Worked out at the route's first request, so that the start does not wait for every route's.
    known: OnceLock<Known>,
}

struct Known {
    parameters: Vec<String>,
    takes_body: bool,
    takes_precondition: bool,
    /// Whether `org` is a field of the request's own, and not only of its reply.
    reads_org: bool,
    fields: BodyFields,
}

impl StrictInput {
    pub fn new(
        describe: Describe,
        action: Option<&'static str>,
        tolerated: fn(&str) -> KnownFields,
        limits: Arc<Limits>,
    ) -> Self {
        Self {
            describe,
            action,
            tolerated,
            limits,
            known: OnceLock::new(),
        }
    }

    fn read_handler(&self) -> Known {
        let mut operation = Operation::default();
        (self.describe)(&mut operation, &mut KnownFields::schema_generator());
        let mut fields = match &operation.request_body {
            Some(body) => KnownFields::of_schema(&body["content"]["application/json"]["schema"]),
            None => KnownFields::Named(BTreeMap::new()),
        };
        let reads_org = matches!(&fields, KnownFields::Named(own) if own.contains_key("org"));
        if let Some(action) = self.action {
            fields.tolerate((self.tolerated)(action));
        }
        let in_query = operation
            .parameters
            .iter()
            .filter(|parameter| parameter["in"] == "query");
        Known {
            parameters: in_query
                .filter_map(|parameter| parameter["name"].as_str())
                .map(str::to_owned)
                .collect(),
            takes_body: operation.request_body.is_some(),
            takes_precondition: operation
                .parameters
                .iter()
                .any(|parameter| parameter["name"] == IF_MATCH.as_str()),
            reads_org,
            fields: BodyFields::new(fields),
        }
    }
}

pub(crate) async fn check(
    State(route): State<Arc<StrictInput>>,
    mut request: Request,
    next: Next,
) -> Reply {
    let known = route.known.get_or_init(|| route.read_handler());
    let query = request.uri().query().unwrap_or_default();
    for (name, value) in form_urlencoded::parse(query.as_bytes()) {
        if !known.parameters.iter().any(|parameter| *parameter == name) {
            let unknown = UnknownName::among(&name, &known.parameters);
            return Err(Code::InvalidRequest
                .because(format!("in the query, {unknown}"))
                .into());
        }
        // A read takes it as absent. In a change, a bare `dryRun` or an `org` from an unset variable would do harm.
        if value.is_empty() && route.action.is_some() {
            return Err(Code::InvalidRequest
                .because(format!(
                    "in the query, `{name}` has no value: give it one, or leave it out"
                ))
                .into());
        }
    }
    if route.action.is_some()
        && !known.takes_precondition
        && PRECONDITION_HEADERS
            .iter()
            .any(|name| request.headers().contains_key(name))
    {
        return Err(Code::InvalidRequest
            .because("this route takes neither `If-Match` nor `If-None-Match`")
            .into());
    }
    if known.takes_body {
        let mut fields = known.fields.clone();
        if !known.reads_org {
            // The layer that records changes has put the caller's org there.
            fields.only_org = request.extensions().get().cloned();
        }
        // The extractor checks the body, as none is read before its sender is known.
        request.extensions_mut().insert(fields);
    } else if route.action.is_some() {
        // The layer that records changes has authenticated this sender.
        let body = std::mem::replace(request.body_mut(), Body::empty());
        known
            .fields
            .check_unused(&read_body(body, &route.limits).await?, &route.limits)?;
    }
    Ok(next.run(request).await)
}
