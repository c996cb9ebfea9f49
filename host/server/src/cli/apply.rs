//! `toolbay apply`: the difference between a file and a host, as steps.

mod step;

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use clap::Args;
use serde_json::{Map, Value, json};
use toolbay_model::{ProjectId, Slug, ToolName, excerpt};

use self::step::{Action, InstallChange, Step};
use super::client::{Client, escaped};
use super::output::{emit, say};
use super::setup::{Approved, Install, Setup, installs_of_host, is_super_admin};

const CONTEXT_CHARACTERS: usize = 30;

#[derive(Args)]
pub struct Options {
    /// The file, in YAML or JSON, or - for standard input
    #[arg(long, short)]
    file: PathBuf,
    /// Only show the difference
    #[arg(long)]
    dry_run: bool,
    /// Also delete what the file's sections leave out
    #[arg(long)]
    prune: bool,
    /// Send every secret, and not only those that the host lacks. Their values cannot be compared
    #[arg(long)]
    resend_secrets: bool,
}

/// Long values are shown from just before where they part.
fn differences(path: &str, old: &Value, new: &Value) -> Vec<String> {
    if old == new {
        return Vec::new();
    }
    if old.is_object() && new.is_object() {
        let names: BTreeSet<_> = [old, new]
            .into_iter()
            .filter_map(Value::as_object)
            .flat_map(Map::keys)
            .collect();
        return names
            .into_iter()
            .flat_map(|name| {
                differences(
                    format!("{path}.{name}").trim_start_matches('.'),
                    &old[name],
                    &new[name],
                )
            })
            .collect();
    }
    let (old, new) = (old.to_string(), new.to_string());
    let same = old
        .chars()
        .zip(new.chars())
        .take_while(|(old, new)| old == new)
        .count()
        .saturating_sub(CONTEXT_CHARACTERS);
    let shown = |text: &str| {
        format!(
            "{}{}",
            if same > 0 { "…" } else { "" },
            excerpt(
                &text.chars().skip(same).collect::<String>(),
                4 * CONTEXT_CHARACTERS
            )
        )
    };
    vec![format!("{path}: {} -> {}", shown(&old), shown(&new))]
}

impl Options {
    fn plan_install(
        &self,
        place: &str,
        mut wanted: Install,
        current: Option<&Install>,
    ) -> Result<Option<Step>> {
        let (source, name) = place.split_once('/').context("write it as SOURCE/NAME")?;
        Slug::parse(source).and(Slug::parse(name))?;
        let codes = usize::from(wanted.files.is_some()) + usize::from(wanted.component.is_some());
        ensure!(
            codes == usize::from(source == "plugin"),
            "a plugin needs one of `files` and `component`, and nothing else takes them"
        );
        // What the host would fill in is no difference.
        (wanted.shared, wanted.identity) = (
            wanted.shared || source == "zap-service",
            wanted.identity || source == "zap-service",
        );
        let before = current.cloned().unwrap_or_default();
        wanted.labels = wanted
            .labels
            .or(before.labels.clone())
            .filter(|labels| !labels.is_empty());
        if let Some(oauth) = wanted
            .oauth
            .as_mut()
            .filter(|oauth| oauth.server().is_none() && oauth.client_id.is_some())
        {
            oauth.issuer = before.oauth.as_ref().and_then(|oauth| oauth.issuer.clone());
        }

        let sent: Vec<_> = wanted
            .secrets
            .keys()
            .filter(|name| self.resend_secrets || !before.secrets.contains_key(*name))
            .cloned()
            .collect();
        let dropped: Vec<_> = before
            .secrets
            .keys()
            .filter(|name| self.prune && !wanted.secrets.contains_key(*name))
            .cloned()
            .collect();
        let mut details = differences(
            "",
            &json!(Install {
                secrets: wanted.secrets.clone(),
                ..before.clone()
            }),
            &json!(wanted),
        );
        details.retain(|_| current.is_some());
        details.extend(
            sent.iter()
                .map(|name| format!("+ secret {name}"))
                .chain(dropped.iter().map(|name| format!("- secret {name}"))),
        );

        let action = Action::Install(Box::new(InstallChange {
            place: place.to_owned(),
            before,
            wanted,
            sent,
            dropped,
        }));
        let summary = format!(
            "{} install {place}",
            if current.is_some() { '~' } else { '+' }
        );
        Ok((current.is_none() || !details.is_empty()).then_some(Step {
            summary,
            details,
            action,
        }))
    }

    fn plan_project(
        &self,
        project: &ProjectId,
        wanted: &Approved,
        current: &Approved,
    ) -> Result<Vec<Step>> {
        ensure!(
            wanted.enabled.is_disjoint(&wanted.pinned),
            "in the project {project}, a name is both `enabled` and `pinned`"
        );
        let unwanted = &(&current.enabled | &current.pinned) - &(&wanted.enabled | &wanted.pinned);
        let changes = [
            (
                "+ enabled",
                "activate",
                false,
                &wanted.enabled - &current.enabled,
            ),
            (
                "+ pinned",
                "activate",
                true,
                &wanted.pinned - &current.pinned,
            ),
            (
                "- enabled",
                "deactivate",
                false,
                if self.prune {
                    unwanted
                } else {
                    BTreeSet::new()
                },
            ),
        ];
        let step = |(words, verb, pin, names): (&str, _, _, BTreeSet<ToolName>)| Step {
            summary: format!("{words} in project {project}"),
            details: names.iter().map(ToString::to_string).collect(),
            action: Action::Switch {
                project: project.clone(),
                verb,
                names: names.into_iter().collect(),
                pin,
            },
        };
        Ok(changes
            .into_iter()
            .filter(|(.., names)| !names.is_empty())
            .map(step)
            .collect())
    }

