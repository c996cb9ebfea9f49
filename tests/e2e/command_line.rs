//! The commands that are clients of the API. Mocks run beside them, as each blocks its test's thread.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use toolbay_harness::mock::Mock;
use toolbay_harness::registry::{Registry, row};
use toolbay_harness::upstream::{Era, Upstream, tool};
use toolbay_harness::{Toolbay, binary, fail, succeed};

use crate::host_with_probe;

#[tokio::test(flavor = "multi_thread")]
async fn commands_take_a_server_through_its_whole_life() {
    let mut tools: Vec<_> = (0..300).map(|number| tool(&format!("t{number}"))).collect();
    tools[0]["description"] = "Clears \u{1b}[2J the screen".into();
    let host = Toolbay::start();
    let upstream = Upstream::start(Era::Modern, &tools);
    let run = |arguments: &[&str]| succeed(host.cli(arguments).env("TOKEN", "from-a-variable"));
    let refusal =
        fail(&mut host.cli(&["servers", "add", "up", &upstream.url, "--secret", "hunter2"]));
    assert!(refusal.contains("env:VARIABLE"));
    assert!(!refusal.contains("hunter2"));
    assert_eq!(
        run(&[
            "servers",
            "add",
            "up",
            &upstream.url,
            "--secret",
            "env:TOKEN"
        ]),
        "mcp/up: ok, version 1, 300 tools\n"
    );
    assert_eq!(
        upstream.seen()[0].header("authorization"),
        "Bearer from-a-variable"
    );

    assert!(fail(&mut host.cli(&["call", "up_t1"])).contains("not activated"));
    assert!(fail(&mut host.cli(&["activate", "down_*"])).contains("no tool matches"));
    assert_eq!(run(&["activate", "up_*"]), "Switched on 300 tools\n");
    assert_eq!(
        run(&["call", "up_t299", r#"{"n": 9007199254740993}"#]),
        "t299\n"
    );
    assert!(
        upstream.received("tools/call")[0]
            .body
            .contains("9007199254740993")
    );
    upstream.always_answer(r#"{"content":[],"isError":true}"#);
    assert!(fail(&mut host.cli(&["call", "up_t1"])).contains("reports a failure"));

    run(&["deactivate", "up_t[1-9]*"]);
    run(&["activate", "up_t7", "--project", "blue"]);
    assert_eq!(
        host.in_project("blue").get("activation").await.expect(200)["enabled"],
        json!(["up_t7"])
    );
    assert_eq!(
        run(&["tools", "list", "--activated"]),
        "NAME   SOURCE  ACTIVATED  DESCRIPTION\nup_t0  mcp     yes        Clears \\u{1b}[2J the screen\n"
    );
    assert_eq!(
        serde_json::from_str::<Value>(&run(&["tools", "show", "up_t0", "--json"])).unwrap(),
        host.tool("up_t0").await
    );
    assert!(run(&["tools", "search", "screen"]).contains("up_t0"));
    assert_eq!(
        run(&["usage", "--by", "user"]),
        "USER   CALLS  CENTS\nadmin  2      0\n"
    );
    run(&["servers", "delete", "up"]);
    assert_eq!(run(&["servers", "list", "--json"]), "{\"installs\":[]}\n");
}

#[tokio::test(flavor = "multi_thread")]
async fn each_kind_of_install_takes_one_command() {
    let upstream = Upstream::start(Era::Modern, &[tool("work")]);
    let api = Mock::start(async |_| "{}");
    let remote = json!({ "type": "streamable-http", "url": upstream.url, "headers": [{ "name": "x-key", "value": "{key}", "isSecret": true }] });
    let registry = Registry::start(vec![row("com.acme/mcp", json!({ "remotes": [remote] }))]);
    let host = registry.host();
    let author = toolbay_harness::Author::new();
    let run = |arguments: &[&str]| succeed(host.cli(arguments).current_dir(author.path(".")));
    author.write(
        "api.yaml",
        "\u{feff}openapi: 3.0.0\r\npaths: {/me: {get: {operationId: me}}}\r\n",
    );
    author.write(
        "triage/SKILL.md",
        "---\nname: triage\ndescription: Sort bugs\n---\nRead it twice",
    );
    author.write("triage/notes/more.md", "More");
    author.write("key.txt", "from-a-file\r\n");

    run(&["connectors", "add", "c", "api.yaml", "--base-url", &api.url]);
    assert!(
        fail(
            host.cli(&["connectors", "add", "c", "api.yaml"])
                .current_dir(author.path("."))
        )
        .contains("exists")
    );
    run(&["skills", "add", "triage"]);
    run(&[
        "agents",
        "add",
        "helper",
        "--instructions",
        "triage/notes/more.md",
        "--skill",
        "triage",
    ]);
    assert_eq!(
        run(&["catalog", "sync"]),
        "1 added, 0 updated, 0 skipped; 1 in all\n"
    );
    assert!(run(&["catalog", "search", "acme"]).contains("com.acme_mcp"));
    run(&[
        "catalog",
        "enable",
        "com.acme_mcp",
        "--secret",
        "key=file:key.txt",
    ]);
    assert_eq!(
        host.tool_names().await,
        ["acme-com_work", "agent_helper", "c_me", "skill_triage"]
    );
    assert_eq!(upstream.seen()[0].header("x-key"), "from-a-file");
    assert_eq!(
        host.get("skills/authored").await.expect(200)["skills"][0]["files"],
        json!(["notes/more.md"])
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn commands_take_a_key_through_its_whole_life() {
    let host = Toolbay::start();
    let api = Mock::start(async |_| "{}");
    let document =
        json!({ "openapi": "3.0.0", "paths": { "/me": { "get": { "operationId": "me" } } } });
    let config = json!({ "document": document, "baseUrl": api.url });
    host.put("installs/connector/c", json!({ "config": config }))
        .await
        .expect(201);
    let run = |arguments: &[&str]| succeed(&mut host.cli(arguments));
    let member = host.with_key(
        run(&[
            "keys",
            "create",
            "bot",
            "--project",
            "blue",
            "--expires-in",
            "1day",
        ])
        .trim(),
    );
    let me = member.get("me").await.expect(200);
    assert_eq!(me["project"], "blue");
    assert!(me["expiresAt"].is_number());
    succeed(
        member
            .cli(&[
                "installs",
                "credential",
                "connector/c",
                "--secret",
                "env:OWN",
            ])
            .env("OWN", "my-very-own"),
    );
    assert!(member.get("installs/connector/c").await.expect(200)["credential"].is_object());
    run(&[
        "keys",
        "revoke",
        run(&["keys", "list"])
            .lines()
            .nth(1)
            .unwrap()
            .split(' ')
            .next()
            .unwrap(),
    ]);
    assert!(fail(&mut member.cli(&["tools", "list"])).contains("revoked"));
}

#[test]
fn completions_name_the_flags() {
    let script = succeed(Command::new(binary()).args(["completions", "bash"]));
    assert!(script.contains("--dry-run"));
}

#[tokio::test]
async fn following_the_audit_log_gives_each_record_once() {
    let host = host_with_probe(json!({})).await;
    host.call("p_echo", json!({})).await.result();
    let mut follower = host
        .cli(&["audit", "--follow", "--json", "--action", "tools.call"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines();
    let mut next = || {
        serde_json::from_str::<Value>(&lines.next().unwrap().unwrap()).unwrap()["resource"].take()
    };
    assert_eq!(next(), "p_echo");
    for name in ["p_count", "p_recall"] {
        host.call(name, json!({})).await.result();
        assert_eq!(next(), name);
    }
    follower.kill().unwrap();
    follower.wait().unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_result_that_only_looks_like_a_failure_is_a_success() {
    let host = host_with_probe(json!({})).await;
    let lookalike = r#"{"status":404,"body":"x"}"#;
    assert!(succeed(&mut host.cli(&["call", "p_echo", lookalike])).contains("404"));
}
