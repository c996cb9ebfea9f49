use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::package::Package;
use crate::secret_use::SecretUses;
use crate::{
    Admin, BearerChallenge, Caller, Code, Digest, InstallId, Naming, OAuthSettings, OrgId, Origin,
    Precedence, Result, SecretName, Slug, Source, SourceCapabilities, ToolName,
};

/// The label that names the secret which an install mainly runs with.
pub const AUTH_LABEL: &str = "auth";

/// A provider with config and grants, as of its current version. The config itself can be
/// megabytes long, and is read apart.
#[derive(Debug, Clone)]
pub struct Install {
    pub id: InstallId,
    pub org: OrgId,
    pub source: Source,
    pub name: Slug,
    /// Offered to every org.
    pub shared: bool,
    pub version: i64,
    pub created_at_ms: i64,
    pub settings: InstallSettings,
    /// The tenant's own code, which runs in place of the source's.
    pub code: Option<Digest>,
    pub needs: Needs,
    pub health: Health,
}

impl Install {
    /// Every write makes a new version, and an install that is made again has a new id.
    pub fn tag(&self) -> crate::Tag {
        crate::Tag::of(&(self.id.as_str(), self.version))
    }

    pub fn runs_package(&self) -> bool {
        self.source.capabilities.may_run_package && self.code.is_some()
    }

    pub fn runs_scripts(&self) -> bool {
        self.source.capabilities.runs_scripts
    }

    /// What stands for it in a URI. No two installs that an org sees have the same, unless two orgs share them.
    pub fn authority(&self) -> String {
        let Self { name, source, .. } = self;
        match (self.shared, source.capabilities.answers_in_mcp_form) {
            (true, _) => format!("{name}.{}.shared", source.name),
            (false, false) => format!("{name}.{}", source.name),
            (false, true) => name.to_string(),
        }
    }

    /// A package gets nothing of what its source's own provider is trusted with.
    pub fn capabilities(&self) -> SourceCapabilities {
        if !self.runs_package() {
            return self.source.capabilities;
        }
        SourceCapabilities {
            keeps_secrets_from_queries: true,
            ..SourceCapabilities::default()
        }
    }

    /// Why its listing is as it is, and what its calls were refused.
    pub fn reason(&self) -> Option<String> {
        let granted = self.granted_origins();
        let refused: Vec<_> = self
            .needs
            .refused_origins
            .difference(&granted)
            .map(Origin::as_str)
            .collect();
        let refusal = (!refused.is_empty()).then(|| {
            format!(
                "it was refused {}, which `allow` must name if it is to reach them",
                refused.join(", ")
            )
        });
        let reasons: Vec<_> = refusal
            .into_iter()
            .chain(self.health.reason.clone())
            .collect();
        (!reasons.is_empty()).then(|| reasons.join("; "))
    }

    pub fn precedence(&self) -> Precedence {
        Precedence::new(
            self.source.rank,
            self.shared,
            self.created_at_ms,
            self.id.clone(),
        )
    }

    /// Whether both readings of one install run the same code with the same config and secrets.
    pub fn runs_as(&self, other: &Self) -> bool {
        self.id == other.id
            && self.version == other.version
            && self.source.component == other.source.component
    }

    /// Roughly what it holds in memory, for a cache to count.
    pub fn held_bytes(&self) -> usize {
        let text_bytes = |json: serde_json::Result<Vec<u8>>| json.map_or(0, |text| text.len());
        let text = text_bytes(serde_json::to_vec(&self.settings))
            + text_bytes(serde_json::to_vec(&self.needs));
        1024 + 3 * text + self.health.reason.as_ref().map_or(0, String::len)
    }

    /// A key with `tools` administers an install only if they cover every name that it could ever list.
    pub fn check_is_within(&self, caller: &Caller) -> Result<()> {
        let names = self
            .name_prefix()
            .map_or_else(|| self.listed_name("").to_string(), |prefix| prefix + "*");
        if !caller.identity().has_tool(&names) {
            return Err(
                Code::Forbidden.because(format!("this key's `tools` do not cover `{names}`"))
            );
        }
        Ok(())
    }

