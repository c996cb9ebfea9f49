//! An install's versions. Their numbers only grow, and what a number stands for never changes.

use std::collections::BTreeMap;

use toolbay_model::quota::Quota;
use toolbay_model::{
    Digest, Install, InstallId, InstallSettings, ProjectId, SecretName, boxed, time,
};

use super::code::{self, NewCode};
use super::names::{self, WonNames};
use super::{
    Change, InstallStore, ListingChange, ListingUpdate, SecretRow, installs, listings, quotas,
    sources,
};
use crate::database::{Audience, Statement, Transaction, sql};
use crate::value::{Json, Row, Rows};
use crate::{Refusal, Result, migration};

/// This many written versions are kept, and as many that a rollback made, so going back never pushes out the way back.
const VERSIONS_KEPT: i64 = 10;

#[derive(Debug, Clone)]
pub struct StoredVersion {
    pub version: i64,
    pub created_at_ms: i64,
    /// The version that a rollback copied to make this one.
    pub restored_from: Option<i64>,
    pub settings: InstallSettings,
    pub code: Option<Digest>,
}

/// What an author submitted for a version.
pub struct VersionContent {
    /// JSON text, when the code was built from source text.
    pub authored: Option<String>,
}

/// Everything that changes at once when an install is made or replaced.
pub struct NewVersion {
    pub install: Install,
    /// The install as it was read before this change.
    pub replaces: Option<Install>,
    pub restored_from: Option<i64>,
    pub config: String,
    /// The content of `install.code`, unless that is stored already.
    pub code: Option<Vec<u8>>,
    /// The size of that code once it is compiled.
    pub compiled_bytes: usize,
    /// What the author submitted, as JSON.
    pub authored: Option<String>,
    pub secrets: BTreeMap<SecretName, SecretRow>,
    pub listing: ListingUpdate,
    /// The project that the admin's key is bound to.
    pub only_project: Option<ProjectId>,
}

impl NewVersion {
    /// Each version has a copy of the config. An org that is over its quota can still roll back, or replace a
    /// secret, where that copy is small.
    pub(super) fn adds_content(&self) -> bool {
        const SMALL_COPY_BYTES: usize = 64 * 1024;

        let content = &self.install.settings.content;
        let is_copy = self.restored_from.is_some()
            || self
                .replaces
                .as_ref()
                .is_some_and(|old| old.settings.content == *content);
        !is_copy
            || self.config.len() + self.authored.as_ref().map_or(0, String::len) > SMALL_COPY_BYTES
    }
}

impl InstallStore {
    /// Newest first.
    #[boxed]
    pub async fn versions(&self, install: &InstallId) -> Result<Vec<StoredVersion>> {
        let statement = sql!(
            "SELECT version, created_at, restored_from, settings, code FROM install_versions
             WHERE install = $1 ORDER BY version DESC",
            install,
        );
        self.store.database.scan(statement).await?.read_all(|row| {
            Ok(StoredVersion {
                version: row.take()?,
                created_at_ms: row.take()?,
                restored_from: row.take()?,
                settings: row.take_json()?,
                code: row.take()?,
            })
        })
    }

    /// `None` once the install has been deleted, as for `content`.
    #[boxed]
    pub async fn config(&self, install: &Install) -> Result<Option<String>> {
        let text = "SELECT config FROM install_versions WHERE install = $1 AND version = $2";
        self.store
            .database
            .scan(sql!(text, install.id, install.version))
            .await?
            .read_first(Row::take)
    }

    #[boxed]
    pub async fn content(&self, install: &Install) -> Result<Option<VersionContent>> {
        let text = "SELECT authored FROM install_versions WHERE install = $1 AND version = $2";
        let rows = self
            .store
            .database
            .scan(sql!(text, install.id, install.version))
            .await?;
        rows.read_first(|row| {
            Ok(VersionContent {
                authored: row.take()?,
            })
        })
    }

    /// Gives the references of the secrets that this drops.
    #[boxed]
    pub async fn save_version(&self, new: &NewVersion) -> Result<Vec<String>> {
        let install = &new.install;
        let was_shared = new.replaces.as_ref().is_some_and(|old| old.shared);
        let audience = if was_shared {
            Audience::Everyone
        } else {
            Audience::of(install)
        };
        let mut quotas = quotas::OF_AN_INSTALL.to_vec();
        quotas.retain(|quota| *quota != Quota::CodeBytes || new.adds_content());
        let before = self.store.use_before(&install.org, &quotas).await?;
        let mut transaction = self.store.database.begin(audience).await?;
        let dropped = save(&mut *transaction, new).await?;
        self.store.check_quotas(&mut *transaction, &before).await?;
        self.store
            .commit(transaction, Vec::new(), audience, Change::Listing)
            .await?;
        Ok(dropped)
    }
}

