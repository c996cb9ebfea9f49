//! One version of an install, whole: its config, its grants and its secrets.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use toolbay_egress::Reach;
use toolbay_limits::{Held, Job, SharedWhileUsed};
use toolbay_model::{AUTH_LABEL, Digest, Install, Limits, MIB, Origin, Result, Secret, SecretName};
use toolbay_store::{CredentialRow, InstallSecrets, SecretRow};

use crate::{CLIENT_SECRET, CallSecrets};

/// A secret whose name starts with this is a part of the config, and nobody's credential. Every call gets it.
pub const CONFIG_SECRET_PREFIX: &str = "config:";

const LARGE_CONFIG_BYTES: usize = 256 * 1024;

pub struct PreparedInstall {
    pub install: Install,
    pub config: String,
    pub origins: BTreeSet<Origin>,
    /// Those at private addresses that the operator has opened to its org.
    pub private_origins: BTreeSet<Origin>,
    pub secrets: InstallSecrets,
    /// The values of the secrets that are not sealed yet, while a new version is being checked.
    pub unsealed: BTreeMap<SecretName, Secret>,
    /// The org's secrets alone, which is what most calls run with.
    pub(crate) org_secrets: OnceLock<Arc<CallSecrets>>,
    config_memory: SharedWhileUsed<Held>,
}

/// Only a SuperAdmin can share an install, so its origins are the operator's word.
pub fn reach(install: &Install) -> Reach {
    if install.shared {
        Reach::Operator
    } else {
        Reach::Tenant
    }
}

pub fn reach_at(origin: &Origin, install: &Install, private_origins: &BTreeSet<Origin>) -> Reach {
    if private_origins.contains(origin) {
        Reach::Operator
    } else {
        reach(install)
    }
}

pub fn is_part_of_config(name: &SecretName) -> bool {
    name.as_str().starts_with(CONFIG_SECRET_PREFIX)
}

/// The names under which a caller's own secret would be read.
pub fn credential_names(install: &Install, secrets: &InstallSecrets) -> Result<BTreeSet<String>> {
    let settings = &install.settings;
    let mut names: BTreeSet<_> = declared_secrets(install)
        .into_iter()
        .map(str::to_owned)
        .collect();
    let main = install.main_secret()?;
    let may_be_read = |name: &&SecretName| !declares_every_secret(install) || **name == main;
    names.extend(
        credential_secrets(secrets)
            .filter(may_be_read)
            .map(ToString::to_string),
    );
    if names.is_empty() || settings.oauth.is_some() || settings.labels.contains_key(AUTH_LABEL) {
        names.insert(main.to_string());
    }
    Ok(names)
}

/// The org's secrets that say whose account is used.
fn credential_secrets(secrets: &InstallSecrets) -> impl Iterator<Item = &SecretName> {
    let names = secrets.of_org.keys();
    names.filter(|name| name.as_str() != CLIENT_SECRET && !is_part_of_config(name))
}

fn declared_secrets(install: &Install) -> BTreeSet<&str> {
    let needs = &install.needs;
    needs
        .secrets
        .union(&needs.listed_secrets)
        .map(String::as_str)
        .collect()
}

/// Other code may read more than it declares. For a built-in provider, any other secret is a leftover.
fn declares_every_secret(install: &Install) -> bool {
    install.source.built_in && install.code.is_none() && !declared_secrets(install).is_empty()
}

impl PreparedInstall {
    pub fn new(
        install: Install,
        config: String,
        secrets: InstallSecrets,
        private_origins: BTreeSet<Origin>,
    ) -> Self {
        Self {
            private_origins,
            origins: install.granted_origins(),
            install,
            config,
            secrets,
            unsealed: BTreeMap::new(),
            org_secrets: OnceLock::new(),
            config_memory: SharedWhileUsed::default(),
        }
    }

    /// A call keeps its config even once the cache has dropped it. So a large one is counted, once for all its calls.
    pub async fn count_config(&self, job: &Job) -> toolbay_model::Result<Option<Arc<Held>>> {
        if self.config.len() < LARGE_CONFIG_BYTES {
            return Ok(None);
        }
        let hold = async || job.child(job.max_wait()).hold(self.config.len()).await;
        self.config_memory.get_or_make(hold).await.map(Some)
    }

    pub fn timeout(&self, limits: &Limits) -> Duration {
        match self.install.settings.limits.timeout_ms {
            Some(milliseconds) => Duration::from_millis(milliseconds.into()),
            None if self.idle_limit(limits).is_some() => {
                limits.long_call_timeout.max(limits.call_timeout)
            }
            None => limits.default_timeout(&self.install.source),
        }
    }

    /// How long a call may go without progress, where progress gives it more time.
    pub fn idle_limit(&self, limits: &Limits) -> Option<Duration> {
        let install = &self.install;
        (install.capabilities().relays_progress && install.settings.limits.timeout_ms.is_none())
            .then_some(limits.call_timeout)
    }

    /// The org's secrets that the source is known not to read. `listed` are those that its listing has just named.
    pub fn unused_secrets(&self, listed: &BTreeSet<String>) -> Vec<&SecretName> {
        let install = &self.install;
        let capabilities = install.capabilities();
        if !(capabilities.config_is_endpoint || capabilities.config_has_headers) {
            return Vec::new();
        }
        let is_read = |name: &SecretName| {
            install.needs.secrets.contains(name.as_str())
                || listed.contains(name.as_str())
                || (capabilities.config_is_endpoint
                    && install.main_secret().is_ok_and(|main| main == *name))
        };
        self.credential_secrets()
            .filter(|name| !is_read(name))
            .collect()
    }

    pub fn memory_bytes(&self, limits: &Limits) -> usize {
        match self.install.settings.limits.memory_mb {
            Some(megabytes) => (megabytes as usize).saturating_mul(MIB),
            // Its code and its modules take much of the first half.
            None if self.install.runs_package() => 2 * limits.call_memory_bytes,
            None => limits.call_memory_bytes,
        }
    }

    /// Whether a caller with no stored credential runs with the org's secrets, and nothing else has to be looked for.
    pub fn needs_no_credential(&self) -> bool {
        let settings = &self.install.settings;
        !settings.require_user_credential && settings.oauth.is_none() && !self.awaits_sign_in()
    }

    /// Whether a call with no credential is known to be in vain.
    pub(crate) fn awaits_sign_in(&self) -> bool {
        let install = &self.install;
        (install.settings.oauth.is_some() && !self.has_main_secret())
            || (install.needs.challenge.is_some() && self.credential_secrets().next().is_none())
    }

    pub(crate) fn credential_secrets(&self) -> impl Iterator<Item = &SecretName> {
        credential_secrets(&self.secrets)
    }

    pub(crate) fn declares_every_secret(&self) -> bool {
        declares_every_secret(&self.install)
    }

    pub(crate) fn known_secrets(&self) -> Result<BTreeSet<String>> {
        credential_names(&self.install, &self.secrets)
    }

    /// The name for a caller's secret that comes with none: the main secret's, unless the source declares one other.
    pub(crate) fn name_of_unnamed_secret(&self) -> Result<SecretName> {
        let main = self.install.main_secret()?;
        match Vec::from_iter(declared_secrets(&self.install))[..] {
            [only] if !self.known_secrets()?.contains(main.as_str()) => SecretName::parse(only),
            _ => Ok(main),
        }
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
        secrets.filter(move |(name, _)| {
            is_part_of_config(name) || (!are_withheld && name.as_str() != CLIENT_SECRET)
        })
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
