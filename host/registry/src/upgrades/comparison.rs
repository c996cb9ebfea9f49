//! What an install's next version changes, and what of that would fail calls that work today.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use toolbay_limits::keep;
use toolbay_model::{
    Activation, Install, ListedTool, OrgId, Result, Slug, Status, ToolName, differences, excerpt,
    json,
};
use toolbay_store::{InstallStore, ListingChange, NewVersion};

const MAX_LINES: usize = 200;
const MAX_QUOTED_CHARACTERS: usize = 2000;
/// A shorter string would be found inside ordinary words.
const SHORTEST_HIDDEN: usize = 4;

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InstallChanges {
    pub org: OrgId,
    pub name: Slug,
    /// Each starts with `+`, `~` or `-`. No value of a config is in them.
    pub changes: Vec<String>,
    /// The origins and tools that it would newly be granted.
    pub new_grants: Vec<String>,
    /// Why calls that work now would fail.
    pub breaks: Vec<String>,
}

impl InstallChanges {
    pub(super) fn none(install: &Install) -> Self {
        Self {
            org: install.org.clone(),
            name: install.name.clone(),
            changes: Vec::new(),
            new_grants: Vec::new(),
            breaks: Vec::new(),
        }
    }

    pub(super) async fn between(
        store: &InstallStore,
        current: &Install,
        config: &str,
        next: &NewVersion,
    ) -> Result<Self> {
        let mut found = Self::none(current);
        if config != next.config {
            keep(
                json::parsed_bytes(config.as_bytes()) + json::parsed_bytes(next.config.as_bytes()),
            )
            .await?;
            found.compare_members("config", &parsed(Some(config)), &parsed(Some(&next.config)));
        }
        let mut install = next.install.clone();
        install.needs = next.listing.needs.clone();
        found.compare_grants(current, &install, next);
        if current.health.status == Status::Ok && next.listing.status != Status::Ok {
            found.breaks.push(format!(
                "it would not be listed well: {}",
                without_values(
                    next.listing.reason.as_deref().unwrap_or_default(),
                    &next.config
                )
            ));
        }
        if let ListingChange::Replace(listing) = &next.listing.tools {
            let before = store.tools_of(&current.id).await?;
            let before = by_name(&before);
            let after = by_name(listing.tools.iter().map(|tool| &tool.listed));
            found.compare_tools(&before, &after);
            for (name, activation) in store.activations_of(&current.id).await? {
                if let Some(old) = before.get(&name) {
                    found.judge_activated(
                        activation,
                        (current, old),
                        (&install, after.get(&name).copied()),
                    );
                }
            }
        }
        found.breaks.sort();
        found.breaks.dedup();
        shorten(&mut found.changes);
        shorten(&mut found.breaks);
        Ok(found)
    }

    fn compare_members(&mut self, what: &str, before: &Value, after: &Value) {
        let keys = [before, after]
            .into_iter()
            .filter_map(Value::as_object)
            .flat_map(|members| members.keys());
        for key in keys.collect::<BTreeSet<_>>() {
            let sign = match (before.get(key), after.get(key)) {
                (None, _) => '+',
                (_, None) => '-',
                (old, new) if old != new => '~',
                _ => continue,
            };
            self.changes.push(format!("{sign} {what} {key}"));
        }
    }

    /// Gives those that are added.
    fn compare_sets<T: Ord + Display>(
        &mut self,
        what: &str,
        before: &BTreeSet<T>,
        after: &BTreeSet<T>,
    ) -> Vec<String> {
        self.changes.extend(
            before
                .difference(after)
                .map(|gone| format!("- {what} {gone}")),
        );
        self.changes.extend(
            after
                .difference(before)
                .map(|added| format!("+ {what} {added}")),
        );
        after.difference(before).map(ToString::to_string).collect()
    }

