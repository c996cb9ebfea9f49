//! What a server remembers in a session is one caller's, in one project.

use std::collections::BTreeSet;

use serde_json::json;
use toolbay_harness::upstream::{Era, Upstream};
use toolbay_harness::{Api, eventually};

use crate::host_with_upstream;

async fn session_of(caller: &Api, upstream: &Upstream) -> String {
    caller.call("up_work", json!({})).await.expect(200);
    let call = upstream.received("tools/call").pop().unwrap();
    call.header("mcp-session-id").to_owned()
}

#[tokio::test]
async fn each_caller_keeps_a_session_of_their_own_in_each_project() {
    let (host, upstream) = host_with_upstream(Era::Legacy).await;
    host.in_project("lab").activate(&["up_work"]).await;
    let first = host.key_for("default", "member").await;
    let second = host.key_for("default", "member").await;
    let listing = upstream.received("tools/list").pop().unwrap();
    let mut sessions = BTreeSet::from([listing.header("mcp-session-id").to_owned()]);

    for caller in [first.in_project("lab"), first, second] {
        let session = session_of(&caller, &upstream).await;
        assert_eq!(session_of(&caller, &upstream).await, session);
        assert!(sessions.insert(session));
    }
}

#[tokio::test]
async fn a_server_without_sessions_has_one_handshake_for_all_callers() {
    let (host, upstream) = host_with_upstream(Era::Modern).await;
    for _ in 0..3 {
        let member = host.key_for("default", "member").await;
        assert_eq!(session_of(&member, &upstream).await, "");
    }
    assert_eq!(upstream.handshakes(), 1);
}

#[tokio::test]
async fn an_idle_session_is_ended_with_the_credential_that_opened_it() {
    let (mut host, upstream) = host_with_upstream(Era::Legacy).await;
    let member = host.key_for("default", "member").await;
    member
        .put(
            "installs/mcp/up/credential",
            json!({ "secret": "my-own-token" }),
        )
        .await
        .expect(200);
    let idle = session_of(&member, &upstream).await;
    host.kill();
    host.run_sql(
        "registry",
        "UPDATE guest_state SET expires_at = 1 WHERE name LIKE 'session/%'",
    );
    host.restart().unwrap();

    eventually("the session is ended", async || {
        !upstream.session_endings().is_empty()
    })
    .await;
    let [ending] = &upstream.session_endings()[..] else {
        panic!("more than one was ended")
    };
    assert_eq!(ending.header("mcp-session-id"), idle);
    assert_eq!(ending.header("authorization"), "Bearer my-own-token");
}