pub(super) async fn save(
    transaction: &mut dyn Transaction,
    new: &NewVersion,
) -> Result<Vec<String>> {
    let install = &new.install;
    let only_project = new.only_project.as_ref();
    check_nothing_changed(transaction, new).await?;
    if let Some(old) = &new.replaces {
        names::check_only_project(transaction, old, only_project).await?;
    }
    if let ListingChange::Replace(listing) = &new.listing.tools {
        migration::carry_pins(transaction, install, &listing.tools).await?;
    }
    let won_before = WonNames::read(transaction, &install.id).await?;

    let mut dropped = installs::delete_secrets(transaction, &install.id).await?;
    dropped.retain(|reference| {
        new.secrets
            .values()
            .all(|kept| kept.reference != *reference)
    });
    let mut statements = write_version(new);
    statements.extend(
        new.secrets
            .iter()
            .map(|(name, secret)| insert_secret(&install.id, name, secret)),
    );
    statements.extend(listings::apply(install, &new.listing));
    transaction.run(statements).await?;
    migration::complete_pins(transaction, install.id.as_str()).await?;

    names::check_only_project(transaction, install, only_project).await?;
    let won = WonNames::read(transaction, &install.id).await?;
    won.check_takes_none_from_an_equal(&won_before, install.source.rank)?;
    transaction.run(won.after_write(&won_before)).await?;

    if let Some(digest) = install.code {
        let code = new
            .code
            .as_deref()
            .map(|content| NewCode { digest, content });
        code::update(transaction, code).await?;
    }
    transaction.query(count_code(new)).await?;
    Ok(dropped)
}

/// A secret counts as the most that one can be, as it may be kept outside the store.
fn count_code(new: &NewVersion) -> Statement {
    sql!(
        "UPDATE installs SET compiled_bytes = $2, code_bytes =
             (SELECT COALESCE(SUM(OCTET_LENGTH(config) + OCTET_LENGTH(settings) + COALESCE(OCTET_LENGTH(authored), 0)), 0)
              FROM install_versions WHERE install = $1)
           + (SELECT COALESCE(SUM(OCTET_LENGTH(content)), 0)
              FROM blobs WHERE digest IN (SELECT code FROM install_versions WHERE install = $1))
           + (SELECT 8192 * COUNT(*) FROM secrets WHERE install = $1)
         WHERE id = $1",
        new.install.id,
        new.compiled_bytes,
    )
}

/// The new version was checked against the source and the install as they were then.
async fn check_nothing_changed(transaction: &mut dyn Transaction, new: &NewVersion) -> Result<()> {
    let Install {
        org, source, name, ..
    } = &new.install;
    match transaction
        .query(sources::select(&source.name, Some(org)))
        .await?
        .read_first(sources::read)?
    {
        None => return Err(Refusal::SourceGone(source.name.clone()).into()),
        Some(mounted) if mounted != *source => {
            return Err(Refusal::Changed(source.name.clone()).into());
        }
        Some(_) => {}
    }
    if let Some(old) = &new.replaces {
        return installs::check_unchanged(transaction, old).await;
    }
    let taken = sql!(
        "SELECT 1 FROM installs WHERE org = $1 AND source = $2 AND name = $3",
        org,
        source.name,
        name
    );
    if !transaction.query(taken).await?.is_empty() {
        return Err(Refusal::Changed(name.clone()).into());
    }
    Ok(())
}

fn write_version(new: &NewVersion) -> Vec<Statement> {
    let install = &new.install;
    vec![
        sql!(
            "INSERT INTO installs (id, org, source, name, audience, version, created_at, needs, status, failures, tool_count, withheld)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, 'ok', 0, 0, '[]')
             ON CONFLICT (id) DO UPDATE SET audience = $5, version = $6, needs = $8",
            install.id,
            install.org,
            install.source.name,
            install.name,
            Audience::of(install),
            install.version,
            install.created_at_ms,
            Json(&install.needs),
        ),
        sql!(
            "UPDATE tools SET audience = $2 WHERE install = $1 AND audience <> $2",
            install.id,
            Audience::of(install)
        ),
        sql!(
            "INSERT INTO install_versions (install, version, created_at, code, settings, config, authored, restored_from)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
            install.id,
            install.version,
            time::now_ms(),
            install.code,
            Json(&install.settings),
            new.config,
            new.authored,
            new.restored_from,
        ),
        drop_old_versions(&install.id, "restored_from IS NULL"),
        drop_old_versions(&install.id, "restored_from IS NOT NULL"),
    ]
}

fn drop_old_versions(install: &InstallId, kind: &str) -> Statement {
    let text = format!("DELETE FROM install_versions WHERE install = $1 AND {kind} AND version NOT IN
         (SELECT version FROM install_versions WHERE install = $1 AND {kind} ORDER BY version DESC LIMIT $2)");
    sql!(text, install, VERSIONS_KEPT)
}

fn insert_secret(install: &InstallId, name: &SecretName, secret: &SecretRow) -> Statement {
    sql!(
        "INSERT INTO secrets (install, name, reference, origins) VALUES ($1, $2, $3, $4)",
        install,
        name,
        secret.reference,
        Json(&secret.origins),
    )
}
