//! An org's whole set-up, read and changed in one transaction.

use std::collections::{BTreeMap, BTreeSet};

use toolbay_model::controls::Controls;
use toolbay_model::package::Trust;
use toolbay_model::policy::Policy;
use toolbay_model::quota::{Quota, Quotas};
use toolbay_model::{
    Activation, Install, InstallId, OrgId, Origin, Price, ProjectId, RegistryHost, Scope, Slug,
    ToolName, boxed,
};

use super::{
    Candidate, Change, NewActivation, NewVersion, RegistryDatabase, StoredLogin, Webhook,
    activations, controls, installs, listings, origins, packages, prices, quotas, revisions,
    versions, webhooks,
};
use crate::database::{Audience, Transaction, sql};
use crate::value::{Row, Rows};
use crate::{Result, handle};

/// Two of these are equal when no admin has changed the org between their readings.
#[derive(Debug, PartialEq)]
pub struct OrgSetup {
    pub versions: BTreeMap<InstallId, i64>,
    pub activations: BTreeMap<ProjectId, BTreeMap<ToolName, Activation>>,
    /// Those on tools that are listed.
    pub prices: BTreeMap<ToolName, Price>,
    pub policy: Policy,
    pub quotas: Quotas,
    pub webhooks: BTreeMap<Slug, Webhook>,
    pub logins: BTreeMap<RegistryHost, StoredLogin>,
    pub trust: Trust,
    pub controls: Controls,
    pub private_origins: BTreeSet<Origin>,
}

handle!(
    /// Reads and changes all that an org file holds.
    OrgStore,
    RegistryDatabase
);

impl OrgStore {
    /// `touches_shared` says that it may change an install that every org sees.
    pub async fn begin<'a>(
        &'a self,
        org: &'a OrgId,
        touches_shared: bool,
    ) -> Result<OrgChange<'a>> {
        let audience = if touches_shared {
            Audience::Everyone
        } else {
            Audience::Org(org)
        };
        let counted = [&quotas::OF_AN_INSTALL[..], &[Quota::Activations]].concat();
        Ok(OrgChange {
            before: self.store.use_before(org, &counted).await?,
            transaction: self.store.database.begin(audience).await?,
            store: &self.store,
            org,
            audience,
            dropped_secrets: Vec::new(),
            adds_content: false,
        })
    }

    #[boxed]
    pub async fn setup(&self, org: &OrgId) -> Result<OrgSetup> {
        let mut change = self.begin(org, false).await?;
        let setup = change.setup().await?;
        // On PostgreSQL, dropping a transaction closes its connection.
        change.transaction.commit().await?;
        Ok(setup)
    }
}

/// It reads its own writes, and rolls back when dropped. Other writes wait for it, so it must wait for nothing else.
pub struct OrgChange<'a> {
    transaction: Box<dyn Transaction>,
    before: quotas::UseBefore,
    store: &'a RegistryDatabase,
    org: &'a OrgId,
    audience: Audience<'a>,
    dropped_secrets: Vec<String>,
    adds_content: bool,
}

