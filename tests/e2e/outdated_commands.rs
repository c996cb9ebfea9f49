//! A command that reads and then writes does not undo what somebody else has changed in between.

use serde_json::{Value, json};
use toolbay_harness::guests::Version;
use toolbay_harness::mock::{Mock, Seen};
use toolbay_harness::npm::Npm;
use toolbay_harness::oci::{OciRegistry, SigningKey};
use toolbay_harness::upstream::{Era, Upstream, tool};
use toolbay_harness::{Answer, Api, Author, Toolbay};

const REVOKED: &str = "http://127.0.0.1:8";
const ADDED: &str = "http://127.0.0.1:9";

/// Somebody else's request.
#[derive(Clone)]
struct Rival {
    method: &'static str,
    path: &'static str,
    body: Value,
}

impl Rival {
    fn new(method: &'static str, path: &'static str, body: Value) -> Self {
        Self { method, path, body }
    }

    /// Runs the command through a proxy that sends this request just before the command's own change.
    /// The command has to fail with those words.
    async fn stops(self, host: &Api, arguments: &[&str], words: &str) {
        let behind = host.clone();
        let proxy = Mock::start(move |seen| self.clone().forward(behind.clone(), seen));
        let mut command = host.cli(arguments);
        command.env("TOOLBAY_URL", &proxy.url);
        let running = tokio::task::spawn_blocking(move || command.output().unwrap());
        let output = running.await.unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(!output.status.success(), "{arguments:?}: {said}");
        assert!(said.contains(words), "{arguments:?}: {said}");
        assert!(said.contains("run the command again"), "{said}");
    }

    async fn forward(self, host: Api, seen: Seen) -> impl axum::response::IntoResponse {
        if seen.method != "GET" {
            let request = host.request(self.method, self.path).json(&self.body);
            let answer = Answer::to(request).await;
            assert!(answer.status < 300, "{}", answer.text);
        }
        let request = host
            .request(seen.method.as_str(), &seen.target)
            .headers(seen.headers)
            .body(seen.bytes);
        let reply = request.send().await.unwrap();
        let (status, headers) = (reply.status(), reply.headers().clone());
        (status, headers, reply.bytes().await.unwrap())
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn adding_an_install_does_not_replace_one_that_has_just_been_made() {
    let host = Toolbay::start();
    let upstream = Upstream::start(Era::Modern, &[tool("echo")]);
    let author = Author::new();
    let path_of = |name: &str, content: Value| {
        author.write(name, &content.to_string());
        author.path(name).to_str().unwrap().to_owned()
    };
    let servers = path_of(
        "mcp.json",
        json!({ "mcpServers": { "up": { "url": upstream.url } } }),
    );
    let description = |title: &str| {
        json!({
            "openapi": "3.0.0",
            "info": { "title": title, "version": "1" },
            "servers": [{ "url": upstream.url }],
            "paths": { "/a": { "get": { "operationId": "a", "responses": {} } } },
        })
    };
    let document = path_of("api.json", description("Mine"));
    let mine = r#"{ "content": "Mine" }"#;

    for (path, config, arguments) in [
        (
            "installs/skill/notes",
            json!({ "content": "Theirs" }),
            vec!["installs", "add", "skill/notes", "--config", mine],
        ),
        (
            "installs/connector/api",
            json!({ "document": description("Theirs") }),
            vec!["connectors", "add", "api", &document],
        ),
        (
            "installs/mcp/up",
            json!({ "url": format!("{}?theirs", upstream.url) }),
            vec!["import", &servers],
        ),
    ] {
        Rival::new("PUT", path, json!({ "config": config }))
            .stops(&host, &arguments, "exists already")
            .await;
        assert_eq!(host.get(path).await.expect(200)["config"], config);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn granting_or_upgrading_does_not_bring_back_a_revoked_origin() {
    let npm = Npm::start();
    npm.publish_server("counter", "1.0.0", "{ which: () => 1 }");
    let host = npm.host(&[]);
    crate::npm::add(&host, "counter", json!({}))
        .await
        .expect(201);
    let registry = OciRegistry::start();
    registry.publish("p:1.0.0", &Version::First.component(), json!({}));
    let plugin = json!({ "oci": registry.reference("p:1.0.0"), "config": { "url": ADDED } });
    host.put("plugins/authored/p", plugin).await.expect(201);
    registry.publish("p:1.1.0", &Version::Renaming.component(), json!({}));

    for (path, command, install) in [
        ("installs/plugin/p", "grant", "plugin/p"),
        ("installs/plugin/p", "upgrade", "plugin/p"),
        ("installs/mcp/up", "upgrade", "mcp/up"),
    ] {
        host.patch(path, json!({ "allow": [REVOKED] }))
            .await
            .expect(200);
        let arguments = ["installs", command, install, "--allow", ADDED];
        Rival::new("PATCH", path, json!({ "allow": [] }))
            .stops(&host, &arguments, "changed since you read it")
            .await;
        assert_eq!(host.get(path).await.expect(200)["allow"], json!([]));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_change_of_trust_does_not_bring_back_a_removed_key() {
    let host = Toolbay::start();
    let key = SigningKey::generate().pem();
    host.put(
        "trust",
        json!({ "keys": { "kept": key, "removed": key }, "requireSigned": false }),
    )
    .await
    .expect(200);
    Rival::new(
        "PUT",
        "trust",
        json!({ "keys": { "kept": key }, "requireSigned": false }),
    )
    .stops(
        &host,
        &["trust", "remove", "kept"],
        "changed since you read it",
    )
    .await;
    let trust = host.get("trust").await.expect(200);
    let names: Vec<_> = trust["keys"].as_object().unwrap().keys().collect();
    assert_eq!(names, ["kept"]);
}