    fn compare_grants(&mut self, current: &Install, install: &Install, next: &NewVersion) {
        self.new_grants = self.compare_sets(
            "origin",
            &current.granted_origins(),
            &install.granted_origins(),
        );
        let tools = self.compare_sets(
            "nested call of",
            &current.granted_tools(),
            &install.granted_tools(),
        );
        self.new_grants.extend(tools);
        self.compare_sets("secret", &secrets_read(current), &secrets_read(install));

        let was_missing = current.missing_grants();
        for grant in install
            .missing_grants()
            .iter()
            .filter(|grant| !was_missing.contains(grant))
        {
            self.breaks.push(format!(
                "it asks for {grant}, which `allow` or `tools` must name"
            ));
        }
        for (name, secret) in &next.secrets {
            if !secret.origins.is_disjoint(&current.api_origins())
                && secret.origins.is_disjoint(&install.api_origins())
            {
                self.breaks.push(format!(
                    "the secret `{name}` was stored for an origin that it would no longer call"
                ));
            }
        }
    }

    fn compare_tools(&mut self, before: &Tools, after: &Tools) {
        self.compare_sets("tool", &before.keys().collect(), &after.keys().collect());
        for (name, old) in before {
            let Some(new) = after
                .get(name)
                .filter(|new| new.fingerprint != old.fingerprint)
            else {
                continue;
            };
            let lines = differences(&whole_definition(old), &whole_definition(new));
            self.changes
                .extend(lines.iter().map(|line| format!("~ tool {name}, {line}")));
        }
    }

    fn judge_activated(
        &mut self,
        activation: Activation,
        before: (&Install, &ListedTool),
        after: (&Install, Option<&ListedTool>),
    ) {
        let (current, old) = before;
        let name = &old.name;
        // A pin that has broken before keeps the tool off.
        if activation.pin.is_some_and(|pin| pin != old.pin(current)) || !old.dispatchable {
            return;
        }
        let (install, Some(new)) = after else {
            return self
                .breaks
                .push(format!("`{name}` is switched on, and would be gone"));
        };
        if !new.dispatchable {
            self.breaks.push(format!(
                "`{name}` is switched on, and could no longer be called"
            ));
        }
        if activation.pin.is_some_and(|pin| pin != new.pin(install)) {
            self.breaks.push(format!(
                "`{name}` is pinned, and would be off until an admin approves it again"
            ));
        }
        let schemas = [old, new].map(|tool| parsed(tool.definition.input_schema_text()));
        self.breaks.extend(
            narrowings(&schemas[0], &schemas[1])
                .into_iter()
                .map(|how| format!("`{name}` {how}")),
        );
    }
}

type Tools<'a> = BTreeMap<&'a ToolName, &'a ListedTool>;

fn by_name<'a>(tools: impl IntoIterator<Item = &'a ListedTool>) -> Tools<'a> {
    tools.into_iter().map(|tool| (&tool.name, tool)).collect()
}

/// A guest's message may quote an org's config, which the operator has no other way to read.
pub(super) fn without_values(message: &str, config: &str) -> String {
    let config = parsed(Some(config));
    let mut strings = BTreeSet::new();
    let mut pending = vec![&config];
    while let Some(value) = pending.pop() {
        match value {
            Value::Array(items) => pending.extend(items),
            Value::Object(members) => pending.extend(members.values()),
            Value::String(text) if text.len() >= SHORTEST_HIDDEN => {
                let quoted = value.to_string();
                strings.insert((text.len(), quoted[1..quoted.len() - 1].to_owned()));
                strings.insert((text.len(), text.clone()));
            }
            _ => {}
        }
    }
    let longest_first = strings.iter().rev();
    let blanked = longest_first.fold(message.to_owned(), |message, (_, text)| {
        message.replace(text, "[value]")
    });
    excerpt(&blanked, MAX_QUOTED_CHARACTERS)
}

fn parsed(text: Option<&str>) -> Value {
    serde_json::from_str(text.unwrap_or("{}")).unwrap_or_default()
}

fn whole_definition(tool: &ListedTool) -> Value {
    let mut whole = parsed(Some(tool.definition.members.get()));
    whole["inputSchema"] = parsed(tool.definition.input_schema_text());
    whole
}

