//! What one TypeScript build keeps for the next.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use serde_json::json;
use toolbay_harness::{Answer, OwnCache, Toolbay, guests};

/// The bundler refuses it, so nothing is compiled.
async fn bundle(host: &Toolbay) -> Answer {
    host.post("plugins/build", json!({ "name": "a", "source": "(" }))
        .await
}

fn set_path_of_esbuild(cache: &OwnCache, package: &Path) {
    for file in fs::read_dir(cache.path()).unwrap() {
        let path = file.unwrap().path();
        if path.extension().is_some_and(|ending| ending == "path") {
            fs::write(path, package.to_str().unwrap()).unwrap();
        }
    }
}

#[tokio::test]
async fn npx_is_asked_for_esbuild_only_when_its_last_answer_does_not_hold() {
    let cache = OwnCache::with_built_ins();
    let programs = tempfile::tempdir().unwrap();
    symlink("/bin/false", programs.path().join("npx")).unwrap();
    let search_path = format!(
        "{}:{}",
        programs.path().display(),
        std::env::var("PATH").unwrap()
    );
    let without_npx = Toolbay::start_with(&[cache.setting(), ("$PATH", &search_path)]);
    let with_npx = Toolbay::start_with(&[cache.setting()]);

    bundle(&without_npx).await.refused(422, "build_failed");
    for stale in ["", "/nonexistent", "/"] {
        set_path_of_esbuild(&cache, Path::new(stale));
        bundle(&without_npx)
            .await
            .refused_with(503, "bundler_unavailable", "npx cannot fetch");
    }
    bundle(&with_npx).await.refused(422, "build_failed");
    bundle(&without_npx).await.refused(422, "build_failed");
}

#[tokio::test]
async fn another_npm_cache_does_not_use_the_esbuild_of_the_first() {
    let cache = OwnCache::with_built_ins();
    let empty = tempfile::tempdir().unwrap();
    let host = Toolbay::start_with(&[
        cache.setting(),
        ("$npm_config_cache", empty.path().to_str().unwrap()),
    ]);
    bundle(&host)
        .await
        .refused_with(503, "bundler_unavailable", "npx cannot fetch");
}

#[tokio::test]
async fn a_damaged_esbuild_is_forgotten() {
    let cache = OwnCache::with_built_ins();
    let damaged = tempfile::tempdir().unwrap();
    fs::create_dir(damaged.path().join("bin")).unwrap();
    fs::write(damaged.path().join("bin/esbuild"), "").unwrap();
    set_path_of_esbuild(&cache, damaged.path());
    let host = Toolbay::start_with(&[cache.setting()]);

    assert!(bundle(&host).await.text.contains("the bundler failed"));
    assert!(bundle(&host).await.text.contains("index.ts"));
}

/// Without that export a build is right, and only slower. The engines are stripped of all other names.
#[test]
fn each_engine_exports_its_stack_pointer() {
    const EXPORT: &[u8] = b"__stack_pointer";
    for engine in ["provider-script", "provider-script-intl"] {
        let component = guests::component(engine);
        let mut windows = component.windows(EXPORT.len());
        assert!(windows.any(|bytes| bytes == EXPORT), "{engine}");
    }
}
