use std::collections::BTreeMap;

use toolbay_model::{
    Health, Install, InstallId, OrgId, Precedence, SecretName, Slug, ToolName, take_winner, time,
};

use super::{Change, ListingUpdate, Registry, SecretRow, audience, bump, listings, sources};
use crate::Result;
use crate::database::{Statement, Transaction, sql};
use crate::value::{Json, Row, Rows};

/// How far back an install can be rolled.
const VERSIONS_KEPT: i64 = 10;

macro_rules! select_installs {
    ($($more_columns:literal,)? ; $rest:literal) => {
        concat!(
            "SELECT i.id, i.org, s.name, s.rank, s.component, s.built_in, i.name, i.audience, i.version, i.created_at,
                    v.settings, v.code, i.needs, i.status, i.reason, i.failures, i.tool_count, i.listed_at",
            $(", ", $more_columns,)?
            " FROM installs i JOIN sources s ON s.name = i.source
              JOIN install_versions v ON v.install = i.id AND v.version = i.version ",
            $rest
        )
    };
}
pub(super) use select_installs;

pub(super) fn read(row: &mut Row) -> Result<Install> {
    Ok(Install {
        id: row.take()?,
        org: row.take()?,
        source: sources::read(row)?,
        name: row.take()?,
        shared: row.take::<String>()?.is_empty(),
        version: row.take()?,
        created_at_ms: row.take()?,
        settings: row.take_json()?,
        code: row.take()?,
        needs: row.take_json()?,
        health: Health {
            status: row.take()?,
            reason: row.take()?,
            failures: row.take()?,
            tools: row.take()?,
            listed_at_ms: row.take()?,
        },
    })
}

/// Everything that changes at once when an install is made or replaced.
pub struct NewVersion<'a> {
    pub install: &'a Install,
    /// The version that it replaces.
    pub replaces: Option<i64>,
    pub config: &'a str,
    /// The content of `install.code`, unless that is stored already.
    pub code: Option<&'a [u8]>,
    /// What the author submitted, as JSON.
    pub authored: Option<&'a str>,
    pub secrets: &'a BTreeMap<SecretName, SecretRow>,
    pub listing: &'a ListingUpdate,
}

impl Registry {
    /// The org's install of that name or, if `or_shared`, one that another org shares.
    pub async fn install(
        &self,
        org: &OrgId,
        source: &Slug,
        name: &Slug,
        or_shared: bool,
    ) -> Result<Option<Install>> {
        let own = sql!(
            select_installs!(; "WHERE i.org = $1 AND i.source = $2 AND i.name = $3"),
            org,
            source,
            name
        );
        match self.database.lookup(own).await?.read_first(read)? {
            None if or_shared => self.shared_install(source, name).await,
            found => Ok(found),
        }
    }

    pub async fn shared_install(&self, source: &Slug, name: &Slug) -> Result<Option<Install>> {
        let text = select_installs!(; "WHERE i.audience = '' AND i.source = $1 AND i.name = $2 ORDER BY i.created_at");
        self.database
            .lookup(sql!(text, source, name))
            .await?
            .read_first(read)
    }

    pub async fn install_by_id(&self, id: &InstallId) -> Result<Option<Install>> {
        self.database
            .lookup(sql!(select_installs!(; "WHERE i.id = $1"), id))
            .await?
            .read_first(read)
    }

    /// The org's own installs and the shared ones.
    pub async fn installs_offered_to(&self, org: &OrgId) -> Result<Vec<Install>> {
        let statement = sql!(
            select_installs!(; "WHERE i.audience IN ($1, '') ORDER BY i.source, i.name"),
            org
        );
        self.database.scan(statement).await?.read_all(read)
    }

    /// The org's own installs of one source, by name, each with its config.
    pub async fn installs_with_config(
        &self,
        org: &OrgId,
        source: &Slug,
    ) -> Result<Vec<(Install, String)>> {
        let text =
            select_installs!("v.config", ; "WHERE i.org = $1 AND i.source = $2 ORDER BY i.name");
        self.database
            .scan(sql!(text, org, source))
            .await?
            .read_all(|row| Ok((read(row)?, row.take()?)))
    }

    pub async fn config(&self, install: &Install) -> Result<Option<String>> {
        let statement = sql!(
            "SELECT config FROM install_versions WHERE install = $1 AND version = $2",
            install.id,
            install.version
        );
        self.database.scan(statement).await?.read_first(Row::take)
    }

    pub async fn authored(&self, install: &Install) -> Result<Option<String>> {
        let statement = sql!(
            "SELECT authored FROM install_versions WHERE install = $1 AND version = $2",
            install.id,
            install.version
        );
        Ok(self
            .database
            .scan(statement)
            .await?
            .read_first(Row::take)?
            .flatten())
    }

    /// The install as it was one version ago.
    pub async fn previous_version(&self, install: &Install) -> Result<Option<Install>> {
        let statement = sql!(
            "SELECT version, settings, code FROM install_versions WHERE install = $1 AND version < $2
             ORDER BY version DESC LIMIT 1",
            install.id,
            install.version,
        );
        self.database.lookup(statement).await?.read_first(|row| {
            Ok(Install {
                version: row.take()?,
                settings: row.take_json()?,
                code: row.take()?,
                ..install.clone()
            })
        })
    }

