//! Asks a provider what an install offers: when it is written, on request, and in the background,
//! with backoff while it fails.

mod attempt;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use toolbay_auth::{CallSecrets, PreparedInstall, Secrets};
use toolbay_limits::{Jobs, SlotPool, Tasks, off_thread};
use toolbay_model::{
    Code, Digest, Error, Install, InstallId, ItemKind, Limits, Needs, Origin, Result, boxed,
};
use toolbay_runner::{Program, Programs, Runner};
use toolbay_store::{InstallStore, ListingChange, ListingFate, StoreError};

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
    pub(crate) retry_slots: Arc<SlotPool>,
    pub(crate) jobs: Arc<Jobs>,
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

/// Whether a listing failed for the host's budget, which says nothing about the install.
pub(crate) fn is_short_of_room(error: &Error) -> bool {
    error.code == Code::TooManyCalls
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

    /// Shows them in the install's status, ready to be granted.
    #[boxed]
    pub async fn note_refused_origins(
        &self,
        install: &Install,
        origins: BTreeSet<Origin>,
    ) -> Result<()> {
        Ok(self.store.note_refused_origins(install, origins).await?)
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
            .lease_due_installs(LEASED_PER_POLL, lease, self.refresh_interval)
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
        // Those that are known to fail may each hang until their limit, so they have slots of their own.
        let slots = if install.health.failures > 0 {
            &self.retry_slots
        } else {
            &self.refresh_slots
        };
        // Without a slot or without memory, it is due again when its lease ends.
        let Ok(_slot) = slots.take(&install.org).await else {
            return Ok(());
        };
        let job = self.jobs.background_job(&install.org, slots.max_wait());
        match job
            .run(async move { self.refresh(&install, None).await })
            .await
        {
            Err(error) if is_short_of_room(&error) => Ok(()),
            outcome => outcome,
        }
    }

    /// A failure goes into the install's status, and its last good listing stays.
    #[boxed]
    async fn refresh(&self, install: &Install, max_wait: Option<Duration>) -> Result<()> {
        while let Some(number) = self.store.begin_listing(&install.id).await? {
            let (attempt, listed_as) = match self.job_for(install, max_wait).await {
                Ok(job) => (self.list(&job).await, job.prepared.install.clone()),
                Err(error) => (Attempt::unstarted(install, error), install.clone()),
            };
            if let Err(error) = &attempt.listed
                && is_short_of_room(error)
            {
                return Err(error.clone());
            }
            let mut update = attempt.into_update(&listed_as, self.refresh_interval);
            let fate = match self.store.save_listing(install, number, &update).await {
                Err(refusal @ StoreError::Refused(_)) => {
                    update = Attempt::unstarted(install, refusal.into())
                        .into_update(install, self.refresh_interval);
                    self.store.save_listing(install, number, &update).await?
                }
                saved => saved?,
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
        let mut described = self
            .sources
            .describe(&install.org, &program, Some(&stored.config))
            .await?;
        if !install.source.built_in
            && let Some(grant) = described.needs.hold_to(&install.needs).first()
        {
            return Err(Code::InvalidConfig.because(format!(
                "its source now asks for {grant}, which nobody has granted: save the install again to grant that"
            )));
        }
        install.needs = Needs {
            challenge: install.needs.challenge,
            lent_credential: install.needs.lent_credential,
            listed_secrets: install.needs.listed_secrets,
            instructions: install.needs.instructions,
            refused_origins: install.needs.refused_origins,
            items: install.needs.items,
            has_resources: install.needs.has_resources,
            ..described.needs
        };
        Ok(ListingJob {
            program,
            max_wait,
            stored_digest: self.store.listing_digest(&install.id).await?,
            prepared: Arc::new(PreparedInstall::new(
                install,
                stored.config,
                stored.secrets,
                stored.private_origins,
            )),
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
            refused_origins: run.refused_origins,
        }
    }

    async fn read(&self, job: &ListingJob, text: String) -> Result<Listed> {
        listing::check_size(&text, "listing", self.limits.listing_bytes())?;
        let prepared = Arc::clone(&job.prepared);
        let stored_digest = job.stored_digest;
        let program = job.program.clone();
        let limits = self.limits.clone();
        let read = move || {
            let tools = match stored_digest {
                Some(stored) if stored == Digest::of(&text) => ListingChange::Same(stored),
                _ => ListingChange::Replace(listing::read(&prepared.install, &text, &limits)?),
            };
            let mut uses = listing::uses(&text)?;
            let kinds = [
                (ItemKind::Prompt, uses.has_prompts()),
                (ItemKind::Resource, uses.has_resources()),
            ];
            if let Some(export) = kinds
                .into_iter()
                .find_map(|(kind, is_listed)| program.lacks_export_for(kind).filter(|_| is_listed))
            {
                return Err(Code::InvalidResult.because(format!(
                    "what it lists needs the export `{export}`, which it lacks"
                )));
            }
            let unused = prepared.unused_secrets(&uses.secrets);
            uses.notes.extend(unused.iter().map(|name| {
                format!("nothing uses the secret `{name}`: write `{{{name}}}` in `config.headers`, rename it, or delete it")
            }));
            Ok(Listed { tools, uses })
        };
        off_thread(read).await?
    }
}
