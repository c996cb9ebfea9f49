use toolbay_sdk::testing::FakeHost;
use toolbay_sdk::{Result, Value, json};

use super::{document, host, input_schema, sent};
use crate::OpenApi;

fn names_in(listing: &Value) -> Vec<String> {
    let tools = listing["tools"].as_array().unwrap();
    tools
        .iter()
        .map(|tool| tool["definition"]["name"].as_str().unwrap().to_owned())
        .collect()
}

fn names_of(paths: Value) -> Vec<String> {
    names_in(&host(document(paths)).list::<OpenApi>().unwrap())
}

#[test]
fn an_operation_with_no_id_is_named_for_its_request() {
    let names = names_of(json!({ "/pets/{petId}": { "delete": {} } }));
    assert_eq!(names, ["delete_pets_petId"]);
}

#[test]
fn operations_that_share_an_id_get_different_names() {
    let item = json!({ "get": { "operationId": "same" } });
    let names = names_of(json!({ "/a": item, "/b": item }));
    assert_ne!(names[0], names[1]);
}

#[test]
fn one_more_clash_renames_no_other_operation() {
    let item = json!({ "get": { "operationId": "same" } });
    let before = names_of(json!({ "/a": item, "/b": item }));
    let after = names_of(json!({ "/0": item, "/a": item, "/b": item }));
    assert_eq!(after[1..], before);
}

#[test]
fn what_is_not_supported_is_withheld_with_its_reason() {
    let paths = json!({
        "/fine": { "get": {}, "trace": {} },
        "/file": { "$ref": "other.yaml#/a" },
        "/lost": { "get": { "parameters": [{ "$ref": "#/nothing" }] } },
        "/tls": { "get": { "security": [{ "undefined": [] }] } },
    });
    let listing = host(document(paths)).list::<OpenApi>().unwrap();
    assert_eq!(names_in(&listing), ["get_fine"]);
    assert_eq!(listing["withheld"].as_array().unwrap().len(), 4);
    let reasons = listing["withheld"].to_string();
    for words in ["another file", "TRACE", "points at nothing", "not defined"] {
        assert!(reasons.contains(words), "{reasons}");
    }
}

fn included(include: Value) -> Result<Vec<String>> {
    let paths = json!({
        "/a": { "get": { "tags": ["Pets"] } },
        "/b/c": { "get": {} },
        "/d": { "get": { "operationId": "d" }, "put": {} },
    });
    let host = FakeHost::new().config(json!({ "document": document(paths), "include": include }));
    Ok(names_in(&host.list::<OpenApi>()?))
}

#[test]
fn include_picks_by_tag_path_or_id() {
    let names = included(json!(["pets", "/b/*", "d"])).unwrap();
    assert_eq!(names, ["get_a", "get_b_c", "d"]);
}

#[test]
fn include_can_name_the_kind_of_its_entries() {
    let names = included(json!({ "paths": ["/d"] })).unwrap();
    assert_eq!(names, ["d", "put_d"]);
}

#[test]
fn include_picks_one_method_of_a_path() {
    let names = included(json!({ "operations": ["PUT /d"] })).unwrap();
    assert_eq!(names, ["put_d"]);
}

#[test]
fn an_entry_of_include_that_picks_nothing_is_refused() {
    let failure = included(json!(["pets", "stor"])).unwrap_err();
    assert!(failure.message.contains("\"stor\""), "{failure:?}");
}

/// It has a byte order mark, CRLF line endings, an anchor, and words that YAML 1.1 reads as booleans.
fn swagger_in_yaml() -> Value {
    let yaml = "\u{feff}swagger: 2.0
host: api.example
basePath: /v2
paths:
  /a:
    post:
      operationId: it
      responses:
        200: {}
      parameters:
      - &field {name: country, in: formData, type: string, enum: [NO, on, 1, 007]}
      - {<<: *field, name: other}
";
    json!(yaml.replace('\n', "\r\n"))
}

#[test]
fn an_enums_bare_words_in_yaml_are_strings() {
    let schema = input_schema(swagger_in_yaml());
    assert_eq!(
        schema["properties"]["other"]["enum"],
        json!(["NO", "on", "1", "007"])
    );
}

#[test]
fn a_swagger_form_is_posted_under_its_base_path() {
    let request = sent(&host(swagger_in_yaml()), json!({ "country": "NO" })).unwrap();
    assert_eq!(request.url(), "https://api.example/v2/a");
    assert_eq!(request.body_bytes(), b"country=NO");
}