    /// Gives the references of the secrets that this drops. Gives `None`, and writes nothing, when
    /// someone else has changed the install since `replaces` was read.
    pub async fn save_install(&self, new: NewVersion<'_>) -> Result<Option<Vec<String>>> {
        let install = new.install;
        let mut transaction = self.database.begin().await?;
        let current = sql!(
            "SELECT id, version, audience FROM installs WHERE org = $1 AND source = $2 AND name = $3",
            install.org,
            install.source.name,
            install.name,
        );
        let current: Option<(InstallId, i64, String)> = transaction
            .run(vec![current])
            .await?
            .read_first(|row| Ok((row.take()?, row.take()?, row.take()?)))?;
        if current.as_ref().map(|(id, version, _)| (id, *version))
            != new.replaces.map(|version| (&install.id, version))
        {
            return Ok(None);
        }
        let mut dropped = take_secrets(&mut *transaction, &install.id).await?;
        dropped.retain(|reference| {
            new.secrets
                .values()
                .all(|kept| kept.reference != *reference)
        });

        let mut statements = write_version(&new);
        statements.extend(
            new.secrets
                .iter()
                .map(|(name, secret)| secret.insert(&install.id, name)),
        );
        statements.extend(listings::apply(install, new.listing));
        statements.extend(current.map(|(.., old_audience)| bump(&old_audience, Change::Listing)));
        statements.push(bump(audience(install), Change::Listing));
        self.commit(transaction, statements).await?;
        Ok(Some(dropped))
    }

    /// Also switches off the names that it had won, and those under its `prefix` that nothing offers any
    /// more. Gives the references of its secrets.
    pub async fn delete_install(
        &self,
        install: &Install,
        prefix: Option<&str>,
    ) -> Result<Vec<String>> {
        let mut transaction = self.database.begin().await?;
        let mut statements = deactivate_won_names(&mut *transaction, install).await?;
        statements.extend(prefix.map(|prefix| {
            sql!(
                "DELETE FROM activations WHERE $1 IN (org, '') AND SUBSTR(name, 1, LENGTH($2)) = $2
                   AND NOT EXISTS (SELECT 1 FROM tools t WHERE t.name = activations.name AND t.audience IN (activations.org, ''))",
                audience(install),
                prefix,
            )
        }));
        let mut dropped = take_secrets(&mut *transaction, &install.id).await?;
        let credentials = sql!(
            "DELETE FROM credentials WHERE install = $1 RETURNING reference",
            install.id
        );
        dropped.extend(
            transaction
                .run(vec![credentials])
                .await?
                .read_all(Row::take::<String>)?,
        );
        statements.extend([
            sql!("DELETE FROM installs WHERE id = $1", install.id),
            sql!("DELETE FROM guest_state WHERE install = $1", install.id),
            sources::drop_unused_blobs(),
            bump(audience(install), Change::Listing),
        ]);
        self.commit(transaction, statements).await?;
        Ok(dropped)
    }
}

fn write_version(new: &NewVersion) -> Vec<Statement> {
    let install = new.install;
    let mut statements = vec![
        sql!(
            "INSERT INTO installs (id, org, source, name, audience, version, created_at, needs, status, failures, tool_count, withheld)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, 'ok', 0, 0, '[]')
             ON CONFLICT (id) DO UPDATE SET audience = $5, version = $6, needs = $8",
            install.id,
            install.org,
            install.source.name,
            install.name,
            audience(install),
            install.version,
            install.created_at_ms,
            Json(&install.needs),
        ),
        sql!("UPDATE tools SET audience = $2 WHERE install = $1 AND audience <> $2", install.id, audience(install)),
        // After a rollback, the versions above the current one make way.
        sql!(
            "DELETE FROM install_versions WHERE install = $1 AND (version >= $2 OR version <= $2 - $3)",
            install.id,
            install.version,
            VERSIONS_KEPT,
        ),
        sql!(
            "INSERT INTO install_versions (install, version, created_at, code, settings, config, authored)
             VALUES ($1, $2, $3, $4, $5, $6, $7)",
            install.id,
            install.version,
            time::now_ms(),
            install.code,
            Json(&install.settings),
            new.config,
            new.authored,
        ),
    ];
    if let Some(digest) = install.code {
        statements.extend(new.code.map(|content| sources::add_blob(digest, content)));
        statements.push(sources::drop_unused_blobs());
    }
    statements
}

async fn take_secrets(
    transaction: &mut dyn Transaction,
    install: &InstallId,
) -> Result<Vec<String>> {
    transaction
        .run(vec![sql!(
            "DELETE FROM secrets WHERE install = $1 RETURNING reference",
            install
        )])
        .await?
        .read_all(Row::take)
}

async fn deactivate_won_names(
    transaction: &mut dyn Transaction,
    install: &Install,
) -> Result<Vec<Statement>> {
    let claims = sql!(
        "SELECT DISTINCT a.org, a.name, s.rank, i.audience, i.created_at, i.id
         FROM tools own
         JOIN activations a ON a.name = own.name AND own.audience IN (a.org, '')
         JOIN tools t ON t.name = a.name AND t.audience IN (a.org, '')
         JOIN installs i ON i.id = t.install JOIN sources s ON s.name = i.source
         WHERE own.install = $1",
        install.id,
    );
    let mut by_name: BTreeMap<(OrgId, ToolName), Vec<(Precedence, InstallId)>> = BTreeMap::new();
    for mut row in transaction.run(vec![claims]).await? {
        let key = (row.take()?, row.take()?);
        let (rank, shared, created_at_ms) =
            (row.take()?, row.take::<String>()?.is_empty(), row.take()?);
        let id: InstallId = row.take()?;
        by_name
            .entry(key)
            .or_default()
            .push((Precedence::new(rank, shared, created_at_ms, id.clone()), id));
    }
    let won = by_name.into_iter().filter_map(|((org, name), mut claims)| {
        let (_, winner) = take_winner(&mut claims, |(precedence, _)| precedence.clone())?;
        (winner == install.id).then(|| {
            sql!(
                "DELETE FROM activations WHERE org = $1 AND name = $2",
                org,
                name
            )
        })
    });
    Ok(won.collect())
}
