//! A fixture is a folder, kept as a compressed archive.

use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::{succeed, target_folder};

/// Beside the hosts' own folders, so that a data folder can be moved from it.
pub fn scratch_folder() -> TempDir {
    let parent = target_folder().join("tmp");
    std::fs::create_dir_all(&parent).unwrap();
    TempDir::new_in(parent).unwrap()
}

fn path(release: &Path, name: &str) -> PathBuf {
    release.join(format!("{name}.tar.xz"))
}

pub fn pack(folder: &Path, release: &Path, name: &str) {
    succeed(
        Command::new("tar")
            .args(["--create", "--xz"])
            .args(["--owner=0", "--group=0", "--numeric-owner", "--file"])
            .arg(path(release, name))
            .arg("--directory")
            .arg(folder)
            .arg("."),
    );
}

pub(super) fn unpack(release: &Path, name: &str) -> TempDir {
    let folder = scratch_folder();
    succeed(
        Command::new("tar")
            .args(["--extract", "--xz", "--no-same-owner", "--touch", "--file"])
            .arg(path(release, name))
            .arg("--directory")
            .arg(folder.path()),
    );
    folder
}
