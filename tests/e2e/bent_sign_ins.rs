//! Authorization servers that bend the specifications as deployed ones do.

use axum::Json;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};
use toolbay_harness::authority::{Authority, consent, open};
use toolbay_harness::issuer::Issuer;
use toolbay_harness::upstream::{Era, Upstream};
use toolbay_harness::{Toolbay, succeed};

async fn host_with(authority: &Authority, oauth: Value) -> (Toolbay, Upstream) {
    let host = Toolbay::start();
    let upstream = authority.guarded_server(Era::Modern);
    host.put(
        "installs/mcp/up",
        json!({ "config": { "url": upstream.url }, "oauth": oauth }),
    )
    .await
    .expect(201);
    (host, upstream)
}

async fn signed_in(authority: &Authority, oauth: Value) -> (Toolbay, Upstream) {
    let (host, upstream) = host_with(authority, oauth).await;
    host.sign_in("mcp/up", "me", json!({ "lend": true })).await;
    host.activate_all().await;
    assert_eq!(host.text_from("up_whoami").await, "me");
    (host, upstream)
}

#[tokio::test]
async fn metadata_with_a_final_slash_no_word_of_pkce_and_null_lists_gives_a_sign_in() {
    let authority = Authority::start();
    let issuer = format!("{}/", authority.mock.url);
    authority.books().metadata = json!({ "issuer": issuer, "code_challenge_methods_supported": null, "scopes_supported": null });
    signed_in(&authority, json!(null)).await;
    assert_ne!(
        authority.grants("authorization_code")[0].parameter("code_verifier"),
        ""
    );
}

#[tokio::test]
async fn a_callback_names_the_issuer_exactly_as_its_metadata_does() {
    let authority = Authority::start();
    let issuer = format!("{}/", authority.mock.url);
    authority.books().metadata = json!({ "issuer": issuer });
    let (host, _upstream) = host_with(&authority, json!(null)).await;
    for (named, status) in [(&authority.mock.url, 502), (&issuer, 200)] {
        let begun = host
            .post("installs/mcp/up/authorize", json!({ "lend": true }))
            .await
            .expect(200);
        let callback = consent(begun["url"].as_str().unwrap(), "me").await;
        let page = open(&format!("{callback}&iss={named}"), &host.key).await;
        assert_eq!(page.status, status, "{}", page.text);
    }
}

#[tokio::test]
async fn a_token_is_taken_from_a_form_and_beside_odd_fields() {
    for body in [
        "access_token=odd-token&scope=a%2Cb&token_type=bearer",
        r#"{"access_token":"odd-token","expires_in":"3599","scope":["a"]}"#,
    ] {
        let authority = Authority::start();
        authority
            .books()
            .access_tokens
            .insert("odd-token".to_owned(), "me".to_owned());
        authority.books().token_reply = Some(Box::new(move || body.into_response()));
        signed_in(&authority, json!(null)).await;
    }
}

#[tokio::test]
async fn a_dead_refresh_token_gives_a_new_link_in_whatever_words() {
    for (status, error) in [(200, "bad_refresh_token"), (403, "unauthorized_client")] {
        let authority = Authority::start();
        let (host, _upstream) = signed_in(&authority, json!(null)).await;
        authority.books().access_tokens.clear();
        let status = StatusCode::from_u16(status).unwrap();
        authority.books().token_reply = Some(Box::new(move || {
            (status, Json(json!({ "error": error }))).into_response()
        }));
        host.call("up_whoami", json!({})).await.refused_with(
            403,
            "needs_credential",
            "sign in at http",
        );
    }
}

