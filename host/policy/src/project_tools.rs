//! An org's index of tools, filtered for one project.

mod routes;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::sync::{Arc, OnceLock};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use toolbay_index::{
    IndexedTool, MANY_TOOLS, Match, SearchMethod, ToolIndex, ToolIndexes, ToolSearch,
};
use toolbay_limits::{Cache, Caches, KeyedLock, Weigh, briefly, keep, step_aside};
use toolbay_model::controls::RuleEffect;
use toolbay_model::{
    Activation, Caller, Digest, Install, ItemKind, ListedTool, Page, Result, Scope, Slug, ToolName,
    bad_cursor, boxed,
};
use toolbay_rules::{CallFacts, Rulebook};
use toolbay_store::{EventStore, PolicyStore, Revisions};

pub use self::routes::{Route, WantedUri};
use crate::sight::Sight;
use crate::{Decision, HiddenInstalls, OrgControls, ToolRules, decide};

const BY_NAME: &str = "after ";
const BY_RELEVANCE: &str = "skip ";
/// Every tool is near a request to some degree.
const MAX_MATCHES_WITHOUT_A_WORD: usize = 20;

/// Each differs exactly when what can be used of that kind does. Skills are among the resources.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct ListDigests {
    pub tools: Digest,
    pub prompts: Digest,
    pub resources: Digest,
}

struct ProjectActivations {
    revisions: Revisions,
    by_name: BTreeMap<ToolName, Activation>,
    /// The revisions move with the list too, so this can be kept here for all of a project's listeners.
    callable_digest: OnceLock<ListDigests>,
}

impl Weigh for ProjectActivations {
    fn heap_bytes(&self) -> usize {
        self.by_name.keys().map(|name| 96 + name.heap_bytes()).sum()
    }
}

pub struct ToolLists {
    events: EventStore,
    store: PolicyStore,
    indexes: Arc<ToolIndexes>,
    search: Arc<ToolSearch>,
    controls: Arc<OrgControls>,
    activations: Cache<Scope, ProjectActivations>,
    readings: KeyedLock<Scope>,
}

impl ToolLists {
    pub fn new(
        events: EventStore,
        store: PolicyStore,
        indexes: Arc<ToolIndexes>,
        search: Arc<ToolSearch>,
        controls: Arc<OrgControls>,
        caches: &Caches,
    ) -> Arc<Self> {
        Arc::new(Self {
            events,
            store,
            indexes,
            search,
            controls,
            activations: caches.make("activations", 16),
            readings: KeyedLock::default(),
        })
    }

    #[boxed]
    pub async fn of(&self, caller: &Caller) -> Result<ProjectTools> {
        self.seen_by(caller, self.events.revisions(caller.org()).await?)
            .await
    }

    /// At least as new as `revisions`.
    #[boxed]
    pub(crate) async fn seen_by(
        &self,
        caller: &Caller,
        revisions: Revisions,
    ) -> Result<ProjectTools> {
        let whole = self.at(caller.scope(), revisions).await?;
        let rules = Arc::clone(&self.controls.at(caller.org(), revisions).await?.rules);
        let sight = Sight::of(caller, &rules);
        if sight
            .as_ref()
            .is_some_and(|sight| sight.may_be_slow(whole.index.tools().len()))
        {
            step_aside().await;
        }
        Ok(ProjectTools {
            rules: sight.is_some().then_some(rules),
            sight,
            ..whole
        })
    }

    #[boxed]
    pub async fn hidden_installs(&self, caller: &Caller) -> Result<HiddenInstalls> {
        let revisions = self.events.revisions(caller.org()).await?;
        if Sight::of(
            caller,
            &self.controls.at(caller.org(), revisions).await?.rules,
        )
        .is_none()
        {
            return Ok(HiddenInstalls::default());
        }
        Ok(self.seen_by(caller, revisions).await?.hidden_installs())
    }

