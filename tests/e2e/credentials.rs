//! Each caller's own secrets.

use futures_util::future::join_all;
use serde_json::json;
use toolbay_harness::authority::Authority;
use toolbay_harness::mock::Mock;
use toolbay_harness::upstream::Era;
use toolbay_harness::{Api, Toolbay, eventually};

use crate::host_with_probe;

fn authority_of(accounts: &[&str]) -> Authority {
    let authority = Authority::start();
    authority.books().access_tokens.extend(
        accounts
            .iter()
            .map(|account| (format!("token-of-{account}"), (*account).to_owned())),
    );
    authority
}

#[tokio::test]
async fn two_users_of_one_install_each_reach_the_upstream_as_themselves_interleaved() {
    let host = Toolbay::start();
    let upstream = authority_of(&["the org", "first", "second"]).guarded_server(Era::Legacy);
    host.post(
        "mcp/servers",
        json!({ "name": "up", "url": upstream.url, "secret": "token-of-the org" }),
    )
    .await
    .expect(201);
    host.activate_all().await;
    // All three keys are in one user's name.
    let mut callers = Vec::new();
    for account in ["first", "second", "the org"] {
        callers.push((account, host.key_for("default", "member").await));
    }
    for (account, caller) in &callers[..2] {
        let stored = caller
            .put(
                "installs/mcp/up/credential",
                json!({ "secret": format!("token-of-{account}") }),
            )
            .await;
        assert!(stored.expect(200)["credential"].is_object());
        assert!(!stored.text.contains("token-of"));
    }
    join_all(
        callers
            .iter()
            .cycle()
            .take(60)
            .map(async |(account, caller)| {
                assert_eq!(caller.text_from("up_whoami").await, *account)
            }),
    )
    .await;
    let pairs = upstream
        .received("tools/call")
        .into_iter()
        .map(|call| ["authorization", "mcp-session-id"].map(|name| call.header(name).to_owned()));
    assert_eq!(pairs.collect::<std::collections::HashSet<_>>().len(), 3);
    // One more is the listing's.
    assert_eq!(upstream.handshakes(), 4);

    let (_, first) = &callers[0];
    first.delete("installs/mcp/up/credential").await.expect(204);
    assert_eq!(first.text_from("up_whoami").await, "the org");
    assert_eq!(host.files_holding("token-of-second"), [""; 0]);
}

#[tokio::test]
async fn an_install_that_requires_a_user_s_own_lists_only_with_one_that_is_lent() {
    let host = Toolbay::start();
    let upstream = authority_of(&["first"]).guarded_server(Era::Modern);
    let install = host
        .put(
            "installs/mcp/up",
            json!({ "config": { "url": upstream.url }, "requireUserCredential": true }),
        )
        .await
        .expect(201);
    assert_eq!(install["status"], "needs_credential");
    let made = host
        .post("keys", json!({ "user": "u", "role": "member" }))
        .await
        .expect(201);
    let owner = host.with_key(made["key"].as_str().unwrap());
    owner
        .put(
            "installs/mcp/up/credential",
            json!({ "secret": "token-of-first" }),
        )
        .await
        .expect(200);
    assert_eq!(
        host.post("installs/mcp/up/refresh", json!({}))
            .await
            .expect(200)["status"],
        "needs_credential"
    );
    let lent = owner
        .put(
            "installs/mcp/up/credential",
            json!({ "secret": "token-of-first", "lend": true }),
        )
        .await
        .expect(200);
    assert_eq!(lent["status"], "ok");
    assert_eq!(lent["tools"], json!(["up_whoami"]));

    host.activate_all().await;
    assert_eq!(owner.text_from("up_whoami").await, "first");
    host.call("up_whoami", json!({}))
        .await
        .refused_with(403, "needs_credential", "of your own");
    assert_eq!(upstream.runs(), 1);

    host.delete(&format!("keys/{}", made["id"].as_str().unwrap()))
        .await
        .expect(204);
    eventually("the loan has ended with its key", async || {
        host.post("installs/mcp/up/refresh", json!({})).await.json()["status"] == "needs_credential"
    })
    .await;
}

/// The probe is shared and granted `origin`. Also gives an admin of `acme` with a `token` of their own.
async fn host_with_a_user_s_token(origin: &Mock) -> (Toolbay, Api) {
    let host = host_with_probe(
        json!({ "config": { "secrets": ["token"] }, "allow": [origin.url], "shared": true }),
    )
    .await;
    let user = host.key_for("acme", "admin").await;
    user.activate_all().await;
    user.put(
        "installs/probe/p/credential",
        json!({ "secrets": { "token": "my-own-token" } }),
    )
    .await
    .expect(200);
    (host, user)
}

