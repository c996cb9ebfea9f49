//! The description of the API, at `/openapi.json`.

use std::sync::LazyLock;

use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use toolbay_door::json::to_raw;
use toolbay_door::operation::Operation;
use toolbay_door::problem::ProblemBody;
use toolbay_door::reply::Json;

use crate::routes::{self, Route};

pub async fn serve() -> Json<Value> {
    static DOCUMENT: LazyLock<Box<RawValue>> = LazyLock::new(|| to_raw(&document()));
    Json::of_borrowed(&*DOCUMENT)
}

pub fn document() -> Value {
    let mut settings = SchemaSettings::draft2020_12();
    settings.definitions_path = "/components/schemas".into();
    let mut schemas = settings.into_generator();
    let refusal = json!({
        "description": "Refused",
        "content": {
            "application/problem+json": { "schema": schemas.subschema_for::<ProblemBody>() },
        },
    });

    let mut paths = json!({});
    for route in routes::table() {
        let mut operation = describe(&route, &mut schemas);
        // Only the routes that answer in JSON are described.
        if !operation.responses.is_empty() {
            operation
                .responses
                .insert("default".to_owned(), refusal.clone());
            paths[&route.path][route.method.as_str().to_lowercase()] = json!(operation);
        }
    }
    json!({
        "openapi": "3.1.0",
        "info": { "title": "toolbay", "version": env!("CARGO_PKG_VERSION") },
        "paths": paths,
        "components": {
            "schemas": schemas.take_definitions(true),
            "securitySchemes": { "bearer": { "type": "http", "scheme": "bearer" } },
        },
    })
}

fn describe(route: &Route, schemas: &mut SchemaGenerator) -> Operation {
    let module = route.handler_name.split("::").next();
    let mut operation = Operation {
        operation_id: route.handler_name.replace("::", "_"),
        tags: Vec::from_iter(module),
        parameters: route.path.split('/').filter_map(path_parameter).collect(),
        ..Operation::default()
    };
    (route.describe)(&mut operation, schemas);
    operation
}

fn path_parameter(segment: &str) -> Option<Value> {
    let name = segment.strip_prefix('{')?.strip_suffix('}')?;
    Some(json!({
        "name": name,
        "in": "path",
        "required": true,
        "schema": { "type": "string", "minLength": 1 },
    }))
}
