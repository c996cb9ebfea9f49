//! An admin whose key is bound to one project cannot change an install that another project uses.

use serde_json::{Value, json};
use toolbay_harness::authority::Authority;
use toolbay_harness::registry::{Registry, row};
use toolbay_harness::upstream::{Era, Upstream, tool};
use toolbay_harness::{Answer, Api, Toolbay, guests};

async fn admin_of_lab(host: &Toolbay) -> Api {
    host.mint(json!({ "user": "lab-admin", "role": "admin", "project": "lab" }))
        .await
}

async fn everything_installed(host: &Toolbay) -> Value {
    json!({
        "installs": host.get("installs").await.expect(200),
        "tools": host.tools().await,
    })
}

/// The change must be refused, and do nothing, while `prod` has the tool on. It must be allowed once
/// only the admin's own project has.
async fn assert_waits_for_prod(host: &Toolbay, tool: &str, change: impl AsyncFn(&Api) -> Answer) {
    let lab = admin_of_lab(host).await;
    let prod = host.in_project("prod");
    lab.activate(&[tool]).await;
    prod.activate(&[tool]).await;
    let before = everything_installed(host).await;

    change(&lab).await.refused(403, "forbidden");
    assert_eq!(everything_installed(host).await, before);

    prod.put("activation", json!({ "deactivate": [tool] }))
        .await
        .expect(200);
    let allowed = change(&lab).await;
    assert!(matches!(allowed.status, 200..300), "{}", allowed.text);
}

async fn host_with_server() -> (Toolbay, Upstream) {
    let host = Toolbay::start();
    let upstream = Upstream::start(Era::Modern, &[tool("work"), tool("rest")]);
    host.add_server("up", &upstream.url).await;
    (host, upstream)
}

async fn put_skill(admin: &Api, content: &str) -> Answer {
    let skill = json!({ "name": "style", "description": "Style", "content": content });
    admin.post("skills", skill).await
}

async fn host_with_skill() -> Toolbay {
    let host = Toolbay::start();
    put_skill(&host, "first").await.expect(201);
    host
}

async fn upload_plugin(admin: &Api) -> Answer {
    admin
        .send("PUT", "plugins/authored/own", guests::handwritten("", ""))
        .await
}

async fn host_with_plugin() -> Toolbay {
    let host = Toolbay::start();
    upload_plugin(&host).await.expect(201);
    host
}

async fn host_with_org_sign_in(authority: &Authority) -> (Toolbay, Upstream) {
    let host = Toolbay::start();
    let upstream = authority.guarded_server(Era::Modern);
    host.add_server("up", &upstream.url).await;
    host.sign_in("mcp/up", "the-org", json!({ "org": true }))
        .await;
    (host, upstream)
}

#[tokio::test]
async fn repointing_an_install_waits_for_other_projects() {
    let (host, _upstream) = host_with_server().await;
    let elsewhere = Upstream::start(Era::Modern, &[tool("work")]);
    assert_waits_for_prod(&host, "up_work", async |lab| {
        lab.put(
            "installs/mcp/up",
            json!({ "config": { "url": elsewhere.url } }),
        )
        .await
    })
    .await;
}

#[tokio::test]
async fn changing_a_secret_waits_for_other_projects() {
    let (host, upstream) = host_with_server().await;
    assert_waits_for_prod(&host, "up_work", async |lab| {
        let secrets = json!({ "secret": "secret-of-the-lab" });
        let install = json!({ "config": { "url": upstream.url }, "secrets": secrets });
        lab.put("installs/mcp/up", install).await
    })
    .await;
}

#[tokio::test]
async fn a_rollback_waits_for_other_projects() {
    let host = host_with_skill().await;
    put_skill(&host, "second").await.expect(201);
    assert_waits_for_prod(&host, "skill_style", async |lab| {
        lab.post("installs/skill/style/rollback", json!({})).await
    })
    .await;
}

#[tokio::test]
async fn deleting_an_install_waits_for_other_projects() {
    let (host, _upstream) = host_with_server().await;
    assert_waits_for_prod(&host, "up_work", async |lab| {
        lab.delete("installs/mcp/up").await
    })
    .await;
}

#[tokio::test]
async fn deleting_a_server_waits_for_other_projects() {
    let (host, _upstream) = host_with_server().await;
    assert_waits_for_prod(&host, "up_work", async |lab| {
        lab.delete("mcp/servers/up").await
    })
    .await;
}

