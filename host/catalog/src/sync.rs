//! Copies a registry into the catalog, a page at a time. One sync runs at once, and outlives whoever asked for it.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::watch;
use toolbay_egress::{Answer, EgressError, Keyring, Request};
use toolbay_limits::off_thread;
use toolbay_model::catalog::CatalogEntry;
use toolbay_model::{Code, Digest, Error, Result, SuperAdmin, boxed, excerpt, parse_url, time};
use toolbay_store::CatalogFilter;

use super::row;
use crate::Catalog;

const MAX_PAGES: usize = 50_000;
const MAX_RETRIES: u32 = 4;
const FIRST_WAIT: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// For the difference between the registry's clock and ours.
const OVERLAP_MS: i64 = 10 * 60 * 1000;

pub struct CatalogSettings {
    url: String,
    /// How often to fetch what has changed.
    pub(crate) interval: Option<Duration>,
}

impl CatalogSettings {
    pub fn new(url: &str, interval: Option<Duration>) -> Result<Self> {
        parse_url(url)?;
        Ok(Self {
            url: url.trim().trim_end_matches('/').to_owned(),
            interval,
        })
    }
}

#[derive(Debug, Clone, Default)]
pub struct SyncReport {
    pub registry: String,
    pub started_at_ms: i64,
    /// `None` while it runs.
    pub finished_at_ms: Option<i64>,
    pub error: Option<Error>,
    pub pages: usize,
    pub added: usize,
    pub updated: usize,
    /// Rows that could not be read.
    pub skipped: usize,
    /// The listings in the catalog at its end.
    pub total: usize,
}

#[derive(Default)]
struct RegistryPage {
    entries: BTreeMap<String, CatalogEntry>,
    skipped: usize,
    next_cursor: Option<String>,
}

impl Catalog {
    /// Reads the whole registry or, when a sync is under way, waits for that one.
    #[boxed]
    pub async fn sync(self: &Arc<Self>, _: &SuperAdmin) -> Result<SyncReport> {
        self.join_sync(None).await
    }

    /// The sync under way, or else this host's latest.
    pub fn sync_progress(&self, _: &SuperAdmin) -> Option<SyncReport> {
        self.latest_sync
            .lock()
            .as_ref()
            .map(|report| report.borrow().clone())
    }

    pub(crate) async fn sync_changes(self: &Arc<Self>) -> Result<()> {
        let since_ms = self.store.synced_up_to(&self.settings.url).await?;
        let fresh_for_ms = self
            .settings
            .interval
            .map_or(0, |interval| time::to_ms(interval / 2));
        if self.store.is_shared()
            && since_ms.is_some_and(|since_ms| {
                (-fresh_for_ms..fresh_for_ms).contains(&(time::now_ms() - since_ms))
            })
        {
            return Ok(());
        }
        // A time that has not come was noted by a wrong clock, and says nothing.
        let since_ms = since_ms
            .filter(|since_ms| *since_ms <= time::latest_believable_ms(std::time::Duration::ZERO));
        self.join_sync(since_ms.map(|since_ms| since_ms - OVERLAP_MS))
            .await
            .map(drop)
    }

    async fn join_sync(self: &Arc<Self>, since_ms: Option<i64>) -> Result<SyncReport> {
        let mut reports = {
            let mut latest = self.latest_sync.lock();
            let running = latest
                .take()
                .filter(|report| report.borrow().finished_at_ms.is_none());
            latest
                .insert(running.unwrap_or_else(|| self.start_sync(since_ms)))
                .clone()
        };
        let report = reports
            .wait_for(|report| report.finished_at_ms.is_some())
            .await;
        let report = report
            .map_err(|_| Code::Draining.because("this host stopped during the sync"))?
            .clone();
        match report.error {
            Some(error) => Err(error),
            None => Ok(report),
        }
    }

    fn start_sync(self: &Arc<Self>, since_ms: Option<i64>) -> watch::Receiver<SyncReport> {
        let registry = self.settings.url.clone();
        let (report, reports) = watch::channel(SyncReport {
            registry,
            started_at_ms: time::now_ms(),
            ..SyncReport::default()
        });
        let catalog = Arc::clone(self);
        self.tasks.in_background(async move {
            let outcome = catalog
                .replica
                .under_lease("catalog's sync", catalog.copy_pages(since_ms, &report))
                .await;
            report.send_modify(|report| {
                report.finished_at_ms = Some(time::now_ms());
                report.error = outcome.clone().err();
            });
            outcome
        });
        reports
    }

