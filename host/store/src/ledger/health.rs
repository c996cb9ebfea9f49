//! How each install's calls have lately gone.

use std::collections::BTreeMap;

use toolbay_model::{InstallId, OrgId, ProjectId, boxed, time};

use super::RecordStore;
use crate::Result;
use crate::database::sql;
use crate::value::Rows;

/// The key of one row of counts.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct CountKey {
    pub org: OrgId,
    pub since_ms: i64,
    pub install: InstallId,
    pub project: ProjectId,
    pub within_ms: i64,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct CallCount {
    pub calls: i64,
    pub errors: i64,
}

/// What some calls do to an install's run of failures.
#[derive(Clone, Copy, Default)]
pub struct StreakChange {
    pub is_broken: bool,
    /// Since it was broken, if it was.
    pub failures: i64,
}

/// Being sorted, two writers never take the same rows in opposite orders.
#[derive(Default)]
pub struct HealthChanges {
    pub counts: BTreeMap<CountKey, CallCount>,
    pub streaks: BTreeMap<(OrgId, InstallId), StreakChange>,
}

impl RecordStore {
    #[boxed]
    pub async fn add_health(&self, changes: &HealthChanges) -> Result<()> {
        let mut statements = Vec::new();
        for (key, count) in &changes.counts {
            statements.push(sql!(
                "INSERT INTO call_counts (org, since, install, project, within_ms, calls, errors) VALUES ($1, $2, $3, $4, $5, $6, $7)
                 ON CONFLICT (org, since, install, project, within_ms)
                 DO UPDATE SET calls = call_counts.calls + $6, errors = call_counts.errors + $7",
                key.org,
                key.since_ms,
                key.install,
                key.project,
                key.within_ms,
                count.calls,
                count.errors,
            ));
        }
        for ((org, install), change) in &changes.streaks {
            if change.is_broken {
                statements.push(sql!(
                    "DELETE FROM failure_streaks WHERE org = $1 AND install = $2",
                    org,
                    install
                ));
            }
            if change.failures > 0 {
                statements.push(sql!(
                    "INSERT INTO failure_streaks (org, install, failures, latest_at) VALUES ($1, $2, $3, $4)
                     ON CONFLICT (org, install) DO UPDATE SET failures = failure_streaks.failures + $3, latest_at = $4",
                    org,
                    install,
                    change.failures,
                    time::now_ms(),
                ));
            }
        }
        self.store.database.write_all(statements).await.map(drop)
    }

    /// For each install, its calls by the most that they took, the quickest first.
    #[boxed]
    pub async fn call_counts(
        &self,
        org: &OrgId,
        project: Option<&ProjectId>,
        since_ms: i64,
    ) -> Result<Vec<(InstallId, i64, CallCount)>> {
        let mut statement = sql!(
            "SELECT install, within_ms, CAST(SUM(calls) AS BIGINT), CAST(SUM(errors) AS BIGINT) FROM call_counts
             WHERE org = $1 AND since >= $2",
            org,
            since_ms
        );
        statement.and_equals("project", project);
        statement.append(" GROUP BY install, within_ms ORDER BY install, within_ms");
        let rows = self.store.database.scan(statement).await?;
        rows.read_all(|row| {
            Ok((
                row.take()?,
                row.take()?,
                CallCount {
                    calls: row.take()?,
                    errors: row.take()?,
                },
            ))
        })
    }

    #[boxed]
    pub async fn failure_streaks(&self, org: &OrgId) -> Result<BTreeMap<InstallId, i64>> {
        let statement = sql!(
            "SELECT install, failures FROM failure_streaks WHERE org = $1",
            org
        );
        let rows = self.store.database.scan(statement).await?;
        Ok(rows
            .read_all(|row| Ok((row.take()?, row.take()?)))?
            .into_iter()
            .collect())
    }

    #[boxed]
    pub async fn prune_health(&self, counts_before_ms: i64, streaks_before_ms: i64) -> Result<()> {
        let statements = vec![
            sql!("DELETE FROM call_counts WHERE since < $1", counts_before_ms),
            sql!(
                "DELETE FROM failure_streaks WHERE latest_at < $1",
                streaks_before_ms
            ),
        ];
        self.store.database.write_all(statements).await.map(drop)
    }
}
