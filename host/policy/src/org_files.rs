//! Exporting an org as one file, and applying such a file as one change.

mod activation;
mod controls;
mod export;
mod packages;
mod prices;
mod private_origins;
mod webhooks;

use std::collections::BTreeMap;
use std::sync::Arc;

use toolbay_limits::KeyedLock;
use toolbay_model::controls::Controls;
use toolbay_model::org_file::{FORMAT, OrgFile, Plan, parse_install_key};
use toolbay_model::policy::{Policy, PolicyRequest};
use toolbay_model::quota::Quotas;
use toolbay_model::{Admin, Code, Error, Install, OrgId, Result, SecretName, boxed, differences};
use toolbay_registry::{Installs, Packages, Prices, StagedVersion};
use toolbay_store::{OrgChange, OrgSetup, OrgStore};

use self::packages::PackageChanges;
use self::webhooks::WebhookChanges;
use crate::policies::{check_may_change, editor_of};
use crate::{OrgControls, Webhooks};

#[derive(Debug, Clone, Copy)]
pub struct ApplyOptions {
    /// Also delete what the file's sections leave out.
    pub prune: bool,
    /// Run every check, and store nothing.
    pub dry_run: bool,
}

pub struct Applied {
    pub plan: Plan,
    /// Each new version, with the names of its secrets.
    pub versions: Vec<(Install, Vec<SecretName>)>,
}

pub struct OrgFiles {
    store: OrgStore,
    installs: Arc<Installs>,
    prices: Arc<Prices>,
    packages: Arc<Packages>,
    webhooks: Arc<Webhooks>,
    controls: Arc<OrgControls>,
    /// On one host a second apply waits, and so is planned against what the first has made.
    applying: KeyedLock<OrgId>,
}

/// All that is worked out before the transaction begins.
struct Prepared {
    /// The org as it was then.
    before: OrgSetup,
    staged: Vec<StagedVersion>,
    unwanted: Vec<Install>,
    packages: PackageChanges,
    webhooks: WebhookChanges,
    /// Set when they change.
    controls: Option<Controls>,
    touches_shared: bool,
}

impl OrgFiles {
    pub fn new(
        store: OrgStore,
        installs: Arc<Installs>,
        prices: Arc<Prices>,
        packages: Arc<Packages>,
        webhooks: Arc<Webhooks>,
        controls: Arc<OrgControls>,
    ) -> Arc<Self> {
        Arc::new(Self {
            store,
            installs,
            prices,
            packages,
            webhooks,
            controls,
            applying: KeyedLock::default(),
        })
    }

    /// All of the file holds afterwards, or nothing has changed.
    #[boxed]
    pub async fn apply(
        &self,
        admin: &Admin,
        mut file: OrgFile,
        options: ApplyOptions,
    ) -> Result<Applied> {
        if file.toolbay != FORMAT {
            return Err(Code::InvalidRequest.because(format!(
                "`toolbay` is the version of the file's format, and this host reads only {FORMAT}"
            )));
        }
        check_has_all_tools(admin)?;
        // It is about the whole plan, and not about any one install that the plan changes.
        let mut admin = admin.clone();
        let expects = std::mem::take(&mut admin.expects);
        let admin = &admin;
        let _claim = self.applying.lock(admin.org()).await;
        let mut plan = Plan::default();
        let mut prepared = self.prepare(admin, &mut file, options, &mut plan).await?;
        prepared.controls = controls::stage(
            &self.controls,
            admin,
            &mut file,
            &prepared,
            options.prune,
            &mut plan,
        )
        .await?;
        if let Some(wanted) = file.webhooks.take() {
            let current = &prepared.before.webhooks;
            prepared.webhooks =
                webhooks::stage(&self.webhooks, admin, wanted, current, options, &mut plan).await?;
        }

        if options.dry_run {
            self.write(admin, &file, &prepared, options.prune, &mut plan)
                .await?;
        } else {
            let commit = async {
                let change = self
                    .write(admin, &file, &prepared, options.prune, &mut plan)
                    .await?;
                expects.check("what this file would change", Some(plan.tag()))?;
                if plan.changes.is_empty() {
                    return Ok(Vec::new());
                }
                Ok(change.commit().await?)
            };
            self.installs
                .commit_staged(&prepared.staged, &prepared.unwanted, Box::pin(commit))
                .await?;
            plan.applied = true;
        }
        let versions = prepared.staged.into_iter().map(|staged| {
            let secret_names = staged.version.secrets.into_keys().collect();
            (staged.version.install, secret_names)
        });
        Ok(Applied {
            plan,
            versions: versions.collect(),
        })
    }

    async fn prepare(
        &self,
        admin: &Admin,
        file: &mut OrgFile,
        options: ApplyOptions,
        plan: &mut Plan,
    ) -> Result<Prepared> {
        let before = self.store.setup(admin.org()).await?;
        let mut packages =
            packages::stage(&self.packages, admin, file, &before, options, plan).await?;
        packages.access.private_origins =
            private_origins::stage(admin, file, &before, options.prune, plan)?;
        let wanted = file.installs.take();
        let prune = options.prune;
        let own = self.own_installs(admin).await?;
        let mut touches_shared =
            admin.is_super_admin() && own.values().any(|install| install.shared);
        let mut unwanted = Vec::new();
        if prune && let Some(wanted) = &wanted {
            for (key, install) in own.into_iter().filter(|(key, _)| !wanted.contains_key(key)) {
                install.check_may_change(admin)?;
                unwanted.push(install);
                plan.add(format!("- install {key}"), Vec::new());
            }
        }
        let mut staged = Vec::new();
        for (key, entry) in wanted.unwrap_or_default() {
            let (source, name) = parse_install_key(&key)?;
            let version = self
                .installs
                .stage_entry(
                    admin,
                    (&source, &name),
                    entry,
                    prune,
                    &packages.access,
                    plan,
                )
                .await
                .map_err(|error| in_install(&key, error))?;
            staged.extend(version);
        }
        touches_shared |= staged.iter().any(|staged| staged.version.install.shared);
        Ok(Prepared {
            before,
            staged,
            unwanted,
            packages,
            webhooks: WebhookChanges::new(),
            controls: None,
            touches_shared,
        })
    }

