//! Runs one test: installs the code as a host would, and takes each step.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Map, Value, json};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use toolbay_egress::{BoundSecret, Keyring, Placeholders};
use toolbay_model::secret_use::{SecretUse, resigned};
use toolbay_model::{
    ByteSize, Code, Digest, Error, MIB, Needs, Origin, Secret, SecretName, Tool, ToolName,
    Withheld, differences,
};
use toolbay_policy::GuardKind;
use toolbay_sandbox::{Condition, GuardCheck, Program, RunError, RunLimits, Verdict};
use toolbay_server::Services;

use super::clock::ScriptedClock;
use super::file::{Exchange, Step, Test};
use super::world::{Script, World, is_same};
use crate::commands::plugin::project::Project;

/// The code under test.
pub struct Subject<'a> {
    pub services: &'a Services,
    pub project: &'a Project,
    pub program: Program,
}

enum Outcome {
    Result(Value),
    Error(Value),
    Failed(Error),
}

impl Subject<'_> {
    pub async fn run(&self, test: &Test) -> Result<()> {
        let mut installed = None;
        for (number, step) in (1..).zip(&test.steps) {
            // A migration has a config of its own, and needs no install.
            let taken = match (&step.migrate, &mut installed) {
                (Some(config), _) => self
                    .migrate(config)
                    .await
                    .and_then(|outcome| step.expect(outcome)),
                (None, Some(installed)) => self.take(step, installed).await,
                (None, None) => {
                    let fresh = self.install(test).await.context("it cannot be installed")?;
                    self.take(step, installed.insert(fresh)).await
                }
            };
            taken.with_context(|| format!("in step {number}"))?;
        }
        Ok(())
    }

    async fn migrate(&self, config: &Map<String, Value>) -> Result<Outcome> {
        let drafts = &self.services.registry.drafts;
        let checked = async {
            let migrated = drafts
                .migrate(&self.program, &json!(config).to_string())
                .await?;
            drafts
                .describe(&self.program, Some(&migrated))
                .await
                .map(|_| migrated)
        };
        Ok(match checked.await {
            Ok(migrated) => Outcome::Result(serde_json::from_str(&migrated)?),
            Err(error) => Outcome::Failed(error),
        })
    }

    async fn install(&self, test: &Test) -> Result<Installed> {
        let world = Arc::new(self.world_of(test).await?);
        for (key, value) in &test.state {
            let put = world.live_state().put(
                key,
                value.to_string().into_bytes(),
                Duration::MAX,
                Condition::Always,
            );
            put.map_err(Error::from)?;
        }
        let limits = &self.services.limits;
        let run_limits = run_limits(limits.listing_timeout, limits.listing_memory_bytes);
        let listing = self
            .program
            .list_tools(world.clone(), &run_limits, &world.config);
        let read = async |text: Result<String, RunError>| {
            let listing = self
                .services
                .registry
                .drafts
                .read_listing(&self.project.name, &text?)?;
            Ok::<_, anyhow::Error>(Installed {
                world: world.clone(),
                tools: listing.tools,
                withheld: listing.withheld,
            })
        };
        scripted(
            &world,
            &Step {
                http: test.http.clone(),
                ..Step::default()
            },
            async { read(listing.await).await },
        )
        .await
    }

    async fn world_of(&self, test: &Test) -> Result<World> {
        let settings = &self.project.settings;
        let config = test
            .config
            .clone()
            .map(Value::Object)
            .or(settings.config.clone())
            .unwrap_or(json!({}))
            .to_string();
        let (_, needs) = self
            .services
            .registry
            .drafts
            .describe(&self.program, Some(&config))
            .await?;
        let secrets = match &test.secrets {
            Some(names) => names.clone(),
            None => settings
                .secrets
                .keys()
                .map(|name| SecretName::parse(name))
                .collect::<Result<_, _>>()?,
        };
        let mut origins: BTreeSet<_> = settings
            .allow
            .iter()
            .flatten()
            .map(|origin| Origin::parse(origin))
            .collect::<Result<_, _>>()?;
        let mut tools: BTreeSet<_> = settings
            .tools
            .iter()
            .flatten()
            .map(|name| ToolName::parse(name))
            .collect::<Result<_, _>>()?;
        let derived = if self.project.is_source {
            needs
        } else {
            Needs::default()
        };
        origins.extend(derived.origins);
        tools.extend(derived.tools);
        let bind = |name: SecretName| BoundSecret {
            value: Secret::from(format!("SECRET_{name}")),
            name,
            origins: origins.clone(),
        };
        let placeholders = Placeholders::new(Arc::new(Keyring::new(
            secrets.into_iter().map(bind).collect(),
        )?));
        let uses = settings.secret_use.clone().unwrap_or_default();
        // A test's secrets are no keys, so nothing is signed.
        let unsigned = uses.iter().map(|(name, one)| {
            (
                name.clone(),
                SecretUse {
                    sign: None,
                    ..one.clone()
                },
            )
        });
        let placeholders = placeholders.with_uses(unsigned.collect(), false);
        origins.extend(derived.document_origins);
        let by_name: BTreeMap<_, _> = placeholders.by_name().collect();
        let world = World {
            context: json!({ "install": self.project.name, "secrets": by_name, "auth": settings.provider, "resigned": resigned(&uses), "caller": test.caller }).to_string(),
            origins,
            tools,
            limits: Arc::clone(&self.services.limits),
            clock: Arc::new(ScriptedClock::default()),
            state: Default::default(),
            script: Default::default(),
            config,
            placeholders,
        };
        let start = match &test.clock {
            Some(time) => time
                .parse()
                .context("`clock` is not a time such as 2030-01-31T09:00:00Z")?,
            None => jiff::Timestamp::now(),
        };
        let since_epoch =
            u64::try_from(start.as_millisecond()).context("`clock` is before 1970")?;
        world.clock.advance(Duration::from_millis(since_epoch));
        Ok(world)
    }

    async fn take(&self, step: &Step, installed: &Installed) -> Result<()> {
        let world = &installed.world;
        if let Some(name) = &step.call {
            let tool = installed.tool(name)?;
            let arguments = json!(step.arguments.clone().unwrap_or_default()).to_string();
            let call = async {
                step.expect(
                    self.call(world, tool, arguments)
                        .await
                        .unwrap_or_else(Outcome::Failed),
                )
            };
            scripted(world, step, call).await?;
        }
        if let (Some(kind), Some(value)) = (&step.check, &step.value) {
            let kind = GuardKind::parse(kind)?;
            let check = async {
                step.expect(
                    self.check(world, kind, step.tool.as_deref().unwrap_or("tool"), value)
                        .await
                        .unwrap_or_else(Outcome::Failed),
                )
            };
            scripted(world, step, check).await?;
        }
        if let Some(wanted) = &step.lists {
            let mut wanted: Vec<_> = wanted.iter().collect();
            let mut listed: Vec<_> = installed.tools.iter().map(|tool| &tool.original).collect();
            wanted.sort();
            listed.sort();
            ensure!(wanted == listed, "it lists {listed:?}, and not {wanted:?}");
        }
        if let Some(span) = step.wait {
            world.clock.advance(span.0);
        }
        for (key, wanted) in step.state.iter().flatten() {
            let stored = match world.live_state().get(key).map_err(Error::from)? {
                Some(_) if wanted.is_null() => bail!("the state has `{key}`"),
                Some(entry) => serde_json::from_slice(&entry.value)
                    .with_context(|| format!("the state's `{key}` is not JSON"))?,
                None => Value::Null,
            };
            compare(&format!("the state's `{key}`"), wanted, &stored)?;
        }
        Ok(())
    }

    /// Its result is the value as the guard leaves it.
    async fn check(
        &self,
        world: &Arc<World>,
        kind: GuardKind,
        tool: &str,
        value: &Value,
    ) -> Result<Outcome, Error> {
        let limits = run_limits(
            self.services.limits.call_timeout,
            self.services.limits.call_memory_bytes,
        );
        let check = GuardCheck {
            config: world.config.as_str().into(),
            kind: kind.as_str(),
            tool: tool.to_owned(),
            value: value.to_string().into(),
        };
        let kinds = self
            .program
            .configure_guard(world.clone(), &limits, &check.config)
            .await?;
        if !kinds.iter().any(|seen| seen == check.kind) {
            return Ok(Outcome::Result(value.clone()));
        }
        match self.program.check(world.clone(), &limits, &check).await? {
            Verdict::Pass => Ok(Outcome::Result(value.clone())),
            Verdict::Change(text) => {
                serde_json::from_str(&text)
                    .map(Outcome::Result)
                    .map_err(|error| {
                        Code::InvalidResult
                            .because(format!("the changed value is not JSON: {error}"))
                    })
            }
            Verdict::Refuse(reason) => Err(Code::BlockedByGuard.because(reason)),
        }
    }

    async fn call(
        &self,
        world: &Arc<World>,
        tool: &Tool,
        arguments: String,
    ) -> Result<Outcome, Error> {
        let limits = &self.services.limits;
        if !tool.listed.dispatchable {
            return Err(
                Code::NotDispatchable.because("it is listed as a tool that cannot be called")
            );
        }
        if let Some(text) = tool.listed.definition.input_schema_text() {
            let schema = self
                .services
                .registry
                .schemas
                .compiled(Digest::of(text), text)
                .await?
                .map_err(Error::internal)?;
            schema
                .check(&arguments, "the arguments", Code::InvalidArguments)
                .await?;
        }
        let own = self.project.settings.limits.unwrap_or_default();
        let timeout = own.timeout_ms.map_or(limits.call_timeout, |limit| {
            Duration::from_millis(limit.into())
        });
        let memory_bytes = own
            .memory_mb
            .map_or(limits.call_memory_bytes, |limit| limit as usize * MIB);

        let run_limits = run_limits(timeout, memory_bytes);
        let call = self.program.call(
            world.clone(),
            &run_limits,
            &tool.original,
            tool.binding.clone(),
            arguments,
        );
        let reply = world
            .clock
            .within(timeout, call)
            .await
            .unwrap_or(Err(RunError::Timeout { limit: timeout }))?;
        if reply.value.len() > limits.result_bytes {
            return Err(Code::ResultTooLarge.because(format!(
                "the result is over the limit of {}",
                ByteSize(limits.result_bytes)
            )));
        }
        let value = serde_json::from_str(&reply.value).map_err(|error| {
            Code::InvalidResult.because(format!("the result is not JSON: {error}"))
        })?;
        Ok(if reply.is_error {
            Outcome::Error(value)
        } else {
            Outcome::Result(value)
        })
    }
}

