//! The stages that hold nothing and are cheap: resolving the name, and checking the caller.

use std::sync::Arc;
use std::time::Instant;

use toolbay_model::{Caller, Code, Error, Result, ToolName, boxed};
use toolbay_policy::{Decision, Resolved, Revisions, denial};

use crate::Calls;
use crate::attempt::Attempt;
use crate::review::deny;
use crate::tree::CallTree;

/// What a name stood for at one revision.
pub struct Lookup {
    name: ToolName,
    revisions: Revisions,
    /// A caller learns that there is none only once they have passed the checks before that.
    tool: Option<Arc<Resolved>>,
}

impl Calls {
    pub(crate) async fn resolve(&self, attempt: &Attempt) -> Result<Lookup> {
        let resolver = &self.services.resolver;
        let scope = attempt.call.caller.scope();
        let name = ToolName::parse(&attempt.call.name)?;
        let revisions = resolver.revisions(&scope.org).await?;
        attempt.revisions_were_read();
        let tool = match attempt.call.script {
            Some(_) => Some(resolver.script_runner(scope, revisions).await?),
            None => resolver.resolve(scope, &name, revisions).await?,
        };
        Ok(Lookup {
            name,
            revisions,
            tool,
        })
    }

    pub(crate) async fn check_caller(
        &self,
        attempt: &Attempt,
        lookup: Lookup,
    ) -> Result<Arc<Resolved>> {
        let tool = self.check_access(attempt, lookup).await?;
        self.check_rate(attempt, &tool).await?;
        Ok(tool)
    }

    /// The key, the parent's grant, the rules that need no arguments, and the activation. A call that has waited passes these again.
    pub(crate) async fn check_access(
        &self,
        attempt: &Attempt,
        lookup: Lookup,
    ) -> Result<Arc<Resolved>> {
        let Lookup {
            name,
            revisions,
            tool,
        } = lookup;
        let caller = &attempt.call.caller;
        self.services
            .keys
            .check_still_valid(caller.identity(), revisions)
            .await?;
        if let Some(tree) = &attempt.call.parent {
            tree.check_grant(&name, &self.limits)?;
            self.check_ancestors(attempt, tree, &name, revisions)
                .await?;
        }
        let is_script = attempt.call.script.is_some();
        if is_script {
            // A key's `tools` hold for each call that the script makes.
            self.check_scripts_are_on()?;
        } else {
            check_key_has(caller, &name)?;
        }
        let tool = tool.ok_or_else(|| unknown(&name))?;
        if !is_script {
            attempt.record.resolved_to(&tool.install);
        }
        if let Some(judgement) = tool.rules.forbid(caller) {
            return Err(deny(attempt, &name, &judgement));
        }
        tool.decision.allow_call(&name, &caller.scope().project)?;
        Ok(tool)
    }

    /// Whether the caller may have what that tool gave earlier: the key's `tools`, the rules that need no arguments, and the activation.
    #[boxed]
    pub(crate) async fn check_may_call(
        &self,
        caller: &Caller,
        name: &str,
    ) -> Result<Arc<Resolved>> {
        let name = ToolName::parse(name)?;
        check_key_has(caller, &name)?;
        let tool = self
            .services
            .resolver
            .find(caller.scope(), name.as_str())
            .await?
            .ok_or_else(|| unknown(&name))?;
        if let Some(judgement) = tool.rules.forbid(caller) {
            return Err(denial(&name, &judgement));
        }
        tool.decision.allow_call(&name, &caller.scope().project)?;
        Ok(tool)
    }

    /// A running tool makes no more calls once it is switched off or deleted, or has lost the grant.
    #[boxed]
    async fn check_ancestors(
        &self,
        attempt: &Attempt,
        tree: &CallTree,
        name: &ToolName,
        revisions: Revisions,
    ) -> Result<()> {
        let started = &tree.tool;
        let parent = &started.tool.listed.name;
        let scope = attempt.call.caller.scope();
        if started.revisions != revisions && started.install.runs_scripts() {
            let runner = self
                .services
                .resolver
                .script_runner(scope, revisions)
                .await?;
            if let Some(judgement) = runner.rules.forbid(&attempt.call.caller) {
                return Err(deny(attempt, parent, &judgement));
            }
        } else if started.revisions != revisions {
            let current = self
                .services
                .resolver
                .resolve(scope, parent, revisions)
                .await?;
            let still_grants = current.is_some_and(|current| {
                current.install.id == started.install.id
                    && current.decision != Decision::NotActivated
                    && current.install.granted_tools().contains(name)
            });
            if !still_grants {
                return Err(Code::NotGranted.because(format!(
                    "while `{parent}` ran, it was switched off or deleted, or lost its grant of `{name}`"
                )));
            }
        }
        match &tree.above {
            Some(above) => {
                self.check_ancestors(attempt, above, parent, revisions)
                    .await
            }
            None => Ok(()),
        }
    }

    /// Ends a call that is over its rate limit before its arguments cost anything. A replay is never limited.
    async fn check_rate(&self, attempt: &Attempt, tool: &Resolved) -> Result<()> {
        let services = &self.services;
        let caller = &attempt.call.caller;
        let policy = &services
            .policies
            .at(caller.org(), tool.revisions)
            .await?
            .policy;
        let room = services.rates.check(
            policy,
            caller.identity(),
            &tool.tool.listed.name,
            Instant::now(),
        );
        if room.is_err()
            && let Some(key) = &attempt.call.idempotency_key
            && services.idempotency.is_used(key, caller).await?
        {
            return Ok(());
        }
        room
    }
}

fn check_key_has(caller: &Caller, name: &ToolName) -> Result<()> {
    if !caller.identity().has_tool(name.as_str()) {
        return Err(Code::DeniedByRule.because(format!("`{name}` is not among this key's `tools`")));
    }
    Ok(())
}

fn unknown(name: &ToolName) -> Error {
    Code::UnknownTool.because(format!(
        "no tool is named `{name}`: list the tools to see their names"
    ))
}