    async fn copy_pages(
        &self,
        since_ms: Option<i64>,
        report: &watch::Sender<SyncReport>,
    ) -> Result<()> {
        let registry = &self.settings.url;
        let mut cursor = None;
        let mut cursors = HashSet::new();
        loop {
            let failed = |cause: String| {
                let number = report.borrow().pages + 1;
                Code::RegistryFailed.because(format!(
                    "at page {number}, {cause}. The pages before it are kept"
                ))
            };
            let body = self
                .fetch_page(page_url(registry, since_ms, cursor.as_deref()))
                .await
                .map_err(failed)?;
            let page = off_thread(move || read_page(&body))
                .await?
                .map_err(failed)?;
            let merged = self
                .store
                .merge(registry, page.entries.into_values().collect())
                .await?;
            report.send_modify(|report| {
                report.pages += 1;
                report.skipped += page.skipped;
                report.added += merged.added;
                report.updated += merged.updated;
            });
            let Some(next) = page.next_cursor else { break };
            if !cursors.insert(Digest::of(&next)) {
                return Err(failed(
                    "the registry repeats a cursor, so its list never ends".to_owned(),
                ));
            }
            if cursors.len() == MAX_PAGES {
                return Err(failed(format!(
                    "the registry is over the limit of {MAX_PAGES} pages"
                )));
            }
            cursor = Some(next);
        }
        let started_at_ms = report.borrow().started_at_ms;
        self.store.mark_synced(registry, started_at_ms).await?;
        let total = self
            .store
            .count(&CatalogFilter {
                with_hidden: true,
                ..CatalogFilter::default()
            })
            .await?;
        report.send_modify(|report| report.total = total);
        Ok(())
    }

    /// A read has no effect, so it is tried again whenever the fault may pass.
    async fn fetch_page(&self, url: String) -> Result<Vec<u8>, String> {
        let mut retries = 0;
        loop {
            let request = Request::get(url.clone());
            let limits = &self.limits;
            let answer = self.egress.exchange(
                request,
                Keyring::default(),
                limits.upload_bytes,
                limits.listing_timeout,
            );
            let (cause, may_pass, asked_wait) = match answer.await {
                Ok(Answer {
                    status: 200, body, ..
                }) => return Ok(body),
                Ok(Answer {
                    status,
                    retry_after,
                    ..
                }) => (
                    format!("the registry answered HTTP {status}"),
                    status == 429 || status >= 500,
                    retry_after,
                ),
                Err(EgressError::NotGranted(origin)) => {
                    (format!("the registry redirects to {origin}"), false, None)
                }
                Err(error) => (
                    error.to_string(),
                    matches!(
                        error,
                        EgressError::Unreachable(..) | EgressError::Interrupted(..)
                    ),
                    None,
                ),
            };
            let wait = asked_wait.unwrap_or(FIRST_WAIT * (1 << retries));
            if !may_pass || retries == MAX_RETRIES || wait > LONGEST_WAIT {
                return Err(cause);
            }
            tokio::time::sleep(wait).await;
            retries += 1;
        }
    }
}

fn page_url(registry: &str, since_ms: Option<i64>, cursor: Option<&str>) -> String {
    let since =
        since_ms.map(|ms| SystemTime::UNIX_EPOCH + Duration::from_millis(ms.unsigned_abs()));
    let since = since.map(|since| humantime::format_rfc3339_seconds(since).to_string());
    let mut url = format!("{registry}/v0.1/servers?limit=100&version=latest&include_deleted=true");
    for (name, value) in [("updated_since", since.as_deref()), ("cursor", cursor)] {
        if let Some(value) = value {
            url += &format!("&{name}={}", utf8_percent_encode(value, NON_ALPHANUMERIC));
        }
    }
    url
}

fn read_page(body: &[u8]) -> Result<RegistryPage, String> {
    #[derive(Deserialize)]
    struct Page<'a> {
        /// Null when it is empty, but never absent.
        #[serde(borrow, deserialize_with = "Option::deserialize")]
        servers: Option<Vec<&'a RawValue>>,
        #[serde(default)]
        metadata: serde_json::Value,
    }
    let Page { servers, metadata } = serde_json::from_slice(body).map_err(|error| {
        format!(
            "the answer is not a registry's page: {}",
            excerpt(&error.to_string(), 200)
        )
    })?;
    let next_cursor = metadata["nextCursor"]
        .as_str()
        .filter(|cursor| !cursor.is_empty())
        .map(str::to_owned);
    let mut page = RegistryPage {
        next_cursor,
        ..RegistryPage::default()
    };
    for text in servers.unwrap_or_default() {
        match row::read(text.get()) {
            Ok(entry) => page
                .entries
                .extend(entry.map(|entry| (entry.name.clone(), entry))),
            Err(fault) => {
                tracing::debug!(?fault, "skipped a row of the registry");
                page.skipped += 1;
            }
        }
    }
    Ok(page)
}
