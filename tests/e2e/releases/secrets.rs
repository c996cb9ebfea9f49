//! Calls carry the stored secrets and users' own credentials.

use axum::Json;
use axum::response::IntoResponse;
use serde_json::json;
use toolbay_harness::mock::Mock;
use toolbay_harness::release::Deployment;

use super::{on_every_store, on_every_store_or_backup, result_of};

async fn token_sent_to_crm(deployment: &Deployment, user: &str) -> String {
    result_of(&deployment.user(user), "crm_work").await;
    let calls = deployment.services.open_server.received("tools/call");
    calls.last().unwrap().header("authorization").to_owned()
}

#[tokio::test]
async fn every_source_sends_its_org_secret() {
    struct Case {
        tool: &'static str,
        path: &'static str,
        header: &'static str,
        value: &'static str,
    }
    let cases = [
        Case {
            tool: "inline_draft",
            path: "/inline/v3/drafts",
            header: "x-api-key",
            value: "fake-connector-inline-key",
        },
        Case {
            tool: "fetched_draft",
            path: "/fetched/v3/drafts",
            header: "x-api-key",
            value: "fake-connector-fetched-key",
        },
        Case {
            tool: "service_draft",
            path: "/service/v3/drafts",
            header: "x-api-key",
            value: "fake-zap-service-service-key",
        },
        Case {
            tool: "agent_remote",
            path: "/remote/v3/rpc",
            header: "authorization",
            value: "Bearer fake-agent-remote-secret",
        },
        Case {
            tool: "keyed_send",
            path: "/keyed",
            header: "authorization",
            value: "Bearer fake-plugin-keyed-token",
        },
        Case {
            tool: "rotated_send",
            path: "/rotated",
            header: "authorization",
            value: "Bearer fake-plugin-rotated-token",
        },
    ];
    on_every_store_or_backup(async |deployment| {
        assert_eq!(
            token_sent_to_crm(deployment, "bob").await,
            "Bearer fake-mcp-crm-secret"
        );
        for case in &cases {
            result_of(&deployment.user("bob"), case.tool).await;
            let sent = deployment.services.web_request(case.path);
            assert_eq!(sent.header(case.header), case.value, "{}", case.tool);
        }
    })
    .await;
}

#[tokio::test]
async fn a_shared_install_of_a_mounted_source_keeps_its_grants() {
    on_every_store(async |deployment| {
        let url = format!("{}/shared", deployment.services.web.url);
        let arguments = json!({ "url": url, "headers": { "x-token": "{token}" } });
        deployment
            .user("bob")
            .call("shared_fetch", arguments)
            .await
            .result();
        let sent = deployment.services.web_request("/shared");
        assert_eq!(sent.header("x-token"), "fake-probe-shared-token");
        assert_eq!(sent.header("x-org-id"), "acme");
        assert_eq!(sent.header("x-user-id"), "bob");
    })
    .await;
}

#[tokio::test]
async fn a_secret_stays_bound_to_its_origin() {
    on_every_store(async |deployment| {
        let elsewhere = Mock::start(async |_| "{}");
        let admin = deployment.user("admin");
        let moved = json!({ "allow": [elsewhere.url], "config": { "url": elsewhere.url } });
        admin.put("installs/plugin/keyed", moved).await.expect(200);
        admin
            .call("keyed_send", json!({}))
            .await
            .refused(424, "egress_denied");
        let with_own_credential = deployment.user("alice").call("keyed_send", json!({})).await;
        with_own_credential.refused(403, "needs_credential");
        assert!(elsewhere.seen().is_empty());
    })
    .await;
}

#[tokio::test]
async fn a_key_in_a_config_is_still_sent() {
    on_every_store(async |deployment| {
        result_of(&deployment.user("neighbour"), "plain_work").await;
        let calls = deployment.services.open_server.received("tools/call");
        assert_eq!(calls[0].parameter("api_key"), "fake-key-in-query");
        assert_eq!(calls[0].header("x-api-key"), "fake-key-in-header");
    })
    .await;
}

#[tokio::test]
async fn a_users_own_credential_takes_the_place_of_the_orgs() {
    on_every_store_or_backup(async |deployment| {
        assert_eq!(
            token_sent_to_crm(deployment, "alice").await,
            "Bearer fake-own-of-alice"
        );
        result_of(&deployment.user("carol"), "keyed_send").await;
        let sent = deployment.services.web_request("/keyed");
        assert_eq!(sent.header("authorization"), "Bearer fake-own-of-carol");
        assert_eq!(sent.header("x-account"), "fake-plugin-keyed-account");
    })
    .await;
}

#[tokio::test]
async fn an_install_that_requires_a_users_credential_gives_nobody_the_orgs_secrets() {
    on_every_store(async |deployment| {
        let without_one = deployment.user("bob").call("strict_send", json!({})).await;
        without_one.refused(403, "needs_credential");
        result_of(&deployment.user("alice"), "strict_send").await;
        let sent = deployment.services.web_request("/strict");
        assert_eq!(sent.header("authorization"), "Bearer fake-own-of-alice");
        assert_eq!(sent.header("x-account"), "");
    })
    .await;
}

#[tokio::test]
async fn a_lent_credential_still_serves_where_strangers_get_a_plain_error() {
    on_every_store(async |deployment| {
        deployment.services.guarded_server.guard(|request| {
            let error = json!({ "code": -32000, "message": "who are you?" });
            let answer = json!({ "jsonrpc": "2.0", "id": request.json()["id"], "error": error });
            let is_stranger = request.header("authorization").is_empty();
            is_stranger.then(|| Json(answer).into_response())
        });

        let refreshed = deployment
            .user("admin")
            .post("installs/mcp/lent/refresh", json!({}))
            .await;

        assert_eq!(refreshed.expect(200)["status"], "ok");
    })
    .await;
}

#[tokio::test]
async fn a_lent_credential_serves_only_the_listing() {
    on_every_store(async |deployment| {
        let admin = deployment.user("admin");
        let refreshed = admin.post("installs/mcp/lent/refresh", json!({})).await;
        assert_eq!(refreshed.expect(200)["status"], "ok");
        let server = &deployment.services.guarded_server;
        let listings = server.received("tools/list");
        assert!(
            listings
                .iter()
                .any(|listing| listing.header("authorization") == "Bearer fake-lent-by-alice")
        );

        admin
            .call("lent_whoami", json!({}))
            .await
            .refused(403, "needs_credential");
        assert_eq!(server.runs(), 0);
    })
    .await;
}

#[tokio::test]
async fn keys_in_a_stored_config_are_sealed_with_its_pins_intact() {
    on_every_store(async |deployment| {
        let neighbour = deployment.user("neighbour");
        let shown = [
            neighbour.get("installs/mcp/plain").await,
            neighbour.get("export").await,
            neighbour.get("mcp/servers").await,
        ];
        for answer in shown {
            answer.expect(200);
            assert!(!answer.text.contains("fake-key-in"), "{}", answer.text);
        }
        match &deployment.database {
            Some(database) => assert!(!database.dump().contains("fake-key-in")),
            None => assert_eq!(deployment.host.files_holding("fake-key-in"), [""; 0]),
        }

        let rotation = json!({ "secrets": { "api_key": "the-next-key" } });
        neighbour
            .patch("installs/mcp/plain", rotation)
            .await
            .expect(200);
        let projects = neighbour.get("activation/projects").await.text;
        assert!(
            projects.contains(r#""pinned":["plain_work"]"#),
            "{projects}"
        );
        result_of(&neighbour, "plain_work").await;
    })
    .await;
}
