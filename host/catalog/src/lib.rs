//! The catalog of public MCP servers: reading it, and curating it.

mod inputs;
mod row;
mod sync;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use inputs::{Filled, Given, Input, Template, inputs_of, inputs_of_package};
use parking_lot::Mutex;
use tokio::sync::watch;
use toolbay_egress::Egress;
use toolbay_ledger::Replica;
use toolbay_limits::Tasks;

pub use sync::{CatalogSettings, SyncReport};
use toolbay_model::catalog::{CatalogListing, Curation, EntryStatus};
use toolbay_model::{Caller, Code, Limits, Result, SuperAdmin, boxed, excerpt, parse_url};
use toolbay_store::{CatalogFilter, CatalogStore};

const DEFAULT_PAGE: usize = 50;
const MAX_PAGE: usize = 200;
const MAX_QUERY_BYTES: usize = 1024;
const MAX_LOGO_BYTES: usize = 2048;

#[derive(Debug, Default)]
pub struct CatalogQuery {
    pub text: String,
    pub only_featured: bool,
    pub only_official: bool,
    pub status: Option<EntryStatus>,
    pub limit: i64,
    pub offset: i64,
}

pub struct CatalogPage {
    pub listings: Vec<CatalogListing>,
    /// Of the whole match.
    pub total: usize,
    pub limit: usize,
    pub offset: usize,
}

pub struct Catalog {
    store: CatalogStore,
    egress: Arc<Egress>,
    replica: Arc<Replica>,
    settings: CatalogSettings,
    limits: Limits,
    tasks: Tasks,
    latest_sync: Mutex<Option<watch::Receiver<SyncReport>>>,
}

impl Catalog {
    pub fn start(
        store: CatalogStore,
        egress: Arc<Egress>,
        replica: Arc<Replica>,
        settings: CatalogSettings,
        limits: Limits,
        tasks: Tasks,
    ) -> Arc<Self> {
        let catalog = Arc::new(Self {
            store,
            egress,
            replica,
            settings,
            limits,
            tasks,
            latest_sync: Mutex::default(),
        });
        if let Some(interval) = catalog.settings.interval {
            catalog
                .tasks
                .repeat(interval, &catalog, |catalog| async move {
                    catalog.sync_changes().await
                });
        }
        catalog
    }

    /// Featured first, then by name.
    #[boxed]
    pub async fn search(&self, caller: &Caller, query: CatalogQuery) -> Result<CatalogPage> {
        if query.text.len() > MAX_QUERY_BYTES {
            return Err(Code::InvalidRequest
                .because(format!("`q` is over the limit of {MAX_QUERY_BYTES} bytes")));
        }
        let limit = usize::try_from(query.limit)
            .ok()
            .filter(|limit| *limit > 0)
            .unwrap_or(DEFAULT_PAGE)
            .min(MAX_PAGE);
        let offset = usize::try_from(query.offset).unwrap_or(0);
        let filter = CatalogFilter {
            text: query.text.trim().to_owned(),
            only_featured: query.only_featured,
            only_official: query.only_official,
            with_hidden: caller.is_super_admin(),
            status: query.status,
        };
        let catalog = &self.store;
        let (listings, total) =
            tokio::try_join!(catalog.page(&filter, limit, offset), catalog.count(&filter))?;
        Ok(CatalogPage {
            listings,
            total,
            limit,
            offset,
        })
    }

    #[boxed]
    pub async fn get(&self, caller: &Caller, id: &str) -> Result<CatalogListing> {
        self.listing_by_id(id, caller.is_super_admin()).await
    }

    #[boxed]
    pub async fn listing_by_id(&self, id: &str, even_hidden: bool) -> Result<CatalogListing> {
        let listing = self.store.listing(id).await?;
        listing
            .filter(|listing| even_hidden || listing.curation.hidden != Some(true))
            .ok_or_else(|| {
                Code::NotFound.because(format!(
                    "the catalog has no listing {:?}: search it for the id",
                    excerpt(id, 200)
                ))
            })
    }

    /// An empty logo brings the registry's icon back.
    #[boxed]
    pub async fn curate(
        &self,
        operator: &SuperAdmin,
        id: &str,
        change: Curation,
    ) -> Result<CatalogListing> {
        let is_logo = |logo: &str| {
            let is_plain = logo.len() <= MAX_LOGO_BYTES && !logo.contains(char::is_control);
            logo.is_empty() || (is_plain && logo.starts_with("https://") && parse_url(logo).is_ok())
        };
        if !change.logo.as_deref().is_none_or(is_logo) {
            return Err(Code::InvalidUrl.because(format!(
                "`logo` must be empty, or an https:// URL of up to {MAX_LOGO_BYTES} bytes"
            )));
        }
        self.get(operator, id).await?;
        self.store.curate(id, &change).await?;
        self.get(operator, id).await
    }
}
