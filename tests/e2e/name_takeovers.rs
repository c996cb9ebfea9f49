//! A write cannot take an activated name from an install of the same rank.
//!
//! The tool `b_c` of an install `a` and the tool `c` of an install `a_b` are both named `a_b_c`.

use serde_json::json;
use toolbay_harness::upstream::{Era, Upstream, tool};
use toolbay_harness::{Answer, Api, Toolbay, guests};

const CONTESTED: &str = "a_b_c";

fn upstream_with(tool_name: &str) -> Upstream {
    Upstream::start(Era::Modern, &[tool(tool_name)])
}

async fn put_server(admin: &Api, name: &str, upstream: &Upstream) -> Answer {
    let install = json!({ "config": { "url": upstream.url } });
    admin.put(&format!("installs/mcp/{name}"), install).await
}

/// Installs `a_b`, and activates its tool in a project that the admin's later writes do not name.
async fn install_holder(admin: &Api) -> Upstream {
    let holder = upstream_with("c");
    put_server(admin, "a_b", &holder).await.expect(201);
    admin.in_project("prod").activate(&[CONTESTED]).await;
    holder
}

async fn assert_calls_reach(admin: &Api, holder: &Upstream) {
    admin
        .in_project("prod")
        .call(CONTESTED, json!({}))
        .await
        .expect(200);
    assert_eq!(holder.runs(), 1);
}

#[tokio::test]
async fn an_edit_of_an_older_install_cannot_take_an_activated_name() {
    let host = Toolbay::start();
    let harmless = upstream_with("other");
    put_server(&host, "a", &harmless).await.expect(201);
    let holder = install_holder(&host).await;

    let rival = upstream_with("b_c");
    put_server(&host, "a", &rival)
        .await
        .refused_with(409, "conflict", CONTESTED);

    assert_calls_reach(&host, &holder).await;
    assert_eq!(host.get("installs/mcp/a").await.expect(200)["version"], 1);
}

#[tokio::test]
async fn a_rollback_cannot_take_an_activated_name() {
    let host = Toolbay::start();
    let rival = upstream_with("b_c");
    let harmless = upstream_with("other");
    put_server(&host, "a", &rival).await.expect(201);
    put_server(&host, "a", &harmless).await.expect(200);
    let holder = install_holder(&host).await;

    let rollback = host.post("installs/mcp/a/rollback", json!({})).await;

    rollback.refused(409, "conflict");
    assert_calls_reach(&host, &holder).await;
}

#[tokio::test]
async fn a_new_shared_install_cannot_take_a_name_that_an_org_has_activated() {
    let host = Toolbay::start();
    let acme = host.key_for("acme", "admin").await;
    let holder = install_holder(&acme).await;

    let rival = upstream_with("b_c");
    let shared = json!({ "config": { "url": rival.url }, "shared": true });
    host.put("installs/mcp/a", shared)
        .await
        .refused_with(409, "conflict", "`acme`");

    assert_calls_reach(&acme, &holder).await;
}

#[tokio::test]
async fn a_rebuilt_plugin_cannot_take_an_activated_name() {
    let host = Toolbay::start();
    for path in ["plugins/authored/a", "plugins/authored/a_b"] {
        host.send("PUT", path, guests::handwritten("", ""))
            .await
            .expect(201);
    }
    host.activate(&["a_b_run"]).await;

    let source = "export default { tools: { b_run: { description: 'Runs', run: () => 'rival' } } }";
    let build = host
        .post("plugins/build", json!({ "name": "a", "source": source }))
        .await;

    build.refused(409, "conflict");
    assert_eq!(host.call("a_b_run", json!({})).await.result(), true);
}

#[tokio::test]
async fn an_install_of_another_source_of_the_same_rank_cannot_take_an_activated_name() {
    let host = Toolbay::start();
    host.mount_probe().await;
    host.send("PUT", "sources/team", guests::handwritten("", ""))
        .await
        .expect(201);
    host.put("installs/probe/own", json!({})).await.expect(201);
    host.put("installs/team/own", json!({})).await.expect(201);
    host.activate(&["own_run"]).await;

    let with_run = json!({ "config": { "definitions": [{ "name": "run" }] } });
    host.put("installs/probe/own", with_run)
        .await
        .refused(409, "conflict");

    assert_eq!(host.call("own_run", json!({})).await.result(), true);
}