#[tokio::test]
async fn an_admin_adds_and_removes_parameters_but_not_the_host_s_own() {
    let authority = Authority::start();
    let (host, _upstream) = signed_in(
        &authority,
        json!({ "parameters": { "access_type": "offline", "resource": null } }),
    )
    .await;
    let seen = authority.mock.seen();
    assert!(
        seen.iter().any(|request| request.path() == "/authorize"
            && request.parameter("access_type") == "offline")
    );
    assert!(
        seen.iter()
            .all(|request| request.parameter("resource").is_empty())
    );
    host.patch(
        "installs/mcp/up",
        json!({ "oauth": { "parameters": { "state": "fixed" } } }),
    )
    .await
    .refused_with(400, "invalid_request", "`state`");
}

#[tokio::test]
async fn a_call_goes_on_with_a_good_token_when_its_early_renewal_fails() {
    let authority = Authority::start();
    authority.books().expires_in = Some(3600);
    let (host, _upstream) = signed_in(&authority, json!(null)).await;
    host.run_sql(
        "registry",
        "UPDATE credentials SET renew_at = 1 WHERE holder <> 'client'",
    );
    authority.books().is_down = true;
    assert_eq!(host.text_from("up_whoami").await, "me");
    assert_eq!(authority.grants("refresh_token").len(), 1);
}

#[tokio::test]
async fn deleting_a_sign_in_revokes_its_token() {
    let authority = Authority::start();
    authority.books().metadata =
        json!({ "revocation_endpoint": format!("{}/revoke", authority.mock.url) });
    let (host, _upstream) = signed_in(&authority, json!(null)).await;
    host.delete("installs/mcp/up/credential").await.expect(204);
    let revocation = authority
        .mock
        .seen()
        .into_iter()
        .find(|request| request.path() == "/revoke")
        .unwrap();
    assert_eq!(revocation.parameter("token"), "refresh-token-1");
}

#[tokio::test]
async fn a_client_with_a_private_key_signs_a_jwt_and_never_sends_the_key() {
    let arguments = ["genpkey", "-algorithm", "RSA"];
    let key = succeed(std::process::Command::new("openssl").args(arguments));
    let authority = Authority::start();
    let oauth = json!({ "grant": "client_credentials", "clientId": "id", "clientSecret": key, "keyId": "k1", "parameters": { "audience": "api" } });
    let (_host, _upstream) = host_with(&authority, oauth).await;
    let request = &authority.grants("client_credentials")[0];
    let assertion = request.parameter("client_assertion");
    let part = |index| {
        serde_json::from_slice::<Value>(
            &BASE64_URL_SAFE_NO_PAD
                .decode(assertion.split('.').nth(index).unwrap())
                .unwrap(),
        )
        .unwrap()
    };
    assert_eq!(
        (&part(0)["alg"], &part(0)["kid"]),
        (&json!("RS256"), &json!("k1"))
    );
    assert_eq!(part(1)["aud"], authority.mock.url);
    assert_eq!(request.parameter("audience"), "api");
    assert!(request.header("authorization").is_empty() && !request.body.contains("PRIVATE"));
}

#[tokio::test]
async fn a_token_for_the_endpoint_s_url_with_a_query_or_a_slash_is_for_the_endpoint() {
    let issuer = Issuer::start();
    let host = Toolbay::start_with(&[("OIDC_ISSUER", &issuer.mock.url)]);
    for (path, status) in [
        ("/v1/mcp?mode=search", 200),
        ("/v1/mcp/", 200),
        ("/v1/mcp/other", 401),
        (".evil.example", 401),
    ] {
        let token = issuer.token(json!({ "aud": format!("{}{path}", host.url) }));
        host.with_key(&token).get("me").await.expect(status);
    }
}

#[tokio::test]
async fn a_client_s_secret_goes_to_no_other_origin_for_a_revocation() {
    let authority = Authority::start();
    let (host, _upstream) = host_with(&authority, json!(null)).await;
    let oauth = json!({ "grant": "client_credentials", "clientId": "id", "tokenUrl": authority.mock.url, "revocationUrl": "http://127.0.0.1:1" });
    host.patch("installs/mcp/up", json!({ "oauth": oauth }))
        .await
        .refused_with(400, "invalid_request", "same origin");
}
