//! An org's budgets and rate limits. Stored as JSON, so a new field needs a default.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Code, Identity, ProjectId, Result, ToolName, time};

const MAX_RULES: usize = 256;
/// Each one that applies is summed on every call.
const MAX_BUDGETS_A_SCOPE: usize = 8;
const MAX_WINDOW_SECONDS: u32 = 86_400;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Policy {
    pub budgets: Vec<Rule<Budget>>,
    pub rate_limits: Vec<Rule<RateLimit>>,
    /// What an activation that does not say is taken to ask.
    pub pin: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "{T}Rule")]
pub struct Rule<T> {
    #[serde(flatten)]
    pub limit: T,
    /// Set by a SuperAdmin, so the org's admins cannot lift it. `None` only in a request.
    pub imposed: Option<bool>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Period {
    Day,
    #[default]
    Month,
    Total,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Budget {
    /// `None` is the whole org.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<ProjectId>,
    #[serde(default)]
    pub period: Period,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub calls: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cents: Option<i64>,
}

/// What has an allowance of its own.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Per {
    #[default]
    Org,
    Key,
    Tool,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct RateLimit {
    #[serde(default)]
    pub per: Per,
    /// Only calls of this tool count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<ToolName>,
    /// Only calls with the key of this id count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    pub calls: u32,
    pub seconds: u32,
}

impl Period {
    /// The first UTC day of the period that holds `time_ms`, as text that sorts.
    pub fn first_day(self, time_ms: i64) -> String {
        let day = time::utc_day(time_ms);
        match self {
            Self::Day => day,
            Self::Month => format!("{}01", &day[..8]),
            Self::Total => String::new(),
        }
    }
}

impl RateLimit {
    pub fn covers(&self, identity: &Identity, tool: &ToolName) -> bool {
        self.tool.as_ref().is_none_or(|only| only == tool)
            && self
                .key
                .as_deref()
                .is_none_or(|only| identity.auth.strip_prefix("key:") == Some(only))
    }
}

impl Policy {
    pub fn budgets_of<'a>(&'a self, project: &'a ProjectId) -> impl Iterator<Item = &'a Budget> {
        let budgets = self.budgets.iter().map(|rule| &rule.limit);
        budgets.filter(move |budget| budget.project.as_ref().is_none_or(|only| only == project))
    }

    /// Comes before the imposed rules are added, so an org's own never crowd those out.
    fn check(&self) -> Result<()> {
        let refuse = |detail: String| Err(Code::InvalidRequest.because(detail));
        let (budgets, rates) = (&self.budgets, &self.rate_limits);
        if budgets.len().max(rates.len()) > MAX_RULES {
            return Err(Code::TooLarge.because(format!(
                "a policy is limited to {MAX_RULES} budgets and as many rate limits"
            )));
        }
        for (index, Rule { limit: budget, .. }) in budgets.iter().enumerate() {
            if [budget.calls, budget.cents]
                .into_iter()
                .flatten()
                .min()
                .is_none_or(|least| least < 0)
            {
                return refuse(format!(
                    "`budgets[{index}]` needs `calls` or `cents`, of 0 or more"
                ));
            }
            if budgets
                .iter()
                .filter(|other| other.limit.project == budget.project)
                .count()
                > MAX_BUDGETS_A_SCOPE
            {
                return refuse(format!(
                    "an org, and each project, is limited to {MAX_BUDGETS_A_SCOPE} budgets"
                ));
            }
        }
        match rates.iter().position(|rule| {
            rule.limit.calls == 0 || !(1..=MAX_WINDOW_SECONDS).contains(&rule.limit.seconds)
        }) {
            Some(index) => refuse(format!(
                "`rateLimits[{index}]` needs `calls` of 1 or more, and `seconds` from 1 to {MAX_WINDOW_SECONDS}"
            )),
            None => Ok(()),
        }
    }

    /// The policy after a request to replace it with `asked`.
    pub fn replaced_by(&self, asked: Self, is_super_admin: bool) -> Result<Self> {
        asked.check()?;
        Ok(Self {
            budgets: replace(&self.budgets, asked.budgets, is_super_admin)?,
            rate_limits: replace(&self.rate_limits, asked.rate_limits, is_super_admin)?,
            pin: asked.pin,
        })
    }
}

/// An org's admin may send the imposed rules back or leave them out, and they stay either way.
fn replace<T: Clone + PartialEq>(
    current: &[Rule<T>],
    mut asked: Vec<Rule<T>>,
    is_super_admin: bool,
) -> Result<Vec<Rule<T>>> {
    for rule in &mut asked {
        rule.imposed.get_or_insert(is_super_admin);
    }
    if is_super_admin {
        return Ok(asked);
    }
    let is_imposed = |rule: &&Rule<T>| rule.imposed == Some(true);
    if asked
        .iter()
        .filter(is_imposed)
        .any(|rule| !current.contains(rule))
    {
        return Err(Code::Forbidden
            .because("only a `superadmin` sets or changes a limit that is `imposed`"));
    }
    Ok(current
        .iter()
        .filter(is_imposed)
        .chain(asked.iter().filter(|rule| !is_imposed(rule)))
        .cloned()
        .collect())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn policy() -> impl Strategy<Value = Policy> {
        let rule = (0..3i64, any::<Option<bool>>()).prop_map(|(calls, imposed)| Rule {
            limit: Budget {
                project: None,
                period: Period::Day,
                calls: Some(calls),
                cents: None,
            },
            imposed,
        });
        prop::collection::vec(rule, 0..4).prop_map(|budgets| Policy {
            budgets,
            ..Policy::default()
        })
    }

    #[test]
    fn a_period_starts_on_its_first_utc_day() {
        let last_moment_of_a_leap_february = 1_709_251_199_999;
        let days = [Period::Day, Period::Month, Period::Total]
            .map(|period| period.first_day(last_moment_of_a_leap_february));
        assert_eq!(days, ["2024-02-29", "2024-02-01", ""]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn an_admin_can_never_change_what_is_imposed(first in policy(), asked in policy()) {
            let imposed = |policy: &Policy| Vec::from_iter(policy.budgets.iter().filter(|rule| rule.imposed == Some(true)).cloned());
            let current = Policy::default().replaced_by(first, true).expect("it is valid");
            if let Ok(next) = current.replaced_by(asked, false) {
                prop_assert_eq!(imposed(&next), imposed(&current));
            }
            let sent_back = current.replaced_by(current.clone(), false).expect("nothing is lifted");
            prop_assert_eq!(sent_back.budgets.len(), current.budgets.len());
        }
    }
}
