//! One operation of the description, made from the types that its handler takes and gives.

use axum::Extension;
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, Uri};
use axum::response::Response;
use schemars::{JsonSchema, SchemaGenerator};
use serde::Serialize;
use serde_json::{Map, Value, json};
use toolbay_model::{Admin, Caller};

use crate::extract::{
    Auth, Component, Conditional, JsonBody, OptionalJsonBody, OrgQuery, PRECONDITION_HEADERS,
    Query, Role, Segments, Unread, Upload, Viewer,
};
use crate::reply::{Json, Reply};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Operation {
    pub operation_id: String,
    pub tags: Vec<&'static str>,
    pub parameters: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub security: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_body: Option<Value>,
    /// By status.
    pub responses: Map<String, Value>,
}

impl Operation {
    fn takes(&mut self, content: Value) {
        self.request_body = Some(json!({ "required": true, "content": content }));
    }
}

fn json_content<T: JsonSchema>(schemas: &mut SchemaGenerator) -> Value {
    json!({ "application/json": { "schema": schemas.subschema_for::<T>() } })
}

/// An argument or the result of a handler.
pub trait Part {
    fn describe(_: &mut Operation, _: &mut SchemaGenerator) {}
}

impl Part for Body {}
impl Part for HeaderMap {}
impl Part for Uri {}
impl<T> Part for Extension<T> {}
impl<T> Part for State<T> {}
/// The path itself names them.
impl<T> Part for Segments<T> {}
/// A page, a file or another protocol, which is left out.
impl Part for Response {}

impl<T: Part> Part for Reply<T> {
    fn describe(operation: &mut Operation, schemas: &mut SchemaGenerator) {
        T::describe(operation, schemas);
    }
}

impl<T: Role> Part for Auth<T> {
    fn describe(operation: &mut Operation, _: &mut SchemaGenerator) {
        operation.description = Some(format!("Needs the role `{}`.", T::NAME));
        operation.security = Some(json!([{ "bearer": [] }]));
        let project =
            json!({ "name": "X-Project-Id", "in": "header", "schema": { "type": "string" } });
        operation.parameters.push(project);
    }
}

impl Part for Conditional {
    fn describe(operation: &mut Operation, schemas: &mut SchemaGenerator) {
        Auth::<Admin>::describe(operation, schemas);
        operation.parameters.extend(PRECONDITION_HEADERS.map(
            |name| json!({ "name": name.as_str(), "in": "header", "schema": { "type": "string" } }),
        ));
    }
}

impl<T: Role> Part for Viewer<T> {
    fn describe(operation: &mut Operation, schemas: &mut SchemaGenerator) {
        Auth::<T>::describe(operation, schemas);
        Query::<OrgQuery>::describe(operation, schemas);
    }
}

impl<T: JsonSchema> Part for Query<T> {
    fn describe(operation: &mut Operation, schemas: &mut SchemaGenerator) {
        let schema = T::json_schema(schemas).to_value();
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            let is_required = schema["required"]
                .as_array()
                .is_some_and(|names| names.contains(&json!(name)));
            operation.parameters.push(json!({
                "name": name,
                "in": "query",
                "required": is_required,
                "schema": property,
            }));
        }
    }
}

impl<T: JsonSchema> Part for JsonBody<T> {
    fn describe(operation: &mut Operation, schemas: &mut SchemaGenerator) {
        operation.takes(json_content::<T>(schemas));
    }
}

impl<T: JsonSchema> Part for OptionalJsonBody<T> {
    fn describe(operation: &mut Operation, schemas: &mut SchemaGenerator) {
        let content = json_content::<T>(schemas);
        operation.request_body = Some(json!({ "required": false, "content": content }));
    }
}

impl<T: JsonSchema> Part for Upload<T> {
    fn describe(operation: &mut Operation, schemas: &mut SchemaGenerator) {
        operation.takes(json_content::<T>(schemas));
    }
}

/// A handler that reads its own request may authenticate the caller itself too.
impl<T: JsonSchema> Part for Unread<T> {
    fn describe(operation: &mut Operation, schemas: &mut SchemaGenerator) {
        if operation.security.is_none() {
            Auth::<Caller>::describe(operation, schemas);
        }
        operation.takes(json_content::<T>(schemas));
    }
}

impl<T: JsonSchema> Part for Component<T> {
    fn describe(operation: &mut Operation, schemas: &mut SchemaGenerator) {
        let mut content = json_content::<T>(schemas);
        for media_type in ["application/wasm", "application/octet-stream"] {
            content[media_type] = json!({ "schema": { "type": "string", "format": "binary" } });
        }
        operation.takes(content);
    }
}

impl<T: JsonSchema, const STATUS: u16, const OTHER_STATUS: u16> Part
    for Json<T, STATUS, OTHER_STATUS>
{
    fn describe(operation: &mut Operation, schemas: &mut SchemaGenerator) {
        let mut content = json_content::<T>(schemas);
        if let Some(Value::String(other_type)) = T::json_schema(schemas).get("x-or-media-type") {
            content[other_type] = json!({});
        }
        for status in [STATUS, OTHER_STATUS] {
            let response = match status {
                0 => continue,
                201 => json!({ "description": "Made", "content": content }),
                204 => json!({ "description": "Done" }),
                _ => json!({ "description": "Done", "content": content }),
            };
            operation.responses.insert(status.to_string(), response);
        }
    }
}

pub type Describe = fn(&mut Operation, &mut SchemaGenerator);

pub trait Handler<Arguments> {
    fn describer(&self) -> Describe;
}

/// Implements [`Handler`] for the async functions that take that many parts.
macro_rules! handler {
    ($($argument:ident),*) => {
        impl<Function, Outcome, $($argument: Part),*> Handler<($($argument,)*)> for Function
        where
            Function: Fn($($argument),*) -> Outcome,
            Outcome: Future<Output: Part>,
        {
            fn describer(&self) -> Describe {
                |operation, schemas| {
                    $($argument::describe(operation, schemas);)*
                    Outcome::Output::describe(operation, schemas);
                }
            }
        }
    };
}

handler!();
handler!(A);
handler!(A, B);
handler!(A, B, C);
handler!(A, B, C, D);
handler!(A, B, C, D, E);
handler!(A, B, C, D, E, F);
handler!(A, B, C, D, E, F, G);
