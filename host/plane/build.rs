//! Builds what is embedded in the binary: the built-in providers, and the bundler for plugins.

use std::env;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;

const TARGET: &str = "wasm32-wasip2";
const PROVIDERS: [&str; 5] = [
    "provider-agent",
    "provider-mcp",
    "provider-openapi",
    "provider-script",
    "provider-skill",
];
const WATCHED: [&str; 8] = [
    "providers",
    "wit",
    "guest-sdk/rust",
    "guest-sdk/typescript/build.js",
    "guest-sdk/typescript/bundler",
    "guest-sdk/typescript/package-lock.json",
    "guest-sdk/typescript/runtime",
    "guest-sdk/typescript/sdk",
];

fn main() -> Result<(), Box<dyn Error>> {
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../..");
    for watched in WATCHED {
        println!("cargo::rerun-if-changed={}", root.join(watched).display());
    }
    // OUT_DIR is <target>/<profile>/build/<crate>/out. Every profile shares one build of the guests.
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let guests = out
        .ancestors()
        .nth(4)
        .ok_or("OUT_DIR is not inside a target folder")?
        .join("guests");

    // `cargo install` comes with no `make setup` before it.
    let typescript = root.join("guest-sdk/typescript");
    if !typescript.join("node_modules").exists() {
        run(Command::new("npm")
            .args(["ci", "--no-audit", "--no-fund"])
            .current_dir(typescript))?;
    }
    run(Command::new("node")
        .arg(root.join("guest-sdk/typescript/build.js"))
        .arg("bundler")
        .arg(out.join("bundler.mjs")))?;

    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.current_dir(root.join("providers"));
    cargo
        .args([
            "build",
            "--release",
            "--locked",
            "--target",
            TARGET,
            "--target-dir",
        ])
        .arg(&guests);
    cargo.args(
        PROVIDERS
            .iter()
            .flat_map(|provider| ["--package", provider]),
    );
    // These are meant for the host's build.
    run(cargo
        .env_remove("CARGO_ENCODED_RUSTFLAGS")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .env_remove("CLIPPY_ARGS"))?;
    println!(
        "cargo::rustc-env=TOOLBAY_PROVIDERS={}",
        guests.join(TARGET).join("release").display()
    );
    Ok(())
}

fn run(command: &mut Command) -> Result<(), String> {
    if command.status().is_ok_and(|status| status.success()) {
        return Ok(());
    }
    Err(format!(
        "{} failed: the build needs Node 20, clang and `rustup target add {TARGET}`",
        command.get_program().display()
    ))
}
