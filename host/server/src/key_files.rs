//! The two keys that the first start makes, unless a setting gives them.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use toolbay_auth::{KmsSettings, MasterKey, NewKey, Vault};
use toolbay_model::Secret;

use crate::files::read_text_file;
use crate::settings::{MasterKeySettings, Settings};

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

/// The master keys that the settings and the data folder give.
pub struct MasterKeys {
    file: PathBuf,
    current: Option<MasterKey>,
    previous: Option<MasterKey>,
    accepts_loss: bool,
}

impl MasterKeys {
    pub fn find(settings: &MasterKeySettings, data_folder: &Path) -> Result<Self> {
        let file = data_folder.join(MASTER_KEY_FILE);
        let current = match settings.given()? {
            None if file.exists() => Some(read_master_key(&file)?),
            given => given,
        };
        Ok(Self {
            file,
            current,
            previous: settings.previous()?,
            accepts_loss: settings.discard_unreadable_secrets,
        })
    }

    pub fn are_absent(&self) -> bool {
        self.current.is_none() && self.previous.is_none()
    }

    /// Whether a host with these would start on stores that need the key of that id.
    pub fn serve(&self, needed_id: &str) -> bool {
        self.accepts_loss
            || self
                .current
                .iter()
                .chain(&self.previous)
                .any(|key| key.id == needed_id)
    }

    pub(crate) fn check_serve(&self, needed_id: &str) -> Result<()> {
        let fault = match self.current {
            None => format!("{} is missing", self.file.display()),
            Some(_) => format!(
                "{} or TOOLBAY_MASTER_KEY is another master key",
                self.file.display()
            ),
        };
        ensure!(
            self.serve(needed_id),
            "{fault}, and the stores need the one whose id is {}: put it there or, to change it, give it as \
             TOOLBAY_PREVIOUS_MASTER_KEY. If it is lost, start once with --discard-unreadable-secrets",
            MasterKey::short_id(needed_id)
        );
        Ok(())
    }

    /// Makes a key only where one is due: for new stores, for a rotation, or once the old one is given up.
    pub(crate) fn for_stores(
        self,
        needed_id: Option<&str>,
        vault: Option<Vault>,
    ) -> Result<KmsSettings> {
        if let Some(needed_id) = needed_id {
            self.check_serve(needed_id)?;
        }
        let master_key = match self.current {
            Some(key) => key,
            None => MasterKey::parse(&read_or_create(&self.file, MasterKey::generate)?)?,
        };
        tracing::info!(
            id = MasterKey::short_id(&master_key.id),
            "using the master key"
        );
        Ok(KmsSettings {
            master_key,
            previous_key: self.previous,
            vault,
            accepts_loss: self.accepts_loss,
        })
    }
}

fn read_master_key(file: &Path) -> Result<MasterKey> {
    let text = Secret::from(read_text_file(file)?);
    MasterKey::parse(&text)
        .with_context(|| format!("{} is empty or damaged: restore it", file.display()))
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
