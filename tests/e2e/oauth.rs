//! Signing in to upstreams, and keeping the tokens fresh.

use axum::Json;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use futures_util::future::join_all;
use serde_json::json;
use toolbay_harness::authority::{Authority, code_on, consent, next_stop, open};
use toolbay_harness::upstream::{Era, Upstream};
use toolbay_harness::{Toolbay, column, eventually};

/// The first admin is signed in to `up` as `first`, and has lent that for listing.
async fn signed_in(authority: &Authority) -> (Toolbay, Upstream) {
    let host = Toolbay::start();
    let upstream = authority.guarded_server(Era::Legacy);
    assert_eq!(
        host.add_server("up", &upstream.url).await["status"],
        "needs_credential"
    );
    host.sign_in("mcp/up", "first", json!({ "lend": true }))
        .await;
    host.activate(&["up_whoami"]).await;
    (host, upstream)
}

#[tokio::test]
async fn a_sign_in_link_works_once_for_its_own_caller_alone() {
    let authority = Authority::start();
    let (host, upstream) = signed_in(&authority).await;
    let member = host.key_for("default", "member").await;
    let refusal = member.call("up_whoami", json!({})).await;
    let link = refusal.json()["url"].as_str().unwrap().to_owned();
    refusal.refused_with(403, "needs_credential", &link);
    open(&link, &host.key).await.refused(403, "forbidden");
    open(&consent(&next_stop(&link).await, "third").await, &host.key)
        .await
        .refused_with(403, "forbidden", "somebody else");
    open(
        &(consent(&next_stop(&link).await, "third").await + "&iss=http://127.0.0.1:0"),
        "",
    )
    .await
    .refused(502, "sign_in_failed");

    let callback = consent(&next_stop(&link).await, "second").await;
    let page = open(&callback, "").await;
    assert!(page.text.contains("member-of-default"));
    member
        .post("installs/mcp/up/confirm", json!({ "code": code_on(&page) }))
        .await
        .expect(200);
    open(&callback, "")
        .await
        .refused_with(400, "invalid_request", "was used");
    assert_eq!(member.text_from("up_whoami").await, "second");
    assert_eq!(host.text_from("up_whoami").await, "first");

    let exchanges = authority.grants("authorization_code");
    assert_eq!(exchanges.len(), 2);
    assert!(
        exchanges
            .iter()
            .all(|each| each.parameter("resource") == upstream.url
                && each.parameter("code_verifier").len() >= 43)
    );
    assert_eq!(
        authority
            .mock
            .seen()
            .iter()
            .filter(|request| request.path() == "/register")
            .count(),
        1
    );
    let records = host
        .get("audit?action=credentials.sign_in")
        .await
        .expect(200)["records"]
        .take();
    assert_eq!(column(&records, "outcome"), ["ok", "error", "denied", "ok"]);
    assert_eq!(host.files_holding("access-token-"), [""; 0]);
    assert_eq!(host.files_holding("refresh-token-"), [""; 0]);
}

#[tokio::test]
async fn twenty_calls_on_a_dead_token_make_one_refresh_whose_outcome_survives_a_restart() {
    let authority = Authority::start();
    let (mut host, upstream) = signed_in(&authority).await;
    for refreshes in 1..=2 {
        authority.books().access_tokens.clear();
        assert_eq!(
            join_all((0..20).map(|_| host.text_from("up_whoami"))).await,
            ["first"; 20]
        );
        assert_eq!(authority.grants("refresh_token").len(), refreshes);
        host.restart().unwrap();
    }
    // The listing's, and the caller's.
    assert_eq!(upstream.handshakes(), 2);
}

#[tokio::test]
async fn an_expired_token_is_renewed_before_use_even_when_no_new_refresh_token_comes() {
    let authority = Authority::start();
    authority.books().expires_in = Some(0);
    authority.books().keeps_refresh_tokens = true;
    let (host, upstream) = signed_in(&authority).await;
    let before = authority.grants("refresh_token").len();
    authority.books().expires_in = Some(3600);
    assert_eq!(
        join_all((0..20).map(|_| host.text_from("up_whoami"))).await,
        ["first"; 20]
    );
    let spent: Vec<_> = authority
        .grants("refresh_token")
        .iter()
        .map(|request| request.parameter("refresh_token"))
        .collect();
    assert_eq!(before, 1);
    assert_eq!(spent, ["refresh-token-1"; 2]);
    assert_eq!(upstream.runs(), 20);
}

#[tokio::test]
async fn a_sign_in_outlasts_an_outage_but_not_its_withdrawal() {
    let authority = Authority::start();
    let (host, _upstream) = signed_in(&authority).await;
    host.key_for("default", "admin")
        .await
        .sign_in("mcp/up", "the-org", json!({ "org": true }))
        .await;
    authority
        .books()
        .access_tokens
        .retain(|_, account| account != "first");
    authority.books().is_down = true;
    host.call("up_whoami", json!({}))
        .await
        .refused(502, "sign_in_failed");
    authority.books().is_down = false;
    eventually("it is renewed", async || {
        host.call("up_whoami", json!({})).await.status == 200
    })
    .await;

    authority
        .books()
        .access_tokens
        .retain(|_, account| account != "first");
    authority.books().refresh_tokens.clear();
    for _ in 0..2 {
        host.call("up_whoami", json!({})).await.refused_with(
            403,
            "needs_credential",
            "sign in at http",
        );
    }
    assert_eq!(
        host.key_for("default", "member")
            .await
            .text_from("up_whoami")
            .await,
        "the-org"
    );
}

