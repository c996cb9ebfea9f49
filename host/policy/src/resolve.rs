//! From a name to the tool that wins it, as one project sees it.

use std::sync::Arc;

use toolbay_index::ToolIndexes;
use toolbay_limits::{Cache, Caches, Weigh};
use toolbay_model::controls::Recording;
use toolbay_model::{
    Activation, Digest, Glob, Install, OrgId, Result, Scope, Tool, ToolName, boxed,
};
use toolbay_registry::script_runner;
use toolbay_store::{Candidate, EventStore, PolicyStore, Revisions};

use crate::{Decision, Guard, OrgControls, ToolRules, decide};

pub struct Resolved {
    /// All the rest is at least as new as these.
    pub revisions: Revisions,
    pub install: Install,
    pub tool: Arc<Tool>,
    pub schema_digest: Option<Digest>,
    pub decision: Decision,
    pub rules: ToolRules,
    /// In the order in which they run.
    pub guards: Vec<Arc<Guard>>,
    /// Set when it covers this tool.
    pub recording: Option<Arc<Recording>>,
    /// Whether a caller of this org may have a credential for the install.
    pub has_credentials: bool,
}

impl Weigh for Resolved {
    fn heap_bytes(&self) -> usize {
        size_of::<Tool>()
            + self.tool.listed.definition.text_bytes()
            + self.tool.binding.len()
            + self.tool.original.len()
            + self.install.held_bytes()
    }
}

pub struct Resolver {
    events: EventStore,
    store: PolicyStore,
    indexes: Arc<ToolIndexes>,
    controls: Arc<OrgControls>,
    cache: Cache<(Scope, ToolName), Resolved>,
    script_runners: Cache<Scope, Resolved>,
}

impl Resolver {
    pub fn new(
        events: EventStore,
        store: PolicyStore,
        indexes: Arc<ToolIndexes>,
        controls: Arc<OrgControls>,
        caches: &Caches,
    ) -> Arc<Self> {
        Arc::new(Self {
            events,
            store,
            indexes,
            controls,
            cache: caches.make("resolved tools", 32),
            script_runners: caches.make("script runners", 256),
        })
    }

    /// Reads the store each time, which is why a change holds on the very next call.
    pub async fn revisions(&self, org: &OrgId) -> Result<Revisions> {
        Ok(self.events.revisions(org).await?)
    }

    /// `revisions` are the org's, and were just read.
    pub async fn resolve(
        &self,
        scope: &Scope,
        name: &ToolName,
        revisions: Revisions,
    ) -> Result<Option<Arc<Resolved>>> {
        match self.cache.get(&(scope.clone(), name.clone())) {
            Some(resolved) if resolved.revisions == revisions => Ok(Some(resolved)),
            _ => self.read(scope, name, revisions).await,
        }
    }

    /// The tool that a caller's text names now, if it is a name at all.
    #[boxed]
    pub async fn find(&self, scope: &Scope, name: &str) -> Result<Option<Arc<Resolved>>> {
        let Ok(name) = ToolName::parse(name) else {
            return Ok(None);
        };
        self.resolve(scope, &name, self.revisions(&scope.org).await?)
            .await
    }

    /// What runs scripts. It needs no activation, and is apart from any tool that has its name.
    #[boxed]
    pub async fn script_runner(
        &self,
        scope: &Scope,
        revisions: Revisions,
    ) -> Result<Arc<Resolved>> {
        if let Some(runner) = self
            .script_runners
            .get(scope)
            .filter(|runner| runner.revisions == revisions)
        {
            return Ok(runner);
        }
        let always_on = Some(Activation { pin: None });
        let runner = self
            .with_controls(scope, script_runner(&scope.org)?, always_on, revisions)
            .await?;
        Ok(self.script_runners.insert(scope.clone(), runner))
    }

    #[boxed]
    async fn read(
        &self,
        scope: &Scope,
        name: &ToolName,
        revisions: Revisions,
    ) -> Result<Option<Arc<Resolved>>> {
        let Some(winner) = self.indexes.winner(&scope.org, name).await? else {
            return Ok(None);
        };
        let activation = self.store.activation(scope, name).await?;
        let resolved = self
            .with_controls(scope, winner, activation, revisions)
            .await?;
        Ok(Some(
            self.cache.insert((scope.clone(), name.clone()), resolved),
        ))
    }

    async fn with_controls(
        &self,
        scope: &Scope,
        Candidate { install, tool }: Candidate,
        activation: Option<Activation>,
        revisions: Revisions,
    ) -> Result<Resolved> {
        let name = &tool.listed.name;
        let controls = self.controls.at(&scope.org, revisions).await?;
        let guards = controls
            .guards
            .iter()
            .filter(|guard| guard.setting.covers(&scope.project, name));
        let is_recorded = Glob::any_matches(Some(&controls.recording.tools), name.as_str());
        Ok(Resolved {
            revisions,
            rules: ToolRules::new(
                Arc::clone(&controls.rules),
                &scope.project,
                &tool.listed,
                &install,
            ),
            guards: guards.cloned().collect(),
            recording: is_recorded.then(|| Arc::clone(&controls.recording)),
            has_credentials: self
                .indexes
                .has_credentials(&install.id, &scope.org)
                .await?,
            decision: decide(&tool.listed, &install, activation),
            schema_digest: tool.listed.definition.input_schema_text().map(Digest::of),
            install,
            tool: Arc::new(tool),
        })
    }
}