    async fn plan_installs(&self, client: &Client, wanted: &Setup) -> Result<Vec<Step>> {
        let Some(wanted) = &wanted.installs else {
            return Ok(Vec::new());
        };
        let (current, mut steps) = (installs_of_host(client).await?, Vec::new());
        for (place, install) in wanted {
            steps.extend(
                self.plan_install(place, install.clone(), current.get(place))
                    .with_context(|| format!("in the install {place:?}"))?,
            );
        }
        let unwanted = current
            .keys()
            .filter(|place| self.prune && !wanted.contains_key(*place));
        steps.extend(unwanted.map(|place| {
            Step::deleting(format!("- install {place}"), format!("/installs/{place}"))
        }));
        Ok(steps)
    }

    /// A price is set before its tool is switched on, and deleted after it is switched off, so no call is free for a moment.
    async fn plan_terms(&self, client: &Client, wanted: &Setup) -> Result<Vec<Step>> {
        let (host, mut steps) = (Setup::terms_of_host(client).await?, Vec::new());
        let put = |summary, details, path, body| Step {
            summary,
            details,
            action: Action::Request("PUT", path, body),
        };
        let price_path = |tool: &ToolName| format!("/prices/{}", escaped(tool.as_str()));
        let (prices, projects) = (
            host.prices.unwrap_or_default(),
            host.activation.unwrap_or_default(),
        );
        for (tool, price) in wanted
            .prices
            .iter()
            .flatten()
            .filter(|(tool, price)| prices.get(*tool) != Some(*price))
        {
            let (sign, old) = prices
                .get(tool)
                .map_or(('+', json!({})), |old| ('~', json!(old)));
            steps.push(put(
                format!("{sign} price {tool}"),
                differences("", &old, &json!(price)),
                price_path(tool),
                json!(price),
            ));
        }
        if let Some((asked, current)) = wanted.policy.as_ref().zip(host.policy) {
            let details = differences(
                "",
                &json!(current),
                &json!(current.replaced_by(asked.clone(), is_super_admin(client).await?)?),
            );
            steps.extend((!details.is_empty()).then(|| {
                put(
                    "~ policy".to_owned(),
                    details,
                    "/policy".to_owned(),
                    json!(asked),
                )
            }));
        }
        if let Some(wanted) = &wanted.activation {
            let none = Approved::default();
            for project in wanted
                .keys()
                .chain(projects.keys())
                .collect::<BTreeSet<_>>()
            {
                steps.extend(self.plan_project(
                    project,
                    wanted.get(project).unwrap_or(&none),
                    projects.get(project).unwrap_or(&none),
                )?);
            }
        }
        let is_unwanted = |tool: &&ToolName| {
            self.prune
                && wanted
                    .prices
                    .as_ref()
                    .is_some_and(|wanted| !wanted.contains_key(*tool))
        };
        steps.extend(
            prices
                .keys()
                .filter(is_unwanted)
                .map(|tool| Step::deleting(format!("- price {tool}"), price_path(tool))),
        );
        Ok(steps)
    }

    async fn take_all(&self, client: &Client, steps: &[Step]) -> Result<()> {
        // All are read first, so that one which is missing leaves the host as it was.
        let secrets = steps
            .iter()
            .map(|step| {
                if self.dry_run {
                    Ok(Map::new())
                } else {
                    step.action.read_secrets()
                }
            })
            .collect::<Result<Vec<_>>>()?;
        for (
            Step {
                summary,
                details,
                action,
            },
            secrets,
        ) in steps.iter().zip(secrets)
        {
            if !client.wants_json {
                // A reader that has gone is no reason to stop halfway.
                drop(say(details.iter().fold(summary.clone(), |text, line| {
                    format!("{text}\n    {line}")
                })));
            }
            if !self.dry_run {
                action.take(client, secrets).await.with_context(|| {
                    format!("stopped at `{summary}`, with the steps before it done")
                })?;
            }
        }
        Ok(())
    }

    pub async fn run(self, client: &Client) -> Result<()> {
        let wanted = Setup::parse(&super::read_text(&self.file)?)
            .with_context(|| format!("{} is not usable", self.file.display()))?;
        let (mut steps, mut terms) = (
            self.plan_installs(client, &wanted).await?,
            self.plan_terms(client, &wanted).await?,
        );
        self.take_all(client, &steps).await?;
        // Deleting an install takes its prices and its activation with it.
        if !self.dry_run && !steps.is_empty() {
            terms = self.plan_terms(client, &wanted).await?;
        }
        self.take_all(client, &terms).await?;
        steps.extend(terms);
        if client.wants_json {
            let changes: Value = steps
                .iter()
                .map(|step| json!({ "summary": step.summary, "details": step.details }))
                .collect();
            return emit(json!({ "changes": changes, "applied": !self.dry_run }));
        }
        say(if steps.is_empty() {
            "Nothing to change."
        } else if self.dry_run {
            "Nothing was changed, as this is a dry run."
        } else {
            "Applied."
        })
    }
}