struct Installed {
    world: Arc<World>,
    tools: Vec<Tool>,
    withheld: Vec<Withheld>,
}

impl Installed {
    fn tool(&self, name: &str) -> Result<&Tool> {
        if let Some(withheld) = self.withheld.iter().find(|withheld| withheld.name == name) {
            bail!("`{name}` is withheld: {}", withheld.reason);
        }
        let names = || {
            self.tools
                .iter()
                .map(|tool| &tool.original)
                .collect::<Vec<_>>()
        };
        self.tools
            .iter()
            .find(|tool| tool.original == name)
            .with_context(|| format!("it has no tool `{name}`, only {:?}", names()))
    }
}

fn run_limits(timeout: Duration, memory_bytes: usize) -> RunLimits {
    RunLimits {
        deadline: Instant::now() + timeout,
        timeout,
        memory_bytes,
        held: None,
        cancel: CancellationToken::new(),
        pauses: None,
    }
}

/// Fails unless `run` succeeds, having made each of the step's requests and calls once, and no other.
async fn scripted<T>(
    world: &World,
    step: &Step,
    run: impl Future<Output = Result<T>>,
) -> Result<T> {
    *world.script.lock() = Script {
        exchanges: step.http.clone(),
        calls: step.calls.clone(),
        ..Script::default()
    };
    let outcome = run.await;
    let script = std::mem::take(&mut *world.script.lock());
    let mut faults = script.surprises;
    if step.fails.is_none() {
        faults.extend(script.refusals);
    }
    faults.extend(outcome.as_ref().err().map(|error| format!("{error:#}")));
    faults.extend(script.exchanges.iter().map(|Exchange { request, .. }| {
        format!("it never sent {} {}", request.method(), request.url)
    }));
    faults.extend(
        script
            .calls
            .iter()
            .map(|call| format!("it never called {}", call.tool)),
    );
    if faults.is_empty() {
        return outcome;
    }
    faults.extend(script.log);
    Err(anyhow!(faults.join("\n")))
}

