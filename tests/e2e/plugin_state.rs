//! A guest's state outlasts changes to the org's secrets. Only users' own credentials divide it.

use axum::http::StatusCode;
use serde_json::{Value, json};
use toolbay_harness::authority::Authority;
use toolbay_harness::member::Member;
use toolbay_harness::mock::Mock;
use toolbay_harness::{Answer, Api, Toolbay, guests};

/// Pushes the probe as the plugin `p`, as `toolbay plugin push` does.
async fn push(host: &Toolbay, secrets: Value) {
    let request = host
        .request("PUT", "plugins/authored/p")
        .header(
            "x-plugin-settings",
            json!({ "secrets": secrets }).to_string(),
        )
        .body(guests::probe());
    let answer = Answer::to(request).await;
    assert!(matches!(answer.status, 200 | 201), "{}", answer.text);
    host.activate_all().await;
}

async fn remember(caller: &Api, value: &str) {
    let arguments = json!({ "key": "note", "value": value });
    assert_eq!(caller.call("p_remember", arguments).await.result(), true);
}

async fn recall(caller: &Api) -> Value {
    caller
        .call("p_recall", json!({ "key": "note" }))
        .await
        .result()
}

/// What is left of a value when the plugin is pushed again with these secrets.
async fn state_after_pushing(secrets: Value) -> Value {
    let host = Toolbay::start();
    push(&host, json!({ "token": "first-secret" })).await;
    remember(&host, "kept").await;
    push(&host, secrets).await;
    recall(&host).await
}

#[tokio::test]
async fn state_is_kept_when_the_same_secret_is_pushed_again() {
    assert_eq!(
        state_after_pushing(json!({ "token": "first-secret" })).await,
        "kept"
    );
}

#[tokio::test]
async fn state_is_kept_when_the_secret_changes() {
    assert_eq!(
        state_after_pushing(json!({ "token": "second-secret" })).await,
        "kept"
    );
}

#[tokio::test]
async fn state_is_kept_when_a_secret_is_added() {
    assert_eq!(
        state_after_pushing(json!({ "other": "second-secret" })).await,
        "kept"
    );
}

#[tokio::test]
async fn state_is_kept_when_the_secret_is_deleted() {
    assert_eq!(state_after_pushing(json!({ "token": null })).await, "kept");
}

#[tokio::test]
async fn a_user_s_own_state_stays_their_own_when_the_org_s_secret_changes() {
    let host = Toolbay::start();
    push(&host, json!({ "token": "first-secret" })).await;
    let member = Member::of(&host).await;
    let credential = json!({ "secrets": { "token": "secret-of-the-member" } });
    member
        .put("installs/plugin/p/credential", credential)
        .await
        .expect(200);
    remember(&member, "of the member").await;
    remember(&host, "of the org").await;

    push(&host, json!({ "token": "second-secret" })).await;

    assert_eq!(recall(&member).await, "of the member");
    assert_eq!(recall(&host).await, "of the org");
}

#[tokio::test]
async fn state_is_kept_when_the_org_signs_in_again() {
    let host = Toolbay::start();
    let authority = Authority::start();
    let api = Mock::start(async |_| StatusCode::NOT_FOUND);
    let oauth = json!({ "clientId": "client", "issuer": authority.mock.url });
    host.mount_probe().await;
    host.install_probe("p", json!({ "allow": [api.url], "oauth": oauth }))
        .await;
    host.sign_in("probe/p", "the-org", json!({ "org": true }))
        .await;
    host.activate_all().await;
    remember(&host, "kept").await;

    host.sign_in("probe/p", "the-org", json!({ "org": true }))
        .await;

    assert_eq!(recall(&host).await, "kept");
}
