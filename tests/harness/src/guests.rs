//! Components for tests: one built with the SDK, and some written by hand to do what no SDK would.

use std::process::Command;
use std::sync::LazyLock;

use crate::{project_path, target_folder};

/// Builds a package of the guests' workspace, and gives its component.
pub fn build(package: &str) -> Vec<u8> {
    let target = target_folder().join("guests");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(project_path("providers")).env_remove("CARGO_ENCODED_RUSTFLAGS");
    cargo.args(["build", "--quiet", "--release", "--locked", "--target", "wasm32-wasip2", "--package", package]);
    assert!(cargo.arg("--target-dir").arg(&target).status().unwrap().success(), "{package} did not build");
    std::fs::read(target.join(format!("wasm32-wasip2/release/{}.wasm", package.replace('-', "_")))).unwrap()
}

pub fn probe() -> &'static [u8] {
    static PROBE: LazyLock<Vec<u8>> = LazyLock::new(|| build("guest-probe"));
    &PROBE
}

/// A provider whose one tool, `run`, answers `true`. The two texts go into its component and its core module.
pub fn handwritten(in_component: &str, in_module: &str) -> Vec<u8> {
    let template = include_str!("../../guests/minimal.wat");
    wat::parse_str(template.replace(";; in the component", in_component).replace(";; in the module", in_module))
        .unwrap()
}
