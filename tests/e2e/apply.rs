//! An apply does all that its file says, or nothing.

use std::process::Command;

use serde_json::json;
use toolbay_harness::upstream::{Era, Upstream, tool};
use toolbay_harness::{Api, Author, Toolbay, column, fail, succeed};

use crate::host_with_probe;

/// The command that applies a file of those sections. It needs its `Author` until it has run.
fn apply(caller: &Api, author: &Author, sections: &str) -> Command {
    author.write("org.yaml", &format!("toolbay: 1\n{sections}"));
    let mut command = caller.cli(&["apply", "-f", "org.yaml"]);
    command.current_dir(author.path("."));
    command
}

fn export(caller: &Api) -> String {
    succeed(&mut caller.cli(&["export"]))
}

const SKILL: &str = "installs: {skill/s: {config: {content: first}}}\n";

#[tokio::test]
async fn a_pinned_tool_that_has_changed_stays_off_under_enabled() {
    let host = Toolbay::start();
    let author = Author::new();
    succeed(&mut apply(
        &host,
        &author,
        &format!("{SKILL}activation: {{default: {{pinned: [skill_s]}}}}"),
    ));
    host.post("skills", json!({ "name": "s", "content": "changed" }))
        .await
        .expect(201);
    for names in ["enabled", "pinned"] {
        let output = apply(
            &host,
            &author,
            &format!("activation: {{default: {{{names}: [skill_s]}}}}"),
        )
        .output()
        .unwrap();
        host.call("skill_s", json!({}))
            .await
            .refused(403, "definition_changed");
        assert!(String::from_utf8_lossy(&output.stderr).contains("skill_s has changed"));
    }
}

#[tokio::test]
async fn a_policy_that_pins_holds_for_the_names_beside_it() {
    let host = Toolbay::start();
    let author = Author::new();
    let sections =
        format!("{SKILL}activation: {{default: {{enabled: [skill_s]}}}}\npolicy: {{pin: true}}");
    succeed(&mut apply(&host, &author, &sections));
    let projects = host.get("activation/projects").await.expect(200);
    assert_eq!(
        projects["projects"]["default"]["pinned"],
        json!(["skill_s"])
    );
    assert_eq!(
        succeed(&mut apply(&host, &author, &sections)),
        "Nothing to change.\n"
    );
}

