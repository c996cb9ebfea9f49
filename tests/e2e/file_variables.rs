//! One org file for several hosts: its variables, its plugins' folders, and a check for drift.

use std::process::Command;

use serde_json::json;
use toolbay_harness::{Api, Author, Toolbay, fail, succeed};

const FILE: &str = r#"toolbay: 1
variables:
  STAGE:
  CALLS: 100
installs:
  probe/p:
    config: {greeting: "hello from ${STAGE}, $${STAGE}"}
  function/f:
    config:
      description: "Gives ${STAGE}"
      source: "const STAGE = 'code'; export default () => `${STAGE}`"
  skill/s:
    config: {description: "About ${STAGE}", content: "Run echo ${STAGE} ${HOME}"}
activation:
  ${STAGE}: {enabled: [p_echo]}
policy:
  budgets: [{calls: "${CALLS}"}]
"#;

fn apply(caller: &Api, files: &Author, flags: &[&str]) -> Command {
    let mut command = caller.cli(&["apply", "--file"]);
    command.arg(files.path("setup/org.yaml")).args(flags);
    command
        .env("TOOLBAY_CACHE_DIR", files.path("cache"))
        .env("npm_config_offline", "true");
    command
}

fn exit_code(mut command: Command) -> i32 {
    command.output().unwrap().status.code().unwrap()
}

#[tokio::test]
async fn one_file_serves_two_stages_and_leaves_code_and_prose_alone() {
    let host = Toolbay::start();
    host.mount_probe().await;
    let production = host.key_for("production", "admin").await;
    let files = Author::new();
    files.write("setup/org.yaml", FILE);
    files.write(
        "values.yaml",
        "\u{feff}STAGE: production\r\nCALLS: 5000\r\n",
    );
    assert!(fail(&mut apply(&host, &files, &[])).contains("--var STAGE="));
    succeed(&mut apply(&host, &files, &["--var", "STAGE=staging"]));
    succeed(apply(&production, &files, &["--var-file"]).arg(files.path("values.yaml")));

    for (caller, stage, calls) in [(&*host, "staging", 100), (&production, "production", 5000)] {
        let file = caller.get("export").await.expect(200);
        let config = |install: &str| file["installs"][install]["config"].clone();
        assert_eq!(
            config("probe/p")["greeting"],
            format!("hello from {stage}, ${{STAGE}}")
        );
        assert_eq!(config("function/f")["description"], "Gives ${STAGE}");
        assert!(
            config("function/f")["source"]
                .as_str()
                .unwrap()
                .contains("`${STAGE}`")
        );
        assert_eq!(config("skill/s")["content"], "Run echo ${STAGE} ${HOME}");
        assert_eq!(file["activation"][stage]["enabled"], json!(["p_echo"]));
        assert_eq!(file["policy"]["budgets"][0]["calls"], calls);
    }
}

#[tokio::test]
async fn a_file_that_declares_no_variables_has_none() {
    let host = Toolbay::start();
    host.mount_probe().await;
    let files = Author::new();
    files.write(
        "setup/org.yaml",
        "toolbay: 1\ninstalls:\n  probe/p: {config: {text: '${HOME} $${HOME}'}}",
    );
    succeed(&mut apply(&host, &files, &[]));
    assert_eq!(
        host.get("installs/probe/p").await.expect(200)["config"]["text"],
        "${HOME} $${HOME}"
    );
    assert!(
        fail(&mut apply(&host, &files, &["--var", "HOME=x"])).contains("no section `variables`")
    );
}

#[tokio::test]
async fn a_plugin_is_built_from_its_folder_and_a_check_finds_drift_on_either_side() {
    let host = Toolbay::start();
    let files = Author::new();
    let write_plugin = |folder: &str, word: &str| {
        files.write(
            &format!("{folder}/word.ts"),
            &format!("export const word: string = '{word}';"),
        );
        files.write(
            &format!("{folder}/toolbay.toml"),
            "[limits]\ntimeoutMs = 7000",
        );
        files.write(
            &format!("{folder}/index.ts"),
            r#"import { definePlugin } from "toolbay"; import { word } from "./word";
            export default definePlugin({ tools: { say: { description: "Says a word", run: () => word } } });"#,
        );
    };
    let write_file = |folder: &str| {
        let text = format!(
            "toolbay: 1\ninstalls:\n  plugin/g: {{folder: ../{folder}}}\nactivation:\n  default: {{enabled: [g_say]}}"
        );
        files.write("setup/org.yaml", &text);
    };
    write_plugin("greeter", "first");
    write_file("greeter");
    assert_eq!(exit_code(apply(&host, &files, &["--check"])), 3);
    assert!(host.tool_names().await.is_empty());
    succeed(&mut apply(&host, &files, &[]));
    assert_eq!(host.call("g_say", json!({})).await.result(), "first");
    assert_eq!(
        host.get("installs/plugin/g").await.expect(200)["limits"]["timeoutMs"],
        7000
    );

    write_plugin("another/checkout", "first");
    write_file("another/checkout");
    assert_eq!(exit_code(apply(&host, &files, &["--check"])), 0);
    host.activate(&["by_hand"]).await;
    assert_eq!(exit_code(apply(&host, &files, &["--check", "--prune"])), 3);
    write_plugin("another/checkout", "second");
    assert_eq!(exit_code(apply(&host, &files, &["--check"])), 3);
    write_file("missing");
    assert_eq!(exit_code(apply(&host, &files, &["--check"])), 1);
}
