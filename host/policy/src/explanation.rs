//! What the rules would say of a call. Nothing runs.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use toolbay_auth::Keys;
use toolbay_model::controls::RuleEffect;
use toolbay_model::script::RUN_CODE;
use toolbay_model::{
    Caller, Code, Group, Identity, Result, Role, Slug, ToolName, UserId, boxed, json,
};
use toolbay_rules::{CallFacts, Judgement};

use crate::Resolver;

/// Whom to judge in the asker's place. It has a `key`, or else any of `user`, `groups` and `role`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Persona {
    /// By its id.
    pub key: Option<String>,
    pub user: Option<UserId>,
    pub groups: Option<Vec<Group>>,
    /// `member` by default.
    pub role: Option<Role>,
}

pub struct Explained {
    pub judgement: Judgement,
    pub is_activated: bool,
    pub is_outside_key: bool,
}

pub struct Explainer {
    resolver: Arc<Resolver>,
    keys: Arc<Keys>,
}

impl Explainer {
    pub fn new(resolver: Arc<Resolver>, keys: Arc<Keys>) -> Arc<Self> {
        Arc::new(Self { resolver, keys })
    }

    #[boxed]
    pub async fn explain(
        &self,
        asker: &Caller,
        persona: Option<Persona>,
        name: &ToolName,
        arguments: &str,
        via: Option<&Slug>,
    ) -> Result<Explained> {
        if !arguments.trim_start().starts_with('{') {
            return Err(Code::InvalidArguments.because("`arguments` must be a JSON object"));
        }
        json::canonical(arguments).map_err(|repeated| {
            Code::InvalidArguments.because(format!("in the arguments, {repeated}"))
        })?;
        let caller = match persona {
            Some(persona) => self.caller_like(asker, persona).await?,
            None => asker.clone(),
        };
        let found = self
            .resolver
            .find(asker.scope(), name.as_str())
            .await?
            .filter(|_| asker.identity().has_tool(name.as_str()));
        let found = match found {
            None if name.as_str() == RUN_CODE => {
                let revisions = self.resolver.revisions(asker.org()).await?;
                Some(
                    self.resolver
                        .script_runner(asker.scope(), revisions)
                        .await?,
                )
            }
            found => found,
        };
        let tool = found.ok_or_else(|| {
            Code::UnknownTool.because(format!(
                "no tool is named `{name}`: list the tools to see their names"
            ))
        })?;
        let mut judgement = tool
            .rules
            .judge(&caller, CallFacts { arguments, via })
            .await?;
        let is_outside_key =
            !tool.install.runs_scripts() && !caller.identity().has_tool(name.as_str());
        if is_outside_key {
            judgement.effect = RuleEffect::Deny;
        }
        Ok(Explained {
            judgement,
            is_activated: tool.decision.is_activated(),
            is_outside_key,
        })
    }

    async fn caller_like(&self, asker: &Caller, persona: Persona) -> Result<Caller> {
        let admin = asker.clone().into_admin()?;
        let identity = match persona {
            Persona {
                key: Some(id),
                user: None,
                groups: None,
                role: None,
            } => {
                let identity = self.keys.get(&admin, &id).await?.identity;
                if identity.org != *asker.org() {
                    return Err(Code::InvalidRequest.because("that key is of another org"));
                }
                identity
            }
            Persona { key: Some(_), .. } => {
                return Err(
                    Code::InvalidRequest.because("a `key` has its own user, groups and role")
                );
            }
            Persona {
                user, groups, role, ..
            } => {
                let user = user.map_or_else(|| UserId::parse("(anybody)"), Ok)?;
                Identity {
                    groups: groups.unwrap_or_default().into(),
                    ..Identity::new(
                        "explained",
                        asker.org().clone(),
                        user,
                        role.unwrap_or(Role::Member),
                    )
                }
            }
        };
        let mut caller = identity.at_home();
        caller.enter(asker.scope().project.as_str())?;
        Ok(caller)
    }
}
