//! Asks a provider what an install offers: when it is written, on request, and in the background,
//! with backoff while it fails.

mod attempt;

use std::sync::Arc;
use std::time::Duration;

use toolbay_auth::{CallSecrets, PreparedInstall, Secrets};
use toolbay_limits::{SlotPool, Tasks, off_thread};
use toolbay_model::{Digest, Install, InstallId, Limits, Needs, Result, boxed, time};
use toolbay_runner::{Program, Programs, Runner};
use toolbay_store::{InstallStore, ListingChange, ListingFate};

pub(crate) use self::attempt::Attempt;
use self::attempt::Listed;
use crate::{PreparedInstalls, Sources, listing};

/// How long an admin's request waits on an upstream before the background takes over.
pub(crate) const BRIEF_WAIT: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(500);
const LEASED_PER_POLL: usize = 32;

pub struct Listings {
    pub(crate) store: InstallStore,
    pub(crate) sources: Arc<Sources>,
    pub(crate) prepared: Arc<PreparedInstalls>,
    pub(crate) programs: Arc<Programs>,
    pub(crate) runner: Arc<Runner>,
    pub(crate) secrets: Arc<Secrets>,
    pub(crate) edit_slots: Arc<SlotPool>,
    pub(crate) refresh_slots: Arc<SlotPool>,
    pub(crate) refresh_interval: Duration,
    pub(crate) limits: Limits,
    pub(crate) tasks: Tasks,
}

/// What to list, and how.
pub(crate) struct ListingJob {
    pub program: Program,
    pub prepared: Arc<PreparedInstall>,
    /// How long to wait on the upstream, if less than the limit on listings.
    pub max_wait: Option<Duration>,
    /// An answer with this digest is not read again.
    pub stored_digest: Option<Digest>,
}

impl Listings {
    pub(crate) fn start(self: &Arc<Self>) {
        self.tasks.repeat(POLL, self, |listings| async move {
            listings.start_due_refreshes().await
        });
    }

    /// Has the background list an install at once, if its listing comes from an upstream.
    #[boxed]
    pub async fn refresh_now(&self, install: &InstallId) -> Result<()> {
        Ok(self.store.refresh_now(install).await?)
    }

    /// Lists a stored install again, for somebody who waits for it.
    pub(crate) async fn refresh_on_request(
        &self,
        install: &Install,
        max_wait: Option<Duration>,
    ) -> Result<()> {
        let _slot = self.edit_slots.take(&install.org).await?;
        self.refresh(install, max_wait).await
    }

    async fn start_due_refreshes(self: &Arc<Self>) -> Result<()> {
        let lease = self.refresh_slots.max_wait() + 2 * self.limits.listing_timeout;
        for id in self
            .store
            .lease_due_installs(LEASED_PER_POLL, time::ms_from_now(lease))
            .await?
        {
            self.tasks
                .in_background(Arc::clone(self).refresh_leased(id));
        }
        Ok(())
    }

    async fn refresh_leased(self: Arc<Self>, id: InstallId) -> Result<()> {
        let Some(install) = self.store.install_by_id(&id).await? else {
            return Ok(());
        };
        // Without a slot, it is due again when its lease ends.
        let Ok(_slot) = self.refresh_slots.take(&install.org).await else {
            return Ok(());
        };
        self.refresh(&install, None).await
    }

    /// A failure goes into the install's status, and its last good listing stays.
    #[boxed]
    async fn refresh(&self, install: &Install, max_wait: Option<Duration>) -> Result<()> {
        while let Some(number) = self.store.begin_listing(&install.id).await? {
            let update = match self.job_for(install, max_wait).await {
                Ok(job) => self
                    .list(&job)
                    .await
                    .into_update(&job.prepared.install, self.refresh_interval),
                Err(error) => {
                    Attempt::unstarted(install, error).into_update(install, self.refresh_interval)
                }
            };
            if update.status != install.health.status {
                tracing::info!(
                    org = install.org.as_str(),
                    install = install.name.as_str(),
                    status = ?update.status,
                    reason = update.reason,
                    "an install's status changed",
                );
            }
            let fate = self.store.save_listing(install, number, &update).await?;
            if fate != ListingFate::MustListAgain {
                break;
            }
        }
        Ok(())
    }

    pub(crate) async fn job_for(
        &self,
        install: &Install,
        max_wait: Option<Duration>,
    ) -> Result<ListingJob> {
        let program = self.programs.of_install(install).await?;
        let stored = self.prepared.read(install.clone()).await?;
        let mut install = stored.install;
        // The provider may be a newer one, which derives other needs from the same config.
        let described = self
            .sources
            .describe(&install.org, &program, Some(&stored.config))
            .await?;
        install.needs = Needs {
            challenge: install.needs.challenge,
            lent_credential: install.needs.lent_credential,
            listed_secrets: install.needs.listed_secrets,
            instructions: install.needs.instructions,
            ..described.needs
        };
        Ok(ListingJob {
            program,
            max_wait,
            stored_digest: self.store.listing_digest(&install.id).await?,
            prepared: Arc::new(PreparedInstall::new(install, stored.config, stored.secrets)),
        })
    }

    /// Lists as the org and, only if the org cannot, with a credential that a member has lent. The caller holds a slot.
    #[boxed]
    pub(crate) async fn list(&self, job: &ListingJob) -> Attempt {
        let install = &job.prepared.install;
        let as_org = match self.secrets.for_listing(&job.prepared).await {
            Ok(secrets) => self.list_with(job, secrets).await,
            Err(error) => Attempt::unstarted(install, error),
        };
        if !as_org.shows_that_the_org_cannot_list(install) {
            return as_org;
        }
        let with_loan = match self.secrets.lent_for_listing(&job.prepared).await {
            Ok(None) => return as_org,
            Ok(Some(secrets)) => self.list_with(job, secrets).await,
            Err(error) => Attempt::unstarted(install, error),
        };
        with_loan.in_place_of(as_org)
    }

    async fn list_with(&self, job: &ListingJob, secrets: Arc<CallSecrets>) -> Attempt {
        let install = &job.prepared.install;
        let is_anonymous = secrets.is_anonymous;
        let run = self
            .runner
            .list_tools(&job.program, &job.prepared, secrets, job.max_wait)
            .await;
        let listed = match run.text {
            Ok(text) => self.read(job, text).await,
            Err(error) => Err(error),
        };
        let challenge = if is_anonymous && listed.is_ok() {
            None
        } else {
            run.challenge.or_else(|| install.needs.challenge.clone())
        };
        Attempt {
            listed,
            challenge,
            used_network: run.used_network,
            used_loan: false,
            last_reply: run.last_reply,
        }
    }

    async fn read(&self, job: &ListingJob, text: String) -> Result<Listed> {
        listing::check_size(&text, "listing", 2 * self.limits.upload_bytes)?;
        let prepared = Arc::clone(&job.prepared);
        let stored_digest = job.stored_digest;
        let limits = self.limits.clone();
        let read = move || {
            let tools = match stored_digest {
                Some(stored) if stored == Digest::of(&text) => ListingChange::Same(stored),
                _ => ListingChange::Replace(listing::read(&prepared.install, &text, &limits)?),
            };
            let mut uses = listing::uses(&text)?;
            let unused = prepared.unused_secrets(&uses.secrets);
            uses.notes.extend(unused.iter().map(|name| format!("nothing uses the secret `{name}`: write `{{{name}}}` in `config.headers`, rename it, or delete it")));
            Ok(Listed { tools, uses })
        };
        off_thread(read).await?
    }
}
