//! The secrets that a new version has.

use toolbay_auth::{CLIENT_SECRET, Kms, PreparedInstall, check_client_secret, check_secret_count};
use toolbay_model::secret_use::SecretUse;
use toolbay_model::{Code, Install, Result, SecretName};
use toolbay_store::{InstallSecrets, SecretRow};

use super::{Edit, Gate, InstallRequest};
use crate::prepared::changed_this_instant;

impl Gate {
    /// A secret that is left out stays bound where it was. One that is given is bound to the origins of now.
    pub(super) async fn with_secrets(
        &self,
        install: Install,
        edit: &Edit,
        request: &InstallRequest,
        is_rollback: bool,
    ) -> Result<PreparedInstall> {
        let stored = match &edit.current {
            Some(current) => self
                .store
                .secrets(current)
                .await?
                .ok_or_else(|| changed_this_instant(current))?,
            None => InstallSecrets::default(),
        };
        let mut changes = request.secrets.clone();
        let name = SecretName::parse(CLIENT_SECRET)?;
        let client = install
            .settings
            .oauth
            .as_ref()
            .filter(|oauth| oauth.client_id.is_some());
        match (
            client,
            request
                .oauth
                .as_ref()
                .and_then(|oauth| oauth.client_secret.as_ref()),
        ) {
            (Some(client), Some(secret)) => {
                check_client_secret(secret.expose())?;
                changes.insert(name, Some(client.bind_secret(secret)));
            }
            (Some(_), None) => {}
            (None, Some(_)) => {
                return Err(Code::InvalidRequest.because("`oauth.clientSecret` needs a `clientId`"));
            }
            // A later rollback may go forward to the version that had the client.
            (None, None) if is_rollback => {}
            (None, None) => drop(changes.insert(name, None)),
        }

        if let Some(current) = &edit.current {
            check_kept_secrets_gain_no_use(
                current,
                &install,
                stored
                    .of_org
                    .keys()
                    .filter(|name| !changes.contains_key(*name)),
            )?;
        }

        let origins = install.api_origins();
        let mut prepared = PreparedInstall::new(
            install,
            request.config_text().to_owned(),
            stored,
            edit.private_origins.clone(),
        );
        for (name, value) in changes {
            prepared.secrets.of_org.remove(&name);
            if let Some(value) = value {
                let row = SecretRow {
                    reference: Kms::new_reference(),
                    origins: origins.clone(),
                };
                prepared.secrets.of_org.insert(name.clone(), row);
                prepared.unsealed.insert(name, value);
            }
        }
        check_secret_count(prepared.secrets.of_org.len())?;
        Ok(prepared)
    }
}

/// Otherwise an admin who does not know a secret could have it sent where an upstream repeats it.
fn check_kept_secrets_gain_no_use<'a>(
    current: &Install,
    next: &Install,
    mut kept: impl Iterator<Item = &'a SecretName>,
) -> Result<()> {
    let bound = &current.settings.secret_use;
    let wanted = &next.settings.secret_use;
    match kept.find(|name| !SecretUse::is_within(wanted.get(*name), bound.get(*name))) {
        Some(name) => Err(Code::InvalidRequest.because(format!(
            "this gives the secret `{name}` a use that it was not stored for: give its value again, with that `secretUse`"
        ))),
        None => Ok(()),
    }
}