fn compare(what: &str, wanted: &Value, found: &Value) -> Result<()> {
    let lines = || {
        differences(wanted, found)
            .into_iter()
            .map(|line| format!("\n    {}", line.trim_start_matches(": ")))
    };
    ensure!(
        is_same(wanted, found),
        "{what} is not as expected (expected -> found):{}",
        lines().collect::<String>()
    );
    Ok(())
}

impl Step {
    /// A step that names no outcome expects any result.
    fn expect(&self, outcome: Outcome) -> Result<()> {
        match (outcome, &self.error, &self.fails) {
            (Outcome::Result(found), None, None) => self
                .result
                .as_ref()
                .map_or(Ok(()), |wanted| compare("the result", wanted, &found)),
            (Outcome::Error(found), Some(wanted), _) => compare("the error", wanted, &found),
            (Outcome::Failed(error), _, wanted) => {
                let code = error
                    .extra
                    .source_code
                    .as_deref()
                    .unwrap_or(error.code.as_str());
                let found = format!("{code}: {error}");
                match wanted {
                    Some(wanted) if found.contains(wanted) || wanted == error.code.as_str() => {
                        Ok(())
                    }
                    Some(wanted) => bail!("it failed without {wanted:?}, with {found}"),
                    None => bail!("it failed with {found}"),
                }
            }
            (Outcome::Result(found), ..) => bail!("it succeeded, with {found}"),
            (Outcome::Error(found), ..) => bail!("it gave the error {found}"),
        }
    }
}
