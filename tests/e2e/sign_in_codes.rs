//! Only the caller who began a sign-in can finish it, and only at the server where it began.

use serde_json::{Value, json};
use toolbay_harness::authority::{Authority, code_on, consent, next_stop, open};
use toolbay_harness::mcp::McpClient;
use toolbay_harness::upstream::{Era, Upstream};
use toolbay_harness::{Answer, Api, Toolbay, column, succeed};
use toolbay_model::Digest;

struct Scene {
    host: Toolbay,
    member: Api,
    authority: Authority,
    _upstream: Upstream,
}

async fn scene() -> Scene {
    let authority = Authority::start();
    let host = Toolbay::start();
    let upstream = authority.guarded_server(Era::Legacy);
    host.add_server("up", &upstream.url).await;
    host.sign_in("mcp/up", "lender", json!({ "lend": true }))
        .await;
    host.activate(&["up_whoami"]).await;
    Scene {
        member: host.key_for("default", "member").await,
        host,
        authority,
        _upstream: upstream,
    }
}

async fn begin(caller: &Api, body: Value) -> (String, String) {
    let answer = caller.post("installs/mcp/up/authorize", body).await;
    let cookie = answer.headers["set-cookie"].to_str().unwrap();
    let cookie = cookie.split(';').next().unwrap().to_owned();
    (
        answer.expect(200)["url"].as_str().unwrap().to_owned(),
        cookie,
    )
}

async fn confirm(caller: &Api, code: &str) -> Answer {
    caller
        .post("installs/mcp/up/confirm", json!({ "code": code }))
        .await
}

async fn open_with_cookie(url: &str, cookie: &str) -> Answer {
    let (origin, path) = url.split_at(url.find("/v1/").unwrap());
    Answer::to(
        Api::new(origin, "")
            .request("GET", path)
            .header("cookie", format!("other=1; {cookie}")),
    )
    .await
}

#[tokio::test]
async fn a_link_that_is_sent_to_a_colleague_connects_nothing() {
    let Scene { host, member, .. } = &scene().await;
    let (url, _) = begin(member, json!({})).await;
    let page = open(&consent(&url, "colleague").await, "").await;
    member
        .call("up_whoami", json!({}))
        .await
        .refused(403, "needs_credential");
    assert!(page.text.contains("member-of-default"), "{}", page.text);
    assert_eq!(host.files_holding("access-token-"), [""; 0]);
}

#[tokio::test]
async fn a_code_is_good_once_and_for_its_own_caller_alone() {
    let Scene { host, member, .. } = &scene().await;
    let (url, _) = begin(member, json!({})).await;
    let code = code_on(&open(&consent(&url, "mine").await, "").await);
    confirm(host, &code)
        .await
        .refused_with(400, "invalid_request", "no sign-in of yours");
    confirm(member, "AAAAA-AAAAA")
        .await
        .refused(400, "invalid_request");
    confirm(member, "").await.refused(400, "invalid_request");
    let as_typed = format!(" {}\r\n", code.to_lowercase().replace('-', " "));
    assert_eq!(
        confirm(member, &as_typed).await.expect(200)["credential"]["lent"],
        false
    );
    confirm(member, &code).await.refused(400, "invalid_request");
    assert_eq!(member.text_from("up_whoami").await, "mine");
    assert_eq!(host.text_from("up_whoami").await, "lender");
}

#[tokio::test]
async fn the_browser_that_asked_for_the_sign_in_needs_no_code() {
    let Scene { member, .. } = &scene().await;
    let (_, earlier_cookie) = begin(member, json!({})).await;
    let (url, _) = begin(member, json!({})).await;
    code_on(&open_with_cookie(&consent(&url, "other").await, &earlier_cookie).await);
    member
        .call("up_whoami", json!({}))
        .await
        .refused(403, "needs_credential");

    let (url, cookie) = begin(member, json!({})).await;
    let page = open_with_cookie(&consent(&url, "mine").await, &cookie).await;
    assert!(page.text.starts_with("Signed in."), "{}", page.text);
    assert_eq!(member.text_from("up_whoami").await, "mine");
}

