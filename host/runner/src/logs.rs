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
const LINES_OF_FAILURES_KEPT: usize = 1000;
/// A call that fails keeps its last lines, up to this many.
pub(crate) const LINES_OF_A_FAILURE: usize = 50;
const CHARACTERS_KEPT: usize = 2000;
const KEPT_FOR: Duration = Duration::from_hours(24);
const FAILURES_KEPT_FOR: Duration = Duration::from_hours(7 * 24);
const FLUSH_INTERVAL: Duration = Duration::from_secs(1);
const PRUNE_INTERVAL: Duration = Duration::from_hours(1);
/// So that a store that is away costs no more memory than this many logs.
const MAX_WAITING_LOGS: usize = 256;

/// An install, the org that calls it, and whether the lines are of failures.
type LogKey = (InstallId, OrgId, bool);

pub struct GuestLogs {
    store: LogStore,
    ids: Arc<RecordIds>,
    pub(crate) rate: LogRate,
    waiting: Mutex<HashMap<LogKey, VecDeque<LogLine>>>,
    /// So that a reader who flushes sees the lines that another flush has taken.
    flushing: tokio::sync::Mutex<()>,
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
            flushing: Default::default(),
        });
        tasks.repeat(
            FLUSH_INTERVAL,
            &logs,
            |logs| async move { logs.flush().await },
        );
        tasks.repeat(PRUNE_INTERVAL, &logs, |logs| async move {
            let ago = |age| time::now_ms() - time::to_ms(age);
            Ok(logs
                .store
                .prune_log_lines(ago(KEPT_FOR), ago(FAILURES_KEPT_FOR))
                .await?)
        });
        logs
    }

    /// For going past the limit on their rate.
    pub fn dropped_lines(&self) -> u64 {
        self.rate.dropped()
    }

    /// Those from the calls of the admin's org, newest first. The lines of a shared install are for its owner alone.
    #[boxed]
    pub async fn lines(
        &self,
        admin: &Admin,
        install: &Install,
        request_id: Option<&str>,
    ) -> Result<Vec<LogLine>> {
        if install.org != *admin.org() && !admin.is_super_admin() {
            return Ok(Vec::new());
        }
        self.flush().await?;
        let project = admin.identity().project.as_ref();
        let mut lines = self
            .store
            .log_lines(&install.id, admin.org(), project, request_id)
            .await?;
        // Earlier failures are asked for by their request's id.
        let mut of_failures = 0;
        lines.retain(|line| {
            of_failures += usize::from(line.is_of_failure);
            !line.is_of_failure || of_failures <= LINES_KEPT
        });
        Ok(lines)
    }

    #[boxed]
    pub async fn flush(&self) -> Result<()> {
        let _turn = self.flushing.lock().await;
        let waiting = std::mem::take(&mut *self.waiting.lock());
        let lines: Vec<_> = waiting.into_values().flatten().collect();
        if !lines.is_empty() {
            self.store
                .add_log_lines(&lines, LINES_KEPT, LINES_OF_FAILURES_KEPT)
                .await?;
        }
        Ok(())
    }

    /// `call` is `None` for a listing.
    pub(crate) fn new_line(
        &self,
        install: &Install,
        call: Option<&dyn CallLink>,
        level: &str,
        message: &str,
    ) -> LogLine {
        let now = time::since_epoch();
        LogLine {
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
            is_of_failure: false,
        }
    }

    pub(crate) fn keep(&self, line: LogLine) {
        let key = (line.install.clone(), line.org.clone(), line.is_of_failure);
        let mut waiting = self.waiting.lock();
        if waiting.len() >= MAX_WAITING_LOGS && !waiting.contains_key(&key) {
            return;
        }
        let lines = waiting.entry(key).or_default();
        let most = if line.is_of_failure {
            LINES_OF_FAILURES_KEPT
        } else {
            LINES_KEPT
        };
        if lines.len() == most {
            lines.pop_front();
        }
        lines.push_back(line);
    }
}
