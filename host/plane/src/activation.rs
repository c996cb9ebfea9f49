//! Which names a project has switched on, and the review of pinned tools that have changed.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use toolbay_model::{
    Activation, Admin, Caller, Code, Digest, Install, Offer, ProjectId, Result, ToolName, json,
};
use toolbay_store::Approval;

use crate::Plane;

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
    /// JSON text. `None` when nothing offered the name then.
    pub approved: Option<String>,
    /// JSON text.
    pub current: String,
}

/// All that a pin covers, for a person to read.
fn snapshot(offer: &Offer, install: &Install) -> String {
    json::object(|shown| {
        shown
            .string("digest", &offer.pin(install).to_string())
            .string("source", install.source.name.as_str())
            .string("install", install.name.as_str());
        shown.raw("version", &install.version.to_string());
        let mut definition = json::ObjectWriter::new(shown.key("definition"));
        definition.members_of(&offer.definition.members);
        if let Some(schema) = &offer.definition.input_schema {
            definition.raw("inputSchema", schema);
        }
    })
}

impl Plane {
    /// Sorted. A name that nothing offers yet is among them, and a pinned tool that has changed is not.
    pub async fn enabled_names(&self, caller: &Caller) -> Result<Vec<ToolName>> {
        Ok(self.toolbox(caller).await?.enabled_names())
    }

    /// In every project that the caller may enter: the project, the name, and whether it is pinned.
    pub async fn activations_by_project(
        &self,
        caller: &Caller,
    ) -> Result<Vec<(ProjectId, ToolName, bool)>> {
        let (mut all, only) = (
            self.registry().activations_of_org(caller.org()).await?,
            caller.visible_project(None)?,
        );
        all.retain(|(project, ..)| only.as_ref().is_none_or(|only| only == project));
        Ok(all)
    }

    /// By name.
    pub async fn changed_tools(&self, caller: &Caller) -> Result<Vec<ChangedTool>> {
        let (toolbox, mut changed) = (self.toolbox(caller).await?, Vec::new());
        for (name, current) in toolbox
            .changed()
            .map(|tool| (tool.offer.name.clone(), snapshot(tool.offer, tool.install)))
            .collect::<Vec<_>>()
        {
            changed.push(ChangedTool {
                approved: self.registry().approved(caller.scope(), &name).await?,
                name,
                current,
            });
        }
        Ok(changed)
    }

    /// All or nothing.
    pub async fn change_activation(&self, admin: &Admin, change: ActivationChange) -> Result<()> {
        let (activate, deactivate) = (
            change.activate.unwrap_or_default(),
            change.deactivate.unwrap_or_default(),
        );
        let count = activate.len() + deactivate.len();
        if count > MAX_NAMES {
            return Err(Code::TooLarge.because(format!(
                "{count} names is over the limit of {MAX_NAMES} in one change: send them in batches"
            )));
        }
        let parse = |names: &[String]| {
            names
                .iter()
                .map(|name| ToolName::parse(name))
                .collect::<Result<Vec<_>>>()
        };
        let (deactivate, reviewed) = (parse(&deactivate)?, change.reviewed.unwrap_or_default());
        let by_default = self.registry().policy(admin.org()).await?.pin;
        let mut approvals = Vec::new();
        for name in parse(&activate)? {
            let is_pinned = self
                .registry()
                .activation(admin.scope(), &name)
                .await?
                .is_some_and(|activation| activation.pin.is_some());
            let seen = reviewed.get(&name);
            approvals.push(
                match seen.is_some() || change.pin.unwrap_or(by_default || is_pinned) {
                    true => self.pinned(admin, name, seen).await?,
                    false => Approval {
                        name,
                        activation: Activation { pin: None },
                        approved: None,
                    },
                },
            );
        }
        Ok(self
            .registry()
            .change_activation(admin.scope(), &approvals, &deactivate)
            .await?)
    }

    /// A pin on a name that nothing offers matches no tool that comes later, as nobody has seen that one.
    async fn pinned(
        &self,
        caller: &Caller,
        name: ToolName,
        seen: Option<&String>,
    ) -> Result<Approval> {
        let resolved = self.resolve(caller.scope(), &name).await?;
        let pin = resolved.as_ref().map_or_else(
            || Digest::of(""),
            |resolved| resolved.tool.offer.pin(&resolved.install),
        );
        if seen.is_some_and(|seen| *seen != pin.to_string()) {
            return Err(
                Code::Conflict.because(format!("`{name}` has changed again since you reviewed it"))
            );
        }
        let approved = resolved.map(|resolved| snapshot(&resolved.tool.offer, &resolved.install));
        Ok(Approval {
            name,
            activation: Activation { pin: Some(pin) },
            approved,
        })
    }
}
