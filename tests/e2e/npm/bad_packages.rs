//! Packages that are refused, and leave nothing behind.

use flate2::Compression;
use serde_json::json;
use toolbay_harness::OwnCache;
use toolbay_harness::npm::{Npm, archive, gzip};

use super::add;

#[tokio::test]
async fn each_gets_its_cause_and_leaves_no_install_and_no_file() {
    let npm = Npm::start();
    let manifest = |name: &str| json!({ "name": name, "version": "1.0.0", "bin": "index.js" });
    npm.publish_server("swapped", "1.0.0", "{}");
    npm.replace_archives(&archive(&[("package/index.js", "")]));
    npm.publish(manifest("climber"), &[("package/../../escaped", "x")]);
    npm.publish(
        manifest("linker"),
        &[("package/index.js", "-> /etc/passwd")],
    );
    npm.publish(
        manifest("relative-linker"),
        &[("package/index.js", "-> ../../../secret")],
    );
    npm.publish(
        manifest("importer"),
        &[("package/index.js", "require('../../../../x.json')")],
    );
    npm.publish(
        manifest("absolute-importer"),
        &[("package/index.js", "require('/etc/passwd')")],
    );
    npm.publish(
        json!({ "name": "outside-bin", "version": "1.0.0", "bin": "../x.js" }),
        &[],
    );
    npm.publish(
        json!({ "name": "from-git", "version": "1.0.0", "dependencies": { "x": "github:a/b" } }),
        &[],
    );
    npm.publish(
        json!({ "name": "orphan", "version": "1.0.0", "dependencies": { "gone": "1" } }),
        &[],
    );
    npm.publish(
        manifest("silent"),
        &[("package/index.js", "console.error('usage: silent serve')")],
    );
    let outside = toolbay_harness::project_path("tests/npm")
        .display()
        .to_string();
    for (name, start) in [
        ("matching", "servers"),
        ("unmatched", "nothing"),
        ("folderless", "nothing/a"),
    ] {
        let code = format!(
            "require('./{}{}/{start}' + process.argv[2] + '.json')",
            "../".repeat(20),
            &outside[1..]
        );
        npm.publish(manifest(name), &[("package/index.js", &code)]);
    }
    npm.publish_archive(manifest("endless"), endless_archive());
    npm.publish_archive(manifest("noise"), b"no archive".to_vec());
    let cache = OwnCache::with_built_ins();
    let host = npm.host(&[cache.setting()]);

    for (package, cause) in [
        ("absent", "has no package `absent`"),
        ("swapped", "checksum"),
        ("climber", "leaves its package"),
        ("linker", "leaves its package"),
        ("relative-linker", "leaves its package"),
        ("importer", "leaves its package"),
        ("absolute-importer", "leaves its package"),
        ("outside-bin", "leaves its package"),
        ("matching", "or a pattern"),
        ("unmatched", "or a pattern"),
        ("folderless", "or a pattern"),
        ("from-git", "from git, a URL or a path"),
        ("orphan", "`gone`"),
        ("silent", "usage: silent serve"),
        ("endless", "which is the limit"),
        ("noise", "is refused"),
    ] {
        let answer = add(&host, package, json!({})).await;
        assert!(
            answer.status == 422 && answer.text.contains(cause),
            "{package}: {}",
            answer.text
        );
        assert!(
            !answer.text.contains(cache.path().to_str().unwrap()),
            "{}",
            answer.text
        );
    }
    assert_eq!(add(&host, "../-/all", json!({})).await.status, 400);
    assert_eq!(
        host.get("installs").await.expect(200)["installs"],
        json!([])
    );
    assert_eq!(
        host.get("installs/builds").await.expect(200)["builds"],
        json!([])
    );
    assert_eq!(
        std::fs::read_dir(cache.path().join("npm")).unwrap().count(),
        0
    );
}

/// One file that says it is 8 GiB long, and 64 MiB of it.
fn endless_archive() -> Vec<u8> {
    let mut start = vec![0; 512];
    for (offset, field) in [
        (0, "package/index.js"),
        (100, "0000644"),
        (124, "77777777777"),
        (148, "        "),
        (156, "0"),
    ] {
        start[offset..offset + field.len()].copy_from_slice(field.as_bytes());
    }
    let checksum = format!(
        "{:06o}\0",
        start.iter().map(|byte| u32::from(*byte)).sum::<u32>()
    );
    start[148..155].copy_from_slice(checksum.as_bytes());
    start.resize(64 << 20, 0);
    gzip(&start, Compression::fast())
}
