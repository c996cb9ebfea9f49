//! Stored API keys.

use serde_json::json;

use super::{on_every_store, on_every_store_or_backup, result_of};

#[tokio::test]
async fn a_stored_key_keeps_its_role() {
    on_every_store(async |deployment| {
        let member = deployment.user("bob");
        result_of(&member, "crm_work").await;
        let change = json!({ "activate": ["crm_off"] });
        member
            .put("activation", change.clone())
            .await
            .refused(403, "forbidden");
        deployment
            .user("admin")
            .put("activation", change)
            .await
            .expect(200);
    })
    .await;
}

#[tokio::test]
async fn a_key_that_was_revoked_or_has_expired_stays_refused() {
    on_every_store_or_backup(async |deployment| {
        for user in ["revoked", "expired"] {
            let answer = deployment.user(user).call("crm_work", json!({})).await;
            answer.refused(401, "unauthenticated");
        }
    })
    .await;
}

#[tokio::test]
async fn a_key_stays_bound_to_its_project() {
    on_every_store(async |deployment| {
        let bound = deployment.user("bound");
        result_of(&bound, "crm_work").await;
        let elsewhere = bound
            .in_project("default")
            .call("crm_work", json!({}))
            .await;
        elsewhere.refused(403, "forbidden");
    })
    .await;
}
