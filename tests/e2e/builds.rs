//! The gate from source text to a stored plugin, and the versions after it.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio::sync::Notify;
use toolbay_harness::mock::Mock;
use toolbay_harness::{OwnCache, Toolbay, column, eventually};

fn plugin_returning(expression: &str) -> String {
    format!(
        "export default {{ tools: {{ run: {{ description: 'd', run: async (args: any) => {expression} }} }} }}"
    )
}

async fn stored(host: &Toolbay) -> Value {
    host.get("plugins/authored").await.expect(200)["plugins"].take()
}

#[tokio::test]
async fn the_live_version_changes_only_by_a_successful_build_or_a_rollback() {
    let gate = Arc::new(Notify::new());
    let held = Arc::clone(&gate);
    let slow = Mock::start(move |_| Arc::clone(&held).notified_owned());
    let cache = OwnCache::with_built_ins();
    let mut host = Toolbay::start_with(&[cache.setting()]);
    let version =
        |number: u32| plugin_returning(&format!("(args.url && await fetch(args.url), {number})"));
    let first = host
        .build_and_activate(
            &version(1),
            json!({ "name": "v", "provider": "acme", "allow": [slow.url] }),
        )
        .await;
    let plugin = &first["plugin"];
    assert!(
        plugin["id"]
            .as_str()
            .is_some_and(|id| id.len() == 13 && id.starts_with('p'))
    );
    assert!(first["bytes"].as_u64() > Some(50));
    assert_eq!(first["generated"], false);
    assert_eq!(first["tools"], json!(["v_run"]));
    assert_eq!(plugin["provider"], "acme");
    assert_eq!(plugin["source"], version(1));

    let rebuild = async {
        eventually("the old version is in a call", async || {
            slow.seen().len() == 1
        })
        .await;
        let second = host
            .post(
                "plugins/build",
                json!({ "name": "v", "source": version(2) }),
            )
            .await
            .expect(201)["plugin"]
            .take();
        assert_eq!(second["id"], plugin["id"]);
        assert_eq!(second["version"], 2);
        assert_eq!(second["provider"], "acme");
        assert_eq!(host.call("v_run", json!({})).await.result(), 2);
        gate.notify_one();
    };
    let (in_flight, ()) = tokio::join!(host.call("v_run", json!({ "url": slow.url })), rebuild);
    assert_eq!(in_flight.result(), 1);
    host.post(
        "plugins/build",
        json!({ "name": "v", "source": "throw new Error('no')" }),
    )
    .await
    .refused(422, "build_failed");
    assert_eq!(host.call("v_run", json!({})).await.result(), 2);

    // The snapshot is only a cache: it is made again from the stored bundle.
    host.kill();
    for entry in std::fs::read_dir(cache.path()).unwrap() {
        std::fs::File::create(entry.unwrap().path()).unwrap();
    }
    host.restart().unwrap();
    assert_eq!(
        host.post("installs/plugin/v/rollback", json!({}))
            .await
            .expect(200)["version"],
        3
    );
    assert_eq!(host.call("v_run", json!({})).await.result(), 1);
    let mut restored = plugin.clone();
    restored["version"] = 3.into();
    assert_eq!(stored(&host).await, json!([restored]));
    host.post("installs/plugin/v/rollback", json!({}))
        .await
        .refused_with(409, "conflict", "no earlier version");

    let mounted = host.get("/v1/plugins").await.expect(200)["plugins"].take();
    assert_eq!(
        column(&mounted, "name").join(" "),
        "connector function zap-service agent skill plugin graphql mcp v"
    );
    assert_eq!(mounted[7]["prefixes"], json!([]));
    let path = format!("plugins/authored/{}", plugin["id"].as_str().unwrap());
    assert_eq!(
        host.delete(&path).await.expect(200)["deleted"],
        plugin["id"]
    );
    host.delete(&path).await.refused(404, "not_found");
    assert_eq!(
        host.get("activation").await.expect(200)["enabled"],
        json!([])
    );
}

#[tokio::test]
async fn files_import_each_other_however_they_were_saved() {
    let files = json!({
        "./src/index.ts": format!("\u{feff}import {{ twice }} from './lib/twice.js';\r\nimport data from '../data.json';\r\n{}", plugin_returning("twice(data.n)")),
        "src\\lib\\twice.ts": "export const twice = (n: number): number => n * 2;",
        "data.json": "\u{feff}{\"n\": 21}",
    });
    let host = Toolbay::start();
    host.post("plugins/build", json!({ "name": "f", "files": files }))
        .await
        .expect(201);
    host.activate_all().await;
    assert_eq!(host.call("f_run", json!({})).await.result(), 42);
}

