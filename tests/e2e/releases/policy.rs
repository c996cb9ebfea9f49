//! Stored policies, and the usage that budgets count.

use serde_json::json;

use super::{on_every_store, on_every_store_or_backup, result_of};

#[tokio::test]
async fn a_budget_counts_the_calls_that_the_release_served() {
    on_every_store_or_backup(async |deployment| {
        let caller = deployment.user("bob").in_project("capped");
        result_of(&caller, "crm_work").await;
        caller
            .call("crm_work", json!({}))
            .await
            .refused(402, "budget_exceeded");
    })
    .await;
}

#[tokio::test]
async fn a_stored_rate_limit_holds() {
    on_every_store(async |deployment| {
        let caller = deployment.user("bob");
        result_of(&caller, "crm_limited").await;
        caller
            .call("crm_limited", json!({}))
            .await
            .refused(429, "rate_limited");
    })
    .await;
}

#[tokio::test]
async fn an_admin_can_drop_only_the_orgs_own_rules() {
    on_every_store(async |deployment| {
        let policy = deployment
            .user("admin")
            .put("policy", json!({}))
            .await
            .expect(200);
        assert_eq!(
            policy["budgets"],
            json!([{ "period": "month", "calls": 1_000_000, "imposed": true }])
        );
        assert_eq!(
            policy["rateLimits"],
            json!([{ "per": "org", "calls": 10_000, "seconds": 60, "imposed": true }])
        );
    })
    .await;
}
