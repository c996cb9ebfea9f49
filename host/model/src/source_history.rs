//! The versions of a team's source, and which of them each org runs.

use std::collections::BTreeMap;

use crate::package::Package;
use crate::{Code, Digest, OrgId, Result, time};

const VERSIONS_KEPT: usize = 10;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SourceVersion {
    pub number: i64,
    pub component: Digest,
    pub package: Option<Package>,
    /// The version that was live when this one went live, and to which a rollback leads.
    pub replaced: Option<i64>,
    pub created_at_ms: i64,
}

/// A source that is not mounted has the default.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SourceHistory {
    /// By number. Numbers only grow.
    pub versions: BTreeMap<i64, SourceVersion>,
    pub live: i64,
    /// The orgs that run a newer version ahead of the others. They all run the same one.
    pub trials: BTreeMap<OrgId, i64>,
}

impl SourceHistory {
    pub fn number_for(&self, org: &OrgId) -> i64 {
        self.trials.get(org).copied().unwrap_or(self.live)
    }

    pub fn live_version(&self) -> Option<&SourceVersion> {
        self.versions.get(&self.live)
    }

    pub fn version_on_trial(&self) -> Option<&SourceVersion> {
        self.versions.get(self.trials.values().next()?)
    }

    /// Puts that component in use, for one org or for all. Gives the number of its version.
    pub fn offer(
        &mut self,
        component: Digest,
        package: Option<Package>,
        org: Option<&OrgId>,
    ) -> Result<i64> {
        let in_use = self
            .live_version()
            .into_iter()
            .chain(self.version_on_trial());
        let mut same =
            in_use.filter(|version| version.component == component && version.package == package);
        let number = match same.next() {
            Some(version) => version.number,
            None => self
                .versions
                .keys()
                .next_back()
                .map_or(1, |newest| newest + 1),
        };
        match org {
            Some(org) => self.try_in(org, number)?,
            None if number == self.live => {}
            None => self.trials.clear(),
        }
        let version = self
            .versions
            .entry(number)
            .or_insert_with(|| SourceVersion {
                number,
                component,
                package,
                replaced: None,
                created_at_ms: time::now_ms(),
            });
        if org.is_none() && number != self.live {
            version.replaced = Some(self.live).filter(|live| *live > 0);
            self.live = number;
        }
        self.forget_old_versions();
        Ok(number)
    }

    fn try_in(&mut self, org: &OrgId, number: i64) -> Result<()> {
        if number == self.live {
            self.trials.remove(org);
            return Ok(());
        }
        if let Some((other, tried)) = self
            .trials
            .iter()
            .find(|(other, tried)| *other != org && **tried != number)
        {
            return Err(Code::Conflict.because(format!(
                "org `{other}` is trying version {tried}, and one version is tried at a time: promote it, or roll it back"
            )));
        }
        self.trials.insert(org.clone(), number);
        Ok(())
    }

    /// Undoes the latest step: one org's trial, every trial, or else the live version. Gives the number that it leads to.
    pub fn roll_back(&mut self, org: Option<&OrgId>) -> Result<i64> {
        if let Some(org) = org {
            self.trials.remove(org).ok_or_else(|| {
                Code::Conflict.because(format!(
                    "org `{org}` runs the same version as the others: leave `org` out to roll all back"
                ))
            })?;
        } else if !self.trials.is_empty() {
            self.trials.clear();
        } else {
            let earlier = self.live_version().and_then(|live| live.replaced);
            self.live = earlier
                .filter(|earlier| self.versions.contains_key(earlier))
                .ok_or_else(|| {
                    Code::Conflict.because("the source has no earlier version to go back to")
                })?;
        }
        Ok(self.live)
    }

    /// The newest stays for its number. Then come those in use, and the way back from the live one.
    fn forget_old_versions(&mut self) {
        let way_back = std::iter::successors(Some(self.live), |number| {
            self.versions.get(number)?.replaced
        });
        let mut kept: Vec<_> = way_back.take(VERSIONS_KEPT).collect();
        kept.extend(self.trials.values().chain(self.versions.keys().next_back()));
        self.versions.retain(|number, _| kept.contains(number));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::{collection, option};

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        /// A step with no component is a rollback.
        #[test]
        fn a_rollback_leads_to_what_was_live_before(
            steps in collection::vec((option::weighted(0.7, 0..4u8), option::of("[ab]")), 0..14),
        ) {
            let mut history = SourceHistory::default();
            history.offer(Digest::of([9]), None, None).unwrap();
            let mut were_live = vec![history.live];
            for (component, org) in steps {
                let org = org.map(|org| OrgId::parse(&org).unwrap());
                let before = history.clone();
                let outcome = match component {
                    Some(component) => history.offer(Digest::of([component]), None, org.as_ref()),
                    None => history.roll_back(org.as_ref()),
                };
                if outcome.is_err() {
                    prop_assert_eq!(&history, &before);
                } else if history.live > before.live {
                    were_live.push(history.live);
                } else if history.live < before.live {
                    were_live.pop();
                }
                prop_assert_eq!(were_live.last(), Some(&history.live));
                prop_assert!(org.is_none() || history.live == before.live);
                prop_assert!(history.live_version().is_some());
                for tried in history.trials.values() {
                    prop_assert!(*tried > history.live);
                    prop_assert_eq!(history.version_on_trial().map(|version| version.number), Some(*tried));
                }
            }
        }
    }
}
