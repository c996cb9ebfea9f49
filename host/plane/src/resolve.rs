//! From a name to the tool that wins it.

use std::sync::Arc;

use toolbay_model::{
    Activation, Code, Digest, Install, Result, Scope, Tool, ToolName, take_winner,
};
use toolbay_store::{Claim, Revisions};

use crate::Plane;
use crate::cache::Weigh;

/// A tool as one project sees it.
pub(crate) struct Resolved {
    pub revisions: Revisions,
    pub install: Install,
    pub tool: Tool,
    pub schema_digest: Option<Digest>,
    activation: Option<Activation>,
}

impl Weigh for Resolved {
    fn bytes(&self) -> usize {
        let definition = &self.tool.offer.definition;
        definition.members.len()
            + definition.input_schema.as_ref().map_or(0, String::len)
            + self.tool.binding.len()
    }
}

impl Resolved {
    pub fn check_activation(&self, scope: &Scope) -> Result<()> {
        let (name, project) = (&self.tool.offer.name, &scope.project);
        match self.activation {
            Some(activation) if activation.covers(&self.tool.offer, &self.install) => Ok(()),
            Some(_) => Err(Code::DefinitionChanged.because(format!(
                "`{name}` has changed since it was pinned in project `{project}`: an admin must review it at GET /v1/tools/activation/changes"
            ))),
            None => Err(Code::NotActivated.because(format!(
                "`{name}` is not activated in project `{project}`: an admin can switch it on with PUT /v1/tools/activation"
            ))),
        }
    }

    pub fn check_dispatchable(&self) -> Result<()> {
        if self.tool.offer.dispatchable {
            return Ok(());
        }
        Err(Code::NotDispatchable.because(format!(
            "`{}` is listed, but its source says that it cannot be called",
            self.tool.offer.name
        )))
    }
}

impl Plane {
    /// The input schema of the tool that a name stands for now, if it holds that text.
    pub async fn input_schema_with(
        &self,
        scope: &Scope,
        name: &str,
        text: &str,
    ) -> Result<Option<String>> {
        let Ok(name) = ToolName::parse(name) else {
            return Ok(None);
        };
        let resolved = self.resolve(scope, &name).await?;
        Ok(resolved.and_then(|resolved| {
            resolved
                .tool
                .offer
                .definition
                .input_schema
                .as_ref()
                .filter(|schema| schema.contains(text))
                .cloned()
        }))
    }

    /// Reads the org's revision each time, so a change holds on the very next call.
    pub(crate) async fn resolve(
        &self,
        scope: &Scope,
        name: &ToolName,
    ) -> Result<Option<Arc<Resolved>>> {
        let revisions = self.registry().revisions(&scope.org).await?;
        let key = (scope.clone(), name.clone());
        if let Some(resolved) = self
            .caches
            .resolved
            .get(&key)
            .filter(|resolved| resolved.revisions == revisions)
        {
            return Ok(Some(resolved));
        }
        let mut claims = self.registry().claims(&scope.org, name).await?;
        let Some(Claim { install, tool }) =
            take_winner(&mut claims, |claim| claim.install.precedence())
        else {
            return Ok(None);
        };
        let activation = self.registry().activation(scope, name).await?;
        let schema_digest = tool.offer.definition.input_schema.as_ref().map(Digest::of);
        Ok(Some(self.caches.resolved.insert(
            key,
            Resolved {
                revisions,
                install,
                tool,
                schema_digest,
                activation,
            },
        )))
    }
}