#[tokio::test]
async fn client_credentials_sign_in_unattended_at_their_own_issuer_alone() {
    let host = Toolbay::start();
    let authority = Authority::start();
    let another = Authority::start();
    let upstream = authority.guarded_server(Era::Modern);
    let oauth =
        json!({ "grant": "client_credentials", "clientId": "id", "clientSecret": "client-secret" });
    let answer = host
        .put(
            "installs/mcp/up",
            json!({ "config": { "url": upstream.url }, "oauth": oauth }),
        )
        .await;
    assert_eq!(
        answer.expect(201)["oauth"],
        json!({ "grant": "client_credentials", "issuer": authority.mock.url, "clientId": "id" })
    );
    host.activate_all().await;
    assert_eq!(host.text_from("up_whoami").await, "machine");
    authority.books().access_tokens.clear();
    assert_eq!(host.text_from("up_whoami").await, "machine");
    assert_eq!(
        authority.grants("client_credentials")[0].header("authorization"),
        "Basic aWQ6Y2xpZW50LXNlY3JldA=="
    );

    let oauth = json!({ "grant": "client_credentials", "clientId": "id", "issuer": authority.mock.url, "tokenUrl": format!("{}/token", another.mock.url) });
    let moved = host
        .put(
            "installs/mcp/up",
            json!({ "config": { "url": upstream.url }, "oauth": oauth }),
        )
        .await
        .expect(200);
    assert!(
        moved["reason"]
            .as_str()
            .unwrap()
            .contains("another authorization server"),
        "{moved}"
    );
    assert!(another.grants("client_credentials").is_empty());
}

#[tokio::test]
async fn any_install_signs_in_at_an_admin_s_endpoints_without_its_guest_holding_the_client_s_secret()
 {
    let authority = Authority::start();
    let api = toolbay_harness::mock::Mock::start(async |_| "ok");
    let authorize = format!("{}/authorize", authority.mock.url);
    let token = format!("{}/token", authority.mock.url);
    let oauth = json!({ "clientId": "id", "clientSecret": "client-secret", "secretInBody": true, "authorizationUrl": authorize, "tokenUrl": token });
    let host = crate::host_with_probe(json!({ "allow": [api.url], "oauth": oauth })).await;
    host.call("p_context", json!({}))
        .await
        .refused(403, "needs_credential");
    host.sign_in("probe/p", "first", json!({})).await;
    assert_eq!(
        host.call("p_context", json!({}))
            .await
            .result()
            .as_object()
            .unwrap()
            .keys()
            .collect::<Vec<_>>(),
        ["secret"]
    );
    host.call(
        "p_fetch",
        json!({ "url": api.url, "headers": { "authorization": "Bearer {secret}" } }),
    )
    .await
    .result();
    assert_eq!(
        api.seen()[0].header("authorization"),
        "Bearer access-token-1"
    );
    assert_eq!(
        authority.grants("authorization_code")[0].parameter("client_secret"),
        "client-secret"
    );
}

#[tokio::test]
async fn an_upstream_cannot_send_the_host_to_an_address_that_its_org_may_not_reach() {
    let host = Toolbay::start_with(&[("EGRESS_ALLOW", "")]);
    let authority = Authority::start();
    let upstream = authority.guarded_server(Era::Modern);
    host.put(
        "installs/mcp/up",
        json!({ "config": { "url": upstream.url }, "shared": true }),
    )
    .await
    .expect(201);
    host.post("installs/mcp/up/authorize", json!({}))
        .await
        .refused_with(502, "sign_in_failed", "is refused");
    assert!(authority.mock.seen().is_empty());
}

#[tokio::test]
async fn a_renewal_is_no_consent_to_a_new_use_of_the_token() {
    let authority = Authority::start();
    authority.books().expires_in = Some(1);
    let (host, _upstream) = signed_in(&authority).await;
    let wider = json!({ "secretUse": { "secret": { "body": ["text"] } } });
    host.patch("installs/mcp/up", wider).await.expect(200);
    let renewals = authority.grants("refresh_token").len();
    eventually("it is renewed", async || {
        host.call("up_whoami", json!({})).await.refused_with(
            403,
            "needs_credential",
            "another use",
        );
        authority.grants("refresh_token").len() > renewals
    })
    .await;
}

#[tokio::test]
async fn a_client_that_the_server_has_forgotten_is_registered_anew() {
    let authority = Authority::start();
    let (host, _upstream) = signed_in(&authority).await;
    let registrations = || {
        authority
            .mock
            .seen()
            .iter()
            .filter(|request| request.path() == "/register")
            .count()
    };
    assert_eq!(registrations(), 1);

    authority.books().access_tokens.clear();
    authority.books().token_reply = Some(Box::new(|| {
        (
            StatusCode::UNAUTHORIZED,
            Json(json!({ "error": "invalid_client" })),
        )
            .into_response()
    }));
    host.call("up_whoami", json!({}))
        .await
        .refused(403, "needs_credential");

    authority.books().token_reply = None;
    host.sign_in("mcp/up", "first", json!({})).await;
    assert_eq!(registrations(), 2);
}
