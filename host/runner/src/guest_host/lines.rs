//! Where the lines go that a guest writes.

use std::sync::Arc;

use toolbay_model::{OrgId, excerpt};
use toolbay_store::LogLine;

use super::GuestHost;
use crate::log_rate::Admission;
use crate::logs::LINES_OF_A_FAILURE;

impl GuestHost {
    pub fn screens_logs(&self) -> bool {
        self.link().is_some_and(|link| link.screens_logs())
    }

    /// Writes what the call's guards let through.
    pub async fn release_lines(&self) {
        let Some(link) = self.link() else { return };
        let lines = std::mem::take(&mut *self.unscreened_lines.lock());
        for (level, text) in lines {
            match link.screen_log(&text).await {
                Ok(text) => self.write_line(&level, text),
                // A guard that hangs would do so for each line.
                Err(refusal) => {
                    return self.write_line("warn", format!("lines are withheld, as {refusal}"));
                }
            }
        }
    }

    pub(super) fn write_line(&self, level: &str, text: String) {
        if self
            .link()
            .is_some_and(|link| link.observe_log(&excerpt(level, 8), &text))
        {
            return;
        }
        let is_written =
            level != "debug" || tracing::enabled!(target: "guest", tracing::Level::DEBUG);
        let install = self
            .install()
            .map(|prepared| prepared.install.name.as_str());
        let (level, text) = match self.org().filter(|_| is_written).map(|org| {
            self.runner
                .logs
                .rate
                .admit(org, install.unwrap_or_default(), &text)
        }) {
            Some(Admission::Drop) => return,
            Some(Admission::DropAndSaySo) => ("warn", self.runner.logs.rate.notice()),
            Some(Admission::Write) | None => (level, text),
        };
        if level != "debug" {
            self.keep_line(level, &text);
        }
        let org = self.org().map(OrgId::as_str);
        let request_id = self.link().map(|link| &**link.request_id());
        // As a field the text is quoted and escaped, so a guest cannot forge a line of the log.
        match level {
            "debug" => tracing::debug!(target: "guest", org, install, request_id, ?text),
            "warn" | "error" => tracing::warn!(target: "guest", org, install, request_id, ?text),
            _ => tracing::info!(target: "guest", org, install, request_id, ?text),
        }
    }

    /// For the install's own log.
    pub fn keep_line(&self, level: &str, message: &str) {
        let Some(prepared) = self
            .install()
            .filter(|prepared| !prepared.install.runs_scripts())
        else {
            return;
        };
        let logs = &self.runner.logs;
        let line = logs.new_line(
            &prepared.install,
            self.link().map(Arc::as_ref),
            level,
            message,
        );
        let mut last_lines = self.last_lines.lock();
        if last_lines.len() == LINES_OF_A_FAILURE {
            last_lines.pop_front();
        }
        last_lines.push_back(line.clone());
        logs.keep(line);
    }

    /// The run has failed, so later runs are not to push its lines out.
    pub fn keep_lines_of_failure(&self) {
        for line in self.last_lines.lock().drain(..) {
            self.runner.logs.keep(LogLine {
                is_of_failure: true,
                ..line
            });
        }
    }
}
