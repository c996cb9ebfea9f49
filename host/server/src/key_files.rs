//! The two keys that the first start makes, unless a setting gives them.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use toolbay_model::Secret;

pub fn given(setting: Option<&str>) -> Option<Secret> {
    setting
        .map(str::trim)
        .filter(|key| !key.is_empty())
        .map(|key| key.to_owned().into())
}

pub fn read_or_create(path: &Path, generate: fn() -> Secret) -> Result<Secret> {
    if !path.exists() {
        create(path, &generate()).with_context(|| format!("cannot write {}", path.display()))?;
    }
    let text = Secret::from(
        std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?,
    );
    let key = text.expose().trim_start_matches('\u{feff}').trim();
    ensure!(
        !key.is_empty(),
        "{} is empty: restore it, or delete it to have a new key made",
        path.display()
    );
    Ok(key.to_owned().into())
}

/// Mode 0600 from the start, and on the disk before anything is sealed with it.
fn create(path: &Path, key: &Secret) -> Result<()> {
    let folder = path.parent().context("it has no folder")?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(file, "{}", key.expose())?;
    file.as_file().sync_all()?;
    file.persist_noclobber(path)?;
    Ok(std::fs::File::open(folder)?.sync_all()?)
}
