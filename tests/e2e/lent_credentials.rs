//! A credential that a member lends is used for a listing only where the org cannot list without it.

use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde_json::{Value, json};
use toolbay_harness::Toolbay;
use toolbay_harness::member::Member;
use toolbay_harness::upstream::{Era, Upstream, reply, tool};

const INSTALL: &str = "installs/mcp/up";
const LENT_SECRET: &str = "secret-of-the-member";

#[derive(Clone, Copy, PartialEq)]
enum Strangers {
    Welcome,
    Refused,
}

/// The member's account lists `personal`. Everybody else lists `public`, or is refused.
fn set_rule(upstream: &Upstream, strangers: Strangers) {
    upstream.guard(move |request| {
        if request.header("authorization").ends_with(LENT_SECRET) {
            let listing = json!({ "tools": [tool("personal")] }).to_string();
            return (request.json()["method"] == "tools/list").then(|| reply(request, &listing));
        }
        let refusal = (StatusCode::UNAUTHORIZED, [("www-authenticate", "Bearer")]);
        (strangers == Strangers::Refused).then(|| refusal.into_response())
    });
}

fn start_upstream(strangers: Strangers) -> Upstream {
    let upstream = Upstream::start(Era::Modern, &[tool("public")]);
    set_rule(&upstream, strangers);
    upstream
}

async fn lend(host: &Toolbay) {
    let member = Member::of(host).await;
    let loan = json!({ "secret": LENT_SECRET, "lend": true });
    member
        .put("installs/mcp/up/credential", loan)
        .await
        .expect(200);
}

async fn tools_after_a_refresh(host: &Toolbay) -> Value {
    let refresh = host.post("installs/mcp/up/refresh", json!({})).await;
    refresh.expect(200)["tools"].take()
}

#[tokio::test]
async fn a_loan_does_not_replace_a_list_that_needs_no_credential() {
    let host = Toolbay::start();
    let upstream = start_upstream(Strangers::Welcome);
    host.add_server("up", &upstream.url).await;

    lend(&host).await;

    assert_eq!(host.tool_names().await, ["up_public"]);
    assert_eq!(tools_after_a_refresh(&host).await, json!(["up_public"]));
}

#[tokio::test]
async fn a_loan_is_not_used_by_an_edit_that_lists_without_it() {
    let host = Toolbay::start();
    let upstream = start_upstream(Strangers::Welcome);
    host.add_server("up", &upstream.url).await;
    lend(&host).await;

    let edited = host
        .put(INSTALL, json!({ "config": { "url": upstream.url } }))
        .await;

    assert_eq!(edited.expect(200)["tools"], json!(["up_public"]));
}

#[tokio::test]
async fn a_loan_does_not_replace_a_list_that_the_org_reads_with_a_secret_of_another_name() {
    let host = Toolbay::start();
    let upstream = start_upstream(Strangers::Welcome);
    let config = json!({ "url": upstream.url, "headers": { "x-key": "{key}" } });
    let install = json!({ "config": config, "secrets": { "key": "secret-of-the-org" } });
    host.put(INSTALL, install).await.expect(201);

    lend(&host).await;

    assert_eq!(tools_after_a_refresh(&host).await, json!(["up_public"]));
}

#[tokio::test]
async fn a_loan_stops_serving_once_the_org_can_list() {
    let host = Toolbay::start();
    let upstream = start_upstream(Strangers::Refused);
    host.add_server("up", &upstream.url).await;
    lend(&host).await;
    assert_eq!(host.tool_names().await, ["up_personal"]);

    set_rule(&upstream, Strangers::Welcome);

    assert_eq!(tools_after_a_refresh(&host).await, json!(["up_public"]));
}

#[tokio::test]
async fn a_loan_starts_serving_once_the_org_cannot_list() {
    let host = Toolbay::start();
    let upstream = start_upstream(Strangers::Welcome);
    host.add_server("up", &upstream.url).await;
    lend(&host).await;

    set_rule(&upstream, Strangers::Refused);

    assert_eq!(tools_after_a_refresh(&host).await, json!(["up_personal"]));
}

#[tokio::test]
async fn a_loan_serves_where_strangers_are_shown_no_tools() {
    let host = Toolbay::start();
    let upstream = start_upstream(Strangers::Welcome);
    upstream.set_tools(&[]);
    host.add_server("up", &upstream.url).await;

    lend(&host).await;

    assert_eq!(host.tool_names().await, ["up_personal"]);
    assert_eq!(tools_after_a_refresh(&host).await, json!(["up_personal"]));
}

#[tokio::test]
async fn a_stored_credential_is_lent_or_taken_back_without_being_given_again() {
    let upstream = start_upstream(Strangers::Refused);
    let host = Toolbay::start();
    host.add_server("up", &upstream.url).await;
    let member = Member::of(&host).await;
    let path = "installs/mcp/up/credential";
    member
        .patch(path, json!({ "lend": true }))
        .await
        .refused_with(404, "not_found", "no credential");
    member.store_credential("mcp/up", LENT_SECRET).await;

    toolbay_harness::succeed(&mut member.cli(&["installs", "lend", "mcp/up"]));
    assert_eq!(tools_after_a_refresh(&host).await, json!(["up_personal"]));

    let taken_back = member
        .patch(path, json!({ "lend": false }))
        .await
        .expect(200);
    assert_eq!(taken_back["credential"]["lent"], false);
    let refreshed = host.post("installs/mcp/up/refresh", json!({})).await;
    assert_eq!(refreshed.expect(200)["status"], "needs_credential");
}
