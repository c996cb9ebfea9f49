//! Mounting a version of a team's source, and rolling it out or back.
//!
//! Each install that moves is first migrated, checked and listed with the other version. Then the source and all of
//! them change in one transaction, so no call meets one version's code with another's config.

use std::ops::RangeInclusive;

use toolbay_model::{
    Code, Digest, Error, Install, OrgId, Rank, Result, Slug, Source, SourceCapabilities,
    SourceHistory, SourceVersion, SuperAdmin, boxed,
};
use toolbay_store::{MovedInstall, SourceMove};

use super::trials::{TargetVersion, Trial, Trials};
use super::{InstallChanges, Target, Upgrades, lost_signature, would_break};
use crate::sources::refuse_built_in;
use crate::{Offered, PackageAccess, SourceReport};

const TEAM_RANKS: RangeInclusive<Rank> = 1..=999;
const DEFAULT_TEAM_RANK: Rank = 100;
/// Each tries again the installs that were edited during the one before.
const PASSES: usize = 4;

#[derive(Debug, Default)]
pub struct RolloutOptions {
    /// The one org that moves.
    pub org: Option<OrgId>,
    pub rank: Option<Rank>,
    pub dry_run: bool,
    /// Move although installs would break.
    pub force: bool,
    /// Give installs what a package newly derives from their configs.
    pub grant: bool,
}

pub struct Rollout {
    /// As the version that is moved to.
    pub report: SourceReport,
    pub is_new: bool,
    pub applied: bool,
    /// What stands against the version itself.
    pub objections: Vec<String>,
    /// Each one that moves.
    pub installs: Vec<InstallChanges>,
}

/// From one history of a source to the next.
struct Move {
    name: Slug,
    before: SourceHistory,
    after: SourceHistory,
    /// The version that the moving installs get.
    number: i64,
    /// Its component, unless that is stored.
    content: Option<Vec<u8>>,
}

impl Upgrades {
    #[boxed]
    pub async fn mount_source(
        &self,
        operator: &SuperAdmin,
        name: &Slug,
        offered: Offered,
        options: &RolloutOptions,
    ) -> Result<Rollout> {
        operator.check_is_bound_to_no_project()?;
        let _claim = self.moves.lock(name).await;
        let before = self.history_of(name).await?;
        let code = self
            .packages
            .code_of(operator, offered, &PackageAccess::default())
            .await?;
        let mut after = before.clone();
        let number = after.offer(code.digest, code.package, options.org.as_ref())?;
        self.carry_out(
            operator,
            Move {
                name: name.clone(),
                before,
                after,
                number,
                content: code.content,
            },
            options,
        )
        .await
    }

    #[boxed]
    pub async fn upgrade_source(
        &self,
        operator: &SuperAdmin,
        name: &Slug,
        target: Target,
        options: &RolloutOptions,
    ) -> Result<Rollout> {
        let history = self.sources.history(operator, name).await?;
        let current = history
            .live_version()
            .and_then(|live| live.package.as_ref());
        let reference = self.resolve(operator, target, current).await?;
        self.mount_source(operator, name, Offered::Package(reference), options)
            .await
    }

    /// Gives the version that is on trial to every org, or to one more. Nothing is pulled again.
    #[boxed]
    pub async fn promote_source(
        &self,
        operator: &SuperAdmin,
        name: &Slug,
        options: &RolloutOptions,
    ) -> Result<Rollout> {
        let _claim = self.moves.lock(name).await;
        let before = self.sources.history(operator, name).await?;
        let Some(tried) = before.version_on_trial() else {
            return Err(
                Code::Conflict.because(format!("no org is trying a newer version of `{name}`"))
            );
        };
        let mut after = before.clone();
        let number = after.offer(tried.component, tried.package.clone(), options.org.as_ref())?;
        self.carry_out(
            operator,
            Move {
                name: name.clone(),
                before,
                after,
                number,
                content: None,
            },
            options,
        )
        .await
    }

    #[boxed]
    pub async fn roll_back_source(
        &self,
        operator: &SuperAdmin,
        name: &Slug,
        options: &RolloutOptions,
    ) -> Result<Rollout> {
        let _claim = self.moves.lock(name).await;
        let before = self.sources.history(operator, name).await?;
        let mut after = before.clone();
        let number = after.roll_back(options.org.as_ref())?;
        self.carry_out(
            operator,
            Move {
                name: name.clone(),
                before,
                after,
                number,
                content: None,
            },
            options,
        )
        .await
    }

    async fn history_of(&self, name: &Slug) -> Result<SourceHistory> {
        if let Some(mounted) = self.store.source(name, None).await? {
            refuse_built_in(&mounted)?;
        }
        Ok(self.store.source_history(name).await?)
    }