    /// Gives the transaction with everything in it, and nothing committed.
    async fn write<'a>(
        &'a self,
        admin: &'a Admin,
        file: &OrgFile,
        prepared: &Prepared,
        prune: bool,
        plan: &mut Plan,
    ) -> Result<OrgChange<'a>> {
        let before = &prepared.before;
        let mut change = self
            .store
            .begin(admin.org(), prepared.touches_shared)
            .await?;
        if change.setup().await? != *before {
            return Err(changed_meanwhile());
        }
        // Deleting comes first, so that a renamed install takes no name from its old self.
        for install in &prepared.unwanted {
            let only_project = admin.identity().project.as_ref();
            let deleted = change.delete_install(install, only_project).await;
            deleted.map_err(|error| in_install(&key_of(install), error.into()))?;
        }
        for StagedVersion { version, .. } in &prepared.staged {
            let saved = change.save_version(version).await;
            saved.map_err(|error| in_install(&key_of(&version.install), error.into()))?;
        }

        let mut now = change.setup().await?;
        if let Some(wanted) = &file.prices {
            prices::apply(&mut change, &self.prices, admin, wanted, &now, prune).await?;
        }
        if let Some(wanted) = &file.policy {
            now.policy = apply_policy(&mut change, admin, wanted, &now.policy).await?;
        }
        if let Some(wanted) = &file.activation {
            let step = activation::Step {
                admin,
                before,
                now: &now,
                prune,
            };
            step.apply(&mut change, wanted, plan).await?;
        }

        if let Some(wanted) = &file.quotas {
            apply_quotas(&mut change, admin, wanted, &now.quotas, prune).await?;
        }
        if let Some(origins) = &prepared.packages.access.private_origins {
            change.set_private_origins(origins).await?;
        }
        if let Some(controls) = &prepared.controls {
            change.set_controls(controls).await?;
        }
        packages::apply(&mut change, &prepared.packages).await?;
        webhooks::apply(&mut change, &prepared.webhooks).await?;
        change.check_quotas().await?;

        let after = change.setup().await?;
        if after.quotas != before.quotas {
            plan.add(
                "~ quotas".to_owned(),
                differences(&before.quotas, &after.quotas),
            );
        }
        prices::describe(before, &after, plan);
        if after.policy != before.policy {
            plan.add(
                "~ policy".to_owned(),
                differences(&before.policy, &after.policy),
            );
        }
        activation::describe(before, &after, plan);
        Ok(change)
    }

    /// By `source/name`.
    async fn own_installs(&self, admin: &Admin) -> Result<BTreeMap<String, Install>> {
        let offered = self.installs.list(admin).await?.into_iter();
        let own = offered.filter(|install| install.org == *admin.org());
        Ok(own.map(|install| (key_of(&install), install)).collect())
    }
}

async fn apply_policy(
    change: &mut OrgChange<'_>,
    admin: &Admin,
    wanted: &Policy,
    current: &Policy,
) -> Result<Policy> {
    let request = PolicyRequest {
        budgets: wanted.budgets.clone(),
        rate_limits: wanted.rate_limits.clone(),
        pin: Some(wanted.pin),
    };
    let policy = current.replaced_by(request, editor_of(admin, None))?;
    if policy.has_rules_of(current) {
        return Ok(current.clone());
    }
    check_may_change(admin)?;
    change.set_policy(&policy).await?;
    Ok(policy)
}

/// Only pruning puts a quota that the file leaves out back to its default.
async fn apply_quotas(
    change: &mut OrgChange<'_>,
    admin: &Admin,
    wanted: &Quotas,
    current: &Quotas,
    prune: bool,
) -> Result<()> {
    let mut quotas = if prune {
        Quotas::new()
    } else {
        current.clone()
    };
    quotas.extend(wanted);
    if quotas == *current {
        return Ok(());
    }
    if !admin.is_super_admin() {
        return Err(Code::Forbidden
            .because("only a `superadmin` changes `quotas`: leave them out of the file"));
    }
    Ok(change.set_quotas(&quotas).await?)
}

fn check_has_all_tools(admin: &Admin) -> Result<()> {
    if admin.identity().tools.is_some() {
        return Err(Code::Forbidden
            .because("an org file is about every install, and this key is bound to some tools"));
    }
    Ok(())
}

fn key_of(install: &Install) -> String {
    format!("{}/{}", install.source.name, install.name)
}

fn in_install(key: &str, mut error: Error) -> Error {
    for diagnostic in error.extra.diagnostics.iter_mut().flatten() {
        diagnostic.file = format!("{key}/{}", diagnostic.file);
    }
    error.within(format!("the install {key}"))
}

fn changed_meanwhile() -> Error {
    Code::Conflict.because("someone else changed the org meanwhile, so nothing was done: try again")
}
