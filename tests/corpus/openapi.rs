use serde_json::{Value, json};
use toolbay_harness::Toolbay;
use toolbay_harness::mock::Port;

use crate::entries;

const METHODS: [&str; 8] = [
    "get", "put", "post", "delete", "options", "head", "patch", "trace",
];

/// Counted with no help from the provider's parser. In YAML, a method is a key two levels under `paths`.
fn operations_in(text: &str) -> usize {
    if let Ok(document) = serde_json::from_str::<Value>(text) {
        return document["paths"]
            .as_object()
            .unwrap()
            .values()
            .map(|item| {
                METHODS
                    .iter()
                    .filter(|method| item.get(method).is_some())
                    .count()
            })
            .sum();
    }
    let paths = text
        .lines()
        .skip_while(|line| *line != "paths:")
        .skip(1)
        .take_while(|line| line.is_empty() || line.starts_with([' ', '#']));
    paths
        .filter(|line| {
            METHODS
                .iter()
                .any(|method| *line == format!("    {method}:"))
        })
        .count()
}

fn has_array_without_items(schema: &Value) -> bool {
    match schema {
        Value::Object(members) => {
            (schema["type"] == "array" && !members.contains_key("items"))
                || members.values().any(has_array_without_items)
        }
        Value::Array(items) => items.iter().any(has_array_without_items),
        _ => false,
    }
}

#[tokio::test]
async fn every_operation_becomes_a_tool_with_a_valid_schema() {
    let host = Toolbay::start();
    let nobody = Port::reserve();
    for path in entries("openapi") {
        let text = std::fs::read_to_string(&path).unwrap();
        let install = host
            .put(
                "installs/connector/api",
                json!({ "config": { "document": text, "baseUrl": nobody.url() } }),
            )
            .await
            .expect(201);
        assert_eq!(
            install["status"],
            "ok",
            "{}: {}",
            path.display(),
            install["reason"]
        );
        assert_eq!(
            install["withheld"],
            json!([]),
            "{}: {}",
            path.display(),
            install["reason"]
        );
        let tools = host.tools().await;
        let schemas: Vec<_> = tools
            .as_array()
            .unwrap()
            .iter()
            .map(|tool| &tool["inputSchema"])
            .collect();
        assert_eq!(schemas.len(), operations_in(&text), "{}", path.display());
        for schema in &schemas {
            assert!(jsonschema::draft202012::meta::is_valid(schema), "{schema}");
            assert_eq!(schema["type"], "object", "{schema}");
            assert!(!has_array_without_items(schema), "{schema}");
        }
        let texts: Vec<_> = schemas.iter().map(|schema| schema.to_string()).collect();
        let cut = texts
            .iter()
            .filter(|text| text.contains("Not spelled out"))
            .count();
        let largest = texts.iter().map(String::len).max().unwrap();
        println!(
            "{}: {} tools, {cut} cut, the largest schema {largest} bytes",
            path.file_name().unwrap().display(),
            schemas.len()
        );
        host.delete("installs/connector/api").await.expect(204);
    }
}
