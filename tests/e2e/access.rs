//! Keys, roles and projects.

use serde_json::json;
use toolbay_harness::{Toolbay, clock, column, eventually};

use crate::host_with_probe;

#[tokio::test]
async fn a_new_key_is_never_wider_than_its_maker() {
    let host = Toolbay::start();
    let expiry = clock::now_seconds() + 3600;
    let narrow = json!({ "org": "acme", "user": "u", "role": "admin", "project": "blue", "expiresAt": expiry });
    let maker = host.mint(narrow.clone()).await;
    maker.post("keys", narrow.clone()).await.expect(201);
    let wider = [
        ("org", json!("globex"), "org"),
        ("role", json!("superadmin"), "role"),
        ("project", json!("red"), "project"),
        ("project", json!(null), "project"),
        ("expiresAt", json!(expiry + 1), "expiry"),
        ("expiresAt", json!(null), "expiry"),
    ];
    for (field, value, respect) in wider {
        let mut request = narrow.clone();
        request[field] = value;
        maker
            .post("keys", request)
            .await
            .refused_with(403, "forbidden", respect);
    }
}

#[tokio::test]
async fn a_key_is_shown_only_when_it_is_made() {
    let host = Toolbay::start();
    let made = host
        .post("keys", json!({ "user": "u", "role": "member" }))
        .await
        .expect(201);
    let member = host.with_key(made["key"].as_str().unwrap());
    member.get("/v1/tools").await.expect(200);
    let listed = host.get("keys").await;
    assert!(listed.text.contains(made["id"].as_str().unwrap()));
    assert!(!listed.text.contains(&member.key));
}

#[tokio::test]
async fn a_key_stops_when_it_is_revoked() {
    let host = Toolbay::start();
    let made = host
        .post("keys", json!({ "user": "u", "role": "member" }))
        .await
        .expect(201);
    let member = host.with_key(made["key"].as_str().unwrap());
    member.get("/v1/tools").await.expect(200);
    host.delete(&format!("keys/{}", made["id"].as_str().unwrap()))
        .await
        .expect(204);
    member
        .get("/v1/tools")
        .await
        .refused_with(401, "unauthenticated", "revoked");
}

#[tokio::test]
async fn a_key_stops_when_it_expires() {
    let host = Toolbay::start();
    let expiry = clock::now_seconds() + 3;
    let brief = host
        .mint(json!({ "user": "u", "role": "member", "expiresAt": expiry }))
        .await;
    eventually("it has expired", async || {
        brief.get("/v1/tools").await.text.contains("expired")
    })
    .await;
}

#[tokio::test]
async fn an_admin_cannot_revoke_or_change_what_is_the_operator_s() {
    let host = host_with_probe(json!({ "shared": true })).await;
    let operator_key = host
        .post("keys", json!({ "user": "ops", "role": "superadmin" }))
        .await
        .expect(201);
    let admin = host.key_for("default", "admin").await;
    admin
        .delete(&format!("keys/{}", operator_key["id"].as_str().unwrap()))
        .await
        .refused(403, "forbidden");
    admin
        .put("installs/probe/p", json!({}))
        .await
        .refused_with(403, "forbidden", "shared");
    admin
        .delete("installs/probe/p")
        .await
        .refused(403, "forbidden");
    admin
        .put("installs/probe/q", json!({ "shared": true }))
        .await
        .refused(403, "forbidden");
    admin
        .put("installs/probe/q", json!({ "identity": true }))
        .await
        .refused(403, "forbidden");
    admin
        .put("installs/probe/q", json!({ "limits": { "memoryMb": 129 } }))
        .await
        .refused_with(403, "forbidden", "above 128");
    admin
        .put("installs/probe/q", json!({ "limits": { "memoryMb": 64 } }))
        .await
        .expect(201);
}

#[tokio::test]
async fn each_project_is_a_scope_of_its_own_that_a_bound_key_cannot_leave() {
    let host = host_with_probe(json!({})).await;
    for same in ["", "default"] {
        host.in_project(same)
            .call("p_echo", json!({}))
            .await
            .expect(200);
    }
    let bound = host
        .mint(json!({ "user": "u", "role": "admin", "project": "blue" }))
        .await;
    bound
        .call("p_echo", json!({}))
        .await
        .refused_with(403, "not_activated", "`blue`");
    bound
        .in_project("default")
        .call("p_echo", json!({}))
        .await
        .refused(403, "forbidden");
    bound.in_project("blue").activate(&["p_echo"]).await;
    bound.call("p_echo", json!({})).await.expect(200);
    assert_eq!(
        column(&bound.records().await, "code"),
        ["not_activated", "forbidden", ""]
    );
    bound
        .get("audit?project=default")
        .await
        .refused(403, "forbidden");
    assert_eq!(host.records().await.as_array().unwrap().len(), 5);
}

#[tokio::test]
async fn identity_in_a_header_or_a_body_gains_nothing() {
    let host = host_with_probe(json!({})).await;
    let stranger = host.key_for("acme", "member").await;
    let request = stranger
        .request("POST", "call")
        .header("x-org-id", "default")
        .header("x-user-isadmin", "true");
    toolbay_harness::Answer::to(request.json(&json!({ "name": "p_echo" })))
        .await
        .refused(404, "unknown_tool");
    stranger
        .post("call", json!({ "name": "p_echo", "org": "default" }))
        .await
        .refused_with(400, "invalid_request", "\"org\" is unknown");
}