#[tokio::test]
async fn a_chat_client_gives_the_code_to_the_tool() {
    let Scene { host, member, .. } = &scene().await;
    let client = McpClient::connect(member, Era::Modern, "").await;
    let text_of = async |arguments: Value| {
        let result = client.call("up_whoami", arguments).await;
        result["content"][0]["text"].as_str().unwrap().to_owned()
    };
    let refusal = text_of(json!({})).await;
    assert!(refusal.contains("toolbay_sign_in_code"), "{refusal}");
    let link = refusal
        .split(' ')
        .find(|word| word.starts_with("http"))
        .unwrap();
    let code = code_on(&open(&consent(&next_stop(link).await, "mine").await, "").await);

    assert!(
        text_of(json!({ "toolbay_sign_in_code": 7 }))
            .await
            .contains("no sign-in of yours")
    );
    assert!(
        text_of(json!({ "toolbay_sign_in_code": code }))
            .await
            .contains("is confirmed")
    );
    assert_eq!(text_of(json!({})).await, "mine");
    let records = host
        .get("audit?action=credentials.confirm&actor=member-of-default")
        .await
        .expect(200);
    assert_eq!(column(&records["records"], "outcome"), ["ok", "invalid"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_script_confirms_on_the_command_line() {
    let Scene { host, .. } = &scene().await;
    let said = succeed(&mut host.cli(&["installs", "sign-in", "mcp/up"]));
    let url = said.lines().nth(1).unwrap();
    let code = code_on(&open(&consent(url, "second").await, "").await);
    succeed(&mut host.cli(&["installs", "confirm", "mcp/up", &code]));
    assert_eq!(host.text_from("up_whoami").await, "second");
}

#[tokio::test]
async fn a_user_s_name_is_text_on_the_last_page() {
    let Scene { host, .. } = &scene().await;
    let made = host
        .post("keys", json!({ "user": "<img src=x>", "role": "member" }))
        .await
        .expect(201);
    let (url, _) = begin(&host.with_key(made["key"].as_str().unwrap()), json!({})).await;
    let page = open(&consent(&url, "mine").await, "").await.text;
    assert!(
        page.contains("&lt;img src=x&gt;") && !page.contains("<img"),
        "{page}"
    );
}

#[tokio::test]
async fn a_hostile_server_does_not_get_the_code_of_an_honest_one() {
    let Scene {
        host,
        member,
        authority: honest,
        ..
    } = &scene().await;
    let hostile = Authority::start();
    let upstream = hostile.guarded_server(Era::Legacy);
    host.add_server("evil", &upstream.url).await;
    let begun = member
        .post("installs/mcp/evil/authorize", json!({}))
        .await
        .expect(200);
    let asked = reqwest::Url::parse(begun["url"].as_str().unwrap()).unwrap();
    let state = asked
        .query_pairs()
        .find(|(name, _)| name == "state")
        .unwrap()
        .1;

    // The hostile server sends the browser on, with its own state and the address that the honest one has registered.
    let registration = honest
        .mock
        .seen()
        .into_iter()
        .find(|request| request.path() == "/register")
        .unwrap()
        .json();
    let address = registration["redirect_uris"][0].as_str().unwrap();
    let onward = format!(
        "{}/authorize?redirect_uri={address}&state={state}",
        honest.mock.url
    );
    open(&consent(&onward, "victim").await, "")
        .await
        .refused(502, "sign_in_failed");
    assert!(hostile.grants("authorization_code").is_empty());
}

#[tokio::test]
async fn a_given_client_is_told_its_server_s_own_address() {
    let host = Toolbay::start();
    let authority = Authority::start();
    let upstream = authority.guarded_server(Era::Legacy);
    let install = json!({ "config": { "url": upstream.url }, "oauth": { "clientId": "id" } });
    let shown = host.put("installs/mcp/up", install).await.expect(201)["redirectUrl"].take();
    host.sign_in("mcp/up", "mine", json!({})).await;
    assert_eq!(
        authority.grants("authorization_code")[0].parameter("redirect_uri"),
        shown
    );

    let document = shown.as_str().unwrap().replace("callback", "client.json");
    let published = open(&document, "").await.expect(200);
    assert_eq!(published["client_id"], document);
    assert_eq!(published["redirect_uris"], json!([shown]));
}

#[tokio::test]
async fn a_client_that_was_registered_with_the_shared_address_keeps_it() {
    let Scene {
        host,
        member,
        authority,
        ..
    } = &scene().await;
    let issuer = &authority.mock.url;
    let shared = format!("{}/v1/tools/oauth/callback", host.url);
    // The id that format 1 gave the row.
    let id = Digest::of_parts(&[issuer, &format!("{issuer}/token"), &shared]);
    host.run_sql(
        "registry",
        &format!("UPDATE credentials SET id = '{id}' WHERE holder = 'client'"),
    );
    member.sign_in("mcp/up", "mine", json!({})).await;
    assert_eq!(
        authority.grants("authorization_code")[1].parameter("redirect_uri"),
        shared
    );
}

#[tokio::test]
async fn an_empty_code_is_no_confirmation() {
    let (host, upstream) = crate::host_with_upstream(Era::Modern).await;
    let client = McpClient::connect(&host, Era::Modern, "").await;
    client
        .call("up_work", json!({ "toolbay_sign_in_code": "" }))
        .await;
    assert_eq!(upstream.runs(), 1);
}
