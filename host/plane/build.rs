//! Builds the built-in providers for wasm32-wasip2, to be embedded in the binary.

use std::env;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;

const TARGET: &str = "wasm32-wasip2";
const PROVIDERS: [&str; 2] = ["provider-mcp", "provider-skill"];

fn main() -> Result<(), Box<dyn Error>> {
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../..");
    for watched in ["providers", "guest-sdk/rust", "wit"] {
        println!("cargo::rerun-if-changed={}", root.join(watched).display());
    }
    // OUT_DIR is <target>/<profile>/build/<crate>/out. Every profile shares one build of the guests.
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let guests = out.ancestors().nth(4).ok_or("OUT_DIR is not inside a target folder")?.join("guests");

    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.current_dir(root.join("providers"));
    cargo.args(["build", "--release", "--locked", "--target", TARGET, "--target-dir"]).arg(&guests);
    cargo.args(PROVIDERS.iter().flat_map(|provider| ["--package", provider]));
    // These are meant for the host's build.
    cargo.env_remove("CARGO_ENCODED_RUSTFLAGS").env_remove("RUSTC_WORKSPACE_WRAPPER").env_remove("CLIPPY_ARGS");
    if !cargo.status()?.success() {
        return Err("the providers did not build: `make setup` installs what they need".into());
    }
    println!("cargo::rustc-env=TOOLBAY_PROVIDERS={}", guests.join(TARGET).join("release").display());
    Ok(())
}
