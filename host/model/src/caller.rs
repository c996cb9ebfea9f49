//! Who is calling, and proofs of what they may do.

use std::ops::Deref;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Code, Digest, Glob, Group, OrgId, Precondition, ProjectId, Result, UserId};

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Member,
    Admin,
    SuperAdmin,
}

/// Where activation lives.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Scope {
    pub org: OrgId,
    pub project: ProjectId,
}

/// What a credential proves.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    /// The credential, as the audit log names it: `key:<id>`, `oidc:<issuer's digest>:<subject>` or `gateway:<user>`.
    pub auth: Arc<str>,
    pub org: OrgId,
    pub user: UserId,
    pub role: Role,
    /// The one project that it may name.
    pub project: Option<ProjectId>,
    pub expires_at_ms: Option<i64>,
    #[serde(default)]
    pub groups: Arc<[Group]>,
    /// The only tools that it may call or see.
    #[serde(default)]
    pub tools: Option<Arc<[Glob]>>,
    /// Of a token. One that does not say has 0.
    #[serde(default)]
    pub issued_at_ms: Option<i64>,
    /// The id of the grant whose token proves it, if one does.
    #[serde(default)]
    pub grant: Option<Arc<str>>,
}

impl Identity {
    /// In no group, and with no bound of project, tools or time.
    pub fn new(auth: impl Into<Arc<str>>, org: OrgId, user: UserId, role: Role) -> Self {
        Self {
            auth: auth.into(),
            org,
            user,
            role,
            project: None,
            expires_at_ms: None,
            groups: Arc::default(),
            tools: None,
            issued_at_ms: None,
            grant: None,
        }
    }

    /// Whether it is bound to a project or to some tools.
    pub fn is_narrow(&self) -> bool {
        self.project.is_some() || self.tools.is_some()
    }

    pub fn has_tool(&self, name: &str) -> bool {
        Glob::any_matches(self.tools.as_deref(), name)
    }

    /// `what` is the whole org's, or bounds narrow keys.
    pub fn check_is_not_narrow(&self, what: &str) -> Result<()> {
        if self.is_narrow() {
            return Err(Code::Forbidden.because(format!(
                "a key that is bound to a project or to some tools cannot {what}"
            )));
        }
        Ok(())
    }

    /// In its own project, or else the default one.
    pub fn at_home(self) -> Caller {
        let scope = Scope {
            org: self.org.clone(),
            project: self.project.clone().unwrap_or_default(),
        };
        Caller {
            identity: self,
            scope,
        }
    }

    /// Whose a payment, an idempotency key or a credential is. Another key in the same user's name is another holder.
    pub fn holder(&self) -> Digest {
        Digest::of_parts(&[self.org.as_str(), &self.auth])
    }

    /// The id of the API key that proves it, if one does.
    pub fn key_id(&self) -> Option<&str> {
        self.auth.strip_prefix("key:")
    }

    /// Whether the issuer vouches for it, by a token of its own or through a grant.
    pub fn is_person(&self) -> bool {
        self.auth.starts_with("oidc:")
    }

    /// In what `other` goes beyond this identity, if in anything.
    pub fn exceeded_by(&self, other: &Self) -> Option<&'static str> {
        if other.org != self.org && self.role != Role::SuperAdmin {
            Some("org")
        } else if other.role > self.role {
            Some("role")
        } else if self.project.is_some() && other.project != self.project {
            Some("project")
        } else if other.expires_at_ms.unwrap_or(i64::MAX) > self.expires_at_ms.unwrap_or(i64::MAX) {
            Some("expiry")
        } else if !self.has_tools_of(other) {
            Some("tools")
        } else {
            None
        }
    }

    pub fn has_tools_of(&self, other: &Self) -> bool {
        match &other.tools {
            Some(globs) => globs.iter().all(|glob| self.has_tool(glob.as_str())),
            None => self.tools.is_none(),
        }
    }
}

/// An identity, working in one project.
#[derive(Debug, Clone)]
pub struct Caller {
    identity: Identity,
    scope: Scope,
}

impl Caller {
    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    pub fn org(&self) -> &OrgId {
        &self.scope.org
    }

    pub fn is_super_admin(&self) -> bool {
        self.identity.role == Role::SuperAdmin
    }

    /// The org that a request is about: the caller's own, unless a SuperAdmin names another.
    pub fn org_asked<'a>(&'a self, asked: Option<&'a OrgId>) -> Result<&'a OrgId> {
        let org = asked.unwrap_or(self.org());
        if org != self.org() && !self.is_super_admin() {
            return Err(Code::Forbidden.because("only a `superadmin` names another org"));
        }
        Ok(org)
    }

    /// For reading what an admin of that org could. The identity stays the operator's, so the records name them.
    pub fn looking_at(&self, org: &OrgId) -> Result<Self> {
        self.org_asked(Some(org))?;
        self.check_is_bound_to_no_project()?;
        let mut onlooker = self.clone();
        onlooker.scope.org = org.clone();
        Ok(onlooker)
    }

    /// Comes before any view of other orgs.
    pub fn check_is_bound_to_no_project(&self) -> Result<()> {
        if self.identity.project.is_some() {
            return Err(Code::Forbidden
                .because("this key is bound to a project, so it cannot look at another org"));
        }
        Ok(())
    }