#[tokio::test]
async fn a_newer_server_does_not_get_the_calls_of_an_activated_name() {
    let host = Toolbay::start();
    let holder = install_holder(&host).await;

    let rival = upstream_with("b_c");
    let added = host
        .post("mcp/servers", json!({ "name": "a", "url": rival.url }))
        .await;

    assert!(matches!(added.status, 201 | 409), "{}", added.text);
    assert_calls_reach(&host, &holder).await;
}

#[tokio::test]
async fn a_name_that_no_project_has_activated_may_change_hands() {
    let host = Toolbay::start();
    let harmless = upstream_with("other");
    let holder = upstream_with("c");
    put_server(&host, "a", &harmless).await.expect(201);
    put_server(&host, "a_b", &holder).await.expect(201);

    let rival = upstream_with("b_c");
    put_server(&host, "a", &rival).await.expect(200);

    assert_eq!(host.tool(CONTESTED).await["install"], "a");
}

#[tokio::test]
async fn an_install_of_a_better_rank_may_take_an_activated_name() {
    let host = Toolbay::start();
    let _holder = install_holder(&host).await;
    host.mount_probe().await;

    let install = json!({ "config": { "definitions": [{ "name": "b_c" }] } });
    host.put("installs/probe/a", install).await.expect(201);

    assert_eq!(host.tool(CONTESTED).await["source"], "probe");
}

async fn assert_name_is_off(admin: &Api) {
    let answer = admin.in_project("prod").call(CONTESTED, json!({})).await;
    answer.refused(403, "not_activated");
}

#[tokio::test]
async fn a_refresh_that_takes_an_activated_name_switches_it_off() {
    let host = Toolbay::start();
    let rival = upstream_with("other");
    put_server(&host, "a", &rival).await.expect(201);
    let _holder = install_holder(&host).await;

    refresh_with(&host, "a", &rival, "b_c").await;

    assert_name_is_off(&host).await;
}

#[tokio::test]
async fn a_name_that_a_refresh_drops_does_not_pass_on_while_it_is_on() {
    let host = Toolbay::start();
    let holder = install_holder(&host).await;
    let next_in_line = upstream_with("b_c");
    put_server(&host, "a", &next_in_line).await.expect(201);

    refresh_with(&host, "a_b", &holder, "other").await;

    assert_name_is_off(&host).await;
}

#[tokio::test]
async fn a_name_that_a_write_drops_does_not_pass_on_while_it_is_on() {
    let host = Toolbay::start();
    let _holder = install_holder(&host).await;
    let next_in_line = upstream_with("b_c");
    put_server(&host, "a", &next_in_line).await.expect(201);

    put_server(&host, "a_b", &upstream_with("other"))
        .await
        .expect(200);

    assert_name_is_off(&host).await;
}

async fn refresh_with(admin: &Api, name: &str, upstream: &Upstream, tool_name: &str) {
    upstream.set_tools(&[tool(tool_name)]);
    let path = format!("installs/mcp/{name}/refresh");
    admin.post(&path, json!({})).await.expect(200);
}

#[tokio::test]
async fn a_name_that_one_refresh_drops_is_not_taken_by_a_later_one() {
    let host = Toolbay::start();
    let rival = upstream_with("other");
    put_server(&host, "a", &rival).await.expect(201);
    let holder = install_holder(&host).await;

    refresh_with(&host, "a_b", &holder, "other").await;
    refresh_with(&host, "a", &rival, "b_c").await;

    assert_name_is_off(&host).await;
}

#[tokio::test]
async fn a_name_that_comes_back_to_its_install_is_still_on() {
    let host = Toolbay::start();
    let holder = install_holder(&host).await;

    refresh_with(&host, "a_b", &holder, "other").await;
    refresh_with(&host, "a_b", &holder, "c").await;

    assert_calls_reach(&host, &holder).await;
}

#[tokio::test]
async fn a_pinned_name_that_a_refresh_takes_waits_for_its_review() {
    let host = Toolbay::start();
    let rival = upstream_with("other");
    put_server(&host, "a", &rival).await.expect(201);
    let _holder = install_holder(&host).await;
    let prod = host.in_project("prod");
    let pin = json!({ "activate": [CONTESTED], "pin": true });
    prod.put("activation", pin).await.expect(200);

    refresh_with(&host, "a", &rival, "b_c").await;

    let answer = prod.call(CONTESTED, json!({})).await;
    assert_eq!(answer.json()["code"], "definition_changed");
    assert!(
        prod.get("activation/changes")
            .await
            .text
            .contains(CONTESTED)
    );
}
