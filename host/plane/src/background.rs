//! The work that no request starts. All of it ends when the plane stops.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;
use toolbay_model::{InstallId, Result, time};

use crate::Plane;
use crate::built_in::{BUILT_INS, Runs, SCRIPT_ENGINE};
use crate::refresh::Patience;
use crate::replica::BEAT;

/// How long a key that the issuer has withdrawn may still be believed.
const ISSUER_INTERVAL: Duration = Duration::from_secs(300);
const POLL: Duration = Duration::from_millis(500);
const LEASED_PER_POLL: usize = 32;
const SLOT_WAIT: Duration = Duration::from_secs(10);
const KEY_SWEEP_INTERVAL: Duration = Duration::from_secs(60);
const SWEEP_INTERVAL: Duration = Duration::from_secs(3600);

impl Plane {
    pub(crate) fn start_background_work(self: &Arc<Self>) {
        let plane = Arc::clone(self);
        self.in_background(async move {
            for built_in in BUILT_INS
                .iter()
                .filter(|built_in| built_in.runs == Runs::Provider)
            {
                plane.component(built_in.source.component).await?;
            }
            plane.sandbox.prepare_engine(SCRIPT_ENGINE).await
        });
        self.repeat(
            POLL,
            |plane| async move { plane.start_due_refreshes().await },
        );
        self.repeat(SWEEP_INTERVAL, |plane| async move { plane.sweep().await });
        self.repeat(
            SWEEP_INTERVAL,
            |plane| async move { plane.prune_audit().await },
        );
        self.repeat(
            self.accounting.idempotency_lifetime.min(KEY_SWEEP_INTERVAL),
            |plane| async move { plane.sweep_repeats().await },
        );
        self.repeat(KEY_SWEEP_INTERVAL, |plane| async move {
            plane.sweep_secrets().await
        });
        self.repeat(ISSUER_INTERVAL, |plane| async move {
            match &plane.issuer {
                Some(issuer) => issuer.fetch_keys().await,
                None => Ok(()),
            }
        });
        self.repeat(BEAT, |plane| async move { plane.replica.beat().await });
        self.repeat(BEAT, |plane| async move {
            plane.replica.close_abandoned().await
        });
        self.repeat(BEAT, |plane| async move { plane.store_log_lines().await });
        self.repeat(BEAT, |plane| async move {
            plane.tracer.export(&plane.egress).await
        });
        if self.stores.are_shared() {
            self.in_background(Arc::clone(self).watch_others());
        }
        if let Some(interval) = self.syncer.settings.interval {
            self.repeat(interval, |plane| async move { plane.sync_changes().await });
        }
    }

    pub(crate) fn in_background(
        self: &Arc<Self>,
        work: impl Future<Output = Result<()>> + Send + 'static,
    ) {
        let plane = Arc::clone(self);
        tokio::spawn(
            self.stopping
                .clone()
                .run_until_cancelled_owned(async move { plane.log_failure(work.await) }),
        );
    }

    pub(crate) fn log_failure(&self, outcome: Result<()>) {
        if let Err(error) = outcome {
            self.metrics.background_failures.inc();
            tracing::warn!(%error, "background work failed");
        }
    }

    /// Listeners are to hear of the changes that other hosts make.
    async fn watch_others(self: Arc<Self>) -> Result<()> {
        let mut seen = 0;
        loop {
            seen = self.registry().notice_others(seen).await.unwrap_or(seen);
            sleep(POLL).await;
        }
    }

    fn repeat<F>(self: &Arc<Self>, interval: Duration, work: fn(Arc<Self>) -> F)
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let plane = Arc::clone(self);
        self.in_background(async move {
            loop {
                plane.log_failure(work(Arc::clone(&plane)).await);
                sleep(interval).await;
            }
        });
    }

    async fn start_due_refreshes(self: &Arc<Self>) -> Result<()> {
        let lease_until_ms = time::ms_from_now(SLOT_WAIT + 2 * self.limits.listing_timeout);
        for id in self
            .registry()
            .lease_due_installs(LEASED_PER_POLL, lease_until_ms)
            .await?
        {
            self.in_background(Arc::clone(self).refresh_leased(id));
        }
        Ok(())
    }

    async fn refresh_leased(self: Arc<Self>, id: InstallId) -> Result<()> {
        let Some(install) = self.registry().install_by_id(&id).await? else {
            return Ok(());
        };
        // Without a slot, it is due again when its lease ends.
        let Ok(_slot) = self
            .admission
            .refreshes
            .enter(&install.org, SLOT_WAIT)
            .await
        else {
            return Ok(());
        };
        self.refresh(install, Patience::Full).await
    }

    /// Clears what has expired, and what a crash left between two writes.
    async fn sweep(&self) -> Result<()> {
        let long_ago_ms = time::now_ms() - time::to_ms(SWEEP_INTERVAL);

        self.registry().sweep_state(long_ago_ms).await?;
        self.prune_log_lines().await?;
        self.sandbox.prune_cache().await?;
        self.kms.seal_afresh(self.registry()).await
    }

    async fn sweep_secrets(&self) -> Result<()> {
        let orphans = self
            .registry()
            .orphaned_sealed(time::now_ms() - time::to_ms(SWEEP_INTERVAL))
            .await?;
        self.kms.destroy(self.registry(), &orphans).await
    }
}
