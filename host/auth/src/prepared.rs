//! One version of an install, whole: its config, its grants and its secrets.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use toolbay_egress::Reach;
use toolbay_model::{Digest, Install, Limits, MIB, Origin, Secret, SecretName};
use toolbay_store::{CredentialRow, InstallSecrets, SecretRow};

use crate::{CLIENT_SECRET, CallSecrets};

pub struct PreparedInstall {
    pub install: Install,
    pub config: String,
    pub origins: BTreeSet<Origin>,
    pub secrets: InstallSecrets,
    /// The values of the secrets that are not sealed yet, while a new version is being checked.
    pub unsealed: BTreeMap<SecretName, Secret>,
    /// The org's secrets alone, which is what most calls run with.
    pub(crate) org_secrets: OnceLock<Arc<CallSecrets>>,
}

/// Only a SuperAdmin can share an install, so its origins are the operator's word.
pub fn reach(install: &Install) -> Reach {
    if install.shared {
        Reach::Operator
    } else {
        Reach::Tenant
    }
}

impl PreparedInstall {
    pub fn new(install: Install, config: String, secrets: InstallSecrets) -> Self {
        Self {
            origins: install.granted_origins(),
            install,
            config,
            secrets,
            unsealed: BTreeMap::new(),
            org_secrets: OnceLock::new(),
        }
    }

    pub fn timeout(&self, limits: &Limits) -> Duration {
        match self.install.settings.limits.timeout_ms {
            Some(milliseconds) => Duration::from_millis(milliseconds.into()),
            None => limits.default_timeout(&self.install.source),
        }
    }

    pub fn memory_bytes(&self, limits: &Limits) -> usize {
        match self.install.settings.limits.memory_mb {
            Some(megabytes) => (megabytes as usize).saturating_mul(MIB),
            None => limits.call_memory_bytes,
        }
    }

    /// Whether every call runs with the org's secrets, so that no credential has to be looked for.
    pub fn has_only_org_secrets(&self) -> bool {
        let settings = &self.install.settings;
        !self.secrets.has_credentials
            && !settings.require_user_credential
            && settings.oauth.is_none()
            && !self.awaits_sign_in()
    }

    /// Whether a call with no credential is known to be in vain.
    pub(crate) fn awaits_sign_in(&self) -> bool {
        let install = &self.install;
        (install.settings.oauth.is_some() && !self.has_main_secret())
            || (install.needs.challenge.is_some() && self.secrets.of_org.is_empty())
    }

    pub(crate) fn has_main_secret(&self) -> bool {
        self.install
            .main_secret()
            .is_ok_and(|name| self.secrets.of_org.contains_key(&name))
    }

    /// An install that requires a user's own credential gives them none of the org's secrets beside it.
    pub(crate) fn secrets_beside(
        &self,
        credential: Option<&CredentialRow>,
    ) -> impl Iterator<Item = (&SecretName, &SecretRow)> {
        let are_withheld = credential.is_some() && self.install.settings.require_user_credential;
        let secrets = self.secrets.of_org.iter();
        secrets.filter(move |(name, _)| !are_withheld && name.as_str() != CLIENT_SECRET)
    }

    /// Names the secrets that a run with that credential has. `None` when it has none.
    pub(crate) fn digest_of_secrets(&self, credential: Option<&CredentialRow>) -> Option<Digest> {
        let mut parts: Vec<_> = self
            .secrets_beside(credential)
            .map(|(_, row)| &row.reference)
            .collect();
        parts.extend(credential.map(|row| &row.id));
        if parts.is_empty() {
            None
        } else {
            Some(Digest::of_parts(&parts))
        }
    }
}
