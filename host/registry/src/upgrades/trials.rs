//! Trying a source's installs with the version that they would get. Nothing is stored here.

use std::collections::BTreeSet;

use serde_json::value::RawValue;
use toolbay_limits::{briefly, keep};
use toolbay_model::{
    Admin, Class, Code, Digest, Error, Install, Result, Source, SourceHistory, Status, SuperAdmin,
    boxed,
};
use toolbay_store::{ListingChange, NewVersion};

use super::comparison::without_values;
use super::{InstallChanges, Upgrades};
use crate::StagedVersion;
use crate::installs::{Edit, VersionRequest};
use crate::refresh::is_short_of_room;

/// The version that the moving installs get.
pub(super) struct TargetVersion<'a> {
    pub source: &'a Source,
    pub component: &'a [u8],
    pub number: i64,
    pub before: &'a SourceHistory,
    /// Whether an install that goes forward is held to the grants that it has.
    pub needs_grant: bool,
}

pub(super) struct Trial {
    pub install: Install,
    pub config: String,
    pub changes: InstallChanges,
    pub ungranted: Vec<String>,
}

#[derive(Default)]
pub(super) struct Trials {
    pub tried: Vec<Trial>,
    /// Of those that the candidate takes, in the same order.
    pub staged: Vec<StagedVersion>,
}

impl Trials {
    pub fn with_versions(&self) -> Vec<(&Trial, Option<&NewVersion>)> {
        let mut versions = self.staged.iter().map(|staged| &staged.version).peekable();
        let mut pairs = Vec::new();
        for trial in &self.tried {
            pairs.push((
                trial,
                versions.next_if(|next| next.install.id == trial.install.id),
            ));
        }
        pairs
    }

    /// Forgets those that have been edited or deleted, and gives the installs that have no trial then.
    fn untried<'a>(&mut self, moving: &'a [Install]) -> Vec<&'a Install> {
        let now: BTreeSet<_> = moving
            .iter()
            .map(|install| (&install.id, install.version))
            .collect();
        self.tried
            .retain(|trial| now.contains(&(&trial.install.id, trial.install.version)));
        let tried: BTreeSet<_> = self.tried.iter().map(|trial| &trial.install.id).collect();
        self.staged
            .retain(|staged| tried.contains(&staged.version.install.id));
        moving
            .iter()
            .filter(|install| !tried.contains(&install.id))
            .collect()
    }
}

impl Upgrades {
    #[boxed]
    pub(super) async fn try_installs(
        &self,
        operator: &SuperAdmin,
        candidate: &TargetVersion<'_>,
        moving: &[Install],
        trials: &mut Trials,
    ) -> Result<()> {
        for install in trials.untried(moving) {
            // Code that is not stored is deleted unless it is asked for now and then.
            self.sources
                .programs
                .provider(candidate.source.component, Some(candidate.component))
                .await?;
            let (trial, next) = match briefly(self.try_install(operator, candidate, install)).await
            {
                Ok(Some(tried)) => tried,
                // It was deleted or edited this instant, which the commit will find.
                Ok(None) => continue,
                Err(error) if error.code == Code::Conflict => continue,
                Err(error) => return Err(error),
            };
            keep(trial.config.len() + next.as_ref().map_or(0, |next| bytes_of(&next.version)))
                .await?;
            trials.tried.push(trial);
            trials.staged.extend(next);
        }
        Ok(())
    }

    async fn try_install(
        &self,
        operator: &SuperAdmin,
        candidate: &TargetVersion<'_>,
        install: &Install,
    ) -> Result<Option<(Trial, Option<StagedVersion>)>> {
        let admin = operator.looking_at(&install.org)?.into_admin()?;
        let goes_forward = candidate.number > candidate.before.number_for(&install.org);
        let mut edit = self
            .installs
            .edit(&admin, &candidate.source.name, &install.name)
            .await?;
        edit.source = candidate.source.clone();
        edit.keeps_grants = candidate.needs_grant && goes_forward;
        let Some(install) = edit.current.clone() else {
            return Ok(None);
        };
        let config = self
            .installs
            .request_for(&install)
            .await?
            .config_text()
            .to_owned();

        let mut restored = config.clone();
        let mut before_any_migration = None;
        for migrated in self
            .store
            .configs_migrated_since(&install.id, candidate.number)
            .await?
        {
            // A config that an admin has changed since its migration is theirs to keep.
            if migrated.became == Digest::of(&restored) {
                restored.clone_from(&migrated.config);
            }
            before_any_migration = Some(migrated.config);
        }
        let mut outcome = self
            .stage_with(&admin, &edit, &restored, goes_forward)
            .await?;
        let mut lost_edit = None;
        if let Err(refusal) = &outcome
            && let Some(earlier) = before_any_migration.filter(|earlier| *earlier != restored)
        {
            lost_edit = Some(format!(
                "its config was edited for the newer version, and would lose that edit: {refusal}"
            ));
            outcome = self.stage_with(&admin, &edit, &earlier, false).await?;
        }

        let mut changes = match &outcome {
            Ok(staged) => {
                InstallChanges::between(&self.store, &install, &config, &staged.version).await?
            }
            Err(refusal) if install.health.status == Status::Error => InstallChanges {
                changes: vec![format!("~ it fails now, and still would: {refusal}")],
                ..InstallChanges::none(&install)
            },
            Err(refusal) => InstallChanges {
                breaks: vec![refusal.clone()],
                ..InstallChanges::none(&install)
            },
        };
        changes.breaks.extend(lost_edit);
        let staged = outcome.ok();
        let ungranted = staged
            .as_ref()
            .map(|staged| staged.ungranted.clone())
            .unwrap_or_default();
        for grant in &ungranted {
            changes
                .changes
                .push(format!("+ grant {grant}, without which it was tried"));
            changes.new_grants.push(grant.clone());
        }
        Ok(Some((
            Trial {
                install,
                config,
                changes,
                ungranted,
            },
            staged,
        )))
    }

    /// The inner error is the install's, as the operator may read it. The outer one is the host's.
    async fn stage_with(
        &self,
        admin: &Admin,
        edit: &Edit,
        config: &str,
        migrates: bool,
    ) -> Result<Result<StagedVersion, String>> {
        let mut request = self.installs.request_for(edit.existing()?).await?;
        request.config = Some(RawValue::from_string(config.to_owned()).map_err(Error::internal)?);
        let version = VersionRequest {
            request,
            code: None,
            restored_from: None,
            migrates,
        };
        match self
            .installs
            .gate
            .stage(admin, edit, version, Default::default())
            .await
        {
            Ok(staged) => Ok(Ok(staged)),
            Err(error) if is_the_host_s(&error) => Err(error),
            Err(refusal) => Ok(Err(without_values(&refusal.detail, config))),
        }
    }
}

fn is_the_host_s(error: &Error) -> bool {
    matches!(error.code.class(), Class::Host | Class::Outage)
        || error.code == Code::Conflict
        || is_short_of_room(error)
}

fn bytes_of(version: &NewVersion) -> usize {
    let ListingChange::Replace(listing) = &version.listing.tools else {
        return version.config.len();
    };
    let tools = listing
        .tools
        .iter()
        .map(|tool| tool.binding.len() + tool.listed.definition.text_bytes());
    version.config.len() + tools.sum::<usize>()
}
