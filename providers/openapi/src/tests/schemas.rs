use toolbay_sdk::{Value, json};

use super::{input_schema, with_body};

/// A document whose body is the component schema of that name.
fn with_component_body(name: &str) -> Value {
    let reference = format!("#/components/schemas/{name}");
    with_body(
        "application/json",
        json!({ "schema": { "$ref": reference } }),
    )
}

fn converted(schema: Value) -> Value {
    let document = with_body("application/json", json!({ "schema": schema }));
    input_schema(document)["properties"]["body"].take()
}

#[test]
fn openapis_own_keywords_become_json_schemas() {
    let schema = json!({
        "type": "integer",
        "minimum": 0,
        "maximum": "9",
        "exclusiveMinimum": true,
        "enum": [1, 1],
        "nullable": true,
        "example": 1,
    });
    let expected = json!({
        "type": ["integer", "null"],
        "exclusiveMinimum": 0,
        "maximum": 9,
        "enum": [1, null],
    });
    assert_eq!(converted(schema), expected);
}

#[test]
fn a_read_only_property_is_left_out() {
    let schema = json!({
        "required": ["id", "size"],
        "properties": { "id": { "readOnly": true }, "size": {} },
    });
    let expected = json!({ "required": ["size"], "properties": { "size": {} } });
    assert_eq!(converted(schema), expected);
}

#[test]
fn an_array_always_has_items() {
    let schema = converted(json!({ "type": "array" }));
    assert_eq!(schema, json!({ "type": "array", "items": {} }));
}

#[test]
fn a_cycle_goes_through_defs() {
    let mut document = with_component_body("Node");
    document["components"]["schemas"]["Node"] =
        json!({ "properties": { "next": { "$ref": "#/components/schemas/Node" } } });
    let schema = input_schema(document);
    let node = json!({ "properties": { "next": { "$ref": "#/$defs/Node" } } });
    assert_eq!(schema["properties"]["body"], node);
    assert_eq!(schema["$defs"]["Node"], node);
}

#[test]
fn a_schema_that_would_explode_is_cut() {
    let mut document = with_component_body("0");
    for level in 0..40 {
        let next_level = json!({ "$ref": format!("#/components/schemas/{}", level + 1) });
        let mut schema = json!({ "type": "object" });
        for key in 0..9 {
            schema["properties"][key.to_string()] = next_level.clone();
        }
        document["components"]["schemas"][level.to_string()] = schema;
    }
    let text = input_schema(document).to_string();
    assert!(text.len() < 64 * 1024);
    assert!(text.contains("Not spelled out"));
}
