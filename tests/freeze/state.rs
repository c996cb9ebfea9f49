//! Guests' state, under every mix of an org's secrets and a user's own credential.

use serde_json::{Value, json};
use toolbay_harness::release::{CENTURY_SECONDS, Deployment};

use crate::installs::put;

pub async fn write(deployment: &Deployment) {
    let writers = [
        ("notes", ["bob"].as_slice()),
        ("compiled", &["bob"]),
        ("keyed", &["bob", "alice", "carol", "revoked"]),
        ("personal", &["bob", "alice"]),
        ("strict", &["alice"]),
        ("portal", &["bob", "alice"]),
        ("shared", &["bob", "alice", "neighbour"]),
    ];
    for (install, users) in writers {
        for user in users {
            let entry = json!({ "key": "note", "value": format!("{user} in {install}") });
            remember(deployment, user, install, entry).await;
        }
    }

    let entry = json!({ "key": "lasting", "value": "kept", "amount": CENTURY_SECONDS * 1000 });
    remember(deployment, "bob", "keyed", entry).await;
    write_across_a_rotation(deployment).await;
}

async fn remember(deployment: &Deployment, user: &str, install: &str, entry: Value) {
    let tool = format!("{install}_remember");
    assert_eq!(
        deployment.user(user).call(&tool, entry).await.result(),
        true
    );
}

/// A release that divides state by the org's secrets is left with three rows for the one key.
async fn write_across_a_rotation(deployment: &Deployment) {
    let entry = json!({ "key": "note", "value": "before any secret" });
    remember(deployment, "bob", "rotated", entry).await;

    let web = &deployment.services.web.url;
    let rotations = [
        ("fake-replaced-token", "under the replaced secret"),
        ("fake-plugin-rotated-token", "bob in rotated"),
    ];
    for (token, value) in rotations {
        let request = json!({
            "allow": [web],
            "config": { "url": format!("{web}/rotated") },
            "secrets": { "token": token },
        });
        put(&deployment.user("admin"), "plugin/rotated", request).await;
        let entry = json!({ "key": "note", "value": value });
        remember(deployment, "bob", "rotated", entry).await;
    }
}
