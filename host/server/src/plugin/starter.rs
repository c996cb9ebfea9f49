//! `plugin new`. The SDK is copied into the folder, so it matches this binary and needs no registry.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use include_dir::{Dir, include_dir};
use toolbay_model::Slug;

macro_rules! sdk_file {
    ($path:literal) => {
        include_str!(concat!("../../../../guest-sdk/", $path))
    };
}

static RUST_SDK: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../guest-sdk/rust/src");

#[derive(Args)]
pub struct Options {
    /// The folder to make. Its name is the plugin's
    folder: PathBuf,
    #[arg(long, value_enum, default_value = "ts")]
    lang: Language,
}

#[derive(Clone, Copy, ValueEnum)]
enum Language {
    Ts,
    Rust,
}

pub fn write(Options { folder, lang }: &Options) -> Result<()> {
    let whole = std::path::absolute(folder)?;
    let name = Slug::parse(&whole.file_name().unwrap_or_default().to_string_lossy())?;
    let is_free = fs::read_dir(folder).map_or(true, |mut entries| entries.next().is_none());
    ensure!(
        is_free,
        "{} is not empty: choose another folder",
        folder.display()
    );

    let named = |template: &str| template.replace("{name}", name.as_str());
    let put = |path: &str, content: &str| put(&folder.join(path), content);
    put("toolbay.toml", &named(sdk_file!("starters/toolbay.toml")))?;
    match lang {
        Language::Ts => {
            put(".gitignore", "node_modules\n")?;
            put(
                "package.json",
                &named(sdk_file!("starters/package.json.in")),
            )?;
            put("tsconfig.json", sdk_file!("starters/tsconfig.json.in"))?;
            put("index.ts", crate::example::SOURCE)?;
            put(
                "toolbay-sdk/toolbay.ts",
                sdk_file!("typescript/sdk/toolbay.ts"),
            )?;
        }
        Language::Rust => {
            put(".gitignore", "target\n")?;
            put("Cargo.toml", &named(sdk_file!("starters/Cargo.toml.in")))?;
            put("src/lib.rs", sdk_file!("examples/plugin-rust/src/lib.rs"))?;
            let own_lines = sdk_file!("rust/Cargo.toml")
                .split_inclusive('\n')
                .filter(|line| !line.starts_with("workspace ="));
            put("toolbay-sdk/Cargo.toml", &own_lines.collect::<String>())?;
            put(
                "toolbay-sdk/wit/provider.wit",
                sdk_file!("../wit/provider.wit"),
            )?;
            let sources = folder.join("toolbay-sdk/src");
            fs::create_dir_all(&sources)
                .and_then(|()| RUST_SDK.extract(&sources))
                .with_context(|| format!("cannot write {}", sources.display()))?;
        }
    }
    println!(
        "Made the plugin `{name}` in {}. In that folder:\n",
        folder.display()
    );
    println!("  toolbay plugin dev     runs it here; then type: greet {{\"name\": \"world\"}}");
    println!("  toolbay plugin push    sends it to the host that TOOLBAY_URL and TOOLBAY_KEY name");
    Ok(())
}

fn put(path: &Path, content: &str) -> Result<()> {
    let write = || {
        fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| fs::write(path, content))
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
