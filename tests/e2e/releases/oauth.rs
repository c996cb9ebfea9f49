//! Stored OAuth clients and tokens.

use serde_json::json;
use toolbay_harness::mock::Seen;
use toolbay_harness::release::Deployment;

use super::{on_every_store, on_every_store_or_backup, result_of};

async fn token_sent(deployment: &Deployment, user: &str, tool: &str) -> String {
    result_of(&deployment.user(user), tool).await;
    let calls = deployment.services.guarded_server.received("tools/call");
    calls.last().unwrap().header("authorization").to_owned()
}

fn authority_requests(deployment: &Deployment, path: &str) -> Vec<Seen> {
    let mut seen = deployment.services.authority.seen();
    seen.retain(|request| request.path() == path);
    seen
}

#[tokio::test]
async fn stored_tokens_are_used_as_they_are() {
    on_every_store_or_backup(async |deployment| {
        assert_eq!(
            token_sent(deployment, "alice", "signed_whoami").await,
            "Bearer fake-access-alice"
        );
        assert_eq!(
            token_sent(deployment, "bob", "signed_whoami").await,
            "Bearer fake-access-acme"
        );
        assert_eq!(
            token_sent(deployment, "bob", "machine_whoami").await,
            "Bearer fake-access-machine"
        );
        assert_eq!(authority_requests(deployment, "/token").len(), 0);
    })
    .await;
}

#[tokio::test]
async fn an_expired_token_is_renewed_with_its_refresh_token() {
    on_every_store(async |deployment| {
        assert_eq!(
            token_sent(deployment, "carol", "signed_whoami").await,
            "Bearer fake-renewed-expired"
        );
        let renewals = authority_requests(deployment, "/token");
        assert_eq!(renewals.len(), 1);
        assert_eq!(
            renewals[0].parameter("refresh_token"),
            "fake-refresh-expired"
        );
        assert_eq!(renewals[0].parameter("client_id"), "fake-registered-client");
    })
    .await;
}

#[tokio::test]
async fn a_sign_in_that_was_left_unfinished_can_be_begun_again() {
    on_every_store(async |deployment| {
        deployment
            .user("bob")
            .sign_in("mcp/signed", "bob", json!({}))
            .await;
        assert_eq!(
            token_sent(deployment, "bob", "signed_whoami").await,
            "Bearer fake-access-bob"
        );
    })
    .await;
}

#[tokio::test]
async fn a_new_sign_in_uses_the_stored_client_secret() {
    on_every_store(async |deployment| {
        deployment
            .user("bob")
            .sign_in("probe/portal", "bob", json!({}))
            .await;
        let exchanges = authority_requests(deployment, "/token");
        assert_eq!(exchanges[0].parameter("client_id"), "fake-portal-client");
        assert_eq!(
            exchanges[0].parameter("client_secret"),
            "fake-probe-portal-client-secret"
        );
    })
    .await;
}

#[tokio::test]
async fn a_stored_client_keeps_the_redirect_address_that_it_was_registered_with() {
    on_every_store(async |deployment| {
        let admin = deployment.user("admin");
        let mut install = admin.get("installs/probe/portal").await.expect(200);
        install["oauth"]
            .as_object_mut()
            .unwrap()
            .remove("sharedRedirect");
        admin
            .put("installs/probe/portal", install)
            .await
            .expect(200);

        deployment
            .user("bob")
            .sign_in("probe/portal", "bob", json!({}))
            .await;
        let address = authority_requests(deployment, "/authorize")[0].parameter("redirect_uri");
        assert!(address.ends_with("/v1/tools/oauth/callback"), "{address}");
    })
    .await;
}
