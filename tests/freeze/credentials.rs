//! Users' own credentials, a lent one, and OAuth's clients and tokens.

use serde_json::{Value, json};
use toolbay_harness::release::Deployment;

use crate::installs::put;

pub async fn store(deployment: &Deployment) {
    store_own(deployment).await;
    sign_in_with_a_registered_client(deployment).await;
    sign_in_with_given_clients(deployment).await;
}

async fn store_own(deployment: &Deployment) {
    let store = async |user: &str, install: &str, credential: Value| {
        deployment
            .user(user)
            .put(&format!("installs/{install}/credential"), credential)
            .await
            .expect(200);
    };
    for install in [
        "mcp/crm",
        "plugin/keyed",
        "plugin/personal",
        "plugin/strict",
    ] {
        store("alice", install, json!({ "secret": "fake-own-of-alice" })).await;
    }
    let credential = json!({ "secrets": { "token": "fake-own-of-alice" } });
    store("alice", "probe/shared", credential).await;
    store(
        "carol",
        "plugin/keyed",
        json!({ "secret": "fake-own-of-carol" }),
    )
    .await;
    store(
        "revoked",
        "plugin/keyed",
        json!({ "secret": "fake-own-of-revoked" }),
    )
    .await;

    let config = json!({ "url": deployment.services.guarded_server.url });
    put(
        &deployment.user("admin"),
        "mcp/lent",
        json!({ "config": config }),
    )
    .await;
    let credential = json!({ "secret": "fake-lent-by-alice", "lend": true });
    store("alice", "mcp/lent", credential).await;
}

async fn sign_in_with_a_registered_client(deployment: &Deployment) {
    let admin = deployment.user("admin");
    let config = json!({ "url": deployment.services.guarded_server.url });
    put(&admin, "mcp/signed", json!({ "config": config })).await;
    admin
        .sign_in("mcp/signed", "acme", json!({ "org": true }))
        .await;
    deployment
        .user("alice")
        .sign_in("mcp/signed", "alice", json!({}))
        .await;
    deployment
        .user("carol")
        .sign_in("mcp/signed", "expired", json!({}))
        .await;

    // This sign-in never gets its callback.
    deployment
        .user("bob")
        .post("installs/mcp/signed/authorize", json!({}))
        .await
        .expect(200);
}

async fn sign_in_with_given_clients(deployment: &Deployment) {
    let admin = deployment.user("admin");
    let services = &deployment.services;
    let request = json!({
        "config": { "url": services.guarded_server.url },
        "oauth": {
            "grant": "client_credentials",
            "clientId": "fake-machine-client",
            "clientSecret": "fake-mcp-machine-client-secret",
        },
    });
    put(&admin, "mcp/machine", request).await;

    let request = json!({
        "config": { "origins": [services.web.url] },
        "secrets": { "account": "fake-probe-portal-account" },
        "oauth": {
            "clientId": "fake-portal-client",
            "clientSecret": "fake-probe-portal-client-secret",
            "secretInBody": true,
            "authorizationUrl": format!("{}/authorize", services.authority.url),
            "tokenUrl": format!("{}/token", services.authority.url),
            "scopes": ["read"],
        },
    });
    put(&admin, "probe/portal", request).await;
    admin
        .sign_in("probe/portal", "acme", json!({ "org": true }))
        .await;
    deployment
        .user("alice")
        .sign_in("probe/portal", "alice", json!({}))
        .await;
}
