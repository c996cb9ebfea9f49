//! `toolbay skills add`: a skill from its file or its folder.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use clap::Args;
use serde_json::{Map, Value, json};
use toolbay_registry::MAIN_FILE;

use super::sources::NewInstall;
use crate::client::Client;
use crate::input::read_text;
use crate::output::text;

#[derive(Args)]
pub struct NewSkill {
    /// A SKILL.md, or its folder. It replaces a skill of the same name, as its next version
    path: PathBuf,
    /// In place of the one in its front matter
    #[arg(long)]
    name: Option<String>,
}

impl NewInstall for NewSkill {
    const SOURCE: &str = "skill";

    async fn add(self, client: &Client) -> Result<String> {
        let mut files = Map::new();
        if self.path.is_dir() {
            read_folder(&self.path, "", &mut files)?;
        } else {
            files.insert(MAIN_FILE.to_owned(), read_text(&self.path)?.into());
        }
        let request = json!({ "name": self.name, "files": files });
        let stored = client.post("/skills", &request).await?;
        Ok(text(&stored["skill"]["name"]).to_owned())
    }
}

/// Hidden files and links are left out, as one may lead to what is no part of the skill.
fn read_folder(folder: &Path, prefix: &str, files: &mut Map<String, Value>) -> Result<()> {
    let entries = folder
        .read_dir()
        .with_context(|| format!("cannot read {}", folder.display()))?;
    for entry in entries {
        let entry = entry?;
        let path = entry.path();
        let kind = entry.file_type()?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let name_in_skill = format!("{prefix}{name}");
        if name.starts_with('.') || kind.is_symlink() {
            eprintln!("warning: left out {path:?}");
        } else if kind.is_dir() {
            read_folder(&path, &format!("{name_in_skill}/"), files)?;
        } else if name_in_skill == MAIN_FILE {
            files.insert(name_in_skill, read_text(&path)?.into());
        } else {
            files.insert(name_in_skill, read_exactly(&path)?);
        }
    }
    Ok(())
}

/// Any other file of a skill may be an image or a program, so its bytes are kept as they are.
fn read_exactly(path: &Path) -> Result<Value> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(match String::from_utf8(bytes) {
        Ok(text) => text.into(),
        Err(binary) => json!({ "base64": BASE64_STANDARD.encode(binary.as_bytes()) }),
    })
}
