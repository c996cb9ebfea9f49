//! The build script of `engine` and of `intl`. It bundles the JavaScript that each embeds.

use std::env;
use std::error::Error;
use std::process::Command;

const PACKAGE: &str = "../../../guest-sdk/typescript";

fn main() -> Result<(), Box<dyn Error>> {
    for watched in ["runtime", "locale-data", "build.js", "package-lock.json"] {
        println!("cargo::rerun-if-changed={PACKAGE}/{watched}");
    }
    // For any other target, both crates are empty.
    if env::var("CARGO_CFG_TARGET_ARCH")? != "wasm32" {
        return Ok(());
    }
    let job = match env!("CARGO_PKG_NAME") {
        "script-engine" => "runtime",
        _ => "intl",
    };
    let status = Command::new("node")
        .args([&format!("{PACKAGE}/build.js"), job, &env::var("OUT_DIR")?])
        .status();
    if !status.is_ok_and(|status| status.success()) {
        return Err(
            "the JavaScript runtime did not bundle: `make setup` installs what it needs".into(),
        );
    }
    Ok(())
}
