//! Has a source end, at its upstream, the sessions that nobody has used for a while.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use toolbay_auth::Secrets;
use toolbay_limits::{SlotPool, Tasks};
use toolbay_model::{Result, boxed};
use toolbay_runner::{Programs, Runner};
use toolbay_store::{InstallStore, StateSpace, StateStore};

use crate::PreparedInstalls;

const SWEEP_INTERVAL: Duration = Duration::from_mins(1);
const SPACES_AT_ONCE: usize = 4;

pub(crate) struct IdleSessions {
    pub installs: InstallStore,
    pub state: StateStore,
    pub prepared: Arc<PreparedInstalls>,
    pub programs: Arc<Programs>,
    pub runner: Arc<Runner>,
    pub secrets: Arc<Secrets>,
    pub slots: Arc<SlotPool>,
}

impl IdleSessions {
    pub fn start(self, tasks: &Tasks) {
        tasks.repeat(SWEEP_INTERVAL, &Arc::new(self), |sessions| async move {
            sessions.sweep().await
        });
    }

    async fn sweep(&self) -> Result<()> {
        let spaces = self.state.spaces_with_expired_sessions().await?;
        let end = |space: StateSpace| async move {
            // An upstream that is down is no fault of the host's, and its sessions are forgotten all the same.
            if let Err(error) = self.end_in(&space).await {
                tracing::debug!(%error, org = space.org.as_str(), "idle sessions were not ended");
            }
        };
        stream::iter(spaces)
            .for_each_concurrent(SPACES_AT_ONCE, end)
            .await;
        Ok(())
    }

    #[boxed]
    async fn end_in(&self, space: &StateSpace) -> Result<()> {
        let _slot = self.slots.take(&space.org).await?;
        let sessions = self.state.take_expired_state(space).await?;
        let Some(install) = self.installs.install_by_id(&space.install).await? else {
            return Ok(());
        };
        let program = self.programs.of_install(&install).await?;
        let prepared = Arc::new(self.prepared.read(install).await?);
        match self
            .secrets
            .for_state_space(&prepared, &space.credential)
            .await?
        {
            Some(secrets) => {
                self.runner
                    .end_sessions(&program, &prepared, secrets, &sessions)
                    .await
            }
            None => Ok(()),
        }
    }
}