fn secrets_read(install: &Install) -> BTreeSet<String> {
    let asked = install
        .settings
        .package
        .iter()
        .flat_map(|package| &package.asks.secrets)
        .map(ToString::to_string);
    asked.chain(install.needs.secrets.iter().cloned()).collect()
}

fn shorten(lines: &mut Vec<String>) {
    if lines.len() > MAX_LINES {
        let more = lines.split_off(MAX_LINES).len();
        lines.push(format!("and {more} more"));
    }
}

/// A keyword's one value, or each of its list.
fn values_of(keyword: &Value) -> &[Value] {
    match keyword {
        Value::Array(values) => values,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

/// The plain ways in which arguments that fit the old schema fail the new one. It reads `required`, `properties`,
/// `items`, `type` and `enum`, at any depth.
fn narrowings(old: &Value, new: &Value) -> Vec<String> {
    let mut found = Vec::new();
    let mut pending = vec![(String::new(), old, new)];
    while let Some((path, old, new)) = pending.pop() {
        let inner = |name: &str| format!("{path}.{name}").trim_start_matches('.').to_owned();
        for name in values_of(&new["required"])
            .iter()
            .filter(|name| !values_of(&old["required"]).contains(name))
        {
            found.push(format!(
                "would need the argument `{}`",
                inner(name.as_str().unwrap_or_default())
            ));
        }
        for (name, property) in old["properties"].as_object().into_iter().flatten() {
            match new["properties"].get(name) {
                Some(next) => pending.push((inner(name), property, next)),
                None => found.push(format!(
                    "would no longer take the argument `{}`",
                    inner(name)
                )),
            }
        }
        if let (Some(items), Some(next)) = (old.get("items"), new.get("items")) {
            pending.push((format!("{path}[]"), items, next));
        }
        for keyword in ["type", "enum"] {
            let allowed = values_of(&new[keyword]);
            if old[keyword].is_null() && !allowed.is_empty() && !path.is_empty() {
                found.push(format!("would take only {} for `{path}`", new[keyword]));
            }
            let stays = |value: &&Value| {
                allowed.contains(value)
                    || (*value == "integer" && allowed.contains(&"number".into()))
            };
            if let Some(lost) = values_of(&old[keyword])
                .iter()
                .find(|value| !allowed.is_empty() && !stays(value))
            {
                found.push(format!("would no longer take {lost} for `{path}`"));
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_message_loses_the_strings_of_the_config() {
        let config = r#"{"token":"a\"b-private","more":[{"url":"http://inner"}],"on":"a"}"#;
        assert_eq!(
            without_values(&format!("cannot take {config} at http://inner/x"), config),
            r#"cannot take {"token":"[value]","more":[{"url":"[value]"}],"on":"a"} at [value]/x"#
        );
    }

    #[test]
    fn only_a_schema_that_takes_less_is_a_narrowing() {
        let of = |property: Value| json!({ "type": "object", "properties": { "a": property } });
        let nested = |required: Value| {
            of(json!({ "items": { "properties": { "b": {} }, "required": required } }))
        };
        for (old, new, expected) in [
            (
                of(json!({ "type": "integer" })),
                of(json!({ "type": ["number", "null"] })),
                None,
            ),
            (of(json!({ "enum": [1] })), of(json!({})), None),
            (json!({}), of(json!({})), None),
            (
                of(json!({})),
                of(json!({ "enum": [1] })),
                Some("would take only [1] for `a`"),
            ),
            (
                of(json!({})),
                json!({}),
                Some("would no longer take the argument `a`"),
            ),
            (
                of(json!({ "type": "number" })),
                of(json!({ "type": "integer" })),
                Some(r#"would no longer take "number" for `a`"#),
            ),
            (
                of(json!({ "enum": [1, 2] })),
                of(json!({ "enum": [2, 3] })),
                Some("would no longer take 1 for `a`"),
            ),
            (
                nested(json!([])),
                nested(json!(["b"])),
                Some("would need the argument `a[].b`"),
            ),
        ] {
            assert_eq!(
                narrowings(&old, &new),
                Vec::from_iter(expected),
                "{old} to {new}"
            );
        }
    }
}
