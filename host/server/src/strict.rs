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
use crate::openapi::{Describe, Operation};
use crate::reply::Reply;
use crate::rest::{
    catalog, controls, installs, keys, packages, payments, plugins, servers, skills, webhooks,
};
use crate::routes::Route;

/// The layer of one route.
pub struct StrictInput {
    describe: Describe,
    action: Option<&'static str>,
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

/// Browsers, probes and OAuth's parties add parameters of their own.
fn is_tolerant(route: &Route) -> bool {
    let modules = ["console::", "login::", "protected_resource::"];
    let handlers = ["health::live", "health::ready"];
    route.path.contains("/oauth/")
        || modules
            .iter()
            .any(|module| route.handler_name.starts_with(module))
        || handlers.contains(&route.handler_name)
}

/// The object that a change writes. A client may read it, and send it back with all its fields.
fn object_written_by(action: &str) -> KnownFields {
    match action {
        "catalog.curate" => KnownFields::of::<catalog::Listing>(),
        "guards.put" => KnownFields::of::<controls::Guard>(),
        "installs.put" | "installs.patch" => KnownFields::of::<installs::WholeInstall>(),
        "keys.create" => KnownFields::of::<keys::Key>(),
        "plugins.build" => KnownFields::of::<plugins::Plugin>(),
        "prices.put" => KnownFields::of::<payments::PricedTool>(),
        "registries.put" => KnownFields::of::<packages::RegistryLogin>(),
        "servers.add" => KnownFields::of::<servers::Server>(),
        "skills.put" => KnownFields::of::<skills::Skill>(),
        "trust.put" => KnownFields::of::<packages::OrgTrust>(),
        "webhooks.put" => KnownFields::of::<webhooks::Webhook>(),
        _ => KnownFields::Any,
    }
}

impl StrictInput {
    pub fn of(route: &Route, limits: Arc<Limits>) -> Option<Arc<Self>> {
        if is_tolerant(route) {
            return None;
        }
        Some(Arc::new(Self {
            describe: route.describe,
            action: route.action,
            limits,
            known: OnceLock::new(),
        }))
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
            fields.tolerate(object_written_by(action));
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

pub async fn check(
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
