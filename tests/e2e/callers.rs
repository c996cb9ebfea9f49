//! Callers who have no API key: a token from the issuer, or a gateway's word.

use serde_json::json;
use toolbay_harness::issuer::Issuer;
use toolbay_harness::mock::Port;
use toolbay_harness::upstream::{Era, Upstream, tool};
use toolbay_harness::{Answer, Api, Toolbay};

fn host_of(issuer: &Issuer, more: &[(&str, &str)]) -> Toolbay {
    Toolbay::start_with(
        &[
            &[
                ("OIDC_ISSUER", issuer.mock.url.as_str()),
                ("OIDC_AUDIENCE", "toolbay"),
            ],
            more,
        ]
        .concat(),
    )
}

#[tokio::test]
async fn a_caller_acts_as_the_claims_of_a_token_that_goes_no_further() {
    let issuer = Issuer::start();
    let upstream = Upstream::start(Era::Modern, &[tool("work")]);
    let host = host_of(
        &issuer,
        &[
            ("OIDC_USER_CLAIM", "email"),
            ("OIDC_ROLE_CLAIM", "/realm/roles"),
        ],
    );
    let admin = host.with_key(
        &issuer.token(json!({ "email": "a@acme.example", "realm": { "roles": ["x", "admin"] } })),
    );
    let member = host.with_key(
        &issuer.token(json!({ "sub": "s2", "email": "m@acme.example", "roles": ["admin"] })),
    );
    admin.add_server("up", &upstream.url).await;
    member
        .put("activation", json!({}))
        .await
        .refused(403, "forbidden");
    admin.get("catalog/sync").await.refused(403, "forbidden");
    admin.activate_all().await;
    member.call("up_work", json!({})).await.result();

    let record = admin.records().await[0].take();
    assert_eq!(record["org"], "acme");
    assert_eq!(record["actor"], "m@acme.example");
    assert!(record["auth"].as_str().unwrap().ends_with(":s2"));
    assert!(
        upstream
            .seen()
            .iter()
            .all(|request| !format!("{request:?}").contains(&member.key[..30]))
    );
}

#[tokio::test]
async fn a_token_that_is_not_right_in_every_way_is_refused() {
    let issuer = Issuer::start();
    let stranger = Issuer::start();
    let host = host_of(&issuer, &[]);
    let good = issuer.token(json!({}));
    let raised = issuer.token(json!({ "roles": "admin" }));
    let spliced = format!(
        "{}.{}",
        raised.rsplit_once('.').unwrap().0,
        good.rsplit_once('.').unwrap().1
    );
    for (token, words) in [
        (issuer.token(json!({ "exp": 1_700_000_000 })), "has expired"),
        (issuer.token(json!({ "exp": null })), "`exp`"),
        (
            issuer.token(json!({ "nbf": 99_999_999_990u64 })),
            "not valid yet",
        ),
        (
            issuer.token(json!({ "aud": ["another"] })),
            "another audience",
        ),
        (issuer.token(json!({ "aud": null })), "`aud`"),
        (
            issuer.token(json!({ "iss": stranger.mock.url })),
            "another issuer",
        ),
        (issuer.token(json!({ "org": null })), "names an org"),
        (issuer.token_in("none", json!({})), "signed with"),
        (issuer.token_in("HS256", json!({})), "signed with"),
        (issuer.token_in("RS256", json!({})), "issuer's keys"),
        (
            stranger.token(json!({ "iss": issuer.mock.url })),
            "issuer's keys",
        ),
        (spliced, "issuer's keys"),
    ] {
        host.with_key(&token)
            .get("activation")
            .await
            .refused_with(401, "unauthenticated", words);
    }
    host.with_key(&good).get("activation").await.expect(200);
    assert!(stranger.mock.seen().is_empty());

    issuer.rotate();
    host.with_key(&issuer.token(json!({})))
        .get("activation")
        .await
        .expect(200);
    host.with_key(&good)
        .get("activation")
        .await
        .refused(401, "unauthenticated");
}

#[tokio::test]
async fn an_issuer_that_is_down_stops_only_its_tokens() {
    let closed = Port::reserve();
    let host = Toolbay::start_with(&[("OIDC_ISSUER", &closed.url())]);
    host.with_key(&Issuer::start().token(json!({})))
        .get("activation")
        .await
        .refused(503, "issuer_unavailable");
    host.get("activation").await.expect(200);
}

#[tokio::test]
async fn the_endpoint_tells_a_stranger_where_to_sign_in() {
    let issuer = Issuer::start();
    let host = host_of(
        &issuer,
        &[
            ("PUBLIC_URL", "https://tools.example/"),
            ("OIDC_SCOPES", "openid,tools"),
        ],
    );
    let path = "/.well-known/oauth-protected-resource/v1/mcp";
    let refusal = host.with_key("").post("/v1/mcp", json!({})).await;
    assert_eq!(
        refusal.headers["www-authenticate"],
        format!(
            r#"Bearer realm="toolbay", resource_metadata="https://tools.example{path}", scope="openid tools""#
        )
    );
    let metadata = host.with_key("").get(path).await.expect(200);
    assert_eq!(metadata["resource"], "https://tools.example/v1/mcp");
    assert_eq!(metadata["authorization_servers"], json!([issuer.mock.url]));
}

async fn vouched(caller: &Api, path: &str, headers: &[(&str, &str)]) -> Answer {
    let mut request = caller
        .request("GET", path)
        .header("x-user-id", "u1")
        .header("x-org-id", "acme");
    for (name, value) in headers {
        request = request.header(*name, *value);
    }
    Answer::to(request).await
}

#[tokio::test]
async fn identity_headers_count_only_from_the_trusted_range() {
    for range in ["", "10.0.0.0/8,127.0.0.2"] {
        let host = Toolbay::start_with(&[("TRUSTED_GATEWAY", range)]);
        vouched(&host.with_key(""), "activation", &[])
            .await
            .refused(401, "unauthenticated");
        vouched(
            &host.key_for("acme", "member").await,
            "keys",
            &[("x-user-isadmin", "true")],
        )
        .await
        .refused(403, "forbidden");
    }
    let host = Toolbay::start_with(&[("TRUSTED_GATEWAY", "127.0.0.1")]);
    let gateway = host.with_key("");
    host.key_for("acme", "member").await;
    vouched(&gateway, "keys", &[("x-user-isorgadmin", "false")])
        .await
        .refused(403, "forbidden");
    assert_eq!(
        vouched(&gateway, "keys", &[("x-user-isorgadmin", "true")])
            .await
            .expect(200)["keys"][0]["org"],
        "acme"
    );
    vouched(&gateway, "catalog/sync", &[("x-user-isorgadmin", "true")])
        .await
        .refused(403, "forbidden");
    vouched(&gateway, "catalog/sync", &[("x-user-isadmin", "true")])
        .await
        .expect(200);
    vouched(
        &gateway,
        "activation",
        &[("origin", "https://elsewhere.example")],
    )
    .await
    .refused_with(403, "forbidden", "another site");
    vouched(&gateway, "activation", &[("x-org-id", "other")])
        .await
        .refused_with(401, "unauthenticated", "x-org-id");
}
