//! Bundles the JavaScript runtime, to be embedded in the component.

use std::env;
use std::error::Error;
use std::process::Command;

const PACKAGE: &str = "../../guest-sdk/typescript";

fn main() -> Result<(), Box<dyn Error>> {
    for watched in ["runtime", "build.js", "package-lock.json"] {
        println!("cargo::rerun-if-changed={PACKAGE}/{watched}");
    }
    let output = format!("{}/runtime.js", env::var("OUT_DIR")?);
    let status = Command::new("node")
        .args([&format!("{PACKAGE}/build.js"), "runtime", &output])
        .status();
    if !status.is_ok_and(|status| status.success()) {
        return Err(
            "the JavaScript runtime did not bundle: `make setup` installs what it needs".into(),
        );
    }
    Ok(())
}
