//! The two keys that the first start makes, unless a setting gives them.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use toolbay_auth::{MasterKey, NewKey};
use toolbay_model::Secret;

use crate::files::read_text_file;
use crate::settings::Settings;

pub const ADMIN_KEY_FILE: &str = "admin.key";
const MASTER_KEY_FILE: &str = "master.key";

pub fn admin_key(settings: &Settings) -> Result<Secret> {
    match settings.admin_key() {
        Some(key) => Ok(key),
        None => read_or_create(
            &settings.store.data.join(ADMIN_KEY_FILE),
            NewKey::generate_text,
        ),
    }
}

pub fn master_key(settings: &Settings) -> Result<MasterKey> {
    let text = match settings.secrets.master_key() {
        Some(key) => key,
        None => read_or_create(
            &settings.store.data.join(MASTER_KEY_FILE),
            MasterKey::generate,
        )?,
    };
    Ok(MasterKey::parse(&text)?)
}

fn read_or_create(path: &Path, generate: fn() -> Secret) -> Result<Secret> {
    if !path.exists() {
        create(path, &generate()).with_context(|| format!("cannot write {}", path.display()))?;
    }
    let text = Secret::from(read_text_file(path)?);
    let key = text.expose().trim();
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
