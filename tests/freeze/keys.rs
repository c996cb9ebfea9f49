//! The users of the orgs `acme` and `globex`.

use std::time::UNIX_EPOCH;

use serde_json::json;
use toolbay_harness::eventually;
use toolbay_harness::release::{ADMIN_KEY, CENTURY_SECONDS, Deployment};

pub async fn create(deployment: &mut Deployment) {
    let now = UNIX_EPOCH.elapsed().unwrap().as_secs();
    let requests = [
        json!({ "org": "acme", "user": "expired", "role": "member", "expiresAt": now + 10 }),
        json!({ "org": "acme", "user": "admin", "role": "admin" }),
        json!({ "org": "acme", "user": "alice", "role": "member" }),
        json!({ "org": "acme", "user": "bob", "role": "member" }),
        json!({ "org": "acme", "user": "carol", "role": "member" }),
        json!({ "org": "acme", "user": "revoked", "role": "member" }),
        json!({ "org": "acme", "user": "bound", "role": "member", "project": "lab", "expiresAt": now + CENTURY_SECONDS }),
        json!({ "org": "globex", "user": "neighbour", "role": "admin" }),
    ];
    let keys = &mut deployment.manifest.keys;
    keys.insert("operator".to_owned(), ADMIN_KEY.into());
    for request in requests {
        let user = request["user"].as_str().unwrap().to_owned();
        keys.insert(user, deployment.host.mint(request).await.key.into());
    }
}

/// Revokes one key, and waits for another to expire.
pub async fn end_some(deployment: &Deployment) {
    let admin = deployment.user("admin");
    let listed = admin.get("keys").await.expect(200);
    let keys = listed["keys"].as_array().unwrap();
    let revoked = keys.iter().find(|key| key["user"] == "revoked").unwrap();
    let id = revoked["id"].as_str().unwrap();
    admin.delete(&format!("keys/{id}")).await.expect(204);

    let expired = deployment.user("expired");
    eventually("the key has expired", async || {
        expired.get("me").await.status == 401
    })
    .await;
}
