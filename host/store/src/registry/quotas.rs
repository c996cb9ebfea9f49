//! What each org stores, against what it may. A change is checked inside its own transaction.

use toolbay_model::quota::{Quota, QuotaExceeded, Quotas};
use toolbay_model::{OrgId, boxed};

use super::{Change, RegistryDatabase};
use crate::database::{Audience, Statement, Transaction, sql};
use crate::value::{Json, Row, Rows};
use crate::{Disk, Refusal, Result, handle};

/// What a write of an install can add to.
pub(super) const OF_AN_INSTALL: [Quota; 5] = [
    Quota::Installs,
    Quota::Skills,
    Quota::Tools,
    Quota::CodeBytes,
    Quota::ToolBytes,
];

/// The operator's word on how much is stored.
#[derive(Default)]
pub struct StoreLimits {
    /// For every org, in place of the built-in defaults.
    pub default_quotas: Quotas,
    /// That of the stores' files, when they are in a folder.
    pub disk: Option<Disk>,
}

pub struct QuotaUse {
    pub quota: Quota,
    pub used: usize,
    pub limit: usize,
    /// Whether a SuperAdmin has set the limit for this org.
    pub is_set: bool,
}

/// What an org had of some quotas before a change.
pub(super) struct UseBefore {
    org: OrgId,
    pub amounts: Quotas,
    pub has_disk: bool,
}

/// What an org has, in brief.
#[derive(Default)]
pub struct Holdings {
    pub installs: i64,
    pub unhealthy_installs: i64,
    pub tools: i64,
    pub stored_bytes: i64,
    pub keys: i64,
}

pub(super) fn select_quotas(org: &OrgId) -> Statement {
    sql!("SELECT quotas FROM quotas WHERE org = $1", org)
}

pub(super) fn read_quotas(rows: Vec<Row>) -> Result<Quotas> {
    Ok(rows.read_first(Row::take_json)?.unwrap_or_default())
}

pub(super) fn write_quotas(org: &OrgId, quotas: &Quotas) -> Statement {
    sql!(
        "INSERT INTO quotas (org, quotas) VALUES ($1, $2) ON CONFLICT (org) DO UPDATE SET quotas = $2",
        org,
        Json(quotas)
    )
}

/// One row, with a column for each.
pub(super) fn select_use(org: &OrgId, quotas: &[Quota]) -> Statement {
    let column = |quota: &Quota| {
        let query = match quota {
            Quota::Installs => "SELECT COUNT(*) FROM installs WHERE org = $1 AND source <> 'skill'",
            Quota::Skills => "SELECT COUNT(*) FROM installs WHERE org = $1 AND source = 'skill'",
            Quota::Tools => "SELECT SUM(tool_count) FROM installs WHERE org = $1",
            Quota::Activations => "SELECT COUNT(*) FROM activations WHERE org = $1",
            Quota::Keys => "SELECT COUNT(*) FROM api_keys WHERE org = $1",
            Quota::Credentials => "SELECT COUNT(*) FROM credentials WHERE org = $1",
            Quota::CodeBytes => "SELECT SUM(code_bytes + compiled_bytes) FROM installs WHERE org = $1",
            Quota::ToolBytes => "SELECT (SELECT COALESCE(SUM(tool_bytes), 0) FROM installs WHERE org = $1)
                      + (SELECT COALESCE(SUM(OCTET_LENGTH(approved)), 0) FROM activations WHERE org = $1 AND approved IS NOT NULL)",
            // 256 is `StateEntry::BYTES_A_ROW`.
            Quota::StateBytes => "SELECT SUM(256 + OCTET_LENGTH(name) + OCTET_LENGTH(value)) FROM guest_state WHERE org = $1",
        };
        format!("CAST(COALESCE(({query}), 0) AS BIGINT)")
    };
    let columns: Vec<_> = quotas.iter().map(column).collect();
    sql!(format!("SELECT {}", columns.join(", ")), org)
}

pub(super) fn read_use(rows: Vec<Row>, quotas: &[Quota]) -> Result<Vec<usize>> {
    let amounts = rows.read_first(|row| quotas.iter().map(|_| row.take()).collect())?;
    Ok(amounts.unwrap_or_default())
}

impl RegistryDatabase {
    pub(super) fn limit_of(&self, quota: Quota, set: &Quotas) -> usize {
        let given = set.get(&quota).or(self.limits.default_quotas.get(&quota));
        given.copied().unwrap_or_else(|| {
            quota.default_limit(self.limits.disk.as_ref().map(|disk| disk.total_bytes))
        })
    }

    /// Comes before a transaction begins. Inside one it would hold up other writers, or need a second connection.
    pub(super) async fn use_before(&self, org: &OrgId, quotas: &[Quota]) -> Result<UseBefore> {
        let amounts = read_use(self.database.lookup(select_use(org, quotas)).await?, quotas)?;
        Ok(UseBefore {
            org: org.clone(),
            amounts: quotas.iter().copied().zip(amounts).collect(),
            has_disk: self.has_disk_for(0).await?,
        })
    }

