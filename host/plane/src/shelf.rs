//! An org's tools, with each name given to its winner. Reading it never waits on an upstream.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use tokio::sync::OnceCell;
use toolbay_model::{
    Activation, Caller, Digest, Install, Offer, OrgId, Result, Scope, Slug, Status, ToolName,
    take_winner,
};

use crate::cache::Weigh;
use crate::page::bad_cursor;
use crate::search::Index;
use crate::{Page, Plane, off_thread};

/// For each tool: its names, its share of a search index, and the allocator's rounding.
const ALLOCATED_BESIDE_THE_TEXT: usize = 1024;

struct Shelved {
    offer: Offer,
    install: Arc<Install>,
    shadows: Vec<Arc<Install>>,
}

pub(crate) struct Shelf {
    revision: [i64; 2],
    /// By name.
    tools: Vec<Shelved>,
    incomplete: Vec<Slug>,
    /// Made by the first search.
    index: OnceCell<Index>,
}

impl Shelf {
    fn new(revision: [i64; 2], installs: Vec<Install>, offers: Vec<Offer>) -> Self {
        let failing = installs
            .iter()
            .filter(|install| install.health.status != Status::Ok);
        let incomplete = failing.map(|install| install.name.clone()).collect();
        let installs: HashMap<_, _> = installs
            .into_iter()
            .map(|install| (install.id.clone(), Arc::new(install)))
            .collect();
        let mut claims: BTreeMap<ToolName, Vec<(Offer, Arc<Install>)>> = BTreeMap::new();
        for offer in offers {
            if let Some(install) = installs.get(&offer.install) {
                claims
                    .entry(offer.name.clone())
                    .or_default()
                    .push((offer, Arc::clone(install)));
            }
        }
        let tools = claims.into_values().filter_map(|mut claims| {
            let (offer, install) = take_winner(&mut claims, |(_, install)| install.precedence())?;
            Some(Shelved {
                offer,
                install,
                shadows: claims.into_iter().map(|(_, install)| install).collect(),
            })
        });
        Self {
            revision,
            tools: tools.collect(),
            incomplete,
            index: OnceCell::new(),
        }
    }
}

impl Weigh for Shelf {
    fn bytes(&self) -> usize {
        let text = |offer: &Offer| {
            offer.definition.members.len()
                + offer
                    .definition
                    .input_schema
                    .as_ref()
                    .map_or(0, String::len)
        };
        self.tools
            .iter()
            .map(|tool| size_of::<Shelved>() + ALLOCATED_BESIDE_THE_TEXT + text(&tool.offer))
            .sum()
    }
}

pub(crate) struct Activations {
    revision: [i64; 2],
    by_name: BTreeMap<ToolName, Activation>,
    /// The revision moves with the list too, so this can be kept here for all of a project's listeners.
    callable_digest: OnceLock<Digest>,
}

impl Weigh for Activations {
    fn bytes(&self) -> usize {
        self.by_name.len() * 128
    }
}

/// A project's view of its org's tools, at one moment.
pub struct Toolbox {
    shelf: Arc<Shelf>,
    activations: Arc<Activations>,
}

/// One row of a list.
#[derive(Clone, Copy)]
pub struct Listed<'a> {
    pub offer: &'a Offer,
    pub install: &'a Install,
    /// The installs that offer the same name and lost it, the next in line first.
    pub shadows: &'a [Arc<Install>],
    pub activated: bool,
}

/// Filters apply to the winners of names.
#[derive(Debug, Default)]
pub struct ToolQuery {
    /// Words to rank by. A tool that has none of them is left out.
    pub search: Option<String>,
    pub source: Option<String>,
    pub only_activated: bool,
    pub only_dispatchable: bool,
    /// The whole list when `None`.
    pub limit: Option<usize>,
    pub cursor: Option<String>,
}

impl ToolQuery {
    fn admits(&self, tool: &Listed) -> bool {
        self.source
            .as_ref()
            .is_none_or(|source| source == tool.install.source.name.as_str())
            && (tool.activated || !self.only_activated)
            && (tool.offer.dispatchable || !self.only_dispatchable)
    }
}