    pub fn check_may_change(&self, admin: &Admin) -> Result<()> {
        self.check_is_within(admin)?;
        if self.shared && !admin.is_super_admin() {
            return Err(Code::Forbidden.because(format!(
                "`{}` is shared with every org, so only a `superadmin` changes it",
                self.name
            )));
        }
        if self.needs.guard {
            admin.identity().check_is_not_narrow("change a guard")?;
        }
        Ok(())
    }

    /// The name of the secret that it mainly runs with.
    pub fn main_secret(&self) -> Result<SecretName> {
        SecretName::parse(
            self.settings
                .labels
                .get(AUTH_LABEL)
                .map_or("secret", String::as_str),
        )
    }

    /// Whether it has an upstream at which a person may be able to sign in.
    pub fn takes_sign_in(&self) -> bool {
        match &self.settings.oauth {
            Some(oauth) => oauth.grant == crate::GrantType::AuthorizationCode,
            None => self.needs.resource.is_some() || self.needs.challenge.is_some(),
        }
    }

    /// Code never sees a secret, so one that can be neither sent nor used to sign is of no use.
    pub fn can_use_secrets(&self) -> bool {
        let settings = &self.settings;
        !self.api_origins().is_empty()
            || !settings.secret_use.is_empty()
            || settings.require_user_credential
    }

    /// The name under which one of its tools is listed.
    pub fn listed_name(&self, original: &str) -> ToolName {
        match self.source.capabilities.naming {
            Naming::ByInstall => ToolName::listed(&self.name, original),
            Naming::BySource => ToolName::listed(&self.source.name, self.name.as_str()),
        }
    }

    /// What the names of its tools start with, when it can have several.
    pub fn name_prefix(&self) -> Option<String> {
        match self.source.capabilities.naming {
            Naming::ByInstall => Some(format!("{}_", self.name)),
            Naming::BySource => None,
        }
    }

    /// What the provider asks for counts only when the operator mounted it.
    fn granted_needs(&self) -> Option<&Needs> {
        self.code.is_none().then_some(&self.needs)
    }

    /// The origins to which a secret written now would be bound.
    pub fn api_origins(&self) -> BTreeSet<Origin> {
        let derived = self
            .granted_needs()
            .into_iter()
            .flat_map(|needs| &needs.origins);
        self.settings.allow.iter().chain(derived).cloned().collect()
    }

    pub fn granted_origins(&self) -> BTreeSet<Origin> {
        let mut origins = self.api_origins();
        origins.extend(
            self.granted_needs()
                .into_iter()
                .flat_map(|needs| &needs.document_origins)
                .cloned(),
        );
        origins
    }

    pub fn granted_tools(&self) -> BTreeSet<ToolName> {
        let derived = self
            .granted_needs()
            .into_iter()
            .flat_map(|needs| &needs.tools);
        self.settings.tools.iter().chain(derived).cloned().collect()
    }

    /// The origins and tools that the provider asks for and was not granted.
    pub fn missing_grants(&self) -> Vec<String> {
        let origins = self.granted_origins();
        let tools = self.granted_tools();
        let asks = self.settings.package.iter().map(|package| &package.asks);
        let mut wanted_tools = self.needs.tools.clone();
        wanted_tools.extend(asks.clone().flat_map(|asks| asks.tools.clone()));
        let wanted_origins = self
            .needs
            .origins
            .iter()
            .chain(&self.needs.document_origins)
            .chain(&self.needs.found_origins)
            .chain(&self.needs.refused_origins)
            .chain(asks.flat_map(|asks| &asks.origins))
            .collect::<BTreeSet<_>>();
        let missing_origins = wanted_origins
            .into_iter()
            .filter(|origin| !origins.contains(origin))
            .map(Origin::to_string);
        missing_origins
            .chain(wanted_tools.difference(&tools).map(ToolName::to_string))
            .collect()
    }
}

