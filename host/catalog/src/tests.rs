use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use toolbay_model::{Code, Result, parse_url};

use super::inputs::Filled;
use super::{Given, Template, inputs_of, row};

fn fill(remote: &Value, values: &Value) -> Result<Filled> {
    let given = Given {
        values: serde_json::from_value(values.clone()).unwrap(),
        ..Given::default()
    };
    Template::new(&serde_json::from_value(remote.clone()).unwrap(), None).fill(given)
}

fn many_inputs() -> Value {
    json!({
        "url": "https://{region}.example.com/{team}/mcp?key={url_key}",
        "variables": { "region": { "default": "eu", "choices": ["eu", "us"] } },
        "headers": [
            { "name": "Authorization", "value": "Bearer {api_key}" },
            { "name": "X-Org", "isRequired": true },
            { "name": "X-Api-Key" },
            { "name": "X-Mode", "value": "{mode}", "variables": { "mode": { "value": "fast" } } },
            { "name": "Host", "value": "elsewhere" },
        ],
    })
}

#[test]
fn a_remote_says_what_it_needs_even_where_it_declares_nothing() {
    let inputs = inputs_of(&serde_json::from_value(many_inputs()).unwrap());
    let summary: Vec<_> = inputs
        .iter()
        .map(|input| (input.name.as_str(), input.required, input.secret))
        .collect();
    let expected = [
        ("region", false, false),
        ("team", true, false),
        ("url_key", true, true),
        ("api_key", true, true),
        ("X-Org", true, false),
        ("X-Api-Key", false, true),
    ];
    assert_eq!(summary, expected);
}

#[test]
fn answers_fill_the_templates_and_secrets_stay_out_of_them() {
    let filled = fill(
        &many_inputs(),
        &json!({ "team": "a/b", "url_key": "k1", "api_key": "k2", "x-org": "acme" }),
    )
    .unwrap();
    assert_eq!(filled.url, "https://eu.example.com/a%2Fb/mcp?key={url_key}");
    assert_eq!(
        json!(filled.named),
        json!({ "Authorization": "Bearer {api_key}", "X-Mode": "fast", "X-Org": "acme" })
    );
    assert_eq!(
        json!(filled.secrets.keys().collect::<Vec<_>>()),
        json!(["api_key", "url_key"])
    );
}

#[test]
fn a_bad_answer_is_named() {
    let cases = [
        (json!({ "team": "t", "url_key": "k" }), "`api_key`, `X-Org`"),
        (json!({ "region": "mars" }), "`region` must be one of"),
        (json!({ "typo": "x" }), "no input \"typo\""),
        (json!({ "X-Org": "a\r\nb" }), "line break"),
    ];
    for (values, words) in cases {
        let detail = fill(&many_inputs(), &values).unwrap_err().detail;
        assert!(detail.contains(words), "{detail}");
    }
}

#[test]
fn a_secret_may_stand_in_the_path_but_not_in_the_host() {
    let fill_url = |url: &str| {
        let remote = json!({ "url": url, "variables": { "key": { "isSecret": true } } });
        fill(&remote, &json!({ "key": "k" }))
    };
    let in_path = fill_url("https://example.com/{key}").unwrap();
    assert_eq!(in_path.url, "https://example.com/{key}");
    assert_eq!(
        json!(in_path.secrets.keys().collect::<Vec<_>>()),
        json!(["key"])
    );
    let in_host = fill_url("https://{key}.example.com/mcp").unwrap_err();
    assert_eq!(in_host.code, Code::NotEnableable);
}

#[test]
fn a_row_loses_its_bad_links_and_a_malformed_one_is_named() {
    let server = json!({
        "name": "com.example/a", "websiteUrl": "javascript:alert(1)", "repository": {}, "packages": null,
        "icons": [{ "src": "data:image/png;base64,AA" }, { "src": "https://example.com/a.png" }],
        "remotes": [{ "type": "sse", "url": "file:///etc" }, { "type": "sse", "url": "https://{host}:{port}/", "headers": null }],
    });
    let entry = row::read(&json!({ "server": server }).to_string())
        .unwrap()
        .unwrap();
    assert_eq!(
        (entry.site, entry.repo, entry.remotes.len()),
        (None, None, 1)
    );
    assert_eq!(entry.icon.unwrap(), "https://example.com/a.png");
    for server in [
        json!(7),
        json!({ "name": "no slash" }),
        json!({ "name": "a/b", "remotes": "x" }),
    ] {
        assert!(
            row::read(&json!({ "server": server }).to_string()).is_err(),
            "{server}"
        );
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn an_answer_stays_in_its_own_part_of_the_url(host in "[a-z.@/#?-]{1,5}", path in "[ -~é]{1,8}", query in "[ -~é]{1,8}") {
        let remote = json!({ "url": "https://{host}.example.com/{path}/mcp?q={query}&last=1", "variables": { "query": {} } });
        let filled = fill(&remote, &json!({ "host": host, "path": path, "query": query }));
        if let Ok(url) = filled.and_then(|filled| parse_url(&filled.url)) {
            prop_assert!(url.host_str().unwrap().ends_with(".example.com"));
            prop_assert_eq!(url.path_segments().unwrap().count(), 2);
            let pairs: Vec<_> = url.query_pairs().map(|(_, value)| value.into_owned()).collect();
            prop_assert_eq!(pairs, [query, "1".to_owned()]);
        }
    }

    #[test]
    fn a_row_that_is_read_has_an_id_that_gives_its_name_back(name in "[a-c._/é -]{1,6}/[a-c._/-]{1,3}") {
        if let Ok(Some(entry)) = row::read(&json!({ "server": { "name": name } }).to_string()) {
            prop_assert_eq!(entry.id().replacen('_', "/", 1), name);
        }
    }
}
