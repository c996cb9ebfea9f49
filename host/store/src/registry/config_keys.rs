//! Rewrites stored configs in place, to take out the keys that an earlier release let into them.

use std::collections::BTreeMap;

use toolbay_model::{InstallId, InstallSettings, Needs, OrgId, SecretName, boxed};

use super::Change;
use crate::database::{Audience, sql};
use crate::value::{Json, Rows};
use crate::{InstallStore, Result, SecretRow};

pub struct StoredConfigs {
    pub id: InstallId,
    pub org: OrgId,
    /// It has secrets of the org's, or its upstream asks for a sign-in.
    pub has_other_credentials: bool,
    /// Newest first.
    pub versions: Vec<StoredConfig>,
}

pub struct StoredConfig {
    version: i64,
    pub settings: InstallSettings,
    pub config: String,
}

impl InstallStore {
    /// `None` once the search has been finished.
    #[boxed]
    pub async fn configs_to_search_for_keys(
        &self,
        source: &str,
    ) -> Result<Option<Vec<StoredConfigs>>> {
        let database = &self.store.database;
        let mark = sql!("SELECT 1 FROM deployment WHERE name = 'config_keys_sealed'");
        if !database.lookup(mark).await?.is_empty() {
            return Ok(None);
        }
        let versions = sql!(
            "SELECT i.id, i.org, v.version, v.settings, v.config,
             (SELECT COUNT(*) FROM secrets s WHERE s.install = i.id), i.needs FROM installs i JOIN install_versions v ON v.install = i.id
             WHERE i.source = $1 ORDER BY i.id, v.version DESC",
            source
        );
        let mut installs: Vec<StoredConfigs> = Vec::new();
        for mut row in database.scan(versions).await? {
            let id = row.take()?;
            let org = row.take()?;
            let version = StoredConfig {
                version: row.take()?,
                settings: row.take_json()?,
                config: row.take()?,
            };
            let secret_count: usize = row.take()?;
            let needs: Needs = row.take_json()?;
            match installs.last_mut().filter(|install| install.id == id) {
                Some(install) => install.versions.push(version),
                None => installs.push(StoredConfigs {
                    id,
                    org,
                    has_other_credentials: secret_count > 0 || needs.challenge.is_some(),
                    versions: vec![version],
                }),
            }
        }
        Ok(Some(installs))
    }

    /// Two replicas that do this at once write the same configs, and the first one's secrets stay.
    #[boxed]
    pub async fn replace_configs(
        &self,
        install: &StoredConfigs,
        secrets: &BTreeMap<SecretName, SecretRow>,
    ) -> Result<()> {
        let id = &install.id;
        let mut transaction = self.store.database.begin(Audience::Everyone).await?;
        let needs = transaction
            .query(sql!("SELECT needs FROM installs WHERE id = $1", id))
            .await?;
        let Some(mut needs) = needs.read_first(|row| row.take_json::<Needs>())? else {
            return Ok(());
        };
        // It repeats the URL, as do the sessions. The listing that is now due derives it again.
        needs.resource = None;
        let mut statements = vec![
            sql!(
                "UPDATE installs SET needs = $2, refresh_at = 0 WHERE id = $1",
                id,
                Json(&needs)
            ),
            sql!("DELETE FROM guest_state WHERE install = $1", id),
        ];
        for stored in &install.versions {
            let text =
                "UPDATE install_versions SET config = $3 WHERE install = $1 AND version = $2";
            statements.push(sql!(text, id, stored.version, stored.config));
        }
        for (name, row) in secrets {
            let text = "INSERT INTO secrets (install, name, reference, origins) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING";
            statements.push(sql!(text, id, name, row.reference, Json(&row.origins)));
        }
        self.store
            .commit(transaction, statements, Audience::Everyone, Change::Listing)
            .await
    }

    #[boxed]
    pub async fn finish_search_for_keys(&self) -> Result<()> {
        let database = &self.store.database;
        database.scrub().await?;
        let mark = "INSERT INTO deployment (name, value) VALUES ('config_keys_sealed', '1') ON CONFLICT DO NOTHING";
        database.write(sql!(mark)).await.map(drop)
    }
}
