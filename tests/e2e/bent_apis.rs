//! API descriptions as their vendors publish them.

use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde_json::{Value, json};
use toolbay_harness::mock::{Mock, Seen};
use toolbay_harness::{Author, Toolbay, succeed};

struct Connector {
    host: Toolbay,
    api: Mock,
    install: Value,
}

fn document(path_item: Value) -> Value {
    json!({ "openapi": "3.0.3", "paths": { "/things": path_item } })
}

fn with_body(content: Value) -> Value {
    document(json!({ "patch": { "operationId": "op", "requestBody": { "content": content } } }))
}

fn with_parameters(parameters: Value) -> Value {
    document(json!({ "get": { "operationId": "op", "parameters": parameters } }))
}

impl Connector {
    async fn of(document: Value) -> Self {
        Self::with(json!({ "config": { "document": document } })).await
    }

    async fn with(mut request: Value) -> Self {
        let headers = [
            ("location", "/things/7"),
            ("link", "</things?page=2>; rel=next"),
            ("x-rate", "9"),
            ("x-other", "1"),
            ("set-cookie", "a=b"),
        ];
        let api = Mock::start(move |_| std::future::ready((StatusCode::CREATED, headers)));
        let host = Toolbay::start();
        request["config"]["baseUrl"] = api.url.clone().into();
        let install = host.put("installs/connector/c", request).await.expect(201);
        host.activate_all().await;
        Self { host, api, install }
    }

    async fn sent(&self, arguments: Value) -> Seen {
        self.host.call("c_op", arguments).await.expect(200);
        self.api.seen().pop().unwrap()
    }

    async fn argument_names(&self) -> Vec<String> {
        self.host.tool("c_op").await["inputSchema"]["properties"]
            .as_object()
            .unwrap()
            .keys()
            .cloned()
            .collect()
    }
}

#[tokio::test]
async fn the_config_s_headers_carry_a_secret_and_what_nothing_uses_is_shown() {
    let config = json!({ "document": with_parameters(json!([{ "name": "X-Key", "in": "header", "required": true }])), "headers": { "x-key": "Token {key}" }, "hedaers": {} });
    let connector = Connector::with(
        json!({ "config": config, "secrets": { "key": "the-secret", "spare": "another-one" } }),
    )
    .await;
    assert_eq!(
        connector.sent(json!({})).await.header("x-key"),
        "Token the-secret"
    );
    let reason = connector.install["reason"].as_str().unwrap();
    assert!(
        reason.contains("`spare`") && reason.contains("hedaers") && !reason.contains("`key`"),
        "{reason}"
    );

    let config = json!({ "document": with_parameters(json!([])), "headers": { "authorization": "Bearer in-the-open" } });
    connector
        .host
        .put("installs/connector/c", json!({ "config": config }))
        .await
        .refused(400, "key_in_source");
}

#[tokio::test]
async fn a_parameter_that_repeats_the_bearer_token_is_not_asked_of_the_model() {
    for (description, names) in [
        ("Authentication token. Requires scope: `read`", vec![]),
        ("Authentication token to revoke", vec!["token"]),
    ] {
        let mut document = with_parameters(
            json!([{ "name": "token", "in": "query", "required": true, "description": description }]),
        );
        document["security"] = json!([{ "oauth": [] }]);
        document["components"] = json!({ "securitySchemes": { "oauth": { "type": "oauth2" } } });
        assert_eq!(Connector::of(document).await.argument_names().await, names);
    }
}

#[tokio::test]
async fn a_parameter_is_listed_under_a_name_that_model_apis_take() {
    let long = "a".repeat(70);
    let parameters =
        ["page[size]", "$top", "top", &long].map(|name| json!({ "name": name, "in": "query" }));
    let connector = Connector::of(with_parameters(json!(parameters))).await;
    assert_eq!(
        connector.argument_names().await,
        [&long[..64], "page_size", "top", "top_query"]
    );
    let sent = connector
        .sent(json!({ "page_size": 1, "top_query": 2, "top": 3 }))
        .await;
    assert_eq!(
        ["page[size]", "$top", "top"].map(|name| sent.parameter(name)),
        ["1", "2", "3"]
    );
    connector
        .host
        .call("c_op", json!({ "$top": 1 }))
        .await
        .refused_with(400, "invalid_arguments", "`top_query`");
    connector
        .host
        .call("c_op", json!({ "page[size]": 1 }))
        .await
        .refused_with(400, "invalid_arguments", "`page_size`");
}

#[tokio::test]
async fn a_result_has_its_location_its_links_and_its_declared_headers() {
    let responses = json!({ "201": { "headers": { "X-Rate": {}, "Set-Cookie": {} } } });
    let connector = Connector::of(document(
        json!({ "post": { "operationId": "op", "responses": responses } }),
    ))
    .await;
    assert_eq!(
        connector.host.call("c_op", json!({})).await.result()["headers"],
        json!({ "location": "/things/7", "link": "</things?page=2>; rel=next", "x-rate": "9" })
    );
}

