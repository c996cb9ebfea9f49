//! One run of `list-tools`, and what to store after it.

use std::collections::BTreeSet;
use std::time::Duration;

use toolbay_auth::add_listing_hint;
use toolbay_model::{
    BearerChallenge, Class, Code, Error, Install, ItemKind, Needs, Origin, Result, Status, Tool,
    excerpt, excerpt_of_whole_words, time,
};
use toolbay_runner::ReplyStart;
use toolbay_store::{ListingChange, ListingUpdate};

use crate::listing::Uses;

const MAX_BACKOFF: Duration = Duration::from_secs(60);
const MAX_REASON_CHARACTERS: usize = 1000;

pub(crate) struct Listed {
    pub tools: ListingChange,
    pub uses: Uses,
}

pub(crate) struct Attempt {
    pub listed: Result<Listed>,
    pub(super) challenge: Option<BearerChallenge>,
    pub used_network: bool,
    pub(super) used_loan: bool,
    pub last_reply: Option<ReplyStart>,
    pub refused_origins: BTreeSet<Origin>,
}

impl Attempt {
    /// One that failed before its guest could ask the upstream anything.
    pub(super) fn unstarted(install: &Install, error: Error) -> Self {
        Self {
            used_network: matches!(error.code, Code::NeedsCredential | Code::SignInFailed),
            listed: Err(error),
            challenge: install.needs.challenge.clone(),
            used_loan: false,
            last_reply: None,
            refused_origins: BTreeSet::new(),
        }
    }

    /// A passing failure must not let one member's list replace the org's.
    pub(super) fn shows_that_the_org_cannot_list(&self, install: &Install) -> bool {
        // Some upstreams show a stranger an empty list.
        let error = match self.listed.as_ref().map(|listed| &listed.tools) {
            Ok(ListingChange::Replace(listing)) => {
                return listing.tools.is_empty() && listing.withheld.is_empty();
            }
            Ok(_) => return install.health.tools + install.needs.items == 0,
            Err(error) => error,
        };
        match error.code {
            Code::NeedsCredential | Code::UpstreamRefused => true,
            Code::Unreachable | Code::OutcomeUnknown | Code::Timeout => false,
            // Some upstreams turn a stranger away with an error like any other.
            code => {
                let has_listed_alone = install.health.tools > 0 && !install.needs.lent_credential;
                code.class() == Class::Source && !has_listed_alone
            }
        }
    }

    /// This attempt, with a lent credential, after the org's own has failed.
    pub(super) fn in_place_of(self, as_org: Self) -> Self {
        Self {
            challenge: as_org.challenge.or(self.challenge),
            used_loan: true,
            ..self
        }
    }

    /// What to store, and when to try next.
    pub fn into_update(self, install: &Install, refresh_interval: Duration) -> ListingUpdate {
        let mut needs = Needs {
            challenge: self.challenge,
            found_origins: BTreeSet::new(),
            ..install.needs.clone()
        };
        let room = Needs::MAX_REFUSED_ORIGINS.saturating_sub(needs.refused_origins.len());
        needs
            .refused_origins
            .extend(self.refused_origins.into_iter().take(room));
        let listed = match self.listed {
            Ok(listed) => listed,
            Err(error) => {
                let failures = install.health.failures.saturating_add(1);
                let error = add_listing_hint(error, install);
                return ListingUpdate {
                    tools: ListingChange::Keep,
                    needs,
                    status: if self.used_network {
                        Status::after(error.code)
                    } else {
                        Status::Error
                    },
                    reason: Some(excerpt_of_whole_words(&error.detail, MAX_REASON_CHARACTERS)),
                    failures,
                    refresh_at_ms: Some(due_in(backoff(failures).min(refresh_interval))),
                };
            }
        };
        if let ListingChange::Replace(listing) = &listed.tools {
            let is_an_item = |tool: &&Tool| tool.listed.kind != ItemKind::Tool;
            needs.items = listing.tools.iter().filter(is_an_item).count();
        }
        needs.has_resources = listed.uses.has_resources();
        needs.found_origins = listed.uses.origins;
        needs.listed_secrets = listed.uses.secrets;
        needs.lent_credential = self.used_loan;
        needs.instructions = listed.uses.instructions;
        let (status, fault) = match lacking_grants(install, &needs.found_origins) {
            Some(reason) => (Status::Refused, Some(reason)),
            None if !install.needs.guard && has_no_tools(install, &listed.tools) => (
                Status::Error,
                Some("its list is empty, or all its tools are withheld".to_owned()),
            ),
            None => (Status::Ok, None),
        };
        let reasons: Vec<_> = fault.into_iter().chain(listed.uses.notes).collect();
        ListingUpdate {
            tools: listed.tools,
            needs,
            status,
            reason: (!reasons.is_empty())
                .then(|| excerpt_of_whole_words(&reasons.join("; "), MAX_REASON_CHARACTERS)),
            failures: 0,
            refresh_at_ms: self.used_network.then(|| due_in(refresh_interval)),
        }
    }
}

fn has_no_tools(install: &Install, tools: &ListingChange) -> bool {
    match tools {
        ListingChange::Replace(listing) => listing.tools.is_empty(),
        ListingChange::Same(_) | ListingChange::Keep => {
            install.health.tools + install.needs.items == 0
        }
    }
}

fn lacking_grants(install: &Install, found: &BTreeSet<Origin>) -> Option<String> {
    let granted = install.granted_origins();
    let lacking: Vec<_> = found.difference(&granted).map(Origin::as_str).collect();
    if lacking.is_empty() {
        return None;
    }
    let reason = format!(
        "its tools call {}, which `allow` must name",
        lacking.join(", ")
    );
    Some(excerpt(&reason, MAX_REASON_CHARACTERS))
}

fn backoff(failures: u32) -> Duration {
    Duration::from_secs(2u64.saturating_pow(failures.saturating_sub(1))).min(MAX_BACKOFF)
}

/// A little early, at random, so that installs made together do not stay in step.
fn due_in(delay: Duration) -> i64 {
    time::ms_from_now(delay.mul_f64(rand::random_range(0.8..=1.0)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backoff_doubles_up_to_a_minute() {
        let seconds = [1, 2, 3, 6, 7, u32::MAX].map(|failures| backoff(failures).as_secs());
        assert_eq!(seconds, [1, 2, 4, 32, 60, 60]);
    }
}