#[tokio::test]
async fn an_export_from_under_a_policy_that_pins_changes_nothing() {
    let host = host_with_probe(json!({})).await;
    host.put("policy", json!({ "pin": true })).await.expect(200);
    let file = host.get("export").await.expect(200);
    assert_eq!(
        host.post("apply", file).await.expect(200)["changes"],
        json!([])
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_secret_s_new_value_is_used_and_keeps_its_pins() {
    let host = Toolbay::start();
    let author = Author::new();
    let upstream = Upstream::start(Era::Modern, &[tool("work")]);
    let sections = format!(
        "installs: {{mcp/up: {{config: {{url: '{}'}}, secrets: {{secret: 'env:TOKEN'}}}}}}\nactivation: {{default: {{pinned: [up_work]}}}}",
        upstream.url
    );
    let with = |token: &str| succeed(apply(&host, &author, &sections).env("TOKEN", token));
    with("the-first-token");
    assert_eq!(with("the-first-token"), "Nothing to change.\n");
    assert_eq!(
        with("the-second-token"),
        "~ install mcp/up\n    ~ secret secret\nApplied.\n"
    );
    host.call("up_work", json!({})).await.expect(200);
    assert_eq!(
        upstream.seen().last().unwrap().header("authorization"),
        "Bearer the-second-token"
    );
    assert!(!host.get("audit?changes=1").await.text.contains("-token"));
}

#[tokio::test(flavor = "multi_thread")]
async fn an_install_moves_only_with_the_value_of_its_secret() {
    let host = Toolbay::start();
    let author = Author::new();
    let [old, new] = [(); 2].map(|()| Upstream::start(Era::Modern, &[tool("work")]));
    let at = |upstream: &Upstream| {
        let sections = format!(
            "installs: {{mcp/up: {{config: {{url: '{}'}}, secrets: {{secret: 'env:TOKEN'}}}}}}",
            upstream.url
        );
        apply(&host, &author, &sections)
    };
    succeed(at(&old).env("TOKEN", "the-same-token"));
    assert!(fail(&mut at(&new)).contains("the secret `secret` was not stored for"));
    succeed(at(&new).env("TOKEN", "the-same-token"));
    assert_eq!(
        new.seen().last().unwrap().header("authorization"),
        "Bearer the-same-token"
    );
}

#[tokio::test]
async fn only_pruning_takes_a_client_secret() {
    let host = Toolbay::start();
    let author = Author::new();
    host.mount_probe().await;
    let oauth = json!({ "clientId": "c", "clientSecret": "the-client-secret", "issuer": "https://issuer.example" });
    host.put("installs/probe/p", json!({ "oauth": oauth }))
        .await
        .expect(201);
    let sections = "installs: {probe/p: {limits: {timeoutMs: 500}}}";
    let secret_names =
        async || host.get("installs/probe/p").await.expect(200)["secretNames"].take();
    let before = secret_names().await;
    succeed(&mut apply(&host, &author, sections));
    assert_eq!(secret_names().await, before);
    succeed(apply(&host, &author, sections).arg("--prune"));
    assert_eq!(secret_names().await, json!([]));
}

#[tokio::test]
async fn a_fault_anywhere_in_the_file_changes_nothing_and_fails_a_dry_run_too() {
    let host = Toolbay::start();
    let author = Author::new();
    succeed(&mut apply(
        &host,
        &author,
        &format!("{SKILL}activation: {{default: {{enabled: [skill_s]}}}}"),
    ));
    let before = export(&host);
    let renamed = "installs:\n  skill/renamed: {config: {content: c}}\n";
    for (fault, words) in [
        (
            "prices: {skill_renmed: {amount: '1', recipient: r}}",
            "skill_renmed",
        ),
        ("policy: {budgets: [{calls: -1}]}", "budgets[0]"),
        ("activation: {default: {enabled: [a], pinned: [a]}}", "both"),
        ("  skill/zz: {config: {content: ''}}", "skill/zz"),
        (
            "  plugin/zz: {files: {index.ts: 'export default {'}}",
            "plugin/zz/index.ts:1",
        ),
        ("  unmounted/zz: {}", "unmounted"),
    ] {
        for flags in [&["--prune"][..], &["--prune", "--dry-run"]] {
            let refusal = fail(apply(&host, &author, &format!("{renamed}{fault}")).args(flags));
            assert!(refusal.contains(words), "{refusal}");
            assert_eq!(export(&host), before, "{fault}");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_org_that_changes_while_its_file_is_checked_is_left_alone() {
    let host = Toolbay::start();
    let upstream = Upstream::start(Era::Modern, &[]);
    let gate = upstream.hold_next_listing(r#"{"tools":[]}"#);
    let file =
        json!({ "toolbay": 1, "installs": { "mcp/slow": { "config": { "url": upstream.url } } } });
    let meanwhile = async {
        gate.until_reached_by(1).await;
        host.activate(&["other_tool"]).await;
        gate.open();
    };
    let (answer, ()) = tokio::join!(host.post("apply", file), meanwhile);
    answer.refused_with(409, "conflict", "meanwhile");
    host.get("installs/mcp/slow")
        .await
        .refused(404, "not_found");
}

#[tokio::test]
async fn a_key_of_one_project_applies_nothing_to_another() {
    let host = host_with_probe(json!({})).await;
    let lab = host
        .mint(json!({ "user": "u", "role": "admin", "project": "lab" }))
        .await;
    let before = export(&host);
    for sections in [
        json!({ "activation": { "default": { "enabled": ["more"] } } }),
        json!({ "policy": { "pin": true } }),
        json!({ "installs": {} }),
        json!({ "prices": { "p_echo": { "amount": "1", "recipient": "r" } } }),
    ] {
        let mut file = sections;
        file["toolbay"] = 1.into();
        lab.post("apply?prune=true", file)
            .await
            .refused(403, "forbidden");
    }
    let own = lab.get("export").await.expect(200);
    assert_eq!(
        lab.post("apply?prune=true", own).await.expect(200)["changes"],
        json!([])
    );
    assert_eq!(export(&host), before);
}

#[tokio::test]
async fn an_apply_leaves_one_record_of_all_that_it_changed() {
    let host = Toolbay::start();
    let file = json!({
        "toolbay": 1,
        "installs": { "skill/s": { "config": { "content": "private words" } } },
        "activation": { "blue": { "enabled": ["skill_s"] } },
    });
    host.post("apply", file).await.expect(200);
    let records = host.get("audit?changes=1").await.expect(200)["records"].take();
    assert_eq!(column(&records, "action"), ["org.apply"]);
    let changes = &records[0]["details"]["changes"];
    assert_eq!(changes["+ install skill/s"]["version"], 1);
    assert_eq!(changes["+ enabled in project blue"], json!(["skill_s"]));
}

#[tokio::test]
async fn the_deepest_config_that_is_accepted_can_be_exported_and_applied() {
    let host = Toolbay::start();
    let author = Author::new();
    host.mount_probe().await;
    let nested = |depth: usize| {
        format!(
            r#"{{"config":{}1{}}}"#,
            r#"{"a":"#.repeat(depth),
            "}".repeat(depth)
        )
    };
    host.send("PUT", "installs/probe/p", nested(127))
        .await
        .refused_with(413, "too_large", "100 levels");
    host.send("PUT", "installs/probe/p", nested(100))
        .await
        .expect(201);
    let sections = export(&host).replace("toolbay: 1\n", "");
    assert_eq!(
        succeed(&mut apply(&host, &author, &sections)),
        "Nothing to change.\n"
    );
}

#[tokio::test]
async fn a_skill_s_file_is_accepted_only_if_it_can_be_read() {
    let host = Toolbay::start_with(&[("MAX_RESULT_MB", "1")]);
    let skill = |characters: usize| json!({ "name": "s", "content": "c", "files": { "data.bin": { "base64": "A".repeat(characters) } } });
    host.post("skills", skill(1 << 20))
        .await
        .refused_with(413, "too_large", "data.bin");
    host.post("skills", skill((1 << 20) - 1040))
        .await
        .expect(201);
    host.activate_all().await;
    host.call("skill_s", json!({ "file": "data.bin" }))
        .await
        .expect(200);
}

#[tokio::test]
async fn a_slip_in_a_request_applies_nothing() {
    let host = crate::host_with_probe(json!({})).await;
    host.post(
        "apply?prune=true&dryRun",
        json!({ "toolbay": 1, "installs": {} }),
    )
    .await
    .refused_with(400, "invalid_request", "`dryRun`");
    host.send(
        "POST",
        "apply?prune=true",
        r#"{"toolbay":1,"installs":{"probe/p":{},"probe/p":{}}}"#,
    )
    .await
    .expect(400);
    host.get("installs/probe/p").await.expect(200);
    let misspelt = json!({ "toolbay": 1, "activation": { "default": { "enabled": ["p_ecko"] } } });
    assert!(
        host.post("apply", misspelt).await.expect(200)["warnings"][0]
            .as_str()
            .unwrap()
            .contains("p_ecko")
    );
}
