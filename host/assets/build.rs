//! Builds the providers, the bundler for plugins and the web console into `OUT_DIR`.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use sha2::{Digest, Sha256};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const TARGET: &str = "wasm32-wasip2";
const PROVIDERS: [&str; 8] = [
    "agent",
    "graphql",
    "mcp",
    "openapi",
    "redact",
    "script",
    "script-intl",
    "skill",
];

fn main() -> Result<()> {
    let package = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    let root = package.join("../..");
    let output = PathBuf::from(env::var("OUT_DIR")?);
    build_console(&package.join("console"), &output)?;
    // The script provider needs the npm packages that this step installs.
    build_bundler(&root.join("guest-sdk/typescript"), &output)?;
    build_providers(&root, &output)
}

fn build_console(folder: &Path, output: &Path) -> Result<()> {
    for input in ["src", "package-lock.json", "tsconfig.json"] {
        watch(&folder.join(input));
    }
    install_npm_packages(folder)?;
    run(Command::new("npx")
        .args(["--no", "--", "esbuild", "src/main.tsx"])
        .args(["--bundle", "--minify", "--format=esm", "--target=es2023"])
        .arg(format!("--outfile={}", output.join("console.js").display()))
        .current_dir(folder))
}

fn build_bundler(folder: &Path, output: &Path) -> Result<()> {
    for input in [
        "build.js",
        "bundler",
        "locale-data",
        "node",
        "package-lock.json",
        "runtime",
        "sdk",
    ] {
        watch(&folder.join(input));
    }
    install_npm_packages(folder)?;
    run(Command::new("node")
        .arg(folder.join("build.js"))
        .arg("bundler")
        .arg(output.join("bundler.mjs")))
}

fn build_providers(root: &Path, output: &Path) -> Result<()> {
    // `output` is <target>/<profile>/build/<crate>/out.
    let target_folder = output
        .ancestors()
        .nth(4)
        .ok_or("OUT_DIR is not inside a target folder")?
        .join("guests");

    // `PROFILE` would not tell `release` from a profile that inherits from it.
    let profile = match env::var("OPT_LEVEL")?.as_str() {
        "3" => "release",
        _ => "quick",
    };
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.current_dir(root.join("providers"));
    cargo.args([
        "build",
        "--profile",
        profile,
        "--locked",
        "--target",
        TARGET,
    ]);
    cargo.arg("--target-dir").arg(&target_folder);
    for provider in PROVIDERS {
        cargo.arg("--package").arg(format!("provider-{provider}"));
    }
    // These are meant for the host's build.
    cargo.env_remove("CARGO_ENCODED_RUSTFLAGS");
    cargo.env_remove("RUSTC_WORKSPACE_WRAPPER");
    cargo.env_remove("CLIPPY_ARGS");
    run(&mut cargo)?;

    for input in [
        ".cargo/config.toml",
        "providers/Cargo.lock",
        "providers/Cargo.toml",
        "providers/script/toolchain",
    ] {
        watch(&root.join(input));
    }
    let built = target_folder.join(TARGET).join(profile);
    for provider in PROVIDERS {
        let component = built.join(format!("provider_{}.wasm", provider.replace('-', "_")));
        let content = fs::read(&component)?;
        fs::write(
            output.join(format!("{provider}.sha256")),
            hex::encode(Sha256::digest(&content)),
        )?;
        fs::write(output.join(format!("{provider}.wasm")), content)?;
        for source in sources_of(&component)? {
            if !source.starts_with(&target_folder) {
                watch_with_manifest(&source);
            }
        }
    }
    Ok(())
}

/// The files that went into `artifact`. Cargo lists them beside it, as a rule of a Makefile.
fn sources_of(artifact: &Path) -> Result<Vec<PathBuf>> {
    let rule = fs::read_to_string(artifact.with_extension("d"))?;
    let (_, sources) = rule.split_once(": ").ok_or("cargo listed no sources")?;
    // A space inside a path is escaped.
    let sources = sources.trim_end().replace("\\ ", "\0");
    Ok(sources
        .split(' ')
        .map(|source| source.replace('\0', " ").into())
        .collect())
}

/// Cargo's list leaves manifests out, so each library's is found from its `src/lib.rs`.
fn watch_with_manifest(source: &Path) {
    watch(source);
    if source.ends_with("src/lib.rs")
        && let Some(package) = source.ancestors().nth(2)
    {
        watch(&package.join("Cargo.toml"));
    }
}

fn watch(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}

/// `cargo install` comes with no `make setup` before it.
fn install_npm_packages(folder: &Path) -> Result<()> {
    if folder.join("node_modules").exists() {
        return Ok(());
    }
    run(Command::new("npm")
        .args(["ci", "--no-audit", "--no-fund"])
        .current_dir(folder))
}

fn run(command: &mut Command) -> Result<()> {
    if command.status().is_ok_and(|status| status.success()) {
        return Ok(());
    }
    let program = command.get_program().display();
    Err(format!(
        "{program} failed: the build needs Node 20, clang and `rustup target add {TARGET}`"
    )
    .into())
}
