//! The `activation` of an org file.

use std::collections::{BTreeMap, BTreeSet};

use toolbay_model::org_file::{Plan, ProjectActivation};
use toolbay_model::{Activation, Admin, Code, ProjectId, Result, ToolName, take_winner};
use toolbay_store::{Candidate, NewActivation, OrgChange, OrgSetup};

use crate::activations::pinned_as_it_is;
use crate::{Decision, decide};

pub struct Step<'a> {
    pub admin: &'a Admin,
    pub before: &'a OrgSetup,
    /// With the file's installs and policy.
    pub now: &'a OrgSetup,
    pub prune: bool,
}

fn activation_in(setup: &OrgSetup, project: &ProjectId, name: &ToolName) -> Option<Activation> {
    setup.activations.get(project)?.get(name).copied()
}

fn names_in<'a>(
    setup: &'a OrgSetup,
    project: &ProjectId,
) -> impl Iterator<Item = &'a ToolName> + use<'a> {
    setup
        .activations
        .get(project)
        .into_iter()
        .flat_map(BTreeMap::keys)
}

async fn winner(change: &mut OrgChange<'_>, name: &ToolName) -> Result<Option<Candidate>> {
    let mut candidates = change.candidates(name).await?;
    Ok(take_winner(&mut candidates, |candidate| {
        candidate.tool.listed.precedence(&candidate.install)
    }))
}

impl Step<'_> {
    pub async fn apply(
        &self,
        change: &mut OrgChange<'_>,
        wanted: &BTreeMap<ProjectId, ProjectActivation>,
        plan: &mut Plan,
    ) -> Result<()> {
        let nothing = ProjectActivation::default();
        let only_project = self.admin.identity().project.as_ref();
        let in_reach = self
            .now
            .activations
            .keys()
            .filter(|project| only_project.is_none_or(|only| only == *project));
        let projects: BTreeSet<_> = wanted.keys().chain(in_reach).collect();
        for project in projects {
            self.admin.visible_project(Some(project.clone()))?;
            let wanted = wanted.get(project).unwrap_or(&nothing);
            if let Some(name) = wanted.enabled.intersection(&wanted.pinned).next() {
                return Err(Code::InvalidRequest.because(format!(
                    "in the project {project}, `{name}` is both `enabled` and `pinned`"
                )));
            }
            let mut activate = Vec::new();
            for name in wanted.enabled.union(&wanted.pinned) {
                let asks_for_pin = wanted.pinned.contains(name);
                activate.extend(
                    self.switch_on(change, project, name, asks_for_pin, plan)
                        .await?,
                );
            }
            let is_unwanted = |name: &&ToolName| {
                self.prune && !wanted.enabled.contains(*name) && !wanted.pinned.contains(*name)
            };
            let deactivate: Vec<_> = names_in(self.now, project)
                .filter(is_unwanted)
                .cloned()
                .collect();
            if !activate.is_empty() || !deactivate.is_empty() {
                change
                    .change_activation(project, &activate, &deactivate)
                    .await?;
            }
        }
        Ok(())
    }

    /// `None` when the name is to stay as it is.
    async fn switch_on(
        &self,
        change: &mut OrgChange<'_>,
        project: &ProjectId,
        name: &ToolName,
        asks_for_pin: bool,
        plan: &mut Plan,
    ) -> Result<Option<NewActivation>> {
        let current = activation_in(self.now, project, name);
        // An export lists under `enabled` what was switched on before the policy asked for pins.
        let was_unpinned =
            activation_in(self.before, project, name).is_some_and(|old| old.pin.is_none());
        let was_policy_already = self.before.policy.pin && was_unpinned;
        let needs_pin = asks_for_pin || (self.now.policy.pin && !was_policy_already);
        let is_pinned = current.is_some_and(|current| current.pin.is_some());
        if !is_pinned && !needs_pin {
            if current.is_none() && winner(change, name).await?.is_none() {
                plan.warnings.push(format!(
                    "nothing offers {name} yet, although it is enabled in project {project}"
                ));
            }
            return Ok(current
                .is_none()
                .then(|| NewActivation::unpinned(name.clone())));
        }

        let winner = winner(change, name).await?;
        if is_pinned {
            let is_approved = winner.is_some_and(|Candidate { install, tool }| {
                decide(&tool.listed, &install, current) != Decision::Changed
            });
            if !is_approved {
                plan.warnings.push(format!(
                    "{name} has changed or gone since it was pinned in project {project}, and stays off until an admin reviews it"
                ));
            }
            return Ok((is_approved && !needs_pin).then(|| NewActivation::unpinned(name.clone())));
        }
        match winner {
            Some(Candidate { install, tool }) => {
                pinned_as_it_is(&install, &tool, self.admin).map(Some)
            }
            // A pin on it would match no tool that came later.
            None => {
                plan.warnings.push(format!(
                    "nothing offers {name} yet, so pinning it in project {project} is left for a later apply"
                ));
                Ok(None)
            }
        }
    }
}

pub fn describe(before: &OrgSetup, after: &OrgSetup, plan: &mut Plan) {
    let projects: BTreeSet<_> = before
        .activations
        .keys()
        .chain(after.activations.keys())
        .collect();
    for project in projects {
        let mut by_change = BTreeMap::<_, Vec<String>>::new();
        let names: BTreeSet<_> = names_in(before, project)
            .chain(names_in(after, project))
            .collect();
        for name in names {
            let change = match activation_in(after, project, name) {
                same if same == activation_in(before, project, name) => continue,
                Some(Activation { pin: None }) => "+ enabled",
                Some(Activation { pin: Some(_) }) => "+ pinned",
                None => "- enabled",
            };
            by_change.entry(change).or_default().push(name.to_string());
        }
        for (change, names) in by_change {
            plan.add(format!("{change} in project {project}"), names);
        }
    }
}
