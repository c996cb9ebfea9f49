//! Finds the binary under test.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::SystemTime;

/// The one that was built beside the tests, unless `TEST_BINARY` names another, such as a release's.
///
/// Cargo does not rebuild the binary for the tests, so one that is missing or stale ends the run.
pub fn binary() -> PathBuf {
    static BINARY: LazyLock<PathBuf> = LazyLock::new(|| match std::env::var_os("TEST_BINARY") {
        Some(path) => path.into(),
        None => built_beside_the_tests(),
    });
    BINARY.clone()
}

fn built_beside_the_tests() -> PathBuf {
    let tests = std::env::current_exe().unwrap();
    let binary = tests.ancestors().nth(2).unwrap().join("toolbay");
    if let Err(reason) = check_is_fresh(&binary) {
        // A panic would fail every test in turn, and the test runner would swallow `eprintln!`.
        let advice = "Run `make debug` first, or `make build` for the benchmarks.";
        let message = format!("\nerror: {reason}. {advice}\n");
        std::io::stderr().write_all(message.as_bytes()).unwrap();
        std::process::exit(1);
    }
    binary
}

fn check_is_fresh(binary: &Path) -> Result<(), String> {
    let Some(built) = modified(binary) else {
        return Err(format!("{} is missing", binary.display()));
    };
    let list = binary.with_extension("d");
    let Ok(rule) = fs::read_to_string(&list) else {
        return Err(format!("{} is missing", list.display()));
    };
    for source in sources_in(&rule) {
        if let Some(newer) = changed_since(&source, built) {
            return Err(format!(
                "{} is older than {}",
                binary.display(),
                newer.display()
            ));
        }
    }
    Ok(())
}

/// Cargo writes a rule for Make, `binary: source source`, with a backslash before a space in a path.
fn sources_in(rule: &str) -> Vec<PathBuf> {
    rule.replace("\\ ", "\0")
        .split_whitespace()
        .skip(1)
        .map(|source| source.replace('\0', " ").into())
        .collect()
}

/// A build script may name a folder, which stands for all that is in it.
fn changed_since(source: &Path, built: SystemTime) -> Option<PathBuf> {
    if modified(source)? > built {
        return Some(source.to_owned());
    }
    let entries = fs::read_dir(source).ok()?;
    entries
        .flatten()
        .find_map(|entry| changed_since(&entry.path(), built))
}

fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).ok()?.modified().ok()
}
