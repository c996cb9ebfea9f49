//! An org's budgets and rate limits. Stored as JSON, so a new field needs a default.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Code, Identity, ProjectId, Result, ToolName, is_key_id, time};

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

/// A policy as a request gives it.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PolicyRequest {
    pub budgets: Vec<Rule<Budget>>,
    pub rate_limits: Vec<Rule<RateLimit>>,
    pub pin: Option<bool>,
}

/// Who replaces a policy, which decides what of it they replace.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Editor {
    /// Replaces the org's own rules. The imposed ones stay.
    Admin,
    /// A SuperAdmin in their own org, who replaces everything.
    SuperAdmin,
    /// A SuperAdmin who names an org, and replaces the imposed rules. The rest stays unless the request gives it.
    Operator,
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
                .is_none_or(|only| identity.key_id() == Some(only))
    }
}

impl Policy {
    pub fn budgets_of<'a>(&'a self, project: &'a ProjectId) -> impl Iterator<Item = &'a Budget> {
        let budgets = self.budgets.iter().map(|rule| &rule.limit);
        budgets.filter(move |budget| budget.project.as_ref().is_none_or(|only| only == project))
    }

    /// Whether the two differ at most in the order of their rules.
    pub fn has_rules_of(&self, other: &Self) -> bool {
        self.pin == other.pin
            && have_same_items(&self.budgets, &other.budgets)
            && have_same_items(&self.rate_limits, &other.rate_limits)
    }

    /// The policy after a request to replace it.
    pub fn replaced_by(&self, mut asked: PolicyRequest, editor: Editor) -> Result<Self> {
        assign_sides(&mut asked.budgets, editor);
        assign_sides(&mut asked.rate_limits, editor);
        asked.check()?;
        let pin_when_left_out = editor == Editor::Operator && self.pin;
        Ok(Self {
            budgets: replace(&self.budgets, asked.budgets, editor)?,
            rate_limits: replace(&self.rate_limits, asked.rate_limits, editor)?,
            pin: asked.pin.unwrap_or(pin_when_left_out),
        })
    }
}

impl PolicyRequest {
    /// Each side's rules are counted apart, so they never crowd out the other's.
    fn check(&self) -> Result<()> {
        let refuse = |detail: String| Err(Code::InvalidRequest.because(detail));
        if larger_side(&self.budgets).max(larger_side(&self.rate_limits)) > MAX_RULES {
            return Err(Code::TooLarge.because(format!(
                "a policy is limited to {MAX_RULES} budgets and as many rate limits"
            )));
        }
        for (index, rule) in self.budgets.iter().enumerate() {
            let budget = &rule.limit;
            let least = budget.calls.into_iter().chain(budget.cents).min();
            if least.is_none_or(|least| least < 0) {
                return refuse(format!(
                    "`budgets[{index}]` needs `calls` or `cents`, of 0 or more"
                ));
            }
            let in_same_scope = self.budgets.iter().filter(|other| {
                other.limit.project == budget.project && other.imposed == rule.imposed
            });
            if in_same_scope.count() > MAX_BUDGETS_A_SCOPE {
                return refuse(format!(
                    "an org, and each project, is limited to {MAX_BUDGETS_A_SCOPE} budgets"
                ));
            }
        }
        for (index, rule) in self.rate_limits.iter().enumerate() {
            if rule.limit.key.as_deref().is_some_and(|id| !is_key_id(id)) {
                return refuse(format!(
                    "`rateLimits[{index}].key` takes an id that `toolbay keys list` shows"
                ));
            }
            if rule.limit.calls == 0 || !(1..=MAX_WINDOW_SECONDS).contains(&rule.limit.seconds) {
                return refuse(format!(
                    "`rateLimits[{index}]` needs `calls` of 1 or more, and `seconds` from 1 to {MAX_WINDOW_SECONDS}"
                ));
            }
        }
        Ok(())
    }
}

impl<T> Rule<T> {
    pub fn is_imposed(&self) -> bool {
        self.imposed == Some(true)
    }
}

fn assign_sides<T>(rules: &mut [Rule<T>], editor: Editor) {
    for rule in rules {
        rule.imposed.get_or_insert(editor != Editor::Admin);
    }
}

/// The count of the imposed rules or of the org's own, whichever are more.
fn larger_side<T>(rules: &[Rule<T>]) -> usize {
    let imposed = rules.iter().filter(|rule| rule.is_imposed()).count();
    imposed.max(rules.len() - imposed)
}

fn have_same_items<T: PartialEq>(one: &[T], other: &[T]) -> bool {
    one.iter().all(|item| other.contains(item)) && other.iter().all(|item| one.contains(item))
}

fn replace<T: Clone + PartialEq>(
    current: &[Rule<T>],
    mut asked: Vec<Rule<T>>,
    editor: Editor,
) -> Result<Vec<Rule<T>>> {
    let (mut imposed, own): (Vec<_>, Vec<_>) = current.iter().cloned().partition(Rule::is_imposed);
    match editor {
        Editor::SuperAdmin => Ok(asked),
        Editor::Operator => {
            if asked.iter().all(Rule::is_imposed) {
                asked.extend(own);
            }
            Ok(asked)
        }
        // An admin may send the imposed rules back or leave them out, and they stay either way.
        Editor::Admin => {
            if asked
                .iter()
                .any(|rule| rule.is_imposed() && !imposed.contains(rule))
            {
                return Err(Code::Forbidden
                    .because("only a `superadmin` sets or changes a limit that is `imposed`"));
            }
            imposed.extend(asked.into_iter().filter(|rule| !rule.is_imposed()));
            Ok(imposed)
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn policy() -> impl Strategy<Value = PolicyRequest> {
        let rule = (0..3i64, any::<Option<bool>>()).prop_map(|(calls, imposed)| Rule {
            limit: Budget {
                project: None,
                period: Period::Day,
                calls: Some(calls),
                cents: None,
            },
            imposed,
        });
        prop::collection::vec(rule, 0..4).prop_map(|budgets| PolicyRequest {
            budgets,
            ..PolicyRequest::default()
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
            let current = Policy::default().replaced_by(first, Editor::SuperAdmin)?;
            if let Ok(next) = current.replaced_by(asked, Editor::Admin) {
                prop_assert_eq!(rules(&next, true), rules(&current, true));
            }
        }

        #[test]
        fn an_admin_can_send_the_policy_back_as_it_is(first in policy()) {
            let current = Policy::default().replaced_by(first, Editor::SuperAdmin)?;
            let same = PolicyRequest { budgets: current.budgets.clone(), ..PolicyRequest::default() };
            let next = current.replaced_by(same, Editor::Admin)?;
            prop_assert_eq!(next.budgets.len(), current.budgets.len());
        }

        #[test]
        fn imposing_rules_leaves_what_is_the_org_s_own(first in policy(), mut asked in policy()) {
            let first = PolicyRequest { pin: Some(true), ..first };
            let current = Policy::default().replaced_by(first, Editor::SuperAdmin)?;
            asked.budgets.retain(|rule| rule.imposed != Some(false));
            let next = current.replaced_by(asked.clone(), Editor::Operator)?;
            prop_assert_eq!(rules(&next, false), rules(&current, false));
            prop_assert_eq!(rules(&next, true).len(), asked.budgets.len());
            prop_assert!(next.pin);
        }
    }

    fn rules(policy: &Policy, imposed: bool) -> Vec<&Rule<Budget>> {
        let rules = policy.budgets.iter();
        rules.filter(|rule| rule.is_imposed() == imposed).collect()
    }
}
