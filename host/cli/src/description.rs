//! Reads an API description from the disk, with the files that it refers to.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;
use toolbay_document::bundle::bundle;
use url::Url;

use crate::input::read_text;

const ROOT_STEMS: [&str; 2] = ["openapi", "swagger"];
const ROOT_ENDINGS: [&str; 3] = ["yaml", "yml", "json"];

/// `path` is its first file, or the folder that has it. One that is whole by itself stays the text that it is.
pub fn read(path: &Path) -> Result<Value> {
    let file = root_file(path)?;
    let text = read_text(&file)?;
    // The host says what is wrong with it.
    let Ok(mut root) = toolbay_document::parse(&text) else {
        return Ok(text.into());
    };
    // A description that somebody else wrote must not be able to send the host any file of this machine.
    let file = file.canonicalize()?;
    let folders = [
        file.with_file_name(""),
        std::env::current_dir()?.canonicalize()?,
    ];
    let url = Url::from_file_path(&file).map_err(|()| anyhow!("{} has no URL", file.display()))?;
    let added = bundle(&mut root, &url, |part| read_part(part, &folders))?;
    Ok(if added == 0 { text.into() } else { root })
}

fn root_file(path: &Path) -> Result<PathBuf> {
    if !path.is_dir() {
        return Ok(path.to_owned());
    }
    let mut names = ROOT_STEMS
        .into_iter()
        .flat_map(|stem| ROOT_ENDINGS.map(|ending| path.join(format!("{stem}.{ending}"))));
    names.find(|file| file.exists()).with_context(|| {
        format!(
            "{} has no openapi.yaml or the like: name the description's first file",
            path.display()
        )
    })
}

fn read_part(url: &Url, folders: &[PathBuf]) -> Result<Option<Value>> {
    let Some(path) = url.to_file_path().ok().filter(|_| url.scheme() == "file") else {
        return Ok(None);
    };
    let Ok(path) = path.canonicalize() else {
        eprintln!(
            "warning: the description refers to {}, which is not there",
            path.display()
        );
        return Ok(None);
    };
    let is_plainly_in = |folder: &PathBuf| {
        path.strip_prefix(folder).is_ok_and(|inner| {
            inner
                .iter()
                .all(|name| !name.to_string_lossy().starts_with('.'))
        })
    };
    ensure!(
        folders.iter().any(is_plainly_in),
        "the description refers to {}, which is hidden, or outside both its folder and this one: run the command from a folder that holds all its files",
        path.display()
    );
    let part = toolbay_document::parse(&read_text(&path)?)
        .map_err(|fault| anyhow!("{} {fault}", path.display()))?;
    Ok(Some(part))
}
