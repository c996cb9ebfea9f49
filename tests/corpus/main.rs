//! Real inputs, from the folder that `make corpus CORPUS=dir` names.
#![expect(clippy::unwrap_used, reason = "a failure here is a failed test")]

mod large_org;
mod messages;
mod openapi;
mod prism;
mod registry;
mod search;
mod skills;
mod tools;

use std::path::{Path, PathBuf};

/// What is in one of the corpus's folders, by name. It is never empty.
fn entries(folder: &str) -> Vec<PathBuf> {
    let folder =
        Path::new(&std::env::var_os("CORPUS").expect("run `make corpus CORPUS=dir`")).join(folder);
    let listed =
        std::fs::read_dir(&folder).unwrap_or_else(|error| panic!("{}: {error}", folder.display()));
    let mut paths: Vec<_> = listed.map(|entry| entry.unwrap().path()).collect();
    assert!(!paths.is_empty(), "{} is empty", folder.display());
    paths.sort();
    paths
}