    #[boxed]
    async fn carry_out(
        &self,
        operator: &SuperAdmin,
        mut planned: Move,
        options: &RolloutOptions,
    ) -> Result<Rollout> {
        let version = planned.version()?.clone();
        if planned.number != planned.before.live {
            self.packages
                .signers(operator.org(), None)
                .await?
                .check(version.package.as_ref())?;
        }
        let component = match planned.content.take() {
            Some(content) => content,
            None => self
                .installs
                .code
                .content(version.component)
                .await?
                .ok_or_else(|| planned.changed_meanwhile())?,
        };
        let source = self
            .source_with(&planned.name, version.component, options)
            .await?;
        let programs = &self.sources.programs;
        let program = programs
            .provider(version.component, Some(&component))
            .await?;
        let slot = self.sources.edit_slots.take(operator.org()).await?;
        let config_schema = self
            .sources
            .config_schema(operator.org(), &program)
            .await?
            .text;
        drop(slot);

        let objections = planned.objections(&version);
        let candidate = TargetVersion {
            source: &source,
            component: &component,
            number: planned.number,
            before: &planned.before,
            // The operator has built an upload, and has seen an earlier version at work.
            needs_grant: version.package.is_some() && !options.grant,
        };
        let mut trials = Trials::default();
        for pass in 1..=PASSES {
            // Code that is objected to is given no org's config or secrets.
            if objections.is_empty() || options.force {
                let moving = self.moving_installs(&planned, options).await?;
                self.try_installs(operator, &candidate, &moving, &mut trials)
                    .await?;
            }
            if options.dry_run {
                break;
            }
            check_may_go_ahead(&objections, &trials.tried, options)?;
            let is_last = pass == PASSES;
            match self
                .commit(&planned, &candidate, &trials, is_last && options.force)
                .await
            {
                Err(error) if error.code == Code::Conflict && !is_last => {}
                Err(error) => return Err(error),
                Ok(()) => break,
            }
        }
        Ok(Rollout {
            report: SourceReport {
                source,
                config_schema,
                version: Some(version),
            },
            is_new: planned.before.versions.is_empty(),
            applied: !options.dry_run,
            objections,
            installs: trials
                .tried
                .into_iter()
                .map(|trial| trial.changes)
                .collect(),
        })
    }

    async fn moving_installs(
        &self,
        planned: &Move,
        options: &RolloutOptions,
    ) -> Result<Vec<Install>> {
        let mut installs = self.store.installs_of_source(&planned.name).await?;
        if let Some(org) = &options.org
            && !planned.before.trials.contains_key(org)
            && !installs.iter().any(|install| install.org == *org)
        {
            return Err(Code::NotFound.because(format!(
                "org `{org}` has no install of `{}` to try a version with",
                planned.name
            )));
        }
        installs.retain(|install| {
            planned.before.number_for(&install.org) != planned.after.number_for(&install.org)
        });
        Ok(installs)
    }

    async fn source_with(
        &self,
        name: &Slug,
        component: Digest,
        options: &RolloutOptions,
    ) -> Result<Source> {
        if options.rank.is_some() && options.org.is_some() {
            return Err(Code::InvalidRequest
                .because("a source has one `rank` for every org, so give it without `org`"));
        }
        let mounted = self.store.source(name, None).await?;
        let rank = options
            .rank
            .or(mounted.map(|mounted| mounted.rank))
            .unwrap_or(DEFAULT_TEAM_RANK);
        if !TEAM_RANKS.contains(&rank) {
            return Err(Code::InvalidRequest.because(format!(
                "`rank` must be from {} to {}",
                TEAM_RANKS.start(),
                TEAM_RANKS.end()
            )));
        }
        Ok(Source {
            name: name.clone(),
            rank,
            component,
            built_in: false,
            capabilities: SourceCapabilities::default(),
        })
    }

    async fn commit(
        &self,
        planned: &Move,
        candidate: &TargetVersion<'_>,
        trials: &Trials,
        takes_untried: bool,
    ) -> Result<()> {
        let mut installs = Vec::new();
        for (
            Trial {
                install, config, ..
            },
            next,
        ) in trials.with_versions()
        {
            let replaced_config = next
                .filter(|next| next.config != *config)
                .map(|_| config.as_str());
            installs.push(MovedInstall {
                install,
                next,
                replaced_config,
            });
        }
        let live = planned
            .after
            .live_version()
            .ok_or_else(|| planned.changed_meanwhile())?;
        let source_move = SourceMove {
            source: &Source {
                component: live.component,
                ..candidate.source.clone()
            },
            before: &planned.before,
            after: &planned.after,
            component: candidate.component,
            installs,
            takes_untried,
        };
        let save = async { Ok(self.store.move_source(&source_move).await?) };
        self.installs.gate.commit(&trials.staged, &[], save).await
    }
}

impl Move {
    fn version(&self) -> Result<&SourceVersion> {
        self.after
            .versions
            .get(&self.number)
            .ok_or_else(|| self.changed_meanwhile())
    }

    fn objections(&self, version: &SourceVersion) -> Vec<String> {
        let live = self
            .before
            .live_version()
            .filter(|live| live.number < version.number);
        lost_signature(
            live.and_then(|live| live.package.as_ref()),
            version.package.as_ref(),
        )
        .into_iter()
        .collect()
    }

    fn changed_meanwhile(&self) -> Error {
        Code::Conflict.because(format!(
            "someone else changed `{}` or its installs meanwhile: try again",
            self.name
        ))
    }
}

fn check_may_go_ahead(
    objections: &[String],
    trials: &[Trial],
    options: &RolloutOptions,
) -> Result<()> {
    let mut breaks = objections.to_vec();
    let mut new_grants = Vec::new();
    for Trial {
        install,
        changes,
        ungranted,
        ..
    } in trials
    {
        let place = format!("in `{}` of org `{}`", install.name, install.org);
        breaks.extend(
            changes
                .breaks
                .iter()
                .map(|cause| format!("{place}, {cause}")),
        );
        new_grants.extend(
            ungranted
                .iter()
                .map(|grant| format!("{place}, the package asks for {grant}")),
        );
    }
    // First, as a version that was tried without a grant may break by that alone.
    if !new_grants.is_empty() {
        return Err(would_break(
            &new_grants,
            "To let it have that, give `grant`",
        ));
    }
    if !options.force && !breaks.is_empty() {
        return Err(would_break(
            &breaks,
            "To go ahead all the same, give `force`",
        ));
    }
    Ok(())
}