#[tokio::test]
async fn enabling_a_catalog_listing_again_waits_for_other_projects() {
    let upstream = Upstream::start(Era::Modern, &[tool("work")]);
    let remotes = json!({ "remotes": [{ "type": "streamable-http", "url": upstream.url }] });
    let registry = Registry::start(vec![row("com.pay/mcp", remotes)]);
    let host = registry.host();
    host.post("catalog/sync", json!({})).await.expect(200);
    host.post("mcp/servers", json!({ "listing": "com.pay_mcp" }))
        .await
        .expect(201);
    assert_waits_for_prod(&host, "pay-com_work", async |lab| {
        let server = json!({ "listing": "com.pay_mcp", "secret": "secret-of-the-lab" });
        lab.post("mcp/servers", server).await
    })
    .await;
}

#[tokio::test]
async fn replacing_a_skill_waits_for_other_projects() {
    let host = host_with_skill().await;
    assert_waits_for_prod(&host, "skill_style", async |lab| {
        put_skill(lab, "second").await
    })
    .await;
}

#[tokio::test]
async fn deleting_a_skill_waits_for_other_projects() {
    let host = host_with_skill().await;
    assert_waits_for_prod(&host, "skill_style", async |lab| {
        lab.delete("skills/style").await
    })
    .await;
}

#[tokio::test]
async fn rebuilding_a_plugin_waits_for_other_projects() {
    let host = host_with_plugin().await;
    let source = "export default { tools: { run: { description: 'Runs', run: () => 1 } } }";
    assert_waits_for_prod(&host, "own_run", async |lab| {
        lab.post("plugins/build", json!({ "name": "own", "source": source }))
            .await
    })
    .await;
}

#[tokio::test]
async fn uploading_over_a_plugin_waits_for_other_projects() {
    let host = host_with_plugin().await;
    assert_waits_for_prod(&host, "own_run", upload_plugin).await;
}

#[tokio::test]
async fn deleting_a_plugin_waits_for_other_projects() {
    let host = host_with_plugin().await;
    assert_waits_for_prod(&host, "own_run", async |lab| {
        lab.delete("plugins/authored/own").await
    })
    .await;
}

#[tokio::test]
async fn setting_a_price_waits_for_other_projects() {
    let (host, _upstream) = host_with_server().await;
    assert_waits_for_prod(&host, "up_work", async |lab| {
        lab.set_price("up_work", "1", "upfront").await
    })
    .await;
}

#[tokio::test]
async fn pricing_one_tool_waits_for_projects_that_use_another_of_the_install() {
    let (host, _upstream) = host_with_server().await;
    assert_waits_for_prod(&host, "up_work", async |lab| {
        lab.set_price("up_rest", "1", "upfront").await
    })
    .await;
}

#[tokio::test]
async fn deleting_a_price_waits_for_other_projects() {
    let (host, _upstream) = host_with_server().await;
    host.set_price("up_work", "1", "upfront").await.expect(200);
    assert_waits_for_prod(&host, "up_work", async |lab| {
        lab.delete("prices/up_work").await
    })
    .await;
}

#[tokio::test]
async fn signing_in_for_the_org_waits_for_other_projects() {
    let authority = Authority::start();
    let (host, _upstream) = host_with_org_sign_in(&authority).await;
    assert_waits_for_prod(&host, "up_whoami", async |lab| {
        lab.post("installs/mcp/up/authorize", json!({ "org": true }))
            .await
    })
    .await;
}

#[tokio::test]
async fn ending_the_org_s_sign_in_waits_for_other_projects() {
    let authority = Authority::start();
    let (host, _upstream) = host_with_org_sign_in(&authority).await;
    assert_waits_for_prod(&host, "up_whoami", async |lab| {
        lab.delete("installs/mcp/up/credential?org=true").await
    })
    .await;
}

#[tokio::test]
async fn outranking_an_activated_name_with_a_new_install_waits_for_other_projects() {
    let (host, upstream) = host_with_server().await;
    let paths = json!({ "/work": { "post": { "operationId": "work" } } });
    let document = json!({ "openapi": "3.0.0", "paths": paths });
    assert_waits_for_prod(&host, "up_work", async |lab| {
        let config = json!({ "document": document, "baseUrl": upstream.url });
        lab.put("installs/connector/up", json!({ "config": config }))
            .await
    })
    .await;
}

#[tokio::test]
async fn an_install_that_could_take_an_activated_name_later_waits_for_other_projects() {
    let (host, _upstream) = host_with_server().await;
    host.mount_probe().await;
    assert_waits_for_prod(&host, "up_work", async |lab| {
        lab.put("installs/probe/up", json!({})).await
    })
    .await;
}

#[tokio::test]
async fn what_another_project_uses_does_not_restrict_the_rest() {
    let (host, _upstream) = host_with_server().await;
    host.in_project("prod").activate(&["up_work"]).await;
    let lab = admin_of_lab(&host).await;

    put_skill(&lab, "first").await.expect(201);
    lab.delete("skills/style").await.expect(200);
    let own_credential = json!({ "secret": "secret-of-the-admin" });
    lab.put("installs/mcp/up/credential", own_credential)
        .await
        .expect(200);
}
