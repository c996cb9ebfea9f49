//! Where a guest may go, and what happens to secrets on the way.

use std::time::Duration;

use axum::http::StatusCode;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use toolbay_harness::Toolbay;
use toolbay_harness::mock::{Mock, Seen, in_pieces};
use toolbay_harness::upstream::{Era, Upstream, tool};

use crate::host_with_probe;

const SECRET: &str = "s3cr3t/with+odd \"chars\"=0123456789";

fn redirecting_to(target: &str) -> Mock {
    let target = target.to_owned();
    Mock::start(move |_| std::future::ready((StatusCode::FOUND, [("location", target.clone())])))
}

#[tokio::test]
async fn a_secret_reaches_its_origin_but_never_the_guest() {
    let mirror = Mock::start(async |request: Seen| {
        let echo = format!(
            "{} {} {} {}",
            request.target,
            request.header("x-key"),
            request.header("authorization"),
            json!(request.header("x-key"))
        );
        in_pieces(
            "text/plain",
            echo.into_bytes().into_iter().map(|byte| vec![byte]),
            Duration::ZERO,
        )
    });
    let host =
        host_with_probe(json!({ "allow": [mirror.url], "secrets": { "token": SECRET } })).await;
    let arguments = json!({ "url": format!("{}/?key={{token}}", mirror.url), "headers": { "x-key": "{token}" }, "basic": ["me", "{token}"] });
    let body = host.call("p_fetch", arguments).await.result()["body"].to_string();

    let request = &mirror.seen()[0];
    let basic = BASE64_STANDARD.encode(format!("me:{SECRET}"));
    assert_eq!(request.header("x-key"), SECRET);
    assert_eq!(request.header("authorization"), format!("Basic {basic}"));
    assert!(request.target.starts_with("/?key=s3cr3t%2Fwith%2Bodd"));
    assert!(!body.contains("s3cr3t"), "{body}");
    assert!(!body.contains("0123456789"), "{body}");
    assert!(!body.contains(&basic[8..24]), "{body}");
    assert!(
        !host
            .call("p_context", json!({}))
            .await
            .text
            .contains("s3cr3t")
    );
    assert!(!host.get("installs/probe/p").await.text.contains("s3cr3t"));
}

#[tokio::test]
async fn a_secret_goes_only_to_the_origins_that_it_was_supplied_for() {
    let first = Mock::start(async |_| "ok");
    let later = Mock::start(async |_| "ok");
    let documents = Mock::start(async |_| "ok");
    let config = json!({ "origins": [first.url], "documents": [documents.url] });
    let host = host_with_probe(json!({ "config": config, "secrets": { "token": SECRET } })).await;
    host.install_probe("p", json!({ "config": config, "allow": [later.url] }))
        .await;
    let fetch = async |mock: &Mock| {
        host.call(
            "p_fetch",
            json!({ "url": mock.url, "headers": { "x-key": "{token}" } }),
        )
        .await
    };
    fetch(&first).await.expect(200);
    fetch(&later)
        .await
        .refused_with(424, "egress_denied", "supply it again");
    fetch(&documents).await.refused(424, "egress_denied");
    assert!(later.seen().is_empty());
    assert!(documents.seen().is_empty());

    host.install_probe(
        "p",
        json!({ "config": {}, "allow": [later.url], "secrets": { "token": "new-token-value" } }),
    )
    .await;
    fetch(&later).await.expect(200);
    assert_eq!(later.seen()[0].header("x-key"), "new-token-value");
}

#[tokio::test]
async fn a_redirect_is_a_new_request_that_needs_its_own_grant() {
    let granted = Mock::start(async |_| "landed");
    let stranger = Mock::start(async |_| "reached");
    let to_granted = redirecting_to(&granted.url);
    let to_stranger = redirecting_to(&stranger.url);
    let host = host_with_probe(
        json!({ "allow": [granted.url, to_granted.url, to_stranger.url], "secrets": { "token": SECRET } }),
    )
    .await;
    let fetch = async |mock: &Mock| {
        host.call(
            "p_fetch",
            json!({ "url": mock.url, "headers": { "x-key": "{token}" } }),
        )
        .await
    };
    assert_eq!(fetch(&to_granted).await.result()["body"], "landed");
    assert_eq!(granted.seen()[0].header("x-key"), "");
    fetch(&to_stranger).await.refused(424, "egress_denied");
    assert!(stranger.seen().is_empty());
}

#[tokio::test]
async fn loopback_is_closed_to_tenants_unless_opened_but_not_to_a_shared_install() {
    let host = Toolbay::start_with(&[("EGRESS_ALLOW", "")]);
    let upstream = Upstream::start(Era::Modern, &[tool("work")]);
    let port = upstream.url.rsplit(':').next().unwrap();
    for address in ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]", "2130706433"] {
        let refusal = host
            .post(
                "mcp/servers",
                json!({ "name": "up", "url": format!("http://{address}:{port}/") }),
            )
            .await;
        refusal.refused_with(400, "address_refused", "TOOLBAY_EGRESS_ALLOW");
    }
    assert!(upstream.seen().is_empty());
    let shared = host
        .put(
            "installs/mcp/up",
            json!({ "config": { "url": upstream.url }, "shared": true }),
        )
        .await
        .expect(201);
    assert_eq!(shared["tools"], json!(["up_work"]));
}