impl OrgChange<'_> {
    #[boxed]
    pub async fn setup(&mut self) -> Result<OrgSetup> {
        let org = self.org;
        let transaction = &mut self.transaction;
        let versions = transaction
            .query(sql!("SELECT id, version FROM installs WHERE org = $1", org))
            .await?
            .read_all(|row| Ok((row.take()?, row.take()?)))?;
        let mut activations = BTreeMap::<_, BTreeMap<_, _>>::new();
        let active = sql!(
            "SELECT project, name, pin FROM activations WHERE org = $1",
            org
        );
        for mut row in transaction.query(active).await? {
            let project = activations.entry(row.take()?).or_default();
            project.insert(row.take()?, Activation { pin: row.take()? });
        }
        let policy = transaction.query(activations::select_policy(org)).await?;
        Ok(OrgSetup {
            versions: versions.into_iter().collect(),
            activations,
            prices: prices::read(transaction.query(prices::select(org)).await?)?,
            policy: policy.read_first(Row::take_json)?.unwrap_or_default(),
            quotas: quotas::read_quotas(transaction.query(quotas::select_quotas(org)).await?)?,
            webhooks: webhooks::read(transaction.query(webhooks::select(org)).await?)?,
            logins: packages::read_logins(transaction.query(packages::select_logins(org)).await?)?,
            controls: controls::read(transaction.query(controls::select(org)).await?)?,
            private_origins: origins::read_private(
                transaction.query(origins::select_private(org)).await?,
            )?,
            trust: self.trust().await?,
        })
    }

    /// Every install that offers this name to the org, in no order.
    #[boxed]
    pub async fn candidates(&mut self, name: &ToolName) -> Result<Vec<Candidate>> {
        let statement = listings::select_candidates(self.org, name);
        let rows = self.transaction.query(statement).await?;
        rows.read_all(listings::read_candidate)
    }

    #[boxed]
    pub async fn save_version(&mut self, new: &NewVersion) -> Result<()> {
        let dropped = versions::save(&mut *self.transaction, new).await?;
        self.adds_content |= new.adds_content();
        self.dropped_secrets.extend(dropped);
        Ok(())
    }

    #[boxed]
    pub async fn delete_install(
        &mut self,
        install: &Install,
        only_project: Option<&ProjectId>,
    ) -> Result<()> {
        let dropped = installs::delete(&mut *self.transaction, install, only_project).await?;
        self.dropped_secrets.extend(dropped);
        Ok(())
    }

    #[boxed]
    pub async fn set_price(
        &mut self,
        install: &Install,
        tool: &ToolName,
        price: Option<&Price>,
        only_project: Option<&ProjectId>,
    ) -> Result<()> {
        prices::set(&mut *self.transaction, install, tool, price, only_project).await
    }

    #[boxed]
    pub async fn change_activation(
        &mut self,
        project: &ProjectId,
        activate: &[NewActivation],
        deactivate: &[ToolName],
    ) -> Result<()> {
        let scope = Scope {
            org: self.org.clone(),
            project: project.clone(),
        };
        let statements = activations::change(&scope, activate, deactivate);
        self.transaction.run(statements).await.map(drop)
    }

    #[boxed]
    pub async fn set_policy(&mut self, policy: &Policy) -> Result<()> {
        let statement = activations::write_policy(self.org, policy);
        self.transaction.query(statement).await.map(drop)
    }

    #[boxed]
    pub async fn set_private_origins(&mut self, wanted: &BTreeSet<Origin>) -> Result<()> {
        self.transaction
            .run(origins::write_private(self.org, wanted))
            .await
            .map(drop)
    }

    #[boxed]
    pub async fn set_quotas(&mut self, wanted: &Quotas) -> Result<()> {
        self.transaction
            .query(quotas::write_quotas(self.org, wanted))
            .await
            .map(drop)
    }

    #[boxed]
    pub async fn webhooks(&mut self) -> Result<BTreeMap<Slug, Webhook>> {
        webhooks::read(self.transaction.query(webhooks::select(self.org)).await?)
    }

    /// `None` deletes it.
    #[boxed]
    pub async fn set_webhook(&mut self, name: &Slug, new: Option<&Webhook>) -> Result<()> {
        let old = self.webhooks().await?.remove(name).map(|old| old.reference);
        self.dropped_secrets
            .extend(old.filter(|old| new.is_none_or(|new| new.reference != *old)));
        let statements = match new {
            Some(new) => webhooks::write(self.org, name, new),
            None => webhooks::delete(self.org, name),
        };
        self.transaction.run(statements).await.map(drop)
    }

    #[boxed]
    pub async fn controls(&mut self) -> Result<Controls> {
        controls::read(self.transaction.query(controls::select(self.org)).await?)
    }

    #[boxed]
    pub async fn set_controls(&mut self, wanted: &Controls) -> Result<()> {
        self.transaction
            .query(controls::write(self.org, wanted))
            .await
            .map(drop)
    }

    #[boxed]
    pub async fn trust(&mut self) -> Result<Trust> {
        packages::read_trust(
            self.transaction
                .query(packages::select_trust(self.org))
                .await?,
        )
    }

    #[boxed]
    pub async fn set_trust(&mut self, trust: &Trust) -> Result<()> {
        self.transaction
            .query(packages::write_trust(self.org, trust))
            .await
            .map(drop)
    }

    #[boxed]
    pub async fn logins(&mut self) -> Result<BTreeMap<RegistryHost, StoredLogin>> {
        packages::read_logins(
            self.transaction
                .query(packages::select_logins(self.org))
                .await?,
        )
    }

    /// `None` deletes it.
    #[boxed]
    pub async fn set_login(
        &mut self,
        registry: &RegistryHost,
        new: Option<&StoredLogin>,
    ) -> Result<()> {
        let old = self
            .logins()
            .await?
            .remove(registry)
            .map(|old| old.reference);
        self.dropped_secrets
            .extend(old.filter(|old| new.is_none_or(|new| new.reference != *old)));
        self.transaction
            .query(packages::write_login(self.org, registry, new))
            .await
            .map(drop)
    }

    /// Comes after all its writes, as some of them may make room for others.
    #[boxed]
    pub async fn check_quotas(&mut self) -> Result<()> {
        if !self.adds_content {
            self.before.amounts.remove(&Quota::CodeBytes);
        }
        self.store
            .check_quotas(&mut *self.transaction, &self.before)
            .await
    }

    /// Gives the references of the secrets that it has dropped.
    pub async fn commit(self) -> Result<Vec<String>> {
        let mut statements = Vec::new();
        if self.audience == Audience::Everyone {
            statements.push(revisions::bump(Audience::Org(self.org), Change::Listing));
        }
        self.store
            .commit(self.transaction, statements, self.audience, Change::Listing)
            .await?;
        Ok(self.dropped_secrets)
    }
}
