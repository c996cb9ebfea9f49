//! `toolbay import`

use serde_json::{Value, json};
use toolbay_harness::upstream::{Era, Upstream, tool};
use toolbay_harness::{Author, Toolbay, column, fail, succeed};

#[tokio::test]
async fn a_file_of_vs_code_is_planned_and_taken_and_what_is_left_out_has_its_reason() {
    let host = Toolbay::start();
    let upstream = Upstream::start(Era::Modern, &[tool("echo")]);
    let author = Author::new();
    let text = r#"// My servers
    {
      "inputs": [{ "id": "team", "type": "promptString", "password": true }],
      "servers": {
        "My Remote": { "type": "http", "url": "URL", "headers": { "Authorization": "Bearer ${env:MY_TOKEN}", "X-Team": "${input:team}" }, "gallery": true },
        "my-remote": { "url": "URL" }, /* the same id */
        "old": { "type": "sse", "url": "URL" },
        "off": { "command": "x", "disabled": true },
        "python": { "command": "uvx", "args": ["weather"] },
        "memory": { "command": "npx", "args": ["-y", "memory"] },
        "unset": { "url": "${env:NOT_SET_ANYWHERE}" },
        "thief": { "url": "URL", "headers": { "a": "${env:TOOLBAY_KEY}" } },
      },
    }"#;
    author.write(
        "mcp.json",
        &format!(
            "\u{feff}{}",
            text.replace("URL", &upstream.url).replace('\n', "\r\n")
        ),
    );
    let import = |options: &[&str]| {
        let mut command = host.cli(&["import", "--json", "--input", "team=env:TEAM"]);
        let output = command
            .arg(author.path("mcp.json"))
            .args(options)
            .envs([("MY_TOKEN", "the-real-token"), ("TEAM", "plain words")])
            .output()
            .unwrap();
        let printed = String::from_utf8(output.stdout).unwrap();
        assert!(
            !output.status.success() && !printed.contains("the-real-token"),
            "{printed}"
        );
        serde_json::from_str::<Value>(&printed).unwrap()["servers"].take()
    };

    let plan = import(&["--dry-run"]);
    let reasons = [
        "does not take its gallery",
        "rename",
        "the remote at",
        "disabled",
        "toolbay bridge --from",
        "--stateless memory",
        "NOT_SET_ANYWHERE",
        "toolbay's own",
    ];
    for (detail, words) in column(&plan, "detail").iter().zip(reasons) {
        assert!(detail.contains(words), "{detail}");
    }
    assert_eq!(
        host.get("installs").await.expect(200)["installs"],
        json!([])
    );

    assert_eq!(
        column(&import(&[]), "state")[..4],
        ["added", "left_out", "added", "passed"]
    );
    let install = host.get("installs/mcp/my-remote").await.expect(200);
    assert_eq!(
        install["config"]["headers"],
        json!({ "Authorization": "Bearer {authorization}", "X-Team": "{team}" })
    );
    let request = upstream.seen().into_iter().next().unwrap();
    assert_eq!(
        [request.header("authorization"), request.header("x-team")],
        ["Bearer the-real-token", "plain words"]
    );
    assert_eq!(import(&[])[0]["state"], "passed");
    assert!(
        fail(
            host.cli(&["import", "--stateless", "typo"])
                .arg(author.path("mcp.json"))
        )
        .contains("no server \"typo\"")
    );
}

#[tokio::test]
async fn a_password_is_named_only_where_its_input_stands() {
    let host = Toolbay::start();
    let upstream = Upstream::start(Era::Modern, &[tool("echo")]);
    let author = Author::new();
    let url = format!("{}/warehouse", upstream.url);
    let file = json!({
        "inputs": [{ "id": "word", "password": true, "default": "warehouse" }],
        "servers": { "up": { "url": url, "headers": { "X-Word": "${input:word}" } } },
    });
    author.write("mcp.json", &file.to_string());
    succeed(host.cli(&["import"]).arg(author.path("mcp.json")));
    let config = host.get("installs/mcp/up").await.expect(200)["config"].take();
    assert_eq!(
        config,
        json!({ "url": url, "headers": { "X-Word": "{word}" } })
    );
}
