//! Skills with more than one file, and the ways in which agents fetch skills.

use std::process::Command;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use toolbay_harness::mcp::McpClient;
use toolbay_harness::upstream::ERAS;
use toolbay_harness::{Toolbay, column, succeed};

const MAIN: &str = "---\r\nname: pdf\r\ndescription: >\r\n  Read\r\n  forms\r\nlicense: MIT\r\n---\r\nSee the notes.\r\n";

/// `pdf` is a folder, `bare` has no front matter, and `off` is not activated.
async fn host_with_skills() -> Toolbay {
    let host = Toolbay::start();
    let files =
        json!({ "skill.md": MAIN, "notes/a b.md": "Notes", "logo.png": { "base64": "/wA=" } });
    let skill = host
        .post("skills", json!({ "files": files }))
        .await
        .expect(201)["skill"]
        .take();
    assert_eq!(skill["content"], MAIN);
    assert_eq!(skill["files"], json!(["logo.png", "notes/a b.md"]));
    for name in ["bare", "off"] {
        host.post(
            "skills",
            json!({ "name": name, "description": "a: \"b\"", "content": "Body" }),
        )
        .await
        .expect(201);
    }
    host.activate(&["skill_pdf", "skill_bare"]).await;
    host
}

fn digest(bytes: impl AsRef<[u8]>) -> Value {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes))).into()
}

#[tokio::test]
async fn the_tool_gives_each_of_the_other_files_that_it_names() {
    let host = host_with_skills().await;
    assert_eq!(
        host.call("skill_pdf", json!({})).await.result()["files"],
        json!(["logo.png", "notes/a b.md"])
    );
    assert_eq!(
        host.call("skill_pdf", json!({ "file": "notes/a b.md" }))
            .await
            .result()["content"],
        "Notes"
    );
    assert_eq!(
        host.call("skill_pdf", json!({ "file": "logo.png" }))
            .await
            .result()["base64"],
        "/wA="
    );
    host.call("skill_pdf", json!({ "file": "other" }))
        .await
        .refused_with(424, "tool_failed", "no file \"other\"");
}

#[tokio::test]
async fn mcp_serves_the_activated_skills_as_resources() {
    let host = host_with_skills().await;
    for era in ERAS {
        let client = McpClient::connect(&host, era, "").await;
        let result = async |method, params| client.ask(method, params).await["result"].take();
        let read = async |uri: &Value| {
            result("resources/read", json!({ "uri": uri })).await["contents"][0].take()
        };
        let skills = result("skills/list", json!({})).await["skills"].take();
        assert_eq!(
            column(&skills, "uri"),
            ["skill://bare/SKILL.md", "skill://pdf/SKILL.md"]
        );
        assert_eq!(
            column(
                &result("resources/list", json!({})).await["resources"],
                "uri"
            ),
            column(&skills, "uri")
        );
        assert_eq!(
            result("skills/get", json!({ "uri": skills[1]["uri"] })).await["skill"],
            skills[1]
        );
        assert_eq!(
            skills[1]["frontmatter"],
            json!({ "name": "pdf", "description": "Read forms\n", "license": "MIT" })
        );

        let files = &skills[1]["resources"];
        assert_eq!(read(&files[0]["uri"]).await["text"], MAIN);
        assert_eq!(files[0]["digest"], digest(MAIN));
        assert_eq!(
            read(&files[1]["uri"]).await,
            json!({ "uri": "skill://pdf/logo.png", "mimeType": "image/png", "blob": "/wA=" })
        );
        assert_eq!(read(&files[2]["uri"]).await["text"], "Notes");
        assert_eq!(
            read(&skills[0]["uri"]).await["text"],
            "---\nname: \"bare\"\ndescription: \"a: \\\"b\\\"\"\n---\nBody"
        );
        for method in ["resources/read", "skills/get"] {
            assert!(
                client
                    .ask(method, json!({ "uri": "skill://off/SKILL.md" }))
                    .await["error"]
                    .is_object()
            );
        }
        let elsewhere = McpClient::connect(&host.in_project("blue"), era, "").await;
        assert_eq!(
            elsewhere.ask("skills/list", json!({})).await["result"]["skills"],
            json!([])
        );
    }
}

#[tokio::test]
async fn the_index_leads_to_files_that_match_its_digests() {
    let host = host_with_skills().await;
    let skills = host
        .get("/.well-known/agent-skills/index.json")
        .await
        .expect(200)["skills"]
        .take();
    assert_eq!(column(&skills, "type"), ["skill-md", "archive"]);
    let folder = tempfile::TempDir::new().unwrap();
    for skill in skills.as_array().unwrap() {
        let path = format!(
            "/.well-known/agent-skills/{}",
            skill["url"].as_str().unwrap()
        );
        let bytes = host
            .request("GET", &path)
            .send()
            .await
            .unwrap()
            .bytes()
            .await
            .unwrap();
        assert_eq!(digest(&bytes), skill["digest"]);
        std::fs::write(folder.path().join("fetched"), bytes).unwrap();
    }
    succeed(
        Command::new("tar")
            .args(["xzf", "fetched"])
            .current_dir(&folder),
    );
    let unpacked = |path: &str| std::fs::read(folder.path().join(path)).unwrap();
    assert_eq!(unpacked("SKILL.md"), MAIN.as_bytes());
    assert_eq!(unpacked("notes/a b.md"), b"Notes");
    assert_eq!(unpacked("logo.png"), [255, 0]);
    host.get("/.well-known/agent-skills/off/SKILL.md")
        .await
        .refused(404, "not_found");
}

#[tokio::test]
async fn a_key_or_a_path_that_leaves_the_folder_is_refused() {
    let host = Toolbay::start();
    let key = format!("first\ntoken = ghp_{}", "a1".repeat(18));
    let too_many: Value = (0..512).map(|number| (number.to_string(), "")).collect();
    let cases = [
        (
            json!({ "run.sh": key }),
            "key_in_source",
            "line 2 of run.sh",
        ),
        (
            json!({ "../up": "" }),
            "invalid_config",
            "inside the skill's folder",
        ),
        (
            json!({ "/etc/passwd": "" }),
            "invalid_config",
            "inside the skill's folder",
        ),
        (
            json!({ "a": "", "a/b": "" }),
            "invalid_config",
            "both a file and a folder",
        ),
        (
            json!({ "SKILL.md": "again" }),
            "invalid_config",
            "give it once",
        ),
        (
            json!({ "a": { "base64": "*" } }),
            "invalid_config",
            "not base64",
        ),
        (json!({ "a": 7 }), "invalid_request", "text, or {base64}"),
        (too_many, "invalid_config", "limit is 512"),
    ];
    for (files, code, words) in cases {
        host.post(
            "skills",
            json!({ "name": "s", "content": "c", "files": files }),
        )
        .await
        .refused_with(400, code, words);
    }
    host.put("installs/skill/s", json!({ "config": { "content": key } }))
        .await
        .refused(400, "key_in_source");
    assert_eq!(host.tools().await, json!([]));
}