#[tokio::test]
async fn the_host_s_own_listener_is_never_dialled() {
    let host = Toolbay::start();
    let request = json!({ "config": { "url": format!("{}/v1/mcp", host.url) }, "shared": true });
    host.put("installs/mcp/self", request).await.refused_with(
        400,
        "address_refused",
        "own listener",
    );
}

#[tokio::test]
async fn only_the_host_says_who_is_calling() {
    let service = Mock::start(async |_| "ok");
    let host = host_with_probe(json!({ "allow": [service.url] })).await;
    host.install_probe(
        "inner",
        json!({ "allow": [service.url], "shared": true, "identity": true }),
    )
    .await;
    let acme = host.key_for("acme", "admin").await.in_project("blue");
    acme.activate_all().await;
    let plain = json!({ "url": service.url });
    host.call("p_fetch", plain.clone()).await.expect(200);
    acme.call("inner_fetch", plain).await.expect(200);
    for name in ["X-Org-Id", "X-Project-Id", "x_user_id", "X-User-IsAdmin"] {
        let forged = json!({ "url": service.url, "headers": { name: "forged" } });
        let to_private_address = host.call("p_fetch", forged.clone()).await;
        to_private_address.refused_with(
            424,
            "egress_denied",
            &format!("`{name}` can be sent only to a public"),
        );
        let beside_the_host_s = acme.call("inner_fetch", forged).await;
        beside_the_host_s.refused_with(
            424,
            "egress_denied",
            &format!("`{name}` is one that only the host"),
        );
    }
    let seen = service.seen();
    assert_eq!(seen.len(), 2);
    for name in ["x-org-id", "x-project-id", "x-user-id", "x-user-isadmin"] {
        assert_eq!(seen[0].header(name), "", "{name}");
    }
    assert_eq!(seen[1].header("x-org-id"), "acme");
    assert_eq!(seen[1].header("x-project-id"), "blue");
    assert_eq!(seen[1].header("x-user-id"), "admin-of-acme");
    assert_eq!(seen[1].header("x-user-isadmin"), "");
}

#[tokio::test]
async fn two_orgs_with_a_server_of_one_name_each_reach_only_their_own() {
    let host = Toolbay::start();
    for org in ["acme", "globex"] {
        let admin = host.key_for(org, "admin").await;
        let upstream = Upstream::start(Era::Legacy, &[tool("log")]);
        admin
            .post(
                "mcp/servers",
                json!({ "name": "git", "url": upstream.url, "secret": format!("token-of-{org}") }),
            )
            .await
            .expect(201);
        admin.activate_all().await;
        admin.call("git_log", json!({})).await.expect(200);
        assert_eq!(upstream.received("tools/call").len(), 1);
        assert!(
            upstream
                .seen()
                .iter()
                .all(|request| request.header("authorization") == format!("Bearer token-of-{org}"))
        );
    }
}

#[tokio::test]
async fn two_orgs_calling_a_shared_server_have_a_handshake_each() {
    let host = Toolbay::start();
    let upstream = Upstream::start(Era::Legacy, &[tool("work")]);
    host.put(
        "installs/mcp/up",
        json!({ "config": { "url": upstream.url }, "shared": true }),
    )
    .await
    .expect(201);
    for org in ["acme", "globex"] {
        let admin = host.key_for(org, "admin").await;
        admin.activate_all().await;
        admin.call("up_work", json!({})).await.expect(200);
    }
    let calls = upstream.received("tools/call");
    assert_ne!(
        calls[0].header("mcp-session-id"),
        calls[1].header("mcp-session-id")
    );
}

#[tokio::test]
async fn a_secret_that_cannot_be_read_is_named_before_anything_is_sent() {
    let service = Mock::start(async |_| "ok");
    let mut host =
        host_with_probe(json!({ "allow": [service.url], "secrets": { "token": SECRET } })).await;
    host.kill();
    host.run_sql(
        "registry",
        "UPDATE sealed SET ciphertext = SUBSTR(ciphertext, 2)",
    );
    host.restart().unwrap();
    host.call("p_fetch", json!({ "url": service.url }))
        .await
        .refused_with(503, "secret_unavailable", "`token`");
    assert!(service.seen().is_empty());
    host.install_probe(
        "p",
        json!({ "allow": [service.url], "secrets": { "token": SECRET } }),
    )
    .await;
    host.call("p_fetch", json!({ "url": service.url }))
        .await
        .expect(200);
}
