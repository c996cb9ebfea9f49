//! An install as the API shows it.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use toolbay_door::reply::{Json, unless_empty};
use toolbay_model::secret_use::SecretUses;
use toolbay_model::{
    Caller, Install, InstallLimits, OAuthSettings, OrgId, Origin, SecretName, Slug, Status,
    ToolName, Withheld, time,
};
use toolbay_registry::{InstallReport, ResolvedVersions};

use crate::rest::packages::{PulledPackage, with_provenance};

/// Another org learns that a shared install exists and how it is, and nothing of where it points.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InstallSummary {
    source: Slug,
    name: Slug,
    shared: bool,
    version: i64,
    created_at: i64,
    status: Status,
    tool_count: usize,
    /// Its prompts, resources and templates, if it has any.
    #[serde(skip_serializing_if = "Option::is_none")]
    item_count: Option<usize>,
    limits: InstallLimits,
    identity: bool,
    require_user_credential: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    org: Option<OrgId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    listed_at: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    allow: Option<BTreeSet<Origin>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    granted_tools: Option<BTreeSet<ToolName>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    missing: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    oauth: Option<OAuthSettings>,
    #[serde(skip_serializing_if = "Option::is_none")]
    secret_use: Option<SecretUses>,
    #[serde(skip_serializing_if = "Option::is_none")]
    labels: Option<BTreeMap<String, String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    package: Option<PulledPackage>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WholeInstall {
    #[serde(flatten)]
    summary: InstallSummary,
    tools: Vec<ToolName>,
    withheld: Vec<Withheld>,
    has_org_sign_in: bool,
    /// Whether it has an upstream at which a caller may be able to sign in.
    takes_sign_in: bool,
    /// The names under which it would read a caller's own secrets. It has none if it could not use one.
    credential_names: BTreeSet<String>,
    /// All that it may reach: `allow`, and what its source derives from the config.
    #[serde(skip_serializing_if = "Option::is_none")]
    origins: Option<BTreeSet<Origin>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    redirect_url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    instructions: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    credential: Option<OwnCredential>,
    #[serde(skip_serializing_if = "Option::is_none")]
    secret_names: Option<Vec<SecretName>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    config: Option<Box<RawValue>>,
    /// The checksum of each `name@version` in the bundle of a server from npm.
    #[serde(skip_serializing_if = "Option::is_none")]
    resolved: Option<ResolvedVersions>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OwnCredential {
    created_at: i64,
    lent: bool,
}

impl InstallSummary {
    pub fn new(install: &Install, caller: &Caller) -> Self {
        let settings = &install.settings;
        let mut summary = Self {
            source: install.source.name.clone(),
            name: install.name.clone(),
            shared: install.shared,
            version: install.version,
            created_at: time::to_seconds(install.created_at_ms),
            status: install.health.status,
            tool_count: install.health.tools,
            item_count: Some(install.needs.items).filter(|count| *count > 0),
            limits: settings.limits,
            identity: settings.identity,
            require_user_credential: settings.require_user_credential,
            listed_at: install.health.listed_at_ms.map(time::to_seconds),
            org: None,
            reason: None,
            allow: None,
            granted_tools: None,
            missing: None,
            oauth: None,
            secret_use: None,
            labels: None,
            package: None,
        };
        if install.org == *caller.org() {
            summary.org = Some(install.org.clone());
            summary.reason = install.reason();
            summary.secret_use = Some(settings.secret_use.clone()).filter(|uses| !uses.is_empty());
            summary.allow = Some(settings.allow.clone());
            summary.granted_tools = Some(settings.tools.clone());
            summary.missing = unless_empty(install.missing_grants());
            summary.package = settings
                .package
                .as_deref()
                .cloned()
                .map(PulledPackage::from);
            summary.oauth = settings.oauth.clone();
            summary.labels = Some(settings.labels.clone()).filter(|labels| !labels.is_empty());
        }
        summary
    }
}

impl WholeInstall {
    pub fn reply<const OTHER_STATUS: u16>(
        report: InstallReport,
        caller: &Caller,
    ) -> Json<Self, 200, OTHER_STATUS> {
        let tag = report.install.tag();
        Json::of(&Self::new(report, caller)).tagged(tag)
    }

    fn new(report: InstallReport, caller: &Caller) -> Self {
        let credential = report.credential.map(|own| OwnCredential {
            created_at: time::to_seconds(own.created_at_ms),
            lent: own.lent,
        });
        Self {
            summary: InstallSummary::new(&report.install, caller),
            takes_sign_in: report.install.takes_sign_in(),
            credential_names: if report.install.can_use_secrets() {
                report.credential_names
            } else {
                BTreeSet::new()
            },
            origins: report
                .config
                .is_some()
                .then(|| report.install.granted_origins()),
            tools: report.tools,
            withheld: report.withheld,
            resolved: report.resolved,
            has_org_sign_in: report.has_org_sign_in,
            redirect_url: report.redirect_url,
            instructions: report.install.needs.instructions,
            credential,
            // Only a caller who may see the config sees these names.
            secret_names: report.config.is_some().then_some(report.secrets),
            config: report
                .config
                .and_then(|config| RawValue::from_string(config).ok()),
        }
    }
}

/// The powers that a version was given, for the audit log.
pub fn granted_powers(report: &InstallReport) -> Value {
    let mut powers = powers_of(&report.install, &report.secrets);
    if report.install.runs_package() {
        let config: Value =
            serde_json::from_str(report.config.as_deref().unwrap_or_default()).unwrap_or_default();
        powers["package"] = config["package"].clone();
    }
    powers
}

pub fn powers_of(install: &Install, secret_names: &[SecretName]) -> Value {
    let powers = json!({
        "version": install.version,
        "shared": install.shared,
        "origins": install.granted_origins(),
        "grantedTools": install.granted_tools(),
        "secretNames": secret_names,
        "secretUse": Some(&install.settings.secret_use).filter(|uses| !uses.is_empty()),
    });
    with_provenance(powers, install.settings.package.as_deref())
}