#[tokio::test]
async fn a_patch_goes_as_the_type_that_fits_it_or_that_is_asked_for() {
    let types = [
        "json-patch+json",
        "merge-patch+json",
        "strategic-merge-patch+json",
        "apply-patch+yaml",
    ]
    .map(|kind| format!("application/{kind}"));
    let body = json!({ "name": "body", "in": "body", "schema": { "type": "object" } });
    let swagger = json!({ "swagger": "2.0", "paths": { "/pod": { "patch": { "operationId": "op", "consumes": types, "parameters": [body] } } } });
    let connector = Connector::of(swagger).await;
    for (arguments, sent_as) in [
        (
            json!({ "body": [{ "op": "remove", "path": "/a" }] }),
            &types[0],
        ),
        (json!({ "body": { "a": null } }), &types[1]),
        (
            json!({ "body": { "a": 1 }, "contentType": types[2] }),
            &types[2],
        ),
        (
            json!({ "body": { "a": 1 }, "contentType": types[3] }),
            &types[3],
        ),
    ] {
        let sent = connector.sent(arguments.clone()).await;
        assert_eq!(
            (sent.header("content-type"), sent.json()),
            (sent_as.as_str(), arguments["body"].clone())
        );
    }
    connector
        .host
        .call("c_op", json!({ "body": "{}" }))
        .await
        .refused_with(424, "tool_failed", "contentType");
}

#[tokio::test]
async fn a_valid_body_is_not_refused_for_how_its_schema_is_put_together() {
    let base = json!({ "additionalProperties": false, "properties": { "id": { "readOnly": true }, "port": { "type": "string", "format": "int-or-string" } } });
    let schema = json!({ "allOf": [base, { "required": ["id", "name"], "properties": { "name": { "type": "string" } } }] });
    let connector = Connector::of(with_body(
        json!({ "application/json": { "schema": schema } }),
    ))
    .await;
    connector
        .sent(json!({ "body": { "name": "a", "port": 80 } }))
        .await;
    connector
        .host
        .call("c_op", json!({ "body": { "port": "80" } }))
        .await
        .refused(400, "invalid_arguments");
}

#[tokio::test]
async fn a_request_has_the_types_the_reserved_characters_and_the_order_that_are_described() {
    let file = json!({ "type": "object", "properties": { "logo": { "type": "string", "format": "binary" } } });
    let mut document = with_body(
        json!({ "multipart/form-data": { "schema": file, "encoding": { "logo": { "contentType": "image/png" } } } }),
    );
    let operation = &mut document["paths"]["/things"]["patch"];
    operation["responses"] =
        json!({ "200": { "content": { "application/vnd.acme.v2+json": {} } } });
    operation["parameters"] = json!([{ "name": "path", "in": "query", "allowReserved": true }, { "name": "sort", "in": "query", "style": "deepObject" }]);
    let arguments = json!({ "path": "a/b:c&d", "sort": { "z": 1, "a": 2 }, "body": { "logo": { "filename": "f", "base64": "aGk=" } } });
    let sent = Connector::of(document).await.sent(arguments).await;
    assert_eq!(sent.header("accept"), "application/vnd.acme.v2+json");
    assert_eq!(
        sent.target,
        "/things?path=a/b:c%26d&sort%5Bz%5D=1&sort%5Ba%5D=2"
    );
    assert!(
        sent.body.contains("Content-Type: image/png"),
        "{}",
        sent.body
    );
}

const FILES: [(&str, &str); 3] = [
    (
        "api/openapi.yaml",
        "openapi: 3.0.3\npaths:\n  /things: {$ref: paths/things.yaml}\n  /lost: {$ref: lost.yaml}",
    ),
    (
        "api/paths/things.yaml",
        "get: {operationId: op, parameters: [{$ref: '../common.json#/limit'}]}",
    ),
    (
        "api/common.json",
        r##"{"limit": {"name": "limit", "in": "query", "schema": {"$ref": "#/count"}}, "count": {"type": "integer"}}"##,
    ),
];

#[tokio::test]
async fn references_to_other_files_are_followed_at_the_description_s_origin() {
    let site = Mock::start(async |request: Seen| {
        match FILES.iter().find(|(path, _)| request.path()[1..] == **path) {
            Some((_, text)) => text.into_response(),
            None => StatusCode::NOT_FOUND.into_response(),
        }
    });
    let connector = Connector::with(
        json!({ "config": { "documentUrl": format!("{}/api/openapi.yaml", site.url) } }),
    )
    .await;
    assert_eq!(
        connector.sent(json!({ "limit": 2 })).await.target,
        "/things?limit=2"
    );
    assert!(
        connector.install["withheld"][0]["reason"]
            .as_str()
            .unwrap()
            .contains("lost.yaml")
    );
}

