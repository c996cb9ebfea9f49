//! Asks a provider what an install needs and offers: when it is written, on request, and in the
//! background, with backoff while it fails.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use toolbay_model::{
    ByteSize, Challenge, Code, Digest, Error, Install, Needs, OrgId, Origin, Result, Status,
    excerpt, time,
};
use toolbay_sandbox::{Budget, Program};
use toolbay_store::{Listing, ListingUpdate};

use crate::credentials::For;
use crate::guest_host::{GuestHost, Purpose};
use crate::runnable::Runnable;
use crate::{Plane, listing, off_thread};

const MAX_BACKOFF: Duration = Duration::from_secs(60);
/// How long an admin's request waits on an upstream before the background takes over.
const BRIEF_WAIT: Duration = Duration::from_secs(3);

pub(crate) struct Description {
    /// JSON text.
    pub config_schema: String,
    pub needs: Needs,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Patience {
    Brief,
    Full,
}

/// One run of `list-tools`.
pub(crate) struct Attempt {
    /// `Ok(None)` when it is the same as the stored one.
    pub listing: Result<Option<Listing>>,
    found_origins: BTreeSet<Origin>,
    challenge: Option<Challenge>,
    used_network: bool,
}

impl Attempt {
    /// One that failed before its guest could ask the upstream anything.
    fn unstarted(install: &Install, error: Error) -> Self {
        let used_network = matches!(error.code, Code::NeedsCredential | Code::SignInFailed);
        let listing = Err(Plane::with_way_to_list(error, install));
        Self {
            listing,
            found_origins: BTreeSet::new(),
            challenge: install.needs.challenge.clone(),
            used_network,
        }
    }
}

impl Plane {
    fn listing_budget(&self) -> Budget {
        let timeout = self.limits.listing_timeout;
        let memory_bytes = self.limits.listing_memory_bytes;
        Budget {
            deadline: Instant::now() + timeout,
            timeout,
            memory_bytes,
            cancel: CancellationToken::new(),
        }
    }

    /// The caller holds a slot, as for `list`.
    pub(crate) async fn describe(
        self: &Arc<Self>,
        org: &OrgId,
        program: &Program,
        config: Option<&str>,
    ) -> Result<Description> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Declared {
            config_schema: Option<Box<RawValue>>,
        }
        let (program, config, budget) = (
            program.clone(),
            config.map(str::to_owned),
            self.listing_budget(),
        );
        let host = GuestHost::new(self, Purpose::Describe, Arc::default());
        let text = self
            .cpu
            .run(org, 0, async move {
                program.describe(host, &budget, config.as_deref()).await
            })
            .await?;
        check_size(&text, "description", self.limits.body_bytes)?;
        let declared: Declared = serde_json::from_str(&text).map_err(|error| {
            Code::InvalidResult.because(format!("the provider's description is malformed: {error}"))
        })?;
        let needs = serde_json::from_str(&text).map_err(|error| {
            Code::InvalidConfig
                .because(format!("the config leads to a bad origin or tool: {error}"))
        })?;
        Ok(Description {
            config_schema: declared
                .config_schema
                .map_or_else(|| "{}".to_owned(), |schema| schema.get().to_owned()),
            needs,
        })
    }

    pub(crate) async fn list(
        self: &Arc<Self>,
        program: &Program,
        runnable: Arc<Runnable>,
        patience: Patience,
    ) -> Attempt {
        let install = &runnable.install;
        let access = match self.access(&runnable, For::Listing).await {
            Ok(access) => access,
            Err(error) => return Attempt::unstarted(install, error),
        };
        let is_anonymous = access.state_name.is_empty();
        let (host, budget) = (
            GuestHost::new(self, Purpose::List(Arc::clone(&runnable)), access),
            self.listing_budget(),
        );
        let upstream_is_slow = async {
            sleep(BRIEF_WAIT).await;
            while !host.is_waiting_on_upstream() {
                sleep(Duration::from_millis(50)).await;
            }
        };
        let (program, guest, listed) = (program.clone(), Arc::clone(&host), Arc::clone(&runnable));
        let work = async move { program.list_tools(guest, &budget, &listed.config).await };
        let text = tokio::select! {
            text = self.cpu.run(&install.org, 0, work) => text,
            () = upstream_is_slow, if patience == Patience::Brief => {
                Err(Code::Timeout.because("the upstream has not answered yet: toolbay keeps trying"))
            }
        };
        let (listing, found_origins) = match async { self.read_listing(install, text?).await }.await
        {
            Ok((listing, found_origins)) => (Ok(listing), found_origins),
            Err(error) => (
                Err(Self::with_way_to_list(
                    host.credential_fault().unwrap_or(error),
                    install,
                )),
                BTreeSet::new(),
            ),
        };
        let is_public = is_anonymous && listing.is_ok();
        let challenge = host
            .challenge()
            .or_else(|| install.needs.challenge.clone())
            .filter(|_| !is_public);
        Attempt {
            listing,
            found_origins,
            challenge,
            used_network: host.used_network(),
        }
    }

