//! What released binaries stored, as `make freeze` writes it and the tests open it.
//! `tests/releases/README.md` describes the fixtures.

pub mod archive;
mod authorization;
mod deployment;
mod fixture;
pub mod services;
pub mod web;

use std::path::PathBuf;

pub use deployment::{Deployment, Manifest};
pub use fixture::{Fixture, Release};

use crate::project_path;

pub const ADMIN_KEY: &str = "fake-admin-key-for-test-fixtures";
/// The base64 of `fake-master-key-for-test-fixture`.
pub const MASTER_KEY: &str = "ZmFrZS1tYXN0ZXIta2V5LWZvci10ZXN0LWZpeHR1cmU=";
/// How long anything lasts that must not expire in a fixture.
pub const CENTURY_SECONDS: u64 = 100 * 365 * 86_400;
/// The project in which every activation is pinned. In `default`, none is.
pub const PINNED_PROJECT: &str = "reviewed";

/// Holds a folder for each release.
pub fn releases_folder() -> PathBuf {
    project_path("tests/releases")
}