#[tokio::test]
async fn the_command_line_bundles_a_folder_and_nothing_outside_it() {
    let host = Toolbay::start();
    let author = Author::new();
    for (path, text) in FILES {
        author.write(path, text);
    }
    let add = |name: &str| {
        let mut command = host.cli(&[
            "connectors",
            "add",
            name,
            ".",
            "--base-url",
            "http://127.0.0.1:1",
        ]);
        command.current_dir(author.path("api"));
        command
    };
    succeed(&mut add("c"));
    assert_eq!(
        host.tool("c_op").await["inputSchema"]["properties"]["limit"]["type"],
        "integer"
    );

    author.write("private.yaml", "password: hunter2");
    author.write("api/lost.yaml", "$ref: ../private.yaml");
    assert!(toolbay_harness::fail(&mut add("d")).contains("private.yaml"));
}

#[tokio::test]
async fn an_install_with_no_tools_is_not_ok() {
    let connector = Connector::of(document(json!({ "$ref": "things.yaml" }))).await;
    assert_eq!(connector.install["status"], "error");
}

#[tokio::test]
async fn a_long_chain_of_references_is_followed() {
    let link = |kind: &str, index: usize| json!({ "$ref": format!("#/components/{kind}/{index}") });
    let mut document = with_parameters(json!([link("parameters", 0)]));
    for index in 0..50 {
        for kind in ["parameters", "schemas"] {
            document["components"][kind][index.to_string()] = link(kind, index + 1);
        }
    }
    document["components"]["parameters"]["50"] =
        json!({ "name": "limit", "in": "query", "schema": link("schemas", 0) });
    document["components"]["schemas"]["50"] = json!({ "type": "integer" });
    let connector = Connector::of(document).await;
    assert_eq!(
        connector.host.tool("c_op").await["inputSchema"]["properties"]["limit"],
        json!({ "type": "integer" })
    );
}

#[tokio::test]
async fn the_methods_of_openapi_3_2_are_tools() {
    for (path_item, method) in [
        (json!({ "query": { "operationId": "op" } }), "QUERY"),
        (
            json!({ "additionalOperations": { "COPY": { "operationId": "op" } } }),
            "COPY",
        ),
    ] {
        assert_eq!(
            Connector::of(document(path_item))
                .await
                .sent(json!({}))
                .await
                .method,
            method
        );
    }
}

#[tokio::test]
async fn a_check_says_that_it_cannot_try_a_connector_s_secret() {
    let connector = Connector::of(with_parameters(json!([]))).await;
    let check = connector
        .host
        .post("installs/connector/c/check", json!({}))
        .await
        .expect(200);
    assert_eq!(check["ok"], true);
    assert!(
        check["steps"][3]["detail"]
            .as_str()
            .unwrap()
            .contains("not tried"),
        "{check}"
    );
    assert!(connector.api.seen().is_empty());
}

#[tokio::test]
async fn a_body_goes_in_the_type_whose_schema_it_has() {
    let with_field = |name: &str| json!({ "schema": { "type": "object", "required": [name], "properties": { name: {} } } });
    let connector = Connector::of(with_body(json!({ "application/json": with_field("a"), "application/x-www-form-urlencoded": with_field("f") }))).await;
    assert_eq!(
        connector.sent(json!({ "body": { "f": 1 } })).await.body,
        "f=1"
    );
    assert_eq!(
        connector.sent(json!({ "body": { "a": 1 } })).await.body,
        r#"{"a":1}"#
    );

    let text = json!({ "schema": { "type": "string" } });
    let connector = Connector::of(with_body(
        json!({ "application/json": text, "text/plain": text }),
    ))
    .await;
    assert_eq!(
        connector.sent(json!({ "body": "bob" })).await.body,
        r#""bob""#
    );
}

#[tokio::test]
async fn only_real_files_choose_the_multipart_form() {
    let schema = json!({ "type": "object", "properties": { "items": {} } });
    let types = json!({ "application/json": { "schema": schema }, "multipart/form-data": { "schema": schema } });
    let connector = Connector::of(with_body(types)).await;
    for (items, media_type) in [
        (json!(["a", "b", "c"]), "application/json"),
        (
            json!([{ "filename": "f", "base64": "aGk=" }]),
            "multipart/form-data",
        ),
    ] {
        let sent = connector.sent(json!({ "body": { "items": items } })).await;
        assert!(
            sent.header("content-type").starts_with(media_type),
            "{items}"
        );
    }
}

#[tokio::test]
async fn the_config_s_content_type_replaces_only_that_of_json() {
    for (described, sent_as) in [
        ("application/json", "application/vnd.api+json"),
        ("multipart/form-data", "multipart/form-data; boundary="),
    ] {
        let config = json!({
            "document": with_body(json!({ described: { "schema": { "type": "object" } } })),
            "headers": { "Content-Type": "application/vnd.api+json" },
        });
        let connector = Connector::with(json!({ "config": config })).await;
        let sent = connector.sent(json!({ "body": { "a": 1 } })).await;
        assert_eq!(sent.headers.get_all("content-type").iter().count(), 1);
        assert!(
            sent.header("content-type").starts_with(sent_as),
            "{described}"
        );
    }
}
