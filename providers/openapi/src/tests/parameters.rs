use percent_encoding::percent_decode_str;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use toolbay_sdk::{Value, json};
use url::Url;

use super::{host, input_schema, one_operation, sent};

struct StyleCase {
    location: &'static str,
    style: &'static str,
    explode: bool,
    /// The end of the URL when `p` is `["a", "b"]`.
    list: &'static str,
    /// The end of the URL when `p` is `{"x": 1, "y": 2}`.
    object: &'static str,
}

const STYLE_CASES: [StyleCase; 10] = [
    StyleCase {
        location: "path",
        style: "simple",
        explode: false,
        list: "/a,b",
        object: "/x,1,y,2",
    },
    StyleCase {
        location: "path",
        style: "simple",
        explode: true,
        list: "/a,b",
        object: "/x=1,y=2",
    },
    StyleCase {
        location: "path",
        style: "label",
        explode: true,
        list: "/.a.b",
        object: "/.x=1.y=2",
    },
    StyleCase {
        location: "path",
        style: "matrix",
        explode: false,
        list: "/;p=a,b",
        object: "/;p=x,1,y,2",
    },
    StyleCase {
        location: "path",
        style: "matrix",
        explode: true,
        list: "/;p=a;p=b",
        object: "/;x=1;y=2",
    },
    StyleCase {
        location: "query",
        style: "form",
        explode: true,
        list: "/?p=a&p=b",
        object: "/?x=1&y=2",
    },
    StyleCase {
        location: "query",
        style: "form",
        explode: false,
        list: "/?p=a,b",
        object: "/?p=x,1,y,2",
    },
    StyleCase {
        location: "query",
        style: "spaceDelimited",
        explode: false,
        list: "/?p=a%20b",
        object: "/?p=x%201%20y%202",
    },
    StyleCase {
        location: "query",
        style: "pipeDelimited",
        explode: false,
        list: "/?p=a%7Cb",
        object: "/?p=x%7C1%7Cy%7C2",
    },
    StyleCase {
        location: "query",
        style: "deepObject",
        explode: true,
        list: "/?p%5B0%5D=a&p%5B1%5D=b",
        object: "/?p%5Bx%5D=1&p%5By%5D=2",
    },
];

#[test]
fn each_style_is_written_as_the_specification_has_it() {
    for case in STYLE_CASES {
        let parameter = json!({
            "name": "p",
            "in": case.location,
            "style": case.style,
            "explode": case.explode,
        });
        let path = if case.location == "path" { "/{p}" } else { "/" };
        let host = host(one_operation(path, json!({ "parameters": [parameter] })));
        let list = sent(&host, json!({ "p": ["a", "b"] })).unwrap();
        assert_eq!(list.url(), format!("https://eu.example/v1{}", case.list));
        let object = sent(&host, json!({ "p": { "x": 1, "y": 2 } })).unwrap();
        assert_eq!(
            object.url(),
            format!("https://eu.example/v1{}", case.object)
        );
    }
}

#[test]
fn parameters_that_share_a_name_get_their_location_after_it() {
    let operation = json!({
        "parameters": [{ "name": "id", "in": "query" }, { "name": "body", "in": "header" }],
        "requestBody": { "content": { "application/json": {} } },
    });
    let host = host(one_operation("/{id}", operation));
    let arguments = json!({ "id": 1, "id_query": 2, "body_header": 3, "body": 4 });
    let request = sent(&host, arguments).unwrap();
    assert_eq!(request.url(), "https://eu.example/v1/1?id=2");
    assert_eq!(request.header_value("body"), Some("3"));
    assert_eq!(request.body_bytes(), b"4");
}

/// Takes no credential, a bearer token, or a key that is also declared as a parameter.
fn secured() -> Value {
    let operation = json!({
        "security": [{}, { "bearer": [] }, { "key": [] }],
        "parameters": [{ "name": "key", "in": "query" }, { "name": "filter", "in": "query" }],
    });
    let mut document = one_operation("/a", operation);
    document["components"]["securitySchemes"] = json!({
        "bearer": { "type": "http", "scheme": "Bearer" },
        "key": { "type": "apiKey", "in": "query", "name": "key" },
    });
    document
}

#[test]
fn the_first_alternative_whose_secrets_exist_is_used() {
    let request = sent(&host(secured()).secret("key"), json!({})).unwrap();
    assert_eq!(request.url(), "https://eu.example/v1/a?key=<key>");
    assert_eq!(request.header_value("authorization"), None);
}

#[test]
fn a_parameter_that_carries_a_credential_is_no_argument() {
    assert_eq!(
        input_schema(secured())["properties"],
        json!({ "filter": {} })
    );
}

#[test]
fn an_exploded_member_cannot_pose_as_a_credential() {
    let host = host(secured()).secret("key");
    let failure = sent(&host, json!({ "filter": { "key": "mine" } })).unwrap_err();
    assert!(failure.message.contains("another parameter"), "{failure:?}");
}

#[test]
fn the_configs_cookies_replace_their_namesakes_and_join_the_rest() {
    let parameters = ["app:tenant", "theme"].map(|name| json!({ "name": name, "in": "cookie" }));
    let host = host(json!({})).config(json!({
        "document": one_operation("/x", json!({ "parameters": parameters })),
        "headers": { "Cookie": "region=eu; app:tenant=ours;" },
    }));
    let request = sent(&host, json!({ "app_tenant": "theirs", "theme": "dark" })).unwrap();
    assert_eq!(
        request.header_value("cookie"),
        Some("region=eu; app:tenant=ours; theme=dark")
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn an_argument_stays_in_its_slot(text in r"(\.|/|\\|\?|#|&|=|;|@|%2e|%|\{b\}|\r\n| |é|a){0,4}") {
        let parameters = json!([{ "name": "q", "in": "query" }, { "name": "c", "in": "cookie" }]);
        let host = host(one_operation("/x/{a}/{b}", json!({ "parameters": parameters })));
        let Ok(request) = sent(&host, json!({ "a": text, "b": "end", "q": text, "c": text })) else {
            prop_assert!(matches!(text.as_str(), "" | "." | ".."));
            return Ok(());
        };
        let url = Url::parse(request.url()).unwrap();
        let segments: Vec<_> = url
            .path_segments()
            .unwrap()
            .map(|segment| percent_decode_str(segment).decode_utf8_lossy())
            .collect();
        prop_assert_eq!(segments, ["v1", "x", &text, "end"]);
        let query: Vec<_> = url.query_pairs().into_owned().collect();
        prop_assert_eq!(query, [("q".to_owned(), text)]);
        prop_assert_eq!(url.host_str(), Some("eu.example"));
        prop_assert_eq!(url.fragment(), None);
        prop_assert!(!request.header_value("cookie").unwrap().contains([';', '\r', ' ']));
    }
}