    async fn read_listing(
        &self,
        install: &Install,
        text: String,
    ) -> Result<(Option<Listing>, BTreeSet<Origin>)> {
        check_size(&text, "listing", 2 * self.limits.upload_bytes)?;
        let stored = self.registry().listing_digest(&install.id).await?;
        let (install, limits) = (install.clone(), self.limits.clone());
        let read = move || {
            let listing = (stored != Some(Digest::of(&text)))
                .then(|| listing::read(&install, &text, &limits))
                .transpose()?;
            Ok((listing, listing::origins(&text)?))
        };
        off_thread(read).await?
    }

    /// What to store after an attempt, and when to try next.
    pub(crate) fn conclude(&self, install: &Install, attempt: Attempt) -> ListingUpdate {
        let needs = Needs {
            found_origins: attempt.found_origins,
            challenge: attempt.challenge,
            ..install.needs.clone()
        };
        match attempt.listing {
            Ok(listing) => {
                let refresh_at_ms = attempt
                    .used_network
                    .then(|| time::ms_from_now(jittered(self.refresh_interval)));
                let granted = install.granted_origins();
                let lacking: Vec<_> = needs
                    .found_origins
                    .difference(&granted)
                    .map(Origin::as_str)
                    .collect();
                let reason = (!lacking.is_empty()).then(|| {
                    excerpt(
                        &format!(
                            "its tools call {}, which `allow` must name",
                            lacking.join(", ")
                        ),
                        1000,
                    )
                });
                let status = if reason.is_some() {
                    Status::Refused
                } else {
                    Status::Ok
                };
                ListingUpdate {
                    listing,
                    needs,
                    status,
                    reason,
                    failures: 0,
                    refresh_at_ms,
                }
            }
            Err(error) => {
                let failures = install.health.failures.saturating_add(1);
                ListingUpdate {
                    listing: None,
                    needs,
                    status: if attempt.used_network {
                        Status::after(error.code)
                    } else {
                        Status::Error
                    },
                    reason: Some(excerpt(&error.detail, 1000)),
                    failures,
                    refresh_at_ms: Some(time::ms_from_now(jittered(
                        backoff(failures).min(self.refresh_interval),
                    ))),
                }
            }
        }
    }

    /// Lists a stored install again. A failure goes into its status, and its last good listing stays.
    pub(crate) async fn refresh(
        self: &Arc<Self>,
        mut install: Install,
        patience: Patience,
    ) -> Result<()> {
        let attempt = async {
            let (program, config) = (
                self.program(&install).await?,
                self.stored_config(&install).await?,
            );
            install.needs = Needs {
                challenge: install.needs.challenge.clone(),
                ..self
                    .describe(&install.org, &program, Some(&config))
                    .await?
                    .needs
            };
            let runnable = self
                .prepare(
                    install.clone(),
                    config,
                    self.stored_secrets(&install).await?,
                )
                .await?;
            Ok(self.list(&program, Arc::new(runnable), patience).await)
        };
        let attempt = attempt
            .await
            .unwrap_or_else(|error| Attempt::unstarted(&install, error));
        let update = self.conclude(&install, attempt);
        if update.status != install.health.status {
            let (org, name) = (install.org.as_str(), install.name.as_str());
            tracing::info!(org, install = name, status = ?update.status, reason = update.reason, "an install's status changed");
        }
        Ok(self.registry().save_listing(&install, &update).await?)
    }
}

fn check_size(text: &str, what: &str, max_bytes: usize) -> Result<()> {
    if text.len() > max_bytes {
        return Err(Code::ResultTooLarge.because(format!(
            "the provider's {what} is over the limit of {}",
            ByteSize(max_bytes)
        )));
    }
    Ok(())
}

fn backoff(failures: u32) -> Duration {
    Duration::from_secs(2u64.saturating_pow(failures.saturating_sub(1))).min(MAX_BACKOFF)
}

/// So that installs made together do not stay in step.
fn jittered(delay: Duration) -> Duration {
    delay.mul_f64(rand::random_range(0.8..=1.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backoff_doubles_up_to_a_minute() {
        assert_eq!(
            [1, 2, 3, 6, 7, u32::MAX].map(|failures| backoff(failures).as_secs()),
            [1, 2, 4, 32, 60, 60]
        );
    }
}
