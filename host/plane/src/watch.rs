//! Tells a connected client when its project's callable tools have changed.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use toolbay_model::{Caller, Digest, Result, Secret};

use crate::Plane;
use crate::admission::Slot;

/// A key's expiry makes no commit, so the store is also read this often.
const POLL: Duration = Duration::from_secs(10);
/// A burst of changes makes one notice.
const SETTLE: Duration = Duration::from_millis(50);

pub struct ToolWatch {
    plane: Arc<Plane>,
    caller: Caller,
    credential: Option<Secret>,
    commits: watch::Receiver<()>,
    seen: Digest,
    _slot: Slot,
}

impl Plane {
    /// `credential` is what `caller` was authenticated by, unless a gateway vouched for them.
    pub async fn watch_tools(
        self: &Arc<Self>,
        caller: Caller,
        credential: Option<Secret>,
    ) -> Result<ToolWatch> {
        let slot = self
            .admission
            .listeners
            .enter(caller.org(), Duration::ZERO)
            .await?;
        let commits = self.registry().commits();
        let seen = self.toolbox(&caller).await?.callable_digest();
        Ok(ToolWatch {
            plane: Arc::clone(self),
            caller,
            credential,
            commits,
            seen,
            _slot: slot,
        })
    }
}

impl ToolWatch {
    /// Returns at the next change. Fails once the credential is no longer good.
    pub async fn changed(&mut self) -> Result<()> {
        loop {
            drop(timeout(POLL, self.commits.changed()).await);
            sleep(SETTLE).await;
            self.commits.mark_unchanged();
            if let Some(credential) = &self.credential {
                self.plane.authenticate(credential.expose()).await?;
            }
            let current = self.plane.toolbox(&self.caller).await?.callable_digest();
            if std::mem::replace(&mut self.seen, current) != current {
                return Ok(());
            }
        }
    }
}
