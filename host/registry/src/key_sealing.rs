//! Moves into secrets the keys that an earlier release let into servers' configs. It needs the key service, so it is no
//! migration of the store's own.

use std::collections::BTreeMap;

use serde_json::Value;
use toolbay_auth::{CONFIG_SECRET_PREFIX, Kms};
use toolbay_model::{Origin, Result, SecretName};
use toolbay_store::{InstallStore, SecretRow, StoredConfigs};

use crate::endpoint_keys;
use crate::servers::SOURCE;

/// Runs once for a deployment. It changes no version's number and no pin.
pub(crate) async fn seal_keys_in_configs(store: &InstallStore, kms: &Kms) -> Result<()> {
    let Some(installs) = store.configs_to_search_for_keys(SOURCE).await? else {
        return Ok(());
    };
    for mut install in installs {
        let secrets = take_keys(&mut install)?;
        if secrets.is_empty() {
            continue;
        }
        let mut rows = BTreeMap::new();
        for (name, (value, row)) in secrets {
            kms.seal(&install.org, &row.reference, &value.into())
                .await?;
            rows.insert(name, row);
        }
        store.replace_configs(&install, &rows).await?;
    }
    Ok(store.finish_search_for_keys().await?)
}

/// Rewrites the install's versions, and gives each new secret with its value.
fn take_keys(install: &mut StoredConfigs) -> Result<BTreeMap<SecretName, (String, SecretRow)>> {
    // Where something else says whose account is used, these keys go beside it. Otherwise a caller's own replaces them.
    let is_beside_a_credential = install.has_other_credentials
        || install.versions.first().is_some_and(|newest| {
            newest.settings.require_user_credential || newest.settings.oauth.is_some()
        });
    let prefix = if is_beside_a_credential {
        CONFIG_SECRET_PREFIX
    } else {
        ""
    };
    let mut secrets = BTreeMap::new();
    for version in &mut install.versions {
        let mut config: Value = serde_json::from_str(&version.config).unwrap_or_default();
        let keys = endpoint_keys::find(&config, &version.settings.labels);
        if keys.is_empty() {
            continue;
        }
        let origin = Origin::parse(config["url"].as_str().unwrap_or_default())?;
        for key in keys.iter().rev() {
            let name = free_name(
                &format!("{prefix}{}", key.place.secret_name()),
                &key.value,
                &secrets,
            )?;
            endpoint_keys::replace(&mut config, key, name.as_str());
            let (_, row) = secrets.entry(name).or_insert_with(|| {
                let row = SecretRow {
                    reference: Kms::new_reference(),
                    origins: [].into(),
                };
                (key.value.clone(), row)
            });
            row.origins.insert(origin.clone());
        }
        version.config = config.to_string();
    }
    Ok(secrets)
}

/// Versions may have different keys in one place. The newest is named first, and so gets the plain name.
fn free_name(
    stem: &str,
    value: &str,
    taken: &BTreeMap<SecretName, (String, SecretRow)>,
) -> Result<SecretName> {
    let mut name = SecretName::parse(stem)?;
    let mut number = 1;
    while taken.get(&name).is_some_and(|(held, _)| held != value) {
        number += 1;
        name = SecretName::parse(&format!("{stem}-{number}"))?;
    }
    Ok(name)
}
