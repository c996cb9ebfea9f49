//! An org's tools, with each name given to its winner. Reading it never waits on an upstream.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use tokio::sync::OnceCell;
use toolbay_limits::{Cache, Caches, KeyedLock, Weigh, briefly, keep, off_thread};
use toolbay_model::{
    Install, InstallId, ItemKind, ListedTool, OrgId, Result, Slug, Status, ToolName, boxed,
    take_winner,
};
use toolbay_store::{Candidate, InstallStore, ListingRevision, Revisions};

use crate::Place;
use crate::search::WordIndex;

/// For each tool: its names, its share of a search index, and the allocator's rounding.
const ALLOCATED_BESIDE_THE_TEXT: usize = 768;

/// Going through more than this would hold up an async thread.
pub const MANY_TOOLS: usize = 2000;

pub struct IndexedTool {
    pub tool: ListedTool,
    pub install: Arc<Install>,
    /// The installs that offer the same name and lost it, the next in line first.
    pub shadows: Vec<Arc<Install>>,
    pub place: Option<Box<Place>>,
}

pub struct ToolIndex {
    pub(crate) org: OrgId,
    pub(crate) revision: ListingRevision,
    tools: Vec<IndexedTool>,
    items: Vec<IndexedTool>,
    /// The positions of the tools that have a view, or are only for one.
    of_apps: Vec<usize>,
    incomplete: Vec<Slug>,
    pub(crate) bytes: usize,
    /// Made by the first search.
    pub(crate) words: OnceCell<Arc<WordIndex>>,
}

impl ToolIndex {
    fn new(
        org: OrgId,
        revision: ListingRevision,
        installs: Vec<Install>,
        listed: Vec<ListedTool>,
    ) -> Self {
        let failing = installs
            .iter()
            .filter(|install| install.health.status != Status::Ok);
        let incomplete = failing.map(|install| install.name.clone()).collect();
        let tool_bytes = |tool: &ListedTool| {
            tool.definition.text_bytes()
                + 2 * tool.keywords.len()
                + size_of::<IndexedTool>()
                + ALLOCATED_BESIDE_THE_TEXT
        };
        let bytes = listed
            .iter()
            .map(tool_bytes)
            .chain(installs.iter().map(Install::held_bytes))
            .sum();
        let installs: HashMap<_, _> = installs
            .into_iter()
            .map(|install| (install.id.clone(), Arc::new(install)))
            .collect();

        let mut by_name: BTreeMap<ToolName, Vec<IndexedTool>> = BTreeMap::new();
        for tool in listed {
            if let Some(install) = installs.get(&tool.install) {
                let candidates = by_name.entry(tool.name.clone()).or_default();
                candidates.push(IndexedTool {
                    place: Place::of(&tool).map(Box::new),
                    tool,
                    install: Arc::clone(install),
                    shadows: Vec::new(),
                });
            }
        }
        let tools = by_name.into_values().filter_map(|mut candidates| {
            let mut winner = take_winner(&mut candidates, |candidate| {
                candidate.tool.precedence(&candidate.install)
            })?;
            winner.shadows = candidates.into_iter().map(|loser| loser.install).collect();
            Some(winner)
        });
        let (tools, items): (Vec<_>, Vec<_>) =
            tools.partition(|indexed| indexed.tool.kind == ItemKind::Tool);
        let of_apps = (0..tools.len())
            .filter(|position| tools[*position].place.is_some())
            .collect();
        Self {
            org,
            revision,
            tools,
            items,
            of_apps,
            incomplete,
            bytes,
            words: OnceCell::new(),
        }
    }

    /// By name.
    pub fn tools(&self) -> &[IndexedTool] {
        &self.tools
    }

    /// Its prompts, resources and templates, by name.
    pub fn items(&self) -> &[IndexedTool] {
        &self.items
    }

    pub fn tools_of_apps(&self) -> impl Iterator<Item = &IndexedTool> {
        self.of_apps.iter().map(|position| &self.tools[*position])
    }

    pub fn all(&self) -> impl Iterator<Item = &IndexedTool> {
        self.tools.iter().chain(&self.items)
    }

    /// Of any kind.
    pub fn get(&self, name: &str) -> Option<&IndexedTool> {
        [&self.tools, &self.items].into_iter().find_map(|rows| {
            rows.get(
                rows.binary_search_by(|indexed| indexed.tool.name.as_str().cmp(name))
                    .ok()?,
            )
        })
    }

    /// The installs whose latest listing failed. Their last good tools are still here.
    pub fn incomplete(&self) -> &[Slug] {
        &self.incomplete
    }
}

impl Weigh for ToolIndex {
    fn heap_bytes(&self) -> usize {
        self.bytes
    }
}

pub struct ToolIndexes {
    store: InstallStore,
    cache: Cache<OrgId, ToolIndex>,
    rebuilds: KeyedLock<OrgId>,
}

impl ToolIndexes {
    pub fn new(store: InstallStore, caches: &Caches) -> Self {
        Self {
            store,
            cache: caches.make("tool lists", 4),
            rebuilds: KeyedLock::default(),
        }
    }

    /// At least as new as `revisions`.
    #[boxed]
    pub async fn of_org(&self, org: &OrgId, revisions: Revisions) -> Result<Arc<ToolIndex>> {
        let revision = revisions.listing();
        let cached = || {
            self.cache
                .get(org)
                .filter(|index| index.revision == revision)
        };
        if let Some(index) = cached() {
            return Ok(index);
        }
        // A change sends all of an org's clients here at once.
        let _claim = self.rebuilds.lock(org).await;
        if let Some(index) = cached() {
            return Ok(index);
        }
        self.cache.remove(org);
        let read = async {
            let installs = self.store.installs_offered_to(org).await?;
            let listed = self.store.listed_tools(org).await?;
            let org = org.clone();
            off_thread(move || ToolIndex::new(org, revision, installs, listed)).await
        };
        let index = self.cache.insert(org.clone(), briefly(read).await?);
        if cached().is_none() {
            keep(index.bytes).await?;
        }
        Ok(index)
    }

    /// JSON text.
    #[boxed]
    pub async fn result_outline(&self, tool: &ListedTool) -> Result<Option<String>> {
        Ok(self.store.result_outline(tool).await?)
    }

    #[boxed]
    pub async fn has_credentials(&self, install: &InstallId, org: &OrgId) -> Result<bool> {
        Ok(self.store.has_credentials(install, org).await?)
    }

    /// The tool that wins one name, with its binding. A call asks this, and so never waits for a whole index.
    #[boxed]
    pub async fn winner(&self, org: &OrgId, name: &ToolName) -> Result<Option<Candidate>> {
        let mut candidates = self.store.candidates(org, name).await?;
        Ok(take_winner(&mut candidates, |candidate| {
            candidate.tool.listed.precedence(&candidate.install)
        }))
    }
}
