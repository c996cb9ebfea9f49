//! Folders for compiled code. Compiling the built-in providers takes longer than most tests, so it is done once.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde_json::json;
use tempfile::TempDir;

use crate::{Toolbay, target_folder};

/// The one that hosts share, from one run of the tests to the next.
pub fn shared_cache() -> &'static str {
    static SHARED: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = target_folder().join("tmp/compile-cache");
        if !folder.exists() {
            copy_built_ins(&folder);
        }
        folder
    });
    SHARED.to_str().unwrap()
}

/// For one test. It has the built-in providers, and no tenant's code.
pub struct OwnCache(TempDir);

impl OwnCache {
    pub fn with_built_ins() -> Self {
        let beside_the_build = target_folder().join("tmp");
        fs::create_dir_all(&beside_the_build).unwrap();
        let folder = TempDir::new_in(beside_the_build).unwrap();
        copy_built_ins(folder.path());
        Self(folder)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn setting(&self) -> (&str, &str) {
        ("CACHE_DIR", self.path().to_str().unwrap())
    }
}

fn copy_built_ins(to: &Path) {
    // The caller may be on a runtime, and no other can be started there.
    static BUILT_INS: LazyLock<PathBuf> =
        LazyLock::new(|| std::thread::spawn(compile_built_ins).join().unwrap());
    let files = fs::read_dir(&*BUILT_INS).unwrap();
    fs::create_dir_all(to).unwrap();
    for file in files.map(Result::unwrap) {
        if file.path().is_file() {
            fs::copy(file.path(), to.join(file.file_name())).unwrap();
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn compile_built_ins() -> PathBuf {
    let folder = target_folder().join("tmp/built-ins-cache");
    let host = Toolbay::start_with(&[("CACHE_DIR", folder.to_str().unwrap())]);
    // A build that fails prepares its engine all the same, and leaves no code of its own.
    let prepare_engines = async {
        for source in ["throw Object", "throw Intl"] {
            host.post("plugins/build", json!({ "name": "p", "source": source }))
                .await
                .refused(422, "build_failed");
        }
    };
    let (sources, ()) = tokio::join!(host.get("sources"), prepare_engines);
    sources.expect(200);
    folder
}
