//! Drives the provider through the fake host.

mod bodies;
mod listing;
mod parameters;
mod replies;
mod schemas;

use toolbay_sdk::http::Request;
use toolbay_sdk::testing::{FakeHost, FakeResponse};
use toolbay_sdk::{Result, Value, json};

use crate::OpenApi;

fn host(document: Value) -> FakeHost {
    FakeHost::new()
        .config(json!({ "document": document }))
        .on_request(|_| FakeResponse::status(204))
}

fn document(paths: Value) -> Value {
    json!({
        "openapi": "3.0.3",
        "servers": [{
            "url": "https://{region}.example/v1/",
            "variables": { "region": { "default": "eu" } },
        }],
        "paths": paths,
    })
}

/// A document with one POST, whose tool is named `it`.
fn one_operation(path: &str, mut operation: Value) -> Value {
    operation["operationId"] = "it".into();
    document(json!({ path: { "post": operation } }))
}

fn with_body(media_type: &str, media: Value) -> Value {
    one_operation(
        "/a",
        json!({ "requestBody": { "content": { media_type: media } } }),
    )
}

/// The request that a call of `it` sends.
fn sent(host: &FakeHost, arguments: Value) -> Result<Request> {
    host.call::<OpenApi>("it", &arguments)?;
    Ok(host.requests().pop().unwrap())
}

fn input_schema(document: Value) -> Value {
    let mut listing = host(document).list::<OpenApi>().unwrap();
    listing["tools"][0]["definition"]["inputSchema"].take()
}
