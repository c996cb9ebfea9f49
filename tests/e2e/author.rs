//! `toolbay plugin`, as far as it goes with no package registry.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::json;
use toolbay_harness::{Author, Toolbay};

#[tokio::test]
async fn a_typescript_starter_goes_from_new_to_a_call_whose_errors_point_at_its_files() {
    let host = Toolbay::start();
    let author = Author::new();
    author.run(&host, ".", &["new", "hi"]);
    assert!(
        author
            .fail(&host, ".", &["new", "hi"])
            .contains("not empty")
    );
    assert!(
        author
            .run(&host, "hi", &["push", "--activate"])
            .contains("hi_greet")
    );
    assert_eq!(
        host.call("hi_greet", json!({ "name": "you" }))
            .await
            .result()["greeting"],
        "Hello, you!"
    );

    author.write(
        "hi/lib/deep.ts",
        "type Nothing = never;\n\nexport function fail(): Nothing {\n  throw new Error('deep');\n}",
    );
    author.write(
        "hi/index.ts",
        "import { fail } from './lib/deep';\nexport default { tools: { greet: { run: fail } } };",
    );
    author.write(
        "hi/toolbay.toml",
        "\u{feff}name = 'hi'\r\n[secrets]\r\ntoken = 'TOOLBAY_URL'\r\n",
    );
    author.run(&host, "hi", &["push"]);
    host.call("hi_greet", json!({}))
        .await
        .refused_with(424, "tool_failed", "(lib/deep.ts:4:");
    assert_eq!(
        host.get("installs/plugin/hi").await.expect(200)["secretNames"],
        json!(["token"])
    );

    author.write("hi/lib/deep.ts", "\nexport const = 1");
    assert!(
        author
            .fail(&host, "hi", &["push"])
            .contains("lib/deep.ts:2:14")
    );
    author.write("hi/toolbay.toml", "alow = []");
    assert!(
        author
            .fail(&host, "hi", &["push"])
            .contains("\"alow\" is unknown")
    );
}

#[test]
fn dev_reports_each_call_again_when_a_file_changes() {
    let host = Toolbay::start();
    let author = Author::new();
    author.run(&host, ".", &["new", "hi"]);
    let mut dev = author
        .command(&host, "hi", &["dev"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(dev.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);
    let mut expect = |parts: &[&str]| {
        for part in parts {
            let line = lines.next().unwrap();
            assert!(line.contains(part), "{line:?} lacks {part:?}");
        }
    };
    writeln!(dev.stdin.as_ref().unwrap(), r#"greet {{"name": "you"}}"#).unwrap();
    expect(&[
        "hi_greet",
        "[info] greeting you",
        "MiB of 128 MiB",
        "Hello, you!",
    ]);
    let source = fs::read_to_string(author.path("hi/index.ts")).unwrap();
    author.write("hi/index.ts", &source.replace("Hello", "Welcome"));
    expect(&[
        "hi_greet",
        "[info] greeting you",
        "ms of 30000 ms",
        "Welcome, you!",
    ]);
    drop(dev.stdin.take());
    assert!(dev.wait().unwrap().success());
}

#[tokio::test]
async fn a_plugin_s_source_is_read_in_utf_16_and_refused_in_windows_1252() {
    let host = Toolbay::start();
    let author = Author::new();
    author.run(&host, ".", &["new", "hi"]);
    let source = "\u{feff}export default { tools: { greet: { run: () => 'Zürich' } } };";
    let in_utf_16: Vec<u8> = source.encode_utf16().flat_map(u16::to_le_bytes).collect();
    fs::write(author.path("hi/index.ts"), in_utf_16).unwrap();
    author.run(&host, "hi", &["push", "--activate"]);
    assert_eq!(host.call("hi_greet", json!({})).await.result(), "Zürich");

    fs::write(
        author.path("hi/index.ts"),
        b"export default { tools: { greet: { run: () => 'Z\xfcrich' } } };",
    )
    .unwrap();
    let refusal = author.fail(&host, "hi", &["push"]);
    assert!(refusal.contains("index.ts is neither UTF-8"), "{refusal}");
}
