//! The sections `registries` and `trust` of an org file. They hold already for the pulls of the same file.

use std::collections::BTreeMap;

use toolbay_model::org_file::{OrgFile, Plan, SecretEntry};
use toolbay_model::{Admin, RegistryHost, Result, differences};
use toolbay_registry::{LoginRequest, PackageAccess, Packages, check_login_count};
use toolbay_store::{OrgChange, OrgSetup, StoredLogin};

use super::ApplyOptions;

#[derive(Default)]
pub struct PackageChanges {
    /// Only what differs from the org's.
    pub access: PackageAccess,
    /// `None` deletes it.
    logins: BTreeMap<RegistryHost, Option<StoredLogin>>,
}

pub async fn stage(
    service: &Packages,
    admin: &Admin,
    file: &mut OrgFile,
    before: &OrgSetup,
    options: ApplyOptions,
    plan: &mut Plan,
) -> Result<PackageChanges> {
    let mut changes = PackageChanges::default();
    if let Some(wanted) = file.trust.take() {
        let mut wanted = service.stage_trust(admin, wanted)?;
        if !options.prune {
            let left_out = before
                .trust
                .keys
                .iter()
                .filter(|(name, _)| !wanted.keys.contains_key(*name));
            let left_out: Vec<_> = left_out
                .map(|(name, pem)| (name.clone(), pem.clone()))
                .collect();
            for (name, pem) in left_out {
                plan.warnings.push(format!(
                    "the key `{name}` stays trusted, though the file leaves it out: only pruning removes it"
                ));
                wanted.keys.insert(name, pem);
            }
            wanted = service.stage_trust(admin, wanted)?;
        }
        if wanted != before.trust {
            plan.add("~ trust".to_owned(), differences(&before.trust, &wanted));
            changes.access.trust = Some(wanted);
        }
    }

    let Some(wanted) = file.registries.take() else {
        return Ok(changes);
    };
    service.check_may_change(admin)?;
    for registry in before
        .logins
        .keys()
        .filter(|registry| options.prune && !wanted.contains_key(*registry))
    {
        plan.add(format!("- registry {registry}"), Vec::new());
        changes.logins.insert(registry.clone(), None);
        changes.access.logins.insert(registry.clone(), None);
    }
    for (registry, entry) in wanted {
        let password = match entry.password {
            SecretEntry::Value(password) => Some(password),
            SecretEntry::Place(_) => None,
        };
        let old = before.logins.get(&registry);
        let request = LoginRequest {
            username: entry.username,
            password,
        };
        let staged = service
            .stage_login(admin, request, old, options.dry_run)
            .await;
        let new = staged.map_err(|error| error.within(format!("the registry {registry}")))?;
        if old != Some(&new.stored) {
            let sign = if old.is_some() { '~' } else { '+' };
            plan.add(format!("{sign} registry {registry}"), Vec::new());
            changes.logins.insert(registry.clone(), Some(new.stored));
            changes.access.logins.insert(registry, Some(new.login));
        }
    }
    Ok(changes)
}

pub async fn apply(change: &mut OrgChange<'_>, changes: &PackageChanges) -> Result<()> {
    if let Some(trust) = &changes.access.trust {
        change.set_trust(trust).await?;
    }
    for (registry, login) in &changes.logins {
        change.set_login(registry, login.as_ref()).await?;
    }
    check_login_count(change).await
}
