//! An org's set-up as one file, and reading it off a host.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use toolbay_model::policy::Policy;
use toolbay_model::{InstallLimits, OAuthSettings, Origin, Price, ProjectId, Role, ToolName};
use toolbay_plane::CLIENT_SECRET;

use super::client::Client;
use super::output::{emit, items, text};
use super::secret::Reference;

const FORMAT: u32 = 1;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A section that is left out is not this file's business.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Setup {
    /// The version of this format.
    toolbay: u32,
    /// By `source/name`.
    pub installs: Option<BTreeMap<String, Install>>,
    pub activation: Option<BTreeMap<ProjectId, Approved>>,
    pub prices: Option<BTreeMap<ToolName, Price>>,
    pub policy: Option<Policy>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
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
    pub secrets: BTreeMap<String, Reference>,
    #[serde(skip_serializing_if = "is_default")]
    pub config: Map<String, Value>,
    /// A plugin has this or, in base64, the next.
    #[serde(skip_serializing_if = "is_default")]
    pub files: Option<BTreeMap<String, String>>,
    #[serde(skip_serializing_if = "is_default")]
    pub component: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Approved {
    #[serde(skip_serializing_if = "is_default")]
    pub enabled: BTreeSet<ToolName>,
    #[serde(skip_serializing_if = "is_default")]
    pub pinned: BTreeSet<ToolName>,
}

/// The API's own types ignore a member that they do not know. In a file, that is a slip.
fn first_unread(given: &Value, read: &Value) -> Option<String> {
    let is_empty =
        |value: &Value| [json!(null), json!(false), json!([]), json!({})].contains(value);
    match given {
        Value::Object(members) => members
            .iter()
            .find_map(|(name, value)| match read.get(name) {
                None => (!is_empty(value)).then(|| name.clone()),
                Some(read) => first_unread(value, read).map(|rest| format!("{name}.{rest}")),
            }),
        Value::Array(given) => given
            .iter()
            .zip(items(read))
            .find_map(|(given, read)| first_unread(given, read)),
        _ => None,
    }
}

impl Setup {
    /// From YAML, or JSON.
    pub fn parse(text: &str) -> Result<Self> {
        let options = serde_saphyr::options! {
            strict_booleans: true,
            leading_zero_numbers_as_strings: true,
            // A snippet could show a secret that was put where its reference belongs.
            with_snippet: false,
            budget: serde_saphyr::budget! { max_events: usize::MAX, max_nodes: usize::MAX, max_depth: 128 },
        };
        let given: Value = serde_saphyr::from_str_with_options(text, options)
            .map_err(|error| anyhow!("{error}"))?;
        ensure!(
            given["toolbay"] == FORMAT,
            "it must start with `toolbay: {FORMAT}`, the version of its format"
        );
        let setup: Self = serde_path_to_error::deserialize(&given)?;
        match first_unread(&given, &json!(setup)) {
            Some(path) => Err(anyhow!("{path} is not a setting")),
            None => Ok(setup),
        }
    }

    fn to_yaml(&self) -> Result<String> {
        let yaml = serde_saphyr::to_string(self)?;
        ensure!(
            Self::parse(&yaml).is_ok_and(|again| again == *self),
            "some of it cannot be written exactly in YAML: use --json"
        );
        Ok(yaml)
    }

    /// Without its installs.
    pub async fn terms_of_host(client: &Client) -> Result<Self> {
        Ok(Self {
            toolbay: FORMAT,
            installs: None,
            activation: serde_json::from_value(
                client.get("/activation/projects").await?["projects"].take(),
            )?,
            prices: serde_json::from_value(client.get("/prices").await?["prices"].take())?,
            policy: serde_json::from_value(client.get("/policy").await?)?,
        })
    }
}

pub async fn is_super_admin(client: &Client) -> Result<bool> {
    Ok(client.get("/me").await?["role"] == json!(Role::SuperAdmin))
}

pub async fn installs_of_host(client: &Client) -> Result<BTreeMap<String, Install>> {
    let mut installs = BTreeMap::new();
    for summary in items(&client.get("/installs").await?["installs"])
        .filter(|install| install.get("org").is_some())
    {
        let place = format!("{}/{}", text(&summary["source"]), text(&summary["name"]));
        installs.insert(
            place.clone(),
            read_install(client, &place)
                .await
                .with_context(|| format!("cannot read {place}"))?,
        );
    }
    Ok(installs)
}

async fn read_install(client: &Client, place: &str) -> Result<Install> {
    let shown = client.get(&format!("/installs/{place}")).await?;
    let mut members = match place.strip_prefix("plugin/") {
        Some(name) => client.get(&format!("/plugins/authored/{name}")).await?,
        None => json!({}),
    };
    for name in [
        "labels",
        "allow",
        "limits",
        "shared",
        "identity",
        "requireUserCredential",
        "oauth",
        "config",
    ] {
        members[name] = shown[name].clone();
    }
    members["tools"] = shown["grantedTools"].clone();
    let reference = |name: &str| {
        let word = if name == CLIENT_SECRET {
            "client_secret"
        } else {
            name
        };
        (
            name.to_owned(),
            Reference::Variable(
                format!("SECRET_{place}_{word}")
                    .to_ascii_uppercase()
                    .replace(|letter: char| !letter.is_ascii_alphanumeric(), "_"),
            ),
        )
    };
    Ok(Install {
        secrets: items(&shown["secretNames"])
            .map(text)
            .map(reference)
            .collect(),
        ..serde_json::from_value(members)?
    })
}

pub async fn export(client: &Client) -> Result<()> {
    let mut setup = Setup {
        installs: Some(installs_of_host(client).await?),
        ..Setup::terms_of_host(client).await?
    };
    if let Some(policy) = setup.policy.as_mut()
        && !is_super_admin(client).await?
    {
        policy.budgets.retain(|rule| rule.imposed != Some(true));
        policy.rate_limits.retain(|rule| rule.imposed != Some(true));
    }
    emit(if client.wants_json {
        serde_json::to_string_pretty(&setup)?
    } else {
        setup.to_yaml()?.trim_end().to_owned()
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn a_slip_is_named_and_a_secret_in_the_file_is_not_repeated() {
        for (rest, words) in [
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
            (
                "installs: {mcp/a: {secrets: {secret: hunter2}}}",
                "env:VARIABLE",
            ),
            ("installs: {mcp/a: {}, mcp/a: {}}", "mcp/a"),
        ] {
            let error = Setup::parse(&format!("toolbay: 1\n{rest}"))
                .unwrap_err()
                .to_string();
            assert!(
                error.contains(words) && !error.contains("hunter2"),
                "{error}"
            );
        }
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
