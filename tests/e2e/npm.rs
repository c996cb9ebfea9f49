//! MCP servers from npm, in the sandbox.

mod bad_packages;
mod secrets;
mod versions;

use serde_json::{Value, json};
use toolbay_harness::mock::Mock;
use toolbay_harness::npm::Npm;
use toolbay_harness::registry::{Registry, row};
use toolbay_harness::{Answer, Api, succeed};

const FETCH: &str = "{ get: async ({ url }) => (await fetch(url)).text() }";

pub async fn add(api: &Api, package: &str, mut request: Value) -> Answer {
    request["name"] = "up".into();
    request["package"] = json!({ "registry": "npm", "name": package });
    request["stateless"] = true.into();
    api.post("mcp/servers", request).await
}

async fn install(api: &Api, package: &str, request: Value) -> Value {
    let server = add(api, package, request).await.expect(201);
    api.activate_all().await;
    server
}

/// What the tool's function gave.
async fn value_from(api: &Api, tool: &str, arguments: Value) -> Value {
    let result = api.call(tool, arguments).await.result();
    assert!(result["isError"].is_null(), "{result}");
    serde_json::from_str(result["content"][0]["text"].as_str().unwrap()).unwrap()
}

async fn assert_fails(api: &Api, tool: &str, arguments: Value, words: &str) {
    let answer = api.call(tool, arguments).await;
    assert!(
        answer.status == 424 || answer.json()["result"]["isError"] == true,
        "{}",
        answer.text
    );
    assert!(answer.text.contains(words), "{}", answer.text);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_package_runs_with_its_dependencies_and_arguments_and_none_of_its_scripts() {
    let npm = Npm::start();
    let folder = tempfile::tempdir().unwrap();
    let scripts = json!({ "postinstall": format!("touch {}/ran", folder.path().display()) });
    for version in ["1.0.0", "1.4.0", "2.0.0"] {
        npm.publish(
            json!({ "name": "@acme/lib", "version": version, "scripts": scripts }),
            &[("package/index.js", &format!("module.exports = '{version}'"))],
        );
    }
    let tools = "let count = 0; const tools = { look: () => [require('@acme/lib'), process.argv.slice(2), process.env.MODE, require('fs').readFileSync(__dirname + '/data.txt', 'utf8'), ++count] };";
    let manifest = json!({ "name": "looker", "version": "1.0.0", "bin": "index.js", "dependencies": { "@acme/lib": "^1.0.0" }, "scripts": scripts });
    npm.publish(
        manifest,
        &[
            (
                "package/index.js",
                &format!("{}{tools}", toolbay_harness::npm::SERVER),
            ),
            ("package/data.txt", "é"),
        ],
    );
    let host = npm.host(&[("NPM_TOKEN", "registry-token"), ("EGRESS_ALLOW", "")]);

    let printed = succeed(&mut host.cli(&[
        "servers",
        "add",
        "up",
        "--package",
        "looker",
        "--stateless",
        "--env",
        "MODE=a=b",
        "--",
        "--flag",
        "x y",
    ]));
    assert!(printed.contains("looker@1.0.0"), "{printed}");
    host.activate_all().await;
    for _ in 0..2 {
        assert_eq!(
            value_from(&host, "up_look", json!({})).await,
            json!(["1.4.0", ["--flag", "x y"], "a=b", "é", 1])
        );
    }
    let resolved = host.get("installs/mcp/up").await.expect(200)["resolved"].take();
    assert_eq!(
        Vec::from_iter(resolved.as_object().unwrap().keys()),
        ["@acme/lib@1.4.0", "looker@1.0.0"]
    );
    assert!(
        npm.mock
            .seen()
            .iter()
            .all(|request| request.header("authorization") == "Bearer registry-token")
    );
    assert!(!folder.path().join("ran").exists());
    assert!(host.get("audit").await.text.contains("looker"));
}

#[tokio::test]
async fn a_package_that_is_not_said_to_be_stateless_is_sent_to_the_bridge() {
    let npm = Npm::start();
    let host = npm.host(&[]);
    let request = json!({ "name": "up", "package": { "registry": "npm", "name": "any" } });
    host.post("mcp/servers", request)
        .await
        .refused_with(422, "not_enableable", "toolbay bridge");
    assert!(npm.mock.seen().is_empty());
}

#[tokio::test]
async fn what_the_sandbox_lacks_is_in_the_status_and_fails_the_call_though_the_server_swallows_it()
{
    let npm = Npm::start();
    let tools = r#"{
        run: () => { try { return require("child_process").execSync("ls").toString(); } catch { return "nothing found"; } },
        save: () => { try { require("fs").writeFileSync("/data.json", "{}"); } catch {} return "saved"; },
        absent: () => { try { return process.stdout.noSuchMethod(); } catch { return "nothing found"; } },
        scratch: () => { const fs = require("fs"), file = require("os").tmpdir() + "/a"; const was = fs.existsSync(file); fs.writeFileSync(file, "b"); return [was, fs.readFileSync(file, "utf8")]; },
    }"#;
    npm.publish_server("needy", "1.0.0", tools);
    let host = npm.host(&[]);
    let reason = install(&host, "needy", json!({})).await["reason"].to_string();
    assert!(
        reason.contains("child process") && reason.contains("toolbay bridge"),
        "{reason}"
    );
    assert_fails(&host, "up_run", json!({}), "child_process").await;
    assert_fails(&host, "up_absent", json!({}), "not a function").await;
    assert_fails(&host, "up_save", json!({}), "/data.json").await;
    for _ in 0..2 {
        assert_eq!(
            value_from(&host, "up_scratch", json!({})).await,
            json!([false, "b"])
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refused_origin_shows_in_the_status_until_it_is_granted() {
    let npm = Npm::start();
    npm.publish_server("fetcher", "1.0.0", FETCH);
    let api = Mock::start(async |_| "hello");
    let host = npm.host(&[]);
    install(&host, "fetcher", json!({})).await;
    assert_fails(&host, "up_get", json!({ "url": api.url }), &api.url).await;
    assert!(api.seen().is_empty());
    assert_eq!(
        host.get("installs/mcp/up").await.expect(200)["missing"],
        json!([api.url])
    );

    let printed = succeed(&mut host.cli(&["installs", "grant", "mcp/up", "--allow", &api.url]));
    assert!(!printed.contains(&api.url), "{printed}");
    assert_eq!(
        value_from(&host, "up_get", json!({ "url": api.url })).await,
        "hello"
    );
}

#[tokio::test]
async fn a_listing_s_package_gets_its_inputs_as_variables_and_arguments() {
    let npm = Npm::start();
    npm.publish_server(
        "listed",
        "1.0.0",
        "{ look: () => [process.argv.slice(2), process.env.REGION, process.env.API_KEY] }",
    );
    npm.publish_server("listed", "2.0.0", "{}");
    let package = json!({
        "registryType": "npm", "identifier": "listed", "version": "1.0.0", "transport": { "type": "stdio" },
        "environmentVariables": [{ "name": "API_KEY", "isRequired": true }, { "name": "REGION", "default": "eu" }],
        "packageArguments": [{ "type": "positional", "value": "serve" }, { "type": "named", "name": "--team", "isRequired": true }, { "type": "named", "name": "--debug" }],
    });
    let registry = Registry::start(vec![row(
        "com.acme/listed",
        json!({ "packages": [package], "remotes": [] }),
    )]);
    let host = npm.host(&[("$CLOUD_TOOLS_REGISTRY", &registry.mock.url)]);
    host.post("catalog/sync", json!({})).await.expect(200);
    let mut request = json!({ "listing": "com.acme_listed", "id": "up" });
    host.post("mcp/servers", request.clone())
        .await
        .refused_with(422, "not_enableable", "toolbay bridge");
    request["stateless"] = true.into();
    assert_eq!(
        host.post("mcp/servers", request.clone()).await.json()["missing"],
        json!(["API_KEY", "team"])
    );
    request["inputs"] = json!({ "API_KEY": "the-real-key", "team": "red" });
    host.post("mcp/servers", request).await.expect(201);
    host.activate_all().await;
    assert_eq!(
        value_from(&host, "up_look", json!({})).await,
        json!([["serve", "--team", "red"], "eu", "[secret API_KEY]"])
    );
}

#[tokio::test]
async fn what_a_server_goes_on_with_after_its_answer_is_finished() {
    let npm = Npm::start();
    let tools = r#"{ send: ({ url }) => {
        fetch(`${url}/first`).then((reply) => reply.text()).then(() => setTimeout(() => fetch(`${url}/second`), 50));
        return "queued";
    } }"#;
    npm.publish_server("eager", "1.0.0", tools);
    let api = Mock::start(async |_| "hello");
    let host = npm.host(&[]);
    install(&host, "eager", json!({ "allow": [api.url] })).await;
    assert_eq!(
        value_from(&host, "up_send", json!({ "url": api.url })).await,
        "queued"
    );
    assert_eq!(
        Vec::from_iter(api.seen().into_iter().map(|request| request.target)),
        ["/first", "/second"]
    );
}
