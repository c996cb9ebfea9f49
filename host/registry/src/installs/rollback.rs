//! Going back to a version that is kept. It is copied as the newest, so nothing is lost by going back.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use toolbay_model::{Admin, Caller, Code, Error, Install, Result, Slug, boxed};
use toolbay_store::StoredVersion;

use super::{InstallReport, Installs, VersionRequest};
use crate::tenant_code::Authored;

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct RollbackRequest {
    /// The version to copy. When it is left out, that is the one before the version whose content is live.
    pub version: Option<i64>,
}

pub struct KeptVersion {
    pub stored: StoredVersion,
    /// JSON text.
    pub config: String,
    /// What its author wrote, if it has code that was built here.
    pub files: Option<BTreeMap<String, String>>,
}

impl Installs {
    /// Those that are kept, newest first.
    #[boxed]
    pub async fn versions(
        &self,
        caller: &Caller,
        source: &Slug,
        name: &Slug,
    ) -> Result<Vec<StoredVersion>> {
        let install = self.own(caller, source, name).await?;
        Ok(self.store.versions(&install.id).await?)
    }

    /// For an admin of the org whose own install it is.
    #[boxed]
    pub async fn version(&self, install: &Install, number: i64) -> Result<KeptVersion> {
        let versions = self.store.versions(&install.id).await?;
        let not_kept = || not_kept(&install.name, number);
        let stored = numbered(&versions, number).ok_or_else(not_kept)?;
        let earlier = as_of(install, stored);
        let authored = self
            .stored_code(&earlier)
            .await?
            .and_then(|code| code.authored);
        Ok(KeptVersion {
            stored: stored.clone(),
            config: self.store.config(&earlier).await?.ok_or_else(not_kept)?,
            files: authored
                .as_deref()
                .map(Authored::parse)
                .transpose()?
                .map(Authored::into_files),
        })
    }

    /// The copy goes through the gate like any version. Secrets, and whether the install is shared, stay as they are.
    #[boxed]
    pub async fn roll_back(
        &self,
        admin: &Admin,
        source: &Slug,
        name: &Slug,
        request: RollbackRequest,
    ) -> Result<InstallReport> {
        let edit = self.edit(admin, source, name).await?;
        let current = edit.existing()?;
        self.gate.check_may_change(admin, current).await?;
        let versions = self.store.versions(&current.id).await?;
        let target = match request.version {
            Some(number) => numbered(&versions, number).ok_or_else(|| not_kept(name, number))?,
            None => one_step_back(&versions, current.version).ok_or_else(|| {
                Code::Conflict.because(format!("`{name}` has no earlier version to go back to"))
            })?,
        };

        let earlier = as_of(current, target);
        let mut request = self.request_for(&earlier).await?;
        let code = match self
            .package_code(admin, &edit, Some(&earlier), &mut request)
            .await?
        {
            Some(code) => Some(code),
            None => self.stored_code(&earlier).await?,
        };
        let copy = VersionRequest {
            request,
            code,
            restored_from: Some(earlier.version),
            // A plugin's code goes back with its config, and a source's does not.
            migrates: !edit.source.built_in,
        };
        self.gate.write(admin, &edit, copy).await?;
        self.get(admin, source, name).await
    }
}

fn as_of(install: &Install, stored: &StoredVersion) -> Install {
    Install {
        version: stored.version,
        settings: stored.settings.clone(),
        code: stored.code,
        ..install.clone()
    }
}

fn not_kept(name: &Slug, number: i64) -> Error {
    Code::NotFound.because(format!(
        "`{name}` has no version {number}, or it is no longer kept"
    ))
}

fn numbered(versions: &[StoredVersion], number: i64) -> Option<&StoredVersion> {
    versions.iter().find(|stored| stored.version == number)
}

/// A copy stands where its original stood, so each rollback goes further back. `versions` has the newest first.
fn one_step_back(versions: &[StoredVersion], current: i64) -> Option<&StoredVersion> {
    let mut original = current;
    while let Some(copied) = numbered(versions, original).and_then(|stored| stored.restored_from) {
        original = copied;
    }
    versions.iter().find(|stored| stored.version < original)
}
