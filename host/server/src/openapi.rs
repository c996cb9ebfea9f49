//! The description of the API, made from what each handler takes and gives.

use std::sync::LazyLock;

use axum::Extension;
use axum::body::Body;
use axum::http::{HeaderMap, Uri};
use axum::response::Response;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};

use crate::extract::{Auth, Component, JsonBody, Query, Role, Segments, Unread, Upload};
use crate::reply::{ProblemBody, Reply, Shown};
use crate::routes::{self, AppState};

pub struct Operation<'a> {
    object: Value,
    schemas: &'a mut SchemaGenerator,
}

impl Operation<'_> {
    fn add_parameter(&mut self, parameter: Value) {
        self.object["parameters"]
            .as_array_mut()
            .into_iter()
            .for_each(|all| all.push(parameter.clone()));
    }

    fn takes_json<T: JsonSchema>(&mut self) {
        self.object["requestBody"] = json!({ "required": true, "content": { "application/json": { "schema": self.schemas.subschema_for::<T>() } } });
    }
}

/// An argument or the result of a handler.
pub trait Part {
    fn describe(_: &mut Operation) {}
}

impl Part for AppState {}
impl Part for Body {}
impl Part for HeaderMap {}
impl Part for Uri {}
impl<T> Part for Extension<T> {}
/// The path itself names them.
impl<T> Part for Segments<T> {}
/// A page, a file or another protocol, which is left out.
impl Part for Response {}

impl<T: Part> Part for Reply<T> {
    fn describe(operation: &mut Operation) {
        T::describe(operation);
    }
}

impl<T: Role> Part for Auth<T> {
    fn describe(operation: &mut Operation) {
        operation.object["description"] = format!("Needs the role `{}`.", T::NAME).into();
        operation.object["security"] = json!([{ "bearer": [] }]);
        operation.add_parameter(
            json!({ "name": "X-Project-Id", "in": "header", "schema": { "type": "string" } }),
        );
    }
}

impl<T: JsonSchema> Part for Query<T> {
    fn describe(operation: &mut Operation) {
        let schema = T::json_schema(operation.schemas).to_value();
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            let required = schema["required"]
                .as_array()
                .is_some_and(|names| names.contains(&json!(name)));
            operation.add_parameter(
                json!({ "name": name, "in": "query", "required": required, "schema": property }),
            );
        }
    }
}

impl<T: JsonSchema> Part for JsonBody<T> {
    fn describe(operation: &mut Operation) {
        operation.takes_json::<T>();
    }
}

impl<T: JsonSchema> Part for Upload<T> {
    fn describe(operation: &mut Operation) {
        operation.takes_json::<T>();
    }
}

/// Its handler authenticates the caller too.
impl<T: JsonSchema> Part for Unread<T> {
    fn describe(operation: &mut Operation) {
        if operation.object["security"].is_null() {
            Auth::<toolbay_model::Caller>::describe(operation);
        }
        operation.takes_json::<T>();
    }
}

impl Part for Component {
    fn describe(operation: &mut Operation) {
        let bytes = json!({ "schema": { "type": "string", "format": "binary" } });
        operation.object["requestBody"] = json!({ "required": true, "content": { "application/wasm": bytes, "application/octet-stream": bytes } });
    }
}

impl<T: JsonSchema, const STATUS: u16, const OR: u16> Part for Shown<T, STATUS, OR> {
    fn describe(operation: &mut Operation) {
        let mut content =
            json!({ "application/json": { "schema": operation.schemas.subschema_for::<T>() } });
        if let Some(other) = T::json_schema(operation.schemas)
            .get("x-or-media-type")
            .and_then(Value::as_str)
        {
            content[other] = json!({});
        }
        for status in [STATUS, OR].into_iter().filter(|status| *status > 0) {
            operation.object["responses"][status.to_string()] = match status {
                204 => json!({ "description": "Done" }),
                _ => {
                    json!({ "description": if status == 201 { "Made" } else { "Done" }, "content": content })
                }
            };
        }
    }
}

pub trait Handler<Arguments> {
    fn describer(&self) -> fn(&mut Operation);
}

macro_rules! handlers {
    ($(($($argument:ident)*))*) => {$(
        impl<F: Fn($($argument),*) -> R, R: Future<Output: Part>, $($argument: Part),*> Handler<($($argument,)*)> for F {
            fn describer(&self) -> fn(&mut Operation) {
                |operation| {
                    $($argument::describe(operation);)*
                    R::Output::describe(operation);
                }
            }
        }
    )*};
}
handlers! { () (A) (A B) (A B C) (A B C D) (A B C D E) }

fn document() -> Value {
    let mut schemas = SchemaSettings::draft2020_12()
        .with(|settings| settings.definitions_path = "/components/schemas".into())
        .into_generator();
    let problem = json!({ "description": "Refused", "content": { "application/problem+json": { "schema": schemas.subschema_for::<ProblemBody>() } } });
    let mut paths = json!({});
    for route in routes::table() {
        let variables = route
            .path
            .split('/')
            .filter_map(|step| step.strip_prefix('{')?.strip_suffix('}'));
        let parameters: Value = variables.map(|name| json!({ "name": name, "in": "path", "required": true, "schema": { "type": "string", "minLength": 1 } })).collect();
        let tag = route.handler_name.split("::").next();
        let object = json!({ "operationId": route.handler_name.replace("::", "_"), "tags": [tag], "parameters": parameters });
        let mut operation = Operation {
            object,
            schemas: &mut schemas,
        };
        (route.describe)(&mut operation);
        if operation.object.get("responses").is_some() {
            operation.object["responses"]["default"] = problem.clone();
            paths[&route.path][route.method.as_str().to_lowercase()] = operation.object;
        }
    }
    json!({
        "openapi": "3.1.0",
        "info": { "title": "toolbay", "version": env!("CARGO_PKG_VERSION") },
        "paths": paths,
        "components": { "schemas": schemas.take_definitions(true), "securitySchemes": { "bearer": { "type": "http", "scheme": "bearer" } } },
    })
}

pub async fn serve() -> Reply<Shown<Value>> {
    static TEXT: LazyLock<String> = LazyLock::new(|| document().to_string());
    Shown::of_text(TEXT.clone())
}