/// What an admin set beside the config. Stored as JSON, so every field needs a default.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct InstallSettings {
    pub allow: BTreeSet<Origin>,
    pub tools: BTreeSet<ToolName>,
    pub limits: InstallLimits,
    /// Whether the host tells the upstream who is calling.
    pub identity: bool,
    /// A caller with no credential of their own does not get the org's.
    pub require_user_credential: bool,
    pub oauth: Option<OAuthSettings>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub secret_use: SecretUses,
    /// What a view shows and no provider needs, such as a server's display name.
    pub labels: BTreeMap<String, String>,
    /// A digest of the config and of the tenant's code, set by the host.
    pub content: String,
    /// Where the tenant's code was pulled from, set by the host.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub package: Option<Box<Package>>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct InstallLimits {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_ms: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_mb: Option<u32>,
}

/// What a provider's `describe` derives from a config.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Needs {
    pub origins: BTreeSet<Origin>,
    pub document_origins: BTreeSet<Origin>,
    pub tools: BTreeSet<ToolName>,
    pub model: bool,
    /// It is a guard, which has no tools.
    pub guard: bool,
    /// The secrets that it reads, and that a caller can give in place of the org's.
    pub secrets: BTreeSet<String>,
    /// Those that its latest good listing named.
    pub listed_secrets: BTreeSet<String>,
    /// What its latest good listing told models about using its tools.
    pub instructions: Option<String>,
    /// The URL by which OAuth knows its upstream.
    pub resource: Option<String>,
    /// What its upstream last asked of a listing that had no good token.
    pub challenge: Option<BearerChallenge>,
    /// What its listing named. An upstream may have had a hand in these, so they are never granted.
    pub found_origins: BTreeSet<Origin>,
    /// What a package has asked for in vain. A caller may have had a hand in these.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub refused_origins: BTreeSet<Origin>,
    /// Its latest good listing took a credential that a member had lent.
    pub lent_credential: bool,
    /// How many prompts, resources and templates that listing had.
    pub items: usize,
    /// It said that URIs can be read from it.
    pub has_resources: bool,
}

impl Needs {
    pub const MAX_REFUSED_ORIGINS: usize = 16;

    /// Takes out the origins and tools that `granted` does not have, and gives them.
    pub fn hold_to(&mut self, granted: &Self) -> Vec<String> {
        let is_readable = |origin: &Origin| {
            granted.origins.contains(origin) || granted.document_origins.contains(origin)
        };
        let origins = self
            .origins
            .extract_if(.., |origin| !granted.origins.contains(origin));
        let documents = self
            .document_origins
            .extract_if(.., |origin| !is_readable(origin));
        let tools = self
            .tools
            .extract_if(.., |tool| !granted.tools.contains(tool));
        let origins: BTreeSet<_> = origins.chain(documents).collect();
        origins
            .iter()
            .map(ToString::to_string)
            .chain(tools.map(|tool| tool.to_string()))
            .collect()
    }
}

/// How the latest listing went.
#[derive(Debug, Clone, Default)]
pub struct Health {
    pub status: Status,
    pub reason: Option<String>,
    /// Failed listings in a row.
    pub failures: u32,
    /// How many tools the last good listing had.
    pub tools: usize,
    pub listed_at_ms: Option<i64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Ok,
    Unreachable,
    Refused,
    NeedsCredential,
    Error,
}

impl Status {
    pub fn after(code: Code) -> Self {
        match code {
            Code::Unreachable | Code::OutcomeUnknown | Code::Timeout => Self::Unreachable,
            Code::EgressDenied | Code::UpstreamRefused | Code::SignInFailed => Self::Refused,
            Code::NeedsCredential => Self::NeedsCredential,
            _ => Self::Error,
        }
    }
}

/// Something that a source offers and that cannot be listed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Withheld {
    pub name: String,
    pub reason: String,
}
