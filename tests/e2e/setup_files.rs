//! `toolbay export` and `toolbay apply`.

use serde_json::json;
use toolbay_harness::upstream::{Era, Upstream, tool};
use toolbay_harness::{Author, Toolbay, fail, guests, succeed};

use crate::host_with_probe;

const PLUGIN: &str = "import { definePlugin } from 'toolbay';\r\nexport default definePlugin({ tools: { hi: { description: 'Hi', run: (_, ctx) => typeof ctx.auth } } });\n";

#[tokio::test(flavor = "multi_thread")]
async fn an_export_applied_to_an_empty_host_gives_the_same_org_with_nothing_left_to_change() {
    let old = Toolbay::start();
    let upstream = Upstream::start(Era::Modern, &[tool("work"), tool("off")]);
    let author = Author::new();
    old.post(
        "mcp/servers",
        json!({ "name": "My Server", "url": upstream.url, "secret": "never-exported" }),
    )
    .await
    .expect(201);
    old.post(
        "skills",
        json!({ "name": "s", "description": "no", "content": "  a: b\n\n# c \n" }),
    )
    .await
    .expect(201);
    old.post(
        "plugins/build",
        json!({ "name": "js", "source": PLUGIN, "provider": "k", "secrets": { "k": "never-exported" } }),
    )
    .await
    .expect(201);
    old.send("PUT", "plugins/authored/wasm", guests::handwritten("", ""))
        .await
        .expect(201);
    old.activate(&["js_hi", "skill_s", "wasm_run", "not_yet"])
        .await;
    old.in_project("blue")
        .put(
            "activation",
            json!({ "activate": ["my-server_work"], "pin": true }),
        )
        .await
        .expect(200);
    old.set_price("my-server_off", "0.10", "on-success")
        .await
        .expect(200);
    old.put("policy", json!({ "budgets": [{ "calls": 99 }] }))
        .await
        .expect(200);
    let file = succeed(&mut old.cli(&["export"]));
    assert!(!file.contains("never-exported"), "{file}");
    assert!(file.contains("env:SECRET_MCP_MY_SERVER_SECRET"), "{file}");
    author.write(
        "org.yaml",
        &format!("\u{feff}{}", file.replace('\n', "\r\n")),
    );
    author.write("org.json", &succeed(&mut old.cli(&["export", "--json"])));

    let new = Toolbay::start();
    let apply = |arguments: &[&str]| {
        let mut command = new.cli(&[&["apply", "-f"], arguments].concat());
        command.current_dir(author.path("."));
        command
    };
    let secrets = [
        ("SECRET_MCP_MY_SERVER_SECRET", "new-value"),
        ("SECRET_PLUGIN_JS_K", "new-value"),
    ];
    let plan = succeed(apply(&["org.yaml", "--dry-run"]).envs(secrets));
    assert!(
        plan.starts_with("+ install mcp/my-server\n    + secret secret\n"),
        "{plan}"
    );
    for arguments in [&["org.yaml"][..], &["org.yaml", "--dry-run"]] {
        let refusal = fail(apply(arguments).envs([secrets[0]]));
        assert!(refusal.contains("env:SECRET_PLUGIN_JS_K"), "{refusal}");
    }
    assert_eq!(new.tool_names().await, [""; 0]);
    succeed(apply(&["org.yaml"]).envs(secrets));

    for project in ["default", "blue"] {
        assert_eq!(
            new.in_project(project).tools().await,
            old.in_project(project).tools().await
        );
    }
    assert_eq!(succeed(&mut new.cli(&["export"])), file);
    assert_eq!(
        new.get("installs/plugin/js").await.expect(200)["version"],
        1
    );
    assert_eq!(new.call("js_hi", json!({})).await.result(), "string");
    let installs = new.get("installs").await.text;
    for file in ["org.yaml", "org.json"] {
        assert_eq!(
            succeed(&mut apply(&[file, "--prune"])),
            "Nothing to change.\n"
        );
    }
    assert_eq!(new.get("installs").await.text, installs);
}

#[tokio::test]
async fn an_apply_deletes_only_with_prune_in_the_sections_that_the_file_has() {
    let host = host_with_probe(json!({})).await;
    let author = Author::new();
    host.post(
        "skills",
        json!({ "name": "s", "description": "d", "content": "old words" }),
    )
    .await
    .expect(201);
    author.write(
        "org.yaml",
        "toolbay: 1\ninstalls:\n  skill/s:\n    config: {description: d, content: new words}\n",
    );
    let apply = |more: &[&str]| {
        succeed(
            host.cli(&[&["apply", "-f", "org.yaml"], more].concat())
                .current_dir(author.path(".")),
        )
    };
    host.activate(&["skill_s"]).await;
    assert_eq!(
        apply(&[]),
        "~ install skill/s\n    config.content: \"old words\" -> \"new words\"\nApplied.\n"
    );
    host.call("p_echo", json!({})).await.result();
    let plan = apply(&["--prune"]);
    let changes: Vec<_> = plan
        .lines()
        .filter(|line| !line.starts_with("    p_"))
        .collect();
    assert_eq!(
        changes,
        [
            "- install probe/p",
            "- enabled in project default",
            "Applied."
        ]
    );
    assert_eq!(
        host.get("activation").await.expect(200)["enabled"],
        json!(["skill_s"])
    );
}

#[tokio::test]
async fn a_name_that_changes_hands_in_one_apply_stays_on_at_its_price() {
    let host = Toolbay::start();
    let author = Author::new();
    host.mount_probe().await;
    let rest = "activation: {default: {enabled: [skill_s]}}\nprices: {skill_s: {amount: '1', recipient: r}}";
    for install in [
        "skill/s: {config: {content: c}}",
        "probe/skill: {config: {definitions: [{name: s}]}}",
    ] {
        author.write(
            "org.yaml",
            &format!("toolbay: 1\ninstalls: {{{install}}}\n{rest}"),
        );
        succeed(
            host.cli(&["apply", "-f", "org.yaml", "--prune"])
                .current_dir(author.path(".")),
        );
        host.call("skill_s", json!({}))
            .await
            .refused(402, "not_payable");
    }
}
