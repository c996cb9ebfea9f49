use percent_encoding::percent_decode_str;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use toolbay_sdk::http::Request;
use toolbay_sdk::testing::{FakeHost, FakeResponse};
use url::Url;

use super::*;

fn host(document: Value) -> FakeHost {
    FakeHost::new()
        .config(json!({ "document": document }))
        .on_request(|_| FakeResponse::status(204))
}

fn document(paths: Value) -> Value {
    json!({ "openapi": "3.0.3", "servers": [{ "url": "https://{region}.example/v1/", "variables": { "region": { "default": "eu" } } }], "paths": paths })
}

fn one_operation(path: &str, mut operation: Value) -> Value {
    operation["operationId"] = "it".into();
    document(json!({ path: { "post": operation } }))
}

fn sent(host: &FakeHost, arguments: Value) -> Result<Request> {
    host.call::<OpenApi>("it", &arguments)
        .map(|_| host.requests().pop().unwrap())
}

fn listed(document: Value, member: &str) -> Vec<Value> {
    let listing = host(document).list::<OpenApi>().unwrap();
    listing["tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(|tool| tool["definition"][member].clone())
        .collect()
}

fn with_body(media_type: &str, media: Value) -> Value {
    one_operation(
        "/a",
        json!({ "requestBody": { "content": { media_type: media } } }),
    )
}

#[test]
fn each_style_is_written_as_the_specification_s_table_has_it() {
    let table = [
        ("path", "simple", false, "/a,b", "/x,1,y,2"),
        ("path", "simple", true, "/a,b", "/x=1,y=2"),
        ("path", "label", true, "/.a.b", "/.x=1.y=2"),
        ("path", "matrix", false, "/;p=a,b", "/;p=x,1,y,2"),
        ("path", "matrix", true, "/;p=a;p=b", "/;x=1;y=2"),
        ("query", "form", true, "/?p=a&p=b", "/?x=1&y=2"),
        ("query", "form", false, "/?p=a,b", "/?p=x,1,y,2"),
        (
            "query",
            "spaceDelimited",
            false,
            "/?p=a%20b",
            "/?p=x%201%20y%202",
        ),
        (
            "query",
            "pipeDelimited",
            false,
            "/?p=a%7Cb",
            "/?p=x%7C1%7Cy%7C2",
        ),
        (
            "query",
            "deepObject",
            true,
            "/?p%5B0%5D=a&p%5B1%5D=b",
            "/?p%5Bx%5D=1&p%5By%5D=2",
        ),
    ];
    for (place, style, explode, list, object) in table {
        let parameter = json!({ "name": "p", "in": place, "style": style, "explode": explode });
        let host = host(one_operation(
            if place == "path" { "/{p}" } else { "/" },
            json!({ "parameters": [parameter] }),
        ));
        for (value, expected) in [
            (json!(["a", "b"]), list),
            (json!({ "x": 1, "y": 2 }), object),
        ] {
            assert_eq!(
                sent(&host, json!({ "p": value })).unwrap().url(),
                format!("https://eu.example/v1{expected}")
            );
        }
    }
}

#[test]
fn forms_multipart_and_raw_bodies_are_encoded() {
    let body = |document, value: Value| {
        String::from_utf8(
            sent(&host(document), json!({ "body": value }))
                .unwrap()
                .body_bytes()
                .to_vec(),
        )
        .unwrap()
    };
    let form = with_body(
        "application/x-www-form-urlencoded",
        json!({ "encoding": { "deep": { "style": "deepObject" } } }),
    );
    let fields = json!({ "deep": { "a": [{ "b": "c d" }] }, "id": 9_007_199_254_740_993_u64, "list": [1, 2], "none": null, "object": { "k": 1 } });
    assert_eq!(
        body(form, fields),
        "deep%5Ba%5D%5B0%5D%5Bb%5D=c%20d&id=9007199254740993&list=1&list=2&object=%7B%22k%22%3A1%7D"
    );
    assert_eq!(
        body(
            with_body("application/octet-stream", json!({})),
            json!("aGk=")
        ),
        "hi"
    );
    assert_eq!(
        body(with_body("application/xml", json!({})), json!("<a/>")),
        "<a/>"
    );

    let text = body(
        with_body("multipart/form-data", json!({})),
        json!({ "f": { "filename": "a\"\r\n.txt", "base64": "aGk=" }, "n": 1 }),
    );
    let expected = "B\r\nContent-Disposition: form-data; name=\"f\"; filename=\"a%22%0D%0A.txt\"\r\nContent-Type: application/octet-stream\r\n\r\nhi\r\n\
                    B\r\nContent-Disposition: form-data; name=\"n\"\r\n\r\n1\r\nB--\r\n";
    assert_eq!(text.replace(text.lines().next().unwrap(), "B"), expected);
}

#[test]
fn the_first_alternative_whose_secrets_exist_is_used_and_no_argument_takes_its_place() {
    let parameters = json!([{ "name": "key", "in": "query" }, { "name": "filter", "in": "query" }]);
    let mut document = one_operation(
        "/a",
        json!({ "security": [{}, { "bearer": [] }, { "key": [] }], "parameters": parameters }),
    );
    document["components"]["securitySchemes"] = json!({ "bearer": { "type": "http", "scheme": "Bearer" }, "key": { "type": "apiKey", "in": "query", "name": "key" } });
    assert_eq!(
        listed(document.clone(), "inputSchema")[0]["properties"],
        json!({ "filter": {} })
    );
    let host = host(document).secret("key");
    let request = sent(&host, json!({})).unwrap();
    assert!(request.url().contains("/a?key=") && request.header_value("authorization").is_none());
    assert!(
        sent(&host, json!({ "filter": { "key": "mine" } }))
            .unwrap_err()
            .message
            .contains("another parameter")
    );
}

#[test]
fn clashes_get_names_that_do_not_depend_on_the_other_operations() {
    let twice = json!({ "get": { "operationId": "same" } });
    let names = listed(
        document(json!({ "/a": twice, "/b": twice, "/pets/{petId}": { "delete": {} } })),
        "name",
    );
    assert_eq!(names[2], "delete_pets_petId");
    assert_ne!(names[0], names[1]);
    assert_eq!(
        listed(
            document(json!({ "/0": twice, "/a": twice, "/b": twice })),
            "name"
        )[1..],
        names[..2]
    );

    let parameters = json!([{ "name": "id", "in": "query" }, { "name": "body", "in": "header" }]);
    let document = one_operation(
        "/{id}",
        json!({ "parameters": parameters, "requestBody": { "content": { "application/json": {} } } }),
    );
    let request = sent(
        &host(document),
        json!({ "id": 1, "id_query": 2, "body_header": 3, "body": 4 }),
    )
    .unwrap();
    assert_eq!(
        (
            request.url(),
            request.header_value("body"),
            request.body_bytes()
        ),
        ("https://eu.example/v1/1?id=2", Some("3"), b"4".as_slice())
    );
}

#[test]
fn schemas_lose_openapi_s_own_keywords_and_keep_their_cycles() {
    let mut document = with_body(
        "application/json",
        json!({ "schema": { "$ref": "#/components/schemas/Node" } }),
    );
    document["components"]["schemas"]["Node"] = json!({
        "required": ["id", "size"],
        "properties": {
            "id": { "readOnly": true },
            "size": { "type": "integer", "minimum": 0, "maximum": "9", "exclusiveMinimum": true, "enum": [1, 1], "nullable": true, "example": 1 },
            "tags": { "type": "array" },
            "next": { "$ref": "#/components/schemas/Node" },
        },
    });
    let properties = json!({
        "size": { "type": ["integer", "null"], "exclusiveMinimum": 0, "maximum": 9, "enum": [1, null] },
        "tags": { "type": "array", "items": {} },
        "next": { "$ref": "#/$defs/Node" },
    });
    let (schema, node) = (
        &listed(document, "inputSchema")[0],
        json!({ "required": ["size"], "properties": properties }),
    );
    assert_eq!(
        [&schema["properties"]["body"], &schema["$defs"]["Node"]],
        [&node; 2]
    );
}

#[test]
fn a_schema_that_would_explode_is_cut() {
    let mut document = with_body(
        "application/json",
        json!({ "schema": { "$ref": "#/components/schemas/0" } }),
    );
    for level in 0..40 {
        let properties: serde_json::Map<_, _> = (0..9)
            .map(|key| {
                (
                    key.to_string(),
                    json!({ "$ref": format!("#/components/schemas/{}", level + 1) }),
                )
            })
            .collect();
        document["components"]["schemas"][level.to_string()] =
            json!({ "type": "object", "properties": properties });
    }
    let text = listed(document, "inputSchema")[0].to_string();
    assert!(text.len() < 64 * 1024 && text.contains("Not spelled out"));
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
    let reasons = listing["withheld"].to_string();
    assert_eq!(
        (
            listing["tools"].as_array().unwrap().len(),
            listing["withheld"].as_array().unwrap().len()
        ),
        (1, 4)
    );
    assert!(
        ["another file", "TRACE", "points at nothing", "not defined"]
            .iter()
            .all(|words| reasons.contains(words)),
        "{reasons}"
    );
}

#[test]
fn include_picks_by_tag_path_or_id_and_refuses_a_typo() {
    let paths = json!({ "/a": { "get": { "tags": ["Pets"] } }, "/b/c": { "get": {} }, "/d": { "get": { "operationId": "d" }, "put": {} } });
    let count = |include: Value| {
        let listing = FakeHost::new()
            .config(json!({ "document": document(paths.clone()), "include": include }))
            .list::<OpenApi>();
        listing.map(|listing| listing["tools"].as_array().unwrap().len())
    };
    assert_eq!(
        (
            count(json!(["pets", "/b/*", "d"])).unwrap(),
            count(json!({ "paths": ["/d"] })).unwrap()
        ),
        (3, 2)
    );
    assert!(
        count(json!(["pets", "stor"]))
            .unwrap_err()
            .message
            .contains("\"stor\"")
    );
}

#[test]
fn swagger_in_yaml_with_a_bom_crlf_anchors_and_bare_words_is_read_as_meant() {
    let yaml = "\u{feff}swagger: 2.0\nhost: api.example\nbasePath: /v2\npaths:\n  /a:\n    post:\n      operationId: it\n      responses:\n        200: {}\n      \
                parameters:\n      - &field {name: country, in: formData, type: string, enum: [NO, on, 1, 007]}\n      \
                - {<<: *field, name: other}\n";
    let document = json!(yaml.replace('\n', "\r\n"));
    assert_eq!(
        listed(document.clone(), "inputSchema")[0]["properties"]["other"]["enum"],
        json!(["NO", "on", "1", "007"])
    );
    let request = sent(&host(document), json!({ "country": "NO" })).unwrap();
    assert_eq!(
        (request.url(), request.body_bytes()),
        ("https://api.example/v2/a", b"country=NO".as_slice())
    );
}

#[test]
fn a_reply_is_json_text_or_base64_and_only_a_2xx_is_a_success() {
    let cases: [(u16, &str, &[u8], &str); 4] = [
        (
            200,
            "application/json",
            b"{\"n\":9007199254740993}",
            r#"{"n":9007199254740993}"#,
        ),
        (502, "application/json", b"<html>", r#""<html>""#),
        (
            200,
            "image/png",
            b"\x89PNG",
            r#"{"base64":"iVBORw==","contentType":"image/png"}"#,
        ),
        (204, "", b"", "null"),
    ];
    for (status, media_type, bytes, body) in cases {
        let host = host(one_operation("/a", json!({}))).on_request(move |_| {
            FakeResponse::status(status)
                .header("content-type", media_type)
                .chunk(bytes)
        });
        let reply = host.call::<OpenApi>("it", &json!({})).unwrap();
        assert_eq!(
            (reply.text(), reply.is_error()),
            (
                format!(r#"{{"status":{status},"body":{body}}}"#).as_str(),
                status == 502
            )
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn an_argument_stays_in_its_slot(text in r"(\.|/|\\|\?|#|&|=|;|@|%2e|%|\{b\}|\r\n| |é|a){0,4}") {
        let parameters = json!([{ "name": "q", "in": "query" }, { "name": "c", "in": "cookie" }]);
        let host = host(one_operation("/x/{a}/{b}", json!({ "parameters": parameters })));
        let Ok(request) = sent(&host, json!({ "a": text, "b": "end", "q": text, "c": text })) else {
            prop_assert!(matches!(text.as_str(), "" | "." | ".."));
            return Ok(());
        };
        let url = Url::parse(request.url()).unwrap();
        let segments: Vec<_> = url.path_segments().unwrap().map(|segment| percent_decode_str(segment).decode_utf8_lossy()).collect();
        prop_assert_eq!(segments, ["v1", "x", &text, "end"]);
        prop_assert_eq!(url.query_pairs().into_owned().collect::<Vec<_>>(), [("q".to_owned(), text)]);
        prop_assert_eq!((url.host_str(), url.fragment()), (Some("eu.example"), None));
        prop_assert!(!request.header_value("cookie").unwrap().contains([';', '\r', ' ']));
    }
}
