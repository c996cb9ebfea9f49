//! The build script of `engine`, `plain` and `intl`. It bundles the JavaScript that they embed.

use std::env;
use std::error::Error;
use std::process::Command;

const PACKAGE: &str = "../../../guest-sdk/typescript";

fn main() -> Result<(), Box<dyn Error>> {
    for watched in ["runtime", "locale-data", "build.js", "package-lock.json"] {
        println!("cargo::rerun-if-changed={PACKAGE}/{watched}");
    }
    // For any other target, these crates are empty.
    if env::var("CARGO_CFG_TARGET_ARCH")? != "wasm32" {
        return Ok(());
    }
    match env!("CARGO_PKG_NAME") {
        "script-engine" => bundle("runtime")?,
        "provider-script" => export_stack_pointer(),
        _ => {
            bundle("intl")?;
            export_stack_pointer();
        }
    }
    Ok(())
}

/// To take a snapshot, the host compiles a copy of the engine that exports this global. Unless the snapshot exports
/// it too, Cranelift takes each function that uses the stack for another, and compiles it again in every build.
fn export_stack_pointer() {
    println!("cargo::rustc-link-arg=--export=__stack_pointer");
}

fn bundle(job: &str) -> Result<(), Box<dyn Error>> {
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