#[tokio::test]
async fn a_failed_build_leaves_only_diagnostics_at_the_author_s_line() {
    let host = Toolbay::start_with(&[("LISTING_TIMEOUT_MS", "3000")]);
    struct Case {
        source: &'static str,
        line: u32,
        words: &'static str,
    }
    let cases = [
        Case {
            source: "const a = 1;\nconst b = ;",
            line: 2,
            words: "Unexpected",
        },
        Case {
            source: "\n\nimport 'left-pad';",
            line: 3,
            words: "cannot import \"left-pad\"",
        },
        Case {
            source: "type T = 1;\n\nconst a: any = null;\na.b.c;",
            line: 4,
            words: "TypeError",
        },
        Case {
            source: "await fetch('http://127.0.0.1:9');",
            line: 1,
            words: "build time",
        },
        Case {
            source: "for (;;);",
            line: 0,
            words: "time limit",
        },
        Case {
            source: "export default 1",
            line: 0,
            words: "definePlugin",
        },
        Case {
            source: "export default { tools: { t: { input: { type: 'object', required: 1 }, run() {} } } }",
            line: 0,
            words: "in the tool `t`",
        },
    ];
    for Case {
        source,
        line,
        words,
    } in cases
    {
        let answer = host
            .post("plugins/build", json!({ "name": "bad", "source": source }))
            .await;
        answer.refused_with(422, "build_failed", words);
        let problem = answer.json();
        assert_eq!(problem["source"], source, "{problem}");
        assert_eq!(problem["generated"], false, "{problem}");
        assert_eq!(problem["diagnostics"][0]["line"], line, "{problem}");
    }
    assert_eq!(stored(&host).await, json!([]));
}

#[tokio::test]
async fn the_bundler_reads_no_file_of_the_host() {
    let cache = OwnCache::with_built_ins();
    let host = Toolbay::start_with(&[cache.setting()]);
    let private = cache.path().join("private.json");
    std::fs::write(
        &private,
        r#"{"version":3,"sources":["PRIVATE"],"mappings":"AAAA" PRIVATE"#,
    )
    .unwrap();
    let path = private.display();
    let sources = [
        format!("import a from '{path}'; export default a"),
        format!("import a from '../../../../../../../../../..{path}'; export default a"),
        format!("import a from 'file://{path}'; export default a"),
        "import a from './private.json' with { type: 'json' }; export default a".to_owned(),
        "export default require('./private.json')".to_owned(),
        "export default await import(`./${globalThis.x ?? 'private'}.json`)".to_owned(),
        "import fs from 'node:fs'; export default fs".to_owned(),
        format!("throw new Error('x');\n//# sourceMappingURL={path}"),
    ];
    for source in sources {
        let answer = host
            .post("plugins/build", json!({ "name": "nosy", "source": source }))
            .await;
        answer.refused(422, "build_failed");
        assert!(!answer.text.contains("PRIVATE"), "{}", answer.text);
    }
}

#[tokio::test]
async fn a_bad_request_is_refused_before_anything_is_built() {
    let host = Toolbay::start();
    let key = format!("ghp_{}", "aB3".repeat(12));
    let cases = [
        (
            json!({ "name": "Bad Name", "source": "1" }),
            "invalid_name",
            "slug",
        ),
        (json!({ "name": "a" }), "invalid_request", "exactly one"),
        (
            json!({ "name": "a", "source": "1", "spec": "add numbers" }),
            "invalid_request",
            "exactly one",
        ),
        (
            json!({ "name": "a", "source": "1".repeat((512 << 10) + 1) }),
            "invalid_request",
            "512 KiB",
        ),
        (
            json!({ "name": "a", "spec": "1".repeat((256 << 10) + 1) }),
            "invalid_request",
            "256 KiB",
        ),
        (
            json!({ "name": "a", "files": { "../index.ts": "1" } }),
            "invalid_request",
            "relative path",
        ),
        (
            json!({ "name": "a", "files": { "a.ts": "1", "b.ts": "1" } }),
            "invalid_request",
            "index.ts",
        ),
        (
            json!({ "name": "a", "source": format!("\nconst token = '{key}'") }),
            "key_in_source",
            "line 2 of index.ts",
        ),
    ];
    for (request, code, words) in cases {
        let answer = host.post("plugins/build", request).await;
        answer.refused_with(400, code, words);
        assert!(!answer.text.contains(&key));
    }
    host.post(
        "plugins/build",
        json!({ "name": "a", "spec": "add numbers" }),
    )
    .await
    .refused(503, "no_model");
    host.put("installs/plugin/a", json!({})).await.refused_with(
        400,
        "invalid_request",
        "plugins/build",
    );
}

#[tokio::test]
async fn on_a_host_without_node_a_build_says_what_to_install() {
    let host = Toolbay::start_with(&[("$PATH", "/nonexistent"), ("EXAMPLE", "true")]);
    host.post("plugins/build", json!({ "name": "a", "source": "1" }))
        .await
        .refused_with(503, "bundler_unavailable", "install Node");
}

#[tokio::test]
async fn the_example_is_installed_at_the_first_start_only() {
    let mut host = Toolbay::start_with(&[("EXAMPLE", "true")]);
    assert_eq!(
        host.call("hello_greet", json!({ "name": "world" }))
            .await
            .result(),
        json!({ "greeting": "Hello, world!" })
    );
    host.delete("plugins/authored/hello").await.expect(200);
    host.restart().unwrap();
    assert_eq!(host.tools().await, json!([]));
}
