//! An org's set-up as one file, which `export` writes and `apply` reads.

pub mod on_host;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, anyhow, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use toolbay_model::policy::Policy;
use toolbay_model::{
    InstallLimits, KnownFields, OAuthSettings, Origin, Price, ProjectId, ToolName,
};

use crate::secret::Reference;

const FORMAT: u32 = 1;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A section that is left out is not this file's business.
#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Setup {
    /// The version of this format.
    toolbay: u32,
    /// By `source/name`.
    pub installs: Option<BTreeMap<String, Install>>,
    pub activation: Option<BTreeMap<ProjectId, ProjectActivation>>,
    pub prices: Option<BTreeMap<ToolName, Price>>,
    pub policy: Option<Policy>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Install {
    #[serde(skip_serializing_if = "is_default")]
    pub labels: Option<BTreeMap<String, String>>,
    #[serde(skip_serializing_if = "is_default")]
    pub allow: BTreeSet<Origin>,
    #[serde(skip_serializing_if = "is_default")]
    pub tools: BTreeSet<ToolName>,
    #[serde(skip_serializing_if = "is_default")]
    pub limits: InstallLimits,
    #[serde(skip_serializing_if = "is_default")]
    pub shared: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub identity: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub require_user_credential: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub oauth: Option<OAuthSettings>,
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "BTreeMap<String, String>")]
    pub secrets: BTreeMap<String, Reference>,
    #[serde(skip_serializing_if = "is_default")]
    pub config: Map<String, Value>,
    /// A plugin has either `files` or `component`.
    #[serde(skip_serializing_if = "is_default")]
    pub files: Option<BTreeMap<String, String>>,
    /// In base64.
    #[serde(skip_serializing_if = "is_default")]
    pub component: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ProjectActivation {
    #[serde(skip_serializing_if = "is_default")]
    pub enabled: BTreeSet<ToolName>,
    #[serde(skip_serializing_if = "is_default")]
    pub pinned: BTreeSet<ToolName>,
}

/// The terms on which an org's tools are called: all of a set-up but its installs.
pub struct Terms {
    pub activation: BTreeMap<ProjectId, ProjectActivation>,
    pub prices: BTreeMap<ToolName, Price>,
    pub policy: Policy,
}

impl Setup {
    pub fn new(installs: BTreeMap<String, Install>, terms: Terms) -> Self {
        Self {
            toolbay: FORMAT,
            installs: Some(installs),
            activation: Some(terms.activation),
            prices: Some(terms.prices),
            policy: Some(terms.policy),
        }
    }

    /// From YAML, or JSON.
    pub fn parse(text: &str) -> Result<Self> {
        let options = serde_saphyr::options! {
            strict_booleans: true,
            leading_zero_numbers_as_strings: true,
            // A snippet could show a secret that was put where its reference belongs.
            with_snippet: false,
            budget: serde_saphyr::budget! { max_events: usize::MAX, max_nodes: usize::MAX, max_depth: 128, enforce_alias_anchor_ratio: false },
        };
        let given: Value = serde_saphyr::from_str_with_options(text, options)
            .map_err(|error| anyhow!("{error}"))?;
        ensure!(
            given["toolbay"] == FORMAT,
            "it must start with `toolbay: {FORMAT}`, the version of its format"
        );
        KnownFields::of::<Self>().check(&given.to_string())?;
        Ok(serde_path_to_error::deserialize(&given)?)
    }

    pub fn to_yaml(&self) -> Result<String> {
        let yaml = serde_saphyr::to_string(self)?;
        ensure!(
            Self::parse(&yaml).is_ok_and(|again| again == *self),
            "some of it cannot be written exactly in YAML: use --json"
        );
        Ok(yaml)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn refusal(sections: &str) -> String {
        Setup::parse(&format!("toolbay: 1\n{sections}"))
            .unwrap_err()
            .to_string()
    }

    #[test]
    fn a_slip_is_named() {
        for (sections, slip) in [
            ("Installs: {}", "Installs"),
            (
                "policy: {ratelimits: [{calls: 1, seconds: 1}]}",
                "policy.ratelimits",
            ),
            (
                "policy: {budgets: [{calls: 1, Period: day}]}",
                "policy.budgets.Period",
            ),
            (
                "prices: {t: {amount: 0.10, recipient: r}}",
                "prices.t.amount",
            ),
            ("installs: {mcp/a: {}, mcp/a: {}}", "mcp/a"),
            (
                "policy: {budgets: [{calls: 100,000}]}",
                "policy.budgets.000",
            ),
            (
                "installs: {mcp/a: {limits: {timeout: null}}}",
                "limits.timeout",
            ),
        ] {
            let refusal = refusal(sections);
            assert!(refusal.contains(slip), "{refusal}");
        }
    }

    #[test]
    fn one_anchor_can_serve_every_project() {
        let projects: String = (0..150)
            .map(|number| format!("  p{number}: *usual\n"))
            .collect();
        let text =
            format!("toolbay: 1\nactivation:\n  first: &usual {{enabled: [a_tool]}}\n{projects}");
        assert_eq!(Setup::parse(&text).unwrap().activation.unwrap().len(), 151);
    }

    #[test]
    fn a_secret_in_the_file_is_refused_without_being_repeated() {
        let refusal = refusal("installs: {mcp/a: {secrets: {secret: hunter2}}}");
        assert!(refusal.contains("env:VARIABLE"), "{refusal}");
        assert!(!refusal.contains("hunter2"), "{refusal}");
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn any_text_comes_back_from_the_file_in_either_line_ending(text in "(no|1\\.0|007|~|0x1f|[ a:#é'\"\\-\n\r\t]){0,8}") {
            let mut setup = Setup::parse("toolbay: 1").expect("it is valid");
            let config = Map::from_iter([("content".to_owned(), text.into())]);
            setup.installs = Some([("skill/s".to_owned(), Install { config, ..Install::default() })].into());
            let saved = setup.to_yaml().expect("it can be written").replace('\n', "\r\n");
            prop_assert_eq!(Setup::parse(&saved).expect("it can be read"), setup);
        }
    }
}
