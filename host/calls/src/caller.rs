//! The stages that hold nothing and are cheap: resolving the name, and checking the caller.

use std::sync::Arc;
use std::time::Instant;

use toolbay_model::{Caller, Code, Error, ItemKind, RequestKind, Result, ToolName, boxed};
use toolbay_policy::{Decision, Resolved, Revisions, Route, denial};

use crate::Calls;
use crate::attempt::Attempt;
use crate::reserve::changed_meanwhile;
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
        if attempt.call.request != RequestKind::Call {
            attempt.record.note("method", attempt.call.request.as_str());
        }
        let name = ToolName::parse(&attempt.call.name)?;
        let revisions = resolver.revisions(&scope.org).await?;
        attempt.revisions_were_read();
        let tool = match attempt.call.script {
            Some(_) => Some(resolver.script_runner(scope, revisions).await?),
            None => resolver.resolve(scope, &name, revisions).await?,
        };
        if tool.is_none()
            && attempt.call.may_be_from_an_app
            && let Some(listed) = self.tool_of_an_app(attempt).await?
        {
            let tool = resolver.resolve(scope, &listed, revisions).await?;
            return Ok(Lookup {
                name: listed,
                revisions,
                tool,
            });
        }
        Ok(Lookup {
            name,
            revisions,
            tool,
        })
    }

    #[boxed]
    async fn tool_of_an_app(&self, attempt: &Attempt) -> Result<Option<ToolName>> {
        let listed = self
            .services
            .lists
            .of(&attempt.call.caller)
            .await?
            .tool_of_an_app(&attempt.call.name)?;
        if let Some(listed) = &listed {
            attempt.record.rename(listed.as_str());
        }
        Ok(listed)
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
        if let Some(route) = &attempt.call.route {
            return self.check_route(attempt, route, tool).await;
        }
        let is_script = attempt.call.script.is_some();
        if is_script {
            // A key's `tools` hold for each call that the script makes.
            self.check_scripts_are_on()?;
        } else {
            check_key_has(caller, &name)?;
        }
        let wanted = attempt.call.request.subject();
        let tool = tool
            .filter(|tool| tool.tool.listed.kind == wanted)
            .ok_or_else(|| unknown(&name, wanted))?;
        if !is_script {
            attempt.record.resolved_to(&tool.install);
        }
        if let Some(judgement) = tool.rules.forbid(caller) {
            return Err(deny(attempt, &name, &judgement));
        }
        tool.decision.allow_call(&name, &caller.scope().project)?;
        Ok(tool)
    }

    /// A voucher stands in for the activation, for the key's `tools` and for the org's default. A rule that denies still holds.
    #[boxed]
    async fn check_route(
        &self,
        attempt: &Attempt,
        route: &Route,
        tool: Option<Arc<Resolved>>,
    ) -> Result<Arc<Resolved>> {
        let caller = &attempt.call.caller;
        let tool = tool
            .filter(|tool| tool.install.id == route.install)
            .ok_or_else(|| changed_meanwhile(attempt))?;
        attempt.record.resolved_to(&tool.install);
        let forbidding = tool.rules.forbid(caller);
        if let Some(judgement) = forbidding
            .filter(|judgement| route.voucher.is_none() || judgement.deciding().next().is_some())
        {
            return Err(deny(attempt, &route.name, &judgement));
        }
        let Some(name) = &route.voucher else {
            check_key_has(caller, &route.name)?;
            tool.decision
                .allow_call(&route.name, &caller.scope().project)?;
            return Ok(tool);
        };
        if tool.decision == Decision::Changed {
            tool.decision
                .allow_call(&route.name, &caller.scope().project)?;
        }
        let voucher = self.check_may_call(caller, name.as_str()).await?;
        if voucher.install.id != route.install {
            return Err(changed_meanwhile(attempt));
        }
        attempt.record.note("through", name.as_str());
        *attempt.voucher.lock() = Some(voucher);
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
            .ok_or_else(|| unknown(&name, ItemKind::Tool))?;
        if let Some(judgement) = tool.rules.forbid_thoroughly(caller).await? {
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
            if let Some(judgement) = runner.rules.forbid_thoroughly(&attempt.call.caller).await? {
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

fn unknown(name: &ToolName, kind: ItemKind) -> Error {
    let kind = kind.as_str();
    Code::UnknownTool.because(format!(
        "no {kind} is named `{name}`: list the {kind}s to see their names"
    ))
}