    /// All of them, whoever asks.
    #[boxed]
    pub(crate) async fn at(&self, scope: &Scope, revisions: Revisions) -> Result<ProjectTools> {
        let index = self.indexes.of_org(&scope.org, revisions).await?;
        let activations = self.activations(scope, revisions).await?;
        if (index.tools().len() + index.items().len()).max(activations.by_name.len()) > MANY_TOOLS {
            step_aside().await;
        }
        Ok(ProjectTools {
            index,
            search: Arc::clone(&self.search),
            activations,
            sight: None,
            rules: None,
        })
    }

    async fn activations(
        &self,
        scope: &Scope,
        revisions: Revisions,
    ) -> Result<Arc<ProjectActivations>> {
        let cached = || {
            self.activations
                .get(scope)
                .filter(|cached| cached.revisions == revisions)
        };
        if let Some(activations) = cached() {
            return Ok(activations);
        }
        // A change sends all of a project's clients here at once.
        let _claim = self.readings.lock(scope).await;
        if let Some(activations) = cached() {
            return Ok(activations);
        }
        let by_name = briefly(self.store.activations(scope)).await?;
        let read = ProjectActivations {
            revisions,
            by_name,
            callable_digest: OnceLock::new(),
        };
        Ok(self.activations.insert(scope.clone(), read))
    }
}

/// A project's view of its org's tools, at one moment.
pub struct ProjectTools {
    index: Arc<ToolIndex>,
    search: Arc<ToolSearch>,
    activations: Arc<ProjectActivations>,
    /// Set for a caller who does not see all of them.
    sight: Option<Sight>,
    /// Set with `sight`.
    rules: Option<Arc<Rulebook>>,
}

/// One row of a list.
#[derive(Clone, Copy)]
pub struct ProjectTool<'a> {
    pub tool: &'a ListedTool,
    pub install: &'a Install,
    /// The installs that offer the same name and lost it, the next in line first.
    pub shadows: &'a [Arc<Install>],
    pub decision: Decision,
    pub is_for_models: bool,
}

pub struct ToolPage<'a> {
    pub items: Vec<ProjectTool<'a>>,
    pub next_cursor: Option<String>,
    /// Set for a search.
    pub method: Option<SearchMethod>,
}

/// Filters apply to the winners of names.
#[derive(Debug, Default)]
pub struct ToolQuery {
    /// A request to rank by. A tool that has none of its words is left out, unless it is among the nearest in meaning.
    pub search: Option<String>,
    pub source: Option<String>,
    pub only_activated: bool,
    pub only_dispatchable: bool,
    /// Only tools can be searched.
    pub kind: ItemKind,
    /// Leaves out the tools that are only for an app's view to call.
    pub only_for_models: bool,
    /// The whole list when `None`.
    pub limit: Option<usize>,
    pub cursor: Option<String>,
}

impl ToolQuery {
    fn admits(&self, row: &ProjectTool) -> bool {
        self.source
            .as_ref()
            .is_none_or(|source| source == row.install.source.name.as_str())
            && (row.decision.is_activated() || !self.only_activated)
            && row.tool.kind == self.kind
            && (row.is_for_models || !self.only_for_models)
            && (row.tool.dispatchable || !self.only_dispatchable)
    }

    fn limit(&self) -> usize {
        self.limit.unwrap_or(usize::MAX)
    }

    /// What the cursor holds after `kind`.
    fn position(&self, kind: &str) -> Result<Option<String>> {
        let Some(cursor) = &self.cursor else {
            return Ok(None);
        };
        let bytes = BASE64_URL_SAFE_NO_PAD
            .decode(cursor)
            .map_err(|_| bad_cursor())?;
        let text = str::from_utf8(&bytes).map_err(|_| bad_cursor())?;
        Ok(Some(
            text.strip_prefix(kind).ok_or_else(bad_cursor)?.to_owned(),
        ))
    }
}

fn cursor(kind: &str, position: impl Display) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(format!("{kind}{position}"))
}

