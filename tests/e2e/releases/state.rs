//! Guests' stored state. Each note says who wrote it, and through which install.

use serde_json::{Value, json};
use toolbay_harness::release::Deployment;

use super::{on_every_store, on_every_store_or_backup};

async fn recall(deployment: &Deployment, user: &str, install: &str, key: &str) -> Value {
    let tool = format!("{install}_recall");
    deployment
        .user(user)
        .call(&tool, json!({ "key": key }))
        .await
        .result()
}

async fn assert_reads(deployment: &Deployment, reader: &str, install: &str, writer: &str) {
    assert_eq!(
        recall(deployment, reader, install, "note").await,
        format!("{writer} in {install}"),
        "what {reader} reads"
    );
}

/// Bob and the admin have no credential of their own, so they share the org's state.
async fn assert_the_orgs_notes_read_back(deployment: &Deployment) {
    // These have no secret.
    for install in ["notes", "compiled", "personal"] {
        assert_reads(deployment, "admin", install, "bob").await;
    }
    // These have org secrets, and `portal` has the org's sign-in too.
    for install in ["keyed", "rotated", "shared", "portal"] {
        assert_reads(deployment, "admin", install, "bob").await;
    }
    assert_reads(deployment, "neighbour", "shared", "neighbour").await;
    assert_eq!(recall(deployment, "bob", "keyed", "lasting").await, "kept");
}

async fn assert_users_own_notes_read_back(deployment: &Deployment) {
    for install in ["keyed", "personal", "strict", "shared", "portal"] {
        assert_reads(deployment, "alice", install, "alice").await;
    }
    assert_reads(deployment, "carol", "keyed", "carol").await;
}

pub(super) async fn assert_every_note_reads_back(deployment: &Deployment) {
    assert_the_orgs_notes_read_back(deployment).await;
    assert_users_own_notes_read_back(deployment).await;
}

#[tokio::test]
async fn an_orgs_state_reads_back() {
    on_every_store_or_backup(assert_the_orgs_notes_read_back).await;
}

#[tokio::test]
async fn state_under_a_users_own_credential_reads_back() {
    on_every_store_or_backup(assert_users_own_notes_read_back).await;
}

#[tokio::test]
async fn a_user_with_their_own_credential_does_not_see_the_orgs_state() {
    on_every_store(async |deployment| {
        assert_eq!(
            recall(deployment, "alice", "keyed", "lasting").await,
            Value::Null
        );
    })
    .await;
}

#[tokio::test]
async fn a_write_replaces_only_the_writers_stored_value() {
    on_every_store(async |deployment| {
        let entry = json!({ "key": "note", "value": "admin in keyed" });
        deployment
            .user("admin")
            .call("keyed_remember", entry)
            .await
            .result();
        assert_reads(deployment, "bob", "keyed", "admin").await;
        assert_reads(deployment, "alice", "keyed", "alice").await;
    })
    .await;
}