#[tokio::test]
async fn a_credential_cannot_be_lent_to_another_org_s_install() {
    let host = host_with_probe(json!({ "shared": true })).await;
    let user = host.key_for("acme", "admin").await;
    user.activate_all().await;
    user.put(
        "installs/probe/p/credential",
        json!({ "secrets": { "token": "my-own-token" }, "lend": true }),
    )
    .await
    .refused(403, "forbidden");
}

#[tokio::test]
async fn state_is_kept_apart_by_credential() {
    let origin = Mock::start(async |_| "ok");
    let (host, user) = host_with_a_user_s_token(&origin).await;
    let other = host.key_for("acme", "member").await;
    user.call("p_remember", json!({ "key": "k", "value": 1 }))
        .await
        .result();
    assert_eq!(
        other.call("p_recall", json!({ "key": "k" })).await.result(),
        json!(null)
    );
    assert_eq!(
        user.call("p_recall", json!({ "key": "k" })).await.result(),
        json!(1)
    );
}

#[tokio::test]
async fn a_credential_goes_to_no_origin_that_came_later() {
    let old = Mock::start(async |_| "old");
    let new = Mock::start(async |_| "new");
    let (host, user) = host_with_a_user_s_token(&old).await;

    host.install_probe(
        "p",
        json!({ "config": { "secrets": ["token"] }, "allow": [old.url, new.url], "shared": true }),
    )
    .await;
    let fetch = async |url: &str| {
        user.call(
            "p_fetch",
            json!({ "url": url, "headers": { "x-token": "{token}" } }),
        )
        .await
    };
    fetch(&old.url).await.result();
    fetch(&new.url)
        .await
        .refused_with(424, "egress_denied", "`token`");
    assert_eq!(old.seen()[0].header("x-token"), "my-own-token");
    assert_eq!(new.seen().len(), 0);
}

#[tokio::test]
async fn a_connector_prefers_the_scheme_that_acts_as_the_caller() {
    let host = Toolbay::start();
    let api = Mock::start(async |_| "{}");
    let document = json!({
        "openapi": "3.0.0", "paths": { "/me": { "get": { "operationId": "me" } } }, "security": [{ "key": [] }, { "user": [] }],
        "components": { "securitySchemes": { "key": { "type": "apiKey", "in": "header", "name": "x-key" }, "user": { "type": "oauth2" } } },
    });
    let config = json!({ "document": document.to_string(), "baseUrl": api.url });
    host.put(
        "installs/connector/c",
        json!({ "config": config, "secrets": { "key": "of-the-org" } }),
    )
    .await
    .expect(201);
    host.activate_all().await;
    host.call("c_me", json!({})).await.result();
    host.put(
        "installs/connector/c/credential",
        json!({ "secret": "my-very-own" }),
    )
    .await
    .expect(200);
    host.call("c_me", json!({})).await.result();
    let seen = api.seen();
    assert_eq!(seen.len(), 2);
    assert_eq!(seen[0].header("x-key"), "of-the-org");
    assert_eq!(seen[0].header("authorization"), "");
    assert_eq!(seen[1].header("x-key"), "");
    assert_eq!(seen[1].header("authorization"), "Bearer my-very-own");
}

#[tokio::test]
async fn a_credential_can_neither_unlock_nor_uncover_the_org_s_secret() {
    let echo = Mock::start(async |request| request.header("authorization").to_owned());
    let install = |required: bool| json!({ "config": { "secrets": ["junk"] }, "allow": [echo.url], "secrets": { "token": "sk-of-the-org" }, "requireUserCredential": required });
    let host = host_with_probe(install(false)).await;
    host.put(
        "installs/probe/p/credential",
        json!({ "secrets": { "junk": "Bearer s" } }),
    )
    .await
    .expect(200);
    let fetch = async || {
        host.call(
            "p_fetch",
            json!({ "url": echo.url, "headers": { "authorization": "Bearer {token}" } }),
        )
        .await
        .result()["body"]
            .take()
    };
    assert_eq!(fetch().await, "Bearer [redacted]");
    host.install_probe("p", install(true)).await;
    assert_eq!(fetch().await, "Bearer {token}");
}
