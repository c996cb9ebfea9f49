//! The steps that bring prices, the policy and activation in line with the file.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use serde_json::json;
use toolbay_model::policy::{Editor, Policy, PolicyRequest};
use toolbay_model::{Price, ProjectId, ToolName};

use super::difference::differences;
use super::step::{Action, Step};
use crate::client::{Client, segment};
use crate::commands::activation::Switch;
use crate::setup::{ProjectActivation, Setup, on_host};

type Prices = BTreeMap<ToolName, Price>;
type Activation = BTreeMap<ProjectId, ProjectActivation>;

/// A price is set before its tool is switched on, and deleted after the tool is switched off, so
/// that no call is free for a moment.
pub async fn plan(client: &Client, wanted: &Setup, prune: bool) -> Result<Vec<Step>> {
    let current = on_host::terms(client).await?;
    let mut steps = Vec::new();
    if let Some(prices) = &wanted.prices {
        steps.extend(plan_new_prices(prices, &current.prices));
    }
    if let Some(policy) = &wanted.policy {
        let is_super_admin = on_host::is_super_admin(client).await?;
        steps.extend(plan_policy(policy, &current.policy, is_super_admin)?);
    }
    if let Some(activation) = &wanted.activation {
        steps.extend(plan_activation(activation, &current.activation, prune)?);
    }
    if prune && let Some(prices) = &wanted.prices {
        steps.extend(plan_deleted_prices(prices, &current.prices));
    }
    Ok(steps)
}

fn plan_new_prices(wanted: &Prices, current: &Prices) -> Vec<Step> {
    let mut steps = Vec::new();
    for (tool, price) in wanted {
        let action = Action::Put {
            path: price_path(tool),
            body: json!(price),
        };
        match current.get(tool) {
            Some(old) if old == price => {}
            Some(old) => steps.push(Step {
                summary: format!("~ price {tool}"),
                details: differences(old, price),
                action,
            }),
            None => steps.push(Step {
                summary: format!("+ price {tool}"),
                details: differences(&json!({}), price),
                action,
            }),
        }
    }
    steps
}

fn plan_deleted_prices(wanted: &Prices, current: &Prices) -> Vec<Step> {
    current
        .keys()
        .filter(|tool| !wanted.contains_key(*tool))
        .map(|tool| Step::deleting(format!("- price {tool}"), price_path(tool)))
        .collect()
}

fn price_path(tool: &ToolName) -> String {
    format!("/prices/{}", segment(tool.as_str()))
}

fn plan_policy(wanted: &Policy, current: &Policy, is_super_admin: bool) -> Result<Option<Step>> {
    let editor = if is_super_admin {
        Editor::SuperAdmin
    } else {
        Editor::Admin
    };
    let request = PolicyRequest {
        budgets: wanted.budgets.clone(),
        rate_limits: wanted.rate_limits.clone(),
        pin: Some(wanted.pin),
    };
    let outcome = current.replaced_by(request, editor)?;
    let details = differences(current, &outcome);
    if details.is_empty() {
        return Ok(None);
    }
    Ok(Some(Step {
        summary: "~ policy".to_owned(),
        details,
        action: Action::Put {
            path: "/policy".to_owned(),
            body: json!(wanted),
        },
    }))
}

fn plan_activation(wanted: &Activation, current: &Activation, prune: bool) -> Result<Vec<Step>> {
    let nothing = ProjectActivation::default();
    let projects: BTreeSet<_> = wanted.keys().chain(current.keys()).collect();
    let mut steps = Vec::new();
    for project in projects {
        let wanted = wanted.get(project).unwrap_or(&nothing);
        let current = current.get(project).unwrap_or(&nothing);
        ensure!(
            wanted.enabled.is_disjoint(&wanted.pinned),
            "in the project {project}, a name is both `enabled` and `pinned`"
        );
        let to_enable = &wanted.enabled - &current.enabled;
        steps.extend(plan_switch(
            project,
            Switch::On { pin: Some(false) },
            &to_enable,
        ));
        let to_pin = &wanted.pinned - &current.pinned;
        steps.extend(plan_switch(
            project,
            Switch::On { pin: Some(true) },
            &to_pin,
        ));
        if prune {
            let unwanted = &all_names(current) - &all_names(wanted);
            steps.extend(plan_switch(project, Switch::Off, &unwanted));
        }
    }
    Ok(steps)
}

fn all_names(activation: &ProjectActivation) -> BTreeSet<ToolName> {
    &activation.enabled | &activation.pinned
}

fn plan_switch(project: &ProjectId, switch: Switch, names: &BTreeSet<ToolName>) -> Option<Step> {
    if names.is_empty() {
        return None;
    }
    let change = match switch {
        Switch::On { pin: Some(true) } => "+ pinned",
        Switch::On { .. } => "+ enabled",
        Switch::Off => "- enabled",
    };
    let names: Vec<String> = names.iter().map(ToString::to_string).collect();
    Some(Step {
        summary: format!("{change} in project {project}"),
        details: names.clone(),
        action: Action::Switch {
            project: project.clone(),
            switch,
            names,
        },
    })
}