    /// Whether that growth, and whatever races with it, leaves each quota far off. Then nothing need be counted again.
    pub(super) async fn has_ample_room(
        &self,
        before: &UseBefore,
        growth: &[(Quota, usize)],
    ) -> Result<bool> {
        let set = read_quotas(self.database.lookup(select_quotas(&before.org)).await?)?;
        let is_far_off = |&(quota, more): &(Quota, usize)| {
            let margin = quota.default_limit(None) / 64;
            before.amounts[&quota] + more + margin <= self.limit_of(quota, &set)
        };
        Ok(before.has_disk && growth.iter().all(is_far_off))
    }

    /// Comes after a transaction's writes. It refuses only growth, so an org that is over a quota keeps what it has.
    pub(super) async fn check_quotas(
        &self,
        transaction: &mut dyn Transaction,
        before: &UseBefore,
    ) -> Result<()> {
        let org = &before.org;
        let quotas: Vec<_> = before.amounts.keys().copied().collect();
        let set = read_quotas(transaction.query(select_quotas(org)).await?)?;
        let after = read_use(transaction.query(select_use(org, &quotas)).await?, &quotas)?;
        for (quota, used) in quotas.into_iter().zip(after) {
            if used <= before.amounts[&quota] {
                continue;
            }
            let limit = self.limit_of(quota, &set);
            if used > limit {
                return Err(Refusal::OverQuota(QuotaExceeded { quota, limit }).into());
            }
            if !before.has_disk {
                return Err(Refusal::DiskFull.into());
            }
        }
        Ok(())
    }

    /// SQLite keeps the room of deleted rows for later ones, and does not give it back to the disk.
    pub(super) async fn has_disk_for(&self, bytes: usize) -> Result<bool> {
        let Some(disk) = self
            .limits
            .disk
            .as_ref()
            .filter(|disk| !disk.has_room_for(bytes))
        else {
            return Ok(true);
        };
        let unused =
            sql!("SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size");
        let unused: usize = self
            .database
            .lookup(unused)
            .await?
            .read_first(Row::take)?
            .unwrap_or(0);
        Ok(disk.free_bytes() + unused >= disk.reserve_bytes + bytes)
    }
}

handle!(
    /// Each org's quotas, and its use of them.
    QuotaStore,
    RegistryDatabase
);

impl QuotaStore {
    #[boxed]
    pub async fn use_of(&self, org: &OrgId) -> Result<Vec<QuotaUse>> {
        let database = &self.store.database;
        let set = read_quotas(database.lookup(select_quotas(org)).await?)?;
        let amounts = read_use(
            database.scan(select_use(org, &Quota::ALL)).await?,
            &Quota::ALL,
        )?;
        let report = |(quota, used)| QuotaUse {
            quota,
            used,
            limit: self.store.limit_of(quota, &set),
            is_set: set.contains_key(&quota),
        };
        Ok(Quota::ALL.into_iter().zip(amounts).map(report).collect())
    }

    /// Every org that has stored anything.
    #[boxed]
    pub async fn holdings_of_orgs(&self) -> Result<Vec<(OrgId, Holdings)>> {
        let statement = sql!("SELECT org, CAST(SUM(installs) AS BIGINT), CAST(SUM(unhealthy) AS BIGINT), CAST(SUM(tools) AS BIGINT),
                    CAST(SUM(bytes) AS BIGINT), CAST(SUM(keys) AS BIGINT)
             FROM (SELECT org, 1 AS installs, CASE WHEN status = 'ok' THEN 0 ELSE 1 END AS unhealthy, tool_count AS tools,
                          code_bytes + compiled_bytes + tool_bytes AS bytes, 0 AS keys FROM installs
                   UNION ALL SELECT org, 0, 0, 0, 0, COUNT(*) FROM api_keys GROUP BY org
                   UNION ALL SELECT audience, 0, 0, 0, 0, 0 FROM revisions WHERE audience <> '') parts
             GROUP BY org");
        self.store.database.scan(statement).await?.read_all(|row| {
            let org = row.take()?;
            let holdings = Holdings {
                installs: row.take()?,
                unhealthy_installs: row.take()?,
                tools: row.take()?,
                stored_bytes: row.take()?,
                keys: row.take()?,
            };
            Ok((org, holdings))
        })
    }

    /// `None` puts a quota back to its default.
    #[boxed]
    pub async fn set(&self, org: &OrgId, changes: &[(Quota, Option<usize>)]) -> Result<()> {
        let audience = Audience::Org(org);
        let mut transaction = self.store.database.begin(audience).await?;
        let mut quotas = read_quotas(transaction.query(select_quotas(org)).await?)?;
        for (quota, limit) in changes {
            match limit {
                Some(limit) => quotas.insert(*quota, *limit),
                None => quotas.remove(quota),
            };
        }
        self.store
            .commit(
                transaction,
                vec![write_quotas(org, &quotas)],
                audience,
                Change::Access,
            )
            .await
    }
}