impl ProjectTools {
    pub async fn page(&self, query: &ToolQuery) -> Result<ToolPage<'_>> {
        let (page, method) = match query.search.as_deref().map(str::trim) {
            None | Some("") => (self.page_by_name(query)?, None),
            Some(request) => {
                let ranking = self.search.rank(&self.index, request).await?;
                (
                    self.page_by_relevance(request, &ranking.matches, query)?,
                    Some(ranking.method),
                )
            }
        };
        // The rows as a reply shows them, and that reply's text.
        let row_bytes = |row: &ProjectTool| 512 + 2 * row.tool.definition.text_bytes();
        keep(page.items.iter().map(row_bytes).sum()).await?;
        Ok(ToolPage {
            items: page.items,
            next_cursor: page.next_cursor,
            method,
        })
    }

    pub fn get(&self, name: &str) -> Option<ProjectTool<'_>> {
        self.index.get(name).and_then(|indexed| self.row(indexed))
    }

    /// Whether the caller is not to be shown that name, whether or not anything offers it.
    pub fn hides(&self, name: &ToolName) -> bool {
        self.sight
            .as_ref()
            .is_some_and(|sight| match self.index.get(name.as_str()) {
                Some(indexed) => sight.hides(&indexed.tool, &indexed.install),
                None => sight.hides_name(name.as_str()),
            })
    }

    /// Whether a call of it with no arguments would be neither denied nor held.
    pub(crate) async fn allows_outright(
        &self,
        caller: &Caller,
        row: &ProjectTool<'_>,
    ) -> Result<bool> {
        let Some(book) = &self.rules else {
            return Ok(true);
        };
        let rules = ToolRules::new(
            Arc::clone(book),
            &caller.scope().project,
            row.tool,
            row.install,
        );
        Ok(rules
            .judge(
                caller,
                CallFacts {
                    arguments: "{}",
                    via: None,
                },
            )
            .await?
            .effect
            == RuleEffect::Allow)
    }

    fn hidden_installs(&self) -> HiddenInstalls {
        self.sight
            .as_ref()
            .map(|sight| sight.hidden_installs(self.index.all()))
            .unwrap_or_default()
    }

    /// By install. No pin covers this text, so an install that has a pinned tool in the project gives none.
    pub fn instructions(&self) -> BTreeMap<&Slug, &str> {
        let mut given = BTreeMap::new();
        let mut pinned = Vec::new();
        for (name, activation) in &self.activations.by_name {
            let Some(ProjectTool { install, .. }) = self.get(name.as_str()) else {
                continue;
            };
            if activation.pin.is_some() {
                pinned.push(&install.name);
            } else if let Some(text) = &install.needs.instructions {
                given.insert(&install.name, text.as_str());
            }
        }
        for name in pinned {
            given.remove(name);
        }
        given
    }

    /// The installs whose latest listing failed. Their last good tools are still here.
    pub fn incomplete(&self) -> Vec<Slug> {
        let mut names = self.index.incomplete().to_vec();
        if self.sight.is_some() && !names.is_empty() {
            let shown: BTreeSet<_> = self
                .index
                .all()
                .filter_map(|indexed| Some(&self.row(indexed)?.install.name))
                .collect();
            names.retain(|name| shown.contains(name));
        }
        names
    }

    /// Sorted. A name that nothing offers yet is among them, and a pinned tool that has changed is not.
    pub fn enabled_names(&self) -> Vec<ToolName> {
        let is_enabled = |name: &&ToolName| {
            self.get(name.as_str())
                .map_or_else(|| !self.hides(name), |row| row.decision.is_activated())
        };
        self.activations
            .by_name
            .keys()
            .filter(is_enabled)
            .cloned()
            .collect()
    }

    /// The pinned tools that are no longer what was approved.
    pub(crate) fn changed_names(&self) -> Vec<ToolName> {
        let has_changed = |name: &&ToolName| {
            self.get(name.as_str())
                .is_some_and(|row| row.decision == Decision::Changed)
        };
        self.activations
            .by_name
            .keys()
            .filter(has_changed)
            .cloned()
            .collect()
    }

    pub(crate) fn callable_digests(&self) -> ListDigests {
        let digests = || ListDigests {
            tools: self.digest_of(self.index.tools().iter()),
            prompts: self.digest_of(
                self.index
                    .items()
                    .iter()
                    .filter(|item| item.tool.kind == ItemKind::Prompt),
            ),
            resources: self.digest_of(self.index.all().filter(|item| {
                matches!(item.tool.kind, ItemKind::Resource | ItemKind::Template)
                    || item.install.source.capabilities.config_is_prompt
            })),
        };
        match self.sight {
            Some(_) => digests(),
            None => *self.activations.callable_digest.get_or_init(digests),
        }
    }

    fn digest_of<'a>(&'a self, rows: impl Iterator<Item = &'a IndexedTool>) -> Digest {
        let mut parts = Vec::new();
        for row in rows.filter_map(|indexed| self.row(indexed)) {
            if row.decision == Decision::Callable {
                parts.push(row.tool.fingerprint);
                if let Some(price) = &row.tool.price {
                    parts.push(Digest::of(
                        serde_json::to_vec(&price.as_listed()).unwrap_or_default(),
                    ));
                }
            }
        }
        Digest::of_parts(&parts)
    }

    /// A tool whose whole name is the query comes first.
    fn page_by_relevance(
        &self,
        words: &str,
        matches: &[Match],
        query: &ToolQuery,
    ) -> Result<Page<ProjectTool<'_>>> {
        let skipped: usize = match query.position(BY_RELEVANCE)? {
            Some(position) => position.parse().map_err(|_| bad_cursor())?,
            None => 0,
        };
        let admitted = |indexed| self.row(indexed).filter(|row| query.admits(row));
        let mut room_without_a_word = MAX_MATCHES_WITHOUT_A_WORD;
        let others = matches.iter().filter_map(|found| {
            let indexed = &self.index.tools()[found.position];
            if indexed.tool.name.as_str() == words || !(found.has_a_word || room_without_a_word > 0)
            {
                return None;
            }
            let row = admitted(indexed)?;
            room_without_a_word -= usize::from(!found.has_a_word);
            Some(row)
        });
        let rows = self
            .index
            .get(words)
            .and_then(admitted)
            .into_iter()
            .chain(others)
            .skip(skipped);
        Ok(Page::cut(rows, query.limit(), |_| {
            cursor(BY_RELEVANCE, skipped.saturating_add(query.limit()))
        }))
    }

    /// The cursor is a name too, so a change between pages neither repeats nor skips a tool.
    fn page_by_name(&self, query: &ToolQuery) -> Result<Page<ProjectTool<'_>>> {
        let after = query.position(BY_NAME)?.unwrap_or_default();
        let tools = if query.kind == ItemKind::Tool {
            self.index.tools()
        } else {
            self.index.items()
        };
        let start = tools.partition_point(|indexed| indexed.tool.name.as_str() <= after.as_str());
        let rows = tools[start..]
            .iter()
            .filter_map(|indexed| self.row(indexed))
            .filter(|row| query.admits(row));
        Ok(Page::cut(rows, query.limit(), |last| {
            cursor(BY_NAME, &last.tool.name)
        }))
    }

    /// `None` for one that is hidden.
    fn row<'a>(&self, indexed: &'a IndexedTool) -> Option<ProjectTool<'a>> {
        let IndexedTool {
            tool,
            install,
            shadows,
            place,
        } = indexed;
        if self
            .sight
            .as_ref()
            .is_some_and(|sight| sight.hides(tool, install))
        {
            return None;
        }
        let activation = self.activations.by_name.get(&tool.name).copied();
        Some(ProjectTool {
            tool,
            install,
            shadows,
            decision: decide(tool, install, activation),
            is_for_models: place.as_ref().is_none_or(|place| place.is_for_models),
        })
    }
}