    /// Whether this is an operator who is looking at another org.
    pub fn is_onlooker(&self) -> bool {
        self.identity.org != self.scope.org
    }

    /// The project that a report covers, of which a key that is bound to one has no choice. `None` is all of them.
    pub fn visible_project(&self, asked: Option<ProjectId>) -> Result<Option<ProjectId>> {
        match (&self.identity.project, asked) {
            (Some(own), Some(asked)) if *own != asked => Err(Code::Forbidden
                .because("this key is bound to a project, and sees only that project's records")),
            (own, asked) => Ok(own.clone().or(asked)),
        }
    }

    /// Moves to the project that a request names. An empty name changes nothing.
    pub fn enter(&mut self, project: &str) -> Result<()> {
        if project.is_empty() {
            return Ok(());
        }
        let project = ProjectId::parse(project)?;
        if let Some(own) = &self.identity.project
            && *own != project
        {
            return Err(Code::Forbidden.because(format!(
                "this key is bound to project `{own}`, and cannot work in `{project}`"
            )));
        }
        self.scope.project = project;
        Ok(())
    }

    /// One credential of one user in one project. A task, a question or a link is theirs alone.
    pub fn owner(&self) -> Digest {
        let identity = self.identity();
        Digest::of_parts(&[
            self.org().as_str(),
            &identity.auth,
            identity.user.as_str(),
            self.scope().project.as_str(),
        ])
    }

    pub fn is_admin(&self) -> bool {
        self.identity.role >= Role::Admin
    }

    pub fn into_admin(self) -> Result<Admin> {
        if !self.is_admin() {
            return Err(
                Code::Forbidden.because("this needs the `admin` role: ask an admin of your org")
            );
        }
        Ok(Admin {
            caller: self,
            expects: Precondition::Anything,
        })
    }

    pub fn into_super_admin(self) -> Result<SuperAdmin> {
        if !self.is_super_admin() {
            return Err(
                Code::Forbidden.because("this needs the `superadmin` role: ask the operator")
            );
        }
        Ok(SuperAdmin(self))
    }
}

/// A caller who may change their org.
#[derive(Debug, Clone)]
pub struct Admin {
    caller: Caller,
    /// What they take to be there, of the one thing that their request changes.
    pub expects: Precondition,
}

/// A caller who may change the deployment.
#[derive(Debug, Clone)]
pub struct SuperAdmin(Caller);

impl Deref for Admin {
    type Target = Caller;

    fn deref(&self) -> &Caller {
        &self.caller
    }
}

impl Deref for SuperAdmin {
    type Target = Caller;

    fn deref(&self) -> &Caller {
        &self.0
    }
}

/// A key's own text, given in place of its id, would name nobody and be kept in the clear.
pub fn is_key_id(text: &str) -> bool {
    text == "admin" || (text.len() == 17 && text.starts_with('k'))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::{option, sample::select};

    use super::*;

    fn identity() -> impl Strategy<Value = Identity> {
        let role = select(vec![Role::Member, Role::Admin, Role::SuperAdmin]);
        let glob = "[xy*]{1,3}".prop_map(|text| Glob::parse(&text).unwrap());
        let tools = option::of(prop::collection::vec(glob, 0..3));
        ("[ab]", role, option::of("[pq]"), option::of(1i64..3), tools).prop_map(
            |(org, role, project, expires_at_ms, tools)| Identity {
                project: project.map(|project| ProjectId::parse(&project).unwrap()),
                expires_at_ms,
                tools: tools.map(Arc::from),
                ..Identity::new(
                    "key:k",
                    OrgId::parse(&org).unwrap(),
                    UserId::parse("u").unwrap(),
                    role,
                )
            },
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 4096, ..crate::seeded() })]

        #[test]
        fn a_key_has_no_tool_that_its_maker_lacks(maker in identity(), made in identity(), name in "[xy]{1,4}") {
            prop_assert!(!maker.has_tools_of(&made) || maker.has_tool(&name) || !made.has_tool(&name));
        }

        #[test]
        fn a_pattern_has_the_names_that_it_spells(parts in prop::collection::vec(("[xy]{1,2}", "[xy]{0,2}"), 1..4), end in "[xy]{0,2}") {
            let pattern: String = parts.iter().map(|(fixed, _)| format!("{fixed}*")).collect();
            let name: String = parts.iter().map(|(fixed, any)| format!("{fixed}{any}")).collect();
            let glob = Glob::parse(&(pattern + &end)).unwrap();
            prop_assert!(glob.matches(&(name.clone() + &end)));
            prop_assert!(!glob.matches(&("z".to_owned() + &name + &end)));
            prop_assert_eq!(glob.matches(&(name + &end + "z")), end.is_empty());
        }

        #[test]
        fn no_chain_of_keys_gains_anything(first in identity(), second in identity(), third in identity()) {
            prop_assert_eq!(first.exceeded_by(&first), None);
            if first.exceeded_by(&second).is_none() && second.exceeded_by(&third).is_none() {
                prop_assert_eq!(first.exceeded_by(&third), None);
                for project in ["p", "q", "default"] {
                    let may_enter = |identity: &Identity| identity.clone().at_home().enter(project).is_ok();
                    prop_assert!(may_enter(&first) || !may_enter(&third));
                }
            }
        }
    }
}
