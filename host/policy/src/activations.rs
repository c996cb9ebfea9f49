//! Which names a project has switched on, and the review of pinned tools that have changed.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use toolbay_model::{
    Activation, Admin, Caller, Code, Digest, Error, Install, Result, Slug, Tool, ToolName, boxed,
    excerpt,
};
use toolbay_store::{ActiveName, NewActivation, PolicyStore};

use crate::{Resolver, ToolLists};

const MAX_NAMES: usize = 256;

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct ActivationChange {
    pub activate: Option<Vec<String>>,
    pub deactivate: Option<Vec<String>>,
    /// Approve each tool only as it is now. `None` keeps a pinned one pinned, and leaves the rest to the org's policy.
    pub pin: Option<bool>,
    /// For each of these names, the digest of what the admin looked at.
    pub reviewed: Option<BTreeMap<ToolName, String>>,
}

/// A pinned tool that is off until it is approved again.
pub struct ChangedTool {
    pub name: ToolName,
    /// `None` when nothing offered the name then.
    pub approved: Option<Box<RawValue>>,
    pub current: Box<RawValue>,
}

/// All that a pin covers, for a person to read. Stored as JSON.
#[derive(Serialize)]
struct Snapshot<'a> {
    digest: String,
    source: &'a Slug,
    install: &'a Slug,
    version: i64,
    definition: IndexMap<String, &'a RawValue>,
    /// What the source does for a call, such as a method and a path.
    #[serde(skip_serializing_if = "Option::is_none")]
    binding: Option<&'a RawValue>,
}

fn snapshot(install: &Install, tool: &Tool, caller: &Caller) -> Result<Box<RawValue>> {
    let mut snapshot = Snapshot {
        digest: tool.listed.pin(install).to_string(),
        source: &install.source.name,
        install: &install.name,
        version: install.version,
        definition: tool.listed.definition.members(),
        binding: None,
    };
    if let Some(schema) = &tool.listed.definition.input_schema {
        snapshot.definition.insert("inputSchema".to_owned(), schema);
    }
    // Where another org's shared install points is that org's business.
    if install.org == *caller.org() {
        snapshot.binding = serde_json::from_str(&tool.binding).map_err(Error::internal)?;
    }
    to_raw_value(&snapshot).map_err(Error::internal)
}

pub(crate) fn pinned_as_it_is(
    install: &Install,
    tool: &Tool,
    caller: &Caller,
) -> Result<NewActivation> {
    Ok(NewActivation {
        name: tool.listed.name.clone(),
        activation: Activation {
            pin: Some(tool.listed.pin(install)),
        },
        approved: Some(snapshot(install, tool, caller)?),
    })
}

pub struct Activations {
    store: PolicyStore,
    resolver: Arc<Resolver>,
    lists: Arc<ToolLists>,
}

impl Activations {
    pub fn new(store: PolicyStore, resolver: Arc<Resolver>, lists: Arc<ToolLists>) -> Arc<Self> {
        Arc::new(Self {
            store,
            resolver,
            lists,
        })
    }

    /// Sorted. A name that nothing offers yet is among them, and a pinned tool that has changed is not.
    #[boxed]
    pub async fn enabled_names(&self, caller: &Caller) -> Result<Vec<ToolName>> {
        Ok(self.lists.of(caller).await?.enabled_names())
    }

    /// In every project that the caller may enter.
    #[boxed]
    pub async fn by_project(&self, caller: &Caller) -> Result<Vec<ActiveName>> {
        let mut names = self.store.activations_of_org(caller.org()).await?;
        if let Some(only) = caller.visible_project(None)? {
            names.retain(|active| active.project == only);
        }
        if caller.is_admin() && caller.identity().tools.is_none() {
            return Ok(names);
        }
        let mut shown = Vec::new();
        for of_project in names.chunk_by(|one, other| one.project == other.project) {
            let mut there = caller.clone();
            there.enter(of_project[0].project.as_str())?;
            let tools = self.lists.of(&there).await?;
            shown.extend(
                of_project
                    .iter()
                    .filter(|active| !tools.hides(&active.name))
                    .cloned(),
            );
        }
        Ok(shown)
    }

    /// By name.
    #[boxed]
    pub async fn changed(&self, caller: &Caller) -> Result<Vec<ChangedTool>> {
        let mut changed = Vec::new();
        for name in self.lists.of(caller).await?.changed_names() {
            let Some(resolved) = self.resolver.find(caller.scope(), name.as_str()).await? else {
                continue;
            };
            changed.push(ChangedTool {
                approved: self.store.approved(caller.scope(), &name).await?,
                current: snapshot(&resolved.install, &resolved.tool, caller)?,
                name,
            });
        }
        Ok(changed)
    }

    /// All or nothing.
    #[boxed]
    pub async fn change(&self, admin: &Admin, change: ActivationChange) -> Result<()> {
        let activate = change.activate.unwrap_or_default();
        let deactivate = change.deactivate.unwrap_or_default();
        let reviewed = change.reviewed.unwrap_or_default();
        let count = activate.len() + deactivate.len();
        if count > MAX_NAMES {
            return Err(Code::TooLarge.because(format!(
                "{count} names is over the limit of {MAX_NAMES} in one change: send them in batches"
            )));
        }
        if let Some(name) = activate
            .iter()
            .chain(&deactivate)
            .find(|name| !admin.identity().has_tool(name))
        {
            return Err(Code::Forbidden.because(format!(
                "{:?} is not among this key's `tools`",
                excerpt(name, 128)
            )));
        }
        if let Some(name) = reviewed
            .keys()
            .find(|name| !activate.iter().any(|active| active == name.as_str()))
        {
            return Err(Code::InvalidRequest
                .because(format!("`{name}` is in `reviewed`, and not in `activate`")));
        }
        let deactivate = parse_names(&deactivate)?;
        let pins_by_default = self.store.policy(admin.org()).await?.pin;

        let mut activations = Vec::new();
        for name in parse_names(&activate)? {
            let current = self.store.activation(admin.scope(), &name).await?;
            let is_pinned = current.is_some_and(|activation| activation.pin.is_some());
            let seen = reviewed.get(&name);
            if seen.is_some() || change.pin.unwrap_or(pins_by_default || is_pinned) {
                activations.push(self.pinned(admin, name, seen).await?);
            } else {
                activations.push(NewActivation::unpinned(name));
            }
        }
        Ok(self
            .store
            .change_activation(admin.scope(), &activations, &deactivate)
            .await?)
    }

    async fn pinned(
        &self,
        caller: &Caller,
        name: ToolName,
        seen: Option<&String>,
    ) -> Result<NewActivation> {
        let new = match self.resolver.find(caller.scope(), name.as_str()).await? {
            Some(resolved) => pinned_as_it_is(&resolved.install, &resolved.tool, caller)?,
            // A pin on a name that nothing offers matches no tool that comes later, as nobody has seen that one.
            None => NewActivation {
                name,
                activation: Activation {
                    pin: Some(Digest::of("")),
                },
                approved: None,
            },
        };
        if seen.is_some() && seen != new.activation.pin.map(|pin| pin.to_string()).as_ref() {
            return Err(Code::Conflict.because(format!(
                "`{}` has changed again since you reviewed it",
                new.name
            )));
        }
        Ok(new)
    }
}

fn parse_names(names: &[String]) -> Result<Vec<ToolName>> {
    names.iter().map(|name| ToolName::parse(name)).collect()
}
