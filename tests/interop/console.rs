//! The console in real Chromium. Each test prepares a host, and `tests/peers/console` has what is done there.
//! With `SCREENSHOTS=dir`, pictures of the pages are left in that folder.

use std::fs;
use std::future::ready;

use axum::Json;
use axum::response::IntoResponse;
use serde_json::{Value, json};
use toolbay_harness::authority::Authority;
use toolbay_harness::facilitator::{Conduct, Facilitator, RECIPIENT, sign};
use toolbay_harness::guests::Version;
use toolbay_harness::mock::Mock;
use toolbay_harness::npm::Npm;
use toolbay_harness::oci::{OciRegistry, SigningKey};
use toolbay_harness::registry::{Registry, row};
use toolbay_harness::upstream::{Era, Upstream, tool};
use toolbay_harness::{Peer, Toolbay, peer_command, succeed};

/// `given` tells the suite of what has been prepared.
fn run_suite(name: &str, host: &Toolbay, given: Value) {
    let files = tempfile::tempdir().unwrap();
    for (file, version) in [
        ("first.wasm", Version::First),
        ("second.wasm", Version::Renaming),
    ] {
        fs::write(files.path().join(file), version.component()).unwrap();
    }
    let report = succeed(
        peer_command("node", Some(host))
            .env("GIVEN", given.to_string())
            .env("FILES", files.path())
            .args(["--test-reporter=spec", &format!("console/{name}.js")]),
    );
    println!("{report}");
}

#[test]
fn a_newcomer_reaches_a_first_call_losing_no_work() {
    run_suite("newcomer", &Toolbay::start(), json!({}));
}

#[tokio::test(flavor = "multi_thread")]
async fn every_kind_of_source_is_added_through_a_form() {
    let everything = Peer::node("everything.js");
    let agent = Peer::start(peer_command("node", None).args(["a2a-agent.js", "1.0"]));
    let authority = Authority::start();
    let guarded = authority.guarded_server(Era::Modern);
    let npm = Npm::start();
    npm.publish_server("weather", "1.2.0", "{ forecast: () => process.env.UNITS }");
    let keyed = json!([{ "name": "Authorization", "value": "Bearer {api_key}", "isSecret": true, "isRequired": true }]);
    let remote = json!([{ "type": "streamable-http", "url": everything.url, "headers": keyed }]);
    let catalog = Registry::start(vec![
        row(
            "org.demo/everything",
            json!({ "title": "Everything", "description": "Issues and more, for GitHub", "remotes": remote }),
        ),
        row(
            "org.markup/mcp",
            json!({ "title": "<b>Markup</b>", "description": "<img src=x onerror=alert(1)>", "websiteUrl": "javascript:alert(1)" }),
        ),
    ]);
    let model = Mock::start(|_| {
        let code = "```ts\nexport default { tools: { add: { description: 'Add', run: ({ a, b }) => a + b } } }\n```";
        ready(
            Json(json!({ "choices": [{ "message": { "role": "assistant", "content": code } }] }))
                .into_response(),
        )
    });
    let host = npm.host(&[
        ("REGISTRY", &catalog.mock.url),
        ("MODEL_URL", &model.url),
        ("MODEL_NAME", "small"),
    ]);
    run_suite(
        "adding",
        &host,
        json!({ "everything": everything.url, "agent": agent.url, "guarded": guarded.url }),
    );
}

#[test]
fn tools_are_tried_with_their_results_shown_as_what_they_are() {
    let everything = Peer::node("everything.js");
    run_suite(
        "trying",
        &Toolbay::start(),
        json!({ "everything": everything.url }),
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn an_org_is_governed() {
    let facilitator = Facilitator::start();
    let host = facilitator.host(&[("X402_TIMEOUT_MS", "2000"), ("FEE_CENTS", "2")]);
    let shop = Upstream::start(Era::Modern, &[tool("buy")]);
    host.add_server("shop", &shop.url).await;
    host.post("installs/mcp/shop/refresh", json!({}))
        .await
        .expect(200);
    host.activate_all().await;
    host.set_price("shop_buy", "0.25", "upfront")
        .await
        .expect(200);
    let challenge = host.challenge("shop_buy").await;
    facilitator.behave(Conduct::SilentAfterSettling);
    host.pay("shop_buy", &sign(&challenge, 1))
        .await
        .refused(503, "payment_pending");
    run_suite("governing", &host, json!({ "recipient": RECIPIENT }));
}

#[tokio::test(flavor = "multi_thread")]
async fn an_operator_reaches_every_org_source_or_package() {
    let registry = OciRegistry::start();
    registry.publish("p:1.0.0", &Version::First.component(), json!({}));
    registry.publish("p:1.1.0", &Version::Renaming.component(), json!({}));
    let given = json!({ "registry": registry.host(), "package": registry.reference("p:1.0.0"), "pem": SigningKey::generate().pem() });
    run_suite("operating", &Toolbay::start(), given);
}

#[test]
fn every_write_of_the_api_is_in_the_console_or_a_known_exception() {
    run_suite("coverage", &Toolbay::start(), json!({}));
}

#[test]
fn the_console_s_own_readers_hold_for_any_input() {
    let report =
        succeed(peer_command("node", None).args(["--test-reporter=spec", "console/readers.js"]));
    println!("{report}");
}