impl Toolbox {
    pub async fn page(&self, query: &ToolQuery) -> Result<Page<Listed<'_>>> {
        match query
            .search
            .as_deref()
            .map(str::trim)
            .filter(|words| !words.is_empty())
        {
            Some(words) => self.page_by_relevance(words, query).await,
            None => self.page_by_name(query),
        }
    }

    async fn page_by_relevance(&self, words: &str, query: &ToolQuery) -> Result<Page<Listed<'_>>> {
        let skipped = query.cursor.as_deref().map(|cursor| {
            read_cursor(cursor, "skip ")?
                .parse()
                .map_err(|_| bad_cursor())
        });
        let (skipped, limit): (usize, _) = (
            skipped.transpose()?.unwrap_or(0),
            query.limit.unwrap_or(usize::MAX),
        );
        let shelf = Arc::clone(&self.shelf);
        let build = || off_thread(move || Index::new(shelf.tools.iter().map(|tool| &tool.offer)));
        let ranked = self
            .shelf
            .index
            .get_or_try_init(build)
            .await?
            .rank(words)
            .into_iter()
            .map(|position| &self.shelf.tools[position]);
        let others = ranked
            .filter(|tool| tool.offer.name.as_str() != words)
            .map(|tool| self.listed(tool));
        let tools = self
            .get(words)
            .into_iter()
            .chain(others)
            .filter(|tool| query.admits(tool));
        Ok(Page::cut(tools.skip(skipped), limit, |_| {
            write_cursor("skip ", skipped.saturating_add(limit))
        }))
    }

    /// The cursor is a name too, so a change between pages neither repeats nor skips a tool.
    fn page_by_name(&self, query: &ToolQuery) -> Result<Page<Listed<'_>>> {
        let after = query
            .cursor
            .as_deref()
            .map(|cursor| read_cursor(cursor, "after "))
            .transpose()?
            .unwrap_or_default();
        let start = self
            .shelf
            .tools
            .partition_point(|tool| tool.offer.name.as_str() <= after.as_str());
        let tools = self.shelf.tools[start..]
            .iter()
            .map(|tool| self.listed(tool))
            .filter(|tool| query.admits(tool));
        Ok(Page::cut(
            tools,
            query.limit.unwrap_or(usize::MAX),
            |last| write_cursor("after ", &last.offer.name),
        ))
    }

    /// The installs whose latest listing failed. Their last good tools are still here.
    pub fn incomplete(&self) -> &[Slug] {
        &self.shelf.incomplete
    }

    pub fn get(&self, name: &str) -> Option<Listed<'_>> {
        let index = self
            .shelf
            .tools
            .binary_search_by(|tool| tool.offer.name.as_str().cmp(name))
            .ok()?;
        Some(self.listed(&self.shelf.tools[index]))
    }

    /// Differs exactly when the tools that the project can call do.
    pub(crate) fn callable_digest(&self) -> Digest {
        *self.activations.callable_digest.get_or_init(|| {
            let tools = self.shelf.tools.iter().map(|tool| self.listed(tool));
            let callable = tools.filter(|tool| tool.activated && tool.offer.dispatchable);
            let shown = |Listed { offer, .. }| match &offer.price {
                Some(price) => {
                    Digest::of_parts(&[offer.fingerprint.as_ref(), price.to_json().as_bytes()])
                }
                None => offer.fingerprint,
            };
            Digest::of_parts(&callable.map(shown).collect::<Vec<_>>())
        })
    }

    /// Pinned, and no longer what was approved.
    pub(crate) fn changed(&self) -> impl Iterator<Item = Listed<'_>> {
        self.activations
            .by_name
            .keys()
            .filter_map(|name| self.get(name.as_str()))
            .filter(|tool| !tool.activated)
    }

    pub(crate) fn enabled_names(&self) -> Vec<ToolName> {
        let names = self.activations.by_name.keys();
        names
            .filter(|name| self.get(name.as_str()).is_none_or(|tool| tool.activated))
            .cloned()
            .collect()
    }

    fn listed<'a>(
        &self,
        Shelved {
            offer,
            install,
            shadows,
        }: &'a Shelved,
    ) -> Listed<'a> {
        let activated = self
            .activations
            .by_name
            .get(&offer.name)
            .is_some_and(|activation| activation.covers(offer, install));
        Listed {
            offer,
            install,
            shadows,
            activated,
        }
    }
}

fn write_cursor(kind: &str, position: impl std::fmt::Display) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(format!("{kind}{position}"))
}

fn read_cursor(cursor: &str, kind: &str) -> Result<String> {
    let text = BASE64_URL_SAFE_NO_PAD
        .decode(cursor)
        .ok()
        .and_then(|bytes| String::from_utf8(bytes).ok());
    text.and_then(|text| text.strip_prefix(kind).map(str::to_owned))
        .ok_or_else(bad_cursor)
}

impl Plane {
    pub async fn toolbox(&self, caller: &Caller) -> Result<Toolbox> {
        let revisions = self.registry().revisions(caller.org()).await?;
        Ok(Toolbox {
            shelf: self.shelf(caller.org(), revisions.listing).await?,
            activations: self.activations(caller.scope(), revisions.any).await?,
        })
    }

    async fn shelf(&self, org: &OrgId, revision: [i64; 2]) -> Result<Arc<Shelf>> {
        let cached = || {
            self.caches
                .shelves
                .get(org)
                .filter(|shelf| shelf.revision == revision)
        };
        if let Some(shelf) = cached() {
            return Ok(shelf);
        }
        // A change sends all of an org's clients here at once.
        let _turn = self.shelving.take(org).await?;
        if let Some(shelf) = cached() {
            return Ok(shelf);
        }
        let (installs, offers) = (
            self.registry().installs_offered_to(org).await?,
            self.registry().offers(org).await?,
        );
        Ok(self.caches.shelves.insert(
            org.clone(),
            off_thread(move || Shelf::new(revision, installs, offers)).await?,
        ))
    }

    async fn activations(&self, scope: &Scope, revision: [i64; 2]) -> Result<Arc<Activations>> {
        if let Some(activations) = self
            .caches
            .activations
            .get(scope)
            .filter(|cached| cached.revision == revision)
        {
            return Ok(activations);
        }
        let by_name = self.registry().activations(scope).await?;
        Ok(self.caches.activations.insert(
            scope.clone(),
            Activations {
                revision,
                by_name,
                callable_digest: OnceLock::new(),
            },
        ))
    }
}
