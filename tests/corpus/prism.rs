//! Our requests, judged by an independent validator that serves the same document.

use serde_json::{Value, json};
use toolbay_harness::{Answer, Api, Peer, Toolbay, peer_command};

use crate::entries;

/// A value that fits the schema, with every property filled in.
fn sample(schema: &Value) -> Value {
    let kind = schema["type"]
        .as_array()
        .map_or(&schema["type"], |kinds| &kinds[0]);
    match (
        kind.as_str(),
        schema["pattern"].as_str(),
        schema["format"].as_str(),
    ) {
        _ if schema["enum"].is_array() => schema["enum"][0].clone(),
        (Some("object"), ..) => schema["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, schema)| (name.clone(), sample(schema)))
            .collect(),
        (Some("array"), ..) => json!([sample(&schema["items"]), sample(&schema["items"])]),
        (Some("integer" | "number"), ..) => json!(schema["minimum"].as_i64().unwrap_or(7)),
        (Some("boolean"), ..) => json!(true),
        // Twilio's ids: two capitals, and 32 hex digits.
        (_, Some(pattern), _) => {
            json!(
                pattern
                    .chars()
                    .filter(char::is_ascii_uppercase)
                    .take(2)
                    .collect::<String>()
                    + &"0a".repeat(16)
            )
        }
        (_, _, Some("date-time")) => json!("2026-01-02T03:04:05Z"),
        (_, _, Some("uri")) => json!("https://example.com/a?b=c"),
        _ if schema["contentEncoding"] == "base64" => json!("aGk="),
        _ => json!("a b&c=é/?+"),
    }
}

/// Prism reads a form's array only where the document states its style, and else refuses whatever is sent. So its
/// copy states the style that OpenAPI takes by default.
fn with_default_form_styles(text: String) -> String {
    let Ok(mut document) = serde_json::from_str::<Value>(&text) else {
        return text;
    };
    let paths = document["paths"].as_object_mut().unwrap().values_mut();
    let operations = paths.flat_map(|path| path.as_object_mut().unwrap().values_mut());
    // Slack takes its token as a bearer token, although its description requires it as a parameter too.
    let operations = operations.map(|operation| {
        let parameters = operation
            .get_mut("parameters")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten();
        parameters
            .filter(|parameter| parameter["name"] == "token")
            .for_each(|token| token["required"] = false.into());
        operation
    });
    for form in operations.filter_map(|item| {
        item.pointer_mut("/requestBody/content/application~1x-www-form-urlencoded")
    }) {
        let properties = form["schema"]["properties"]
            .as_object()
            .cloned()
            .unwrap_or_default();
        for (name, _) in properties
            .iter()
            .filter(|(_, schema)| schema["type"] == "array")
        {
            if form["encoding"][name].is_null() {
                form["encoding"][name] = json!({ "style": "form", "explode": true });
            }
        }
    }
    document.to_string()
}

/// A request that the document does not allow, to show that the validator refuses something.
struct IncompleteRequest {
    method: &'static str,
    target: &'static str,
}

async fn every_operation_is_accepted(file: &str, secrets: Value, incomplete: IncompleteRequest) {
    let path = entries("openapi")
        .into_iter()
        .find(|path| path.ends_with(file))
        .unwrap();
    let document = std::fs::read_to_string(&path).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let copy = folder.path().join(file);
    std::fs::write(&copy, with_default_form_styles(document.clone())).unwrap();
    let host = Toolbay::start();
    let prism = Peer::start(peer_command("node", None).arg("prism.js").arg(copy));
    let config = json!({ "document": document, "baseUrl": prism.url });
    host.put(
        "installs/connector/api",
        json!({ "config": config, "secrets": secrets }),
    )
    .await
    .expect(201);
    host.activate_all().await;
    let tools = host.tools().await;
    let mut refused = Vec::new();
    for tool in tools.as_array().unwrap() {
        let result = host
            .call(tool["name"].as_str().unwrap(), sample(&tool["inputSchema"]))
            .await
            .result();
        if result["status"].as_u64().unwrap() >= 400 {
            refused.push(format!("{}: {:.600}", tool["name"], result.to_string()));
        }
    }
    println!(
        "{file}: {} requests, {} refused",
        tools.as_array().unwrap().len(),
        refused.len()
    );
    assert!(refused.is_empty(), "{}", refused.join("\n"));
    assert!(
        Answer::to(Api::new(&prism.url, "").request(incomplete.method, incomplete.target))
            .await
            .status
            >= 400,
        "the validator accepts anything"
    );
}

#[tokio::test]
async fn petstore() {
    every_operation_is_accepted(
        "petstore.yaml",
        json!({ "api_key": "key-value", "petstore_auth": "token-value" }),
        IncompleteRequest {
            method: "GET",
            target: "/store/order/x",
        },
    )
    .await;
}

#[tokio::test]
async fn twilio() {
    every_operation_is_accepted(
        "twilio-verify.json",
        json!({ "accountSid_authToken": "account:token-value" }),
        IncompleteRequest {
            method: "POST",
            target: "/v2/Services",
        },
    )
    .await;
}

#[tokio::test]
async fn slack() {
    every_operation_is_accepted(
        "slack.json",
        json!({ "slackAuth": "token-value" }),
        IncompleteRequest {
            method: "POST",
            target: "/chat.postMessage",
        },
    )
    .await;
}
