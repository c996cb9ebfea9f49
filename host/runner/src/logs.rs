//! What guests have lately written, for their org's admins. Lines reach the store within a second.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use toolbay_limits::Tasks;
use toolbay_model::{Admin, Install, InstallId, OrgId, RecordIds, Result, boxed, excerpt, time};
use toolbay_store::{LogLine, LogStore};

use crate::CallLink;
use crate::log_rate::LogRate;

const LINES_KEPT: usize = 200;
const CHARACTERS_KEPT: usize = 2000;
const KEPT_FOR: Duration = Duration::from_hours(24);
const FLUSH_INTERVAL: Duration = Duration::from_secs(1);
const PRUNE_INTERVAL: Duration = Duration::from_hours(1);
/// So that a store that is away costs no more memory than this many logs.
const MAX_WAITING_LOGS: usize = 256;

pub struct GuestLogs {
    store: LogStore,
    ids: Arc<RecordIds>,
    pub(crate) rate: LogRate,
    waiting: Mutex<HashMap<(InstallId, OrgId), VecDeque<LogLine>>>,
}

impl GuestLogs {
    pub fn start(
        store: LogStore,
        ids: Arc<RecordIds>,
        bytes_a_second: usize,
        tasks: &Tasks,
    ) -> Arc<Self> {
        let logs = Arc::new(Self {
            store,
            ids,
            rate: LogRate::new(bytes_a_second),
            waiting: Mutex::default(),
        });
        tasks.repeat(
            FLUSH_INTERVAL,
            &logs,
            |logs| async move { logs.flush().await },
        );
        tasks.repeat(PRUNE_INTERVAL, &logs, |logs| async move {
            let oldest_ms = time::now_ms() - time::to_ms(KEPT_FOR);
            Ok(logs.store.prune_log_lines(oldest_ms).await?)
        });
        logs
    }

    /// For going past the limit on their rate.
    pub fn dropped_lines(&self) -> u64 {
        self.rate.dropped()
    }

    /// Newest first. `install` is the admin's own. Its lines from another org's calls are asked for by that org's name.
    #[boxed]
    pub async fn lines(
        &self,
        admin: &Admin,
        install: &Install,
        org: Option<&OrgId>,
    ) -> Result<Vec<LogLine>> {
        let org = admin.org_asked(org)?;
        self.flush().await?;
        Ok(self
            .store
            .log_lines(&install.id, org, admin.identity().project.as_ref())
            .await?)
    }

    #[boxed]
    pub async fn flush(&self) -> Result<()> {
        let waiting = std::mem::take(&mut *self.waiting.lock());
        let lines: Vec<_> = waiting.into_values().flatten().collect();
        if !lines.is_empty() {
            self.store.add_log_lines(&lines, LINES_KEPT).await?;
        }
        Ok(())
    }

    /// `call` is `None` for a listing.
    pub(crate) fn keep(
        &self,
        install: &Install,
        call: Option<&dyn CallLink>,
        level: &str,
        message: &str,
    ) {
        let now = time::since_epoch();
        let line = LogLine {
            install: install.id.clone(),
            org: call
                .map_or(&install.org, |call| call.caller().org())
                .clone(),
            id: self.ids.next(now),
            time_ms: time::to_ms(now),
            project: call.map(|call| call.caller().scope().project.clone()),
            request_id: call.map(|call| Arc::clone(call.request_id())),
            level: excerpt(level, 8),
            message: excerpt(message, CHARACTERS_KEPT),
        };
        let key = (line.install.clone(), line.org.clone());
        let mut waiting = self.waiting.lock();
        if waiting.len() >= MAX_WAITING_LOGS && !waiting.contains_key(&key) {
            return;
        }
        let lines = waiting.entry(key).or_default();
        if lines.len() == LINES_KEPT {
            lines.pop_front();
        }
        lines.push_back(line);
    }
}
