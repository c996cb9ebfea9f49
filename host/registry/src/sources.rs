//! The mounted providers: the built-in ones, and those that teams ship.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::value::RawValue;
use toolbay_limits::{SlotPool, off_thread};
use toolbay_model::{
    Caller, Code, Digest, Install, Limits, Needs, OrgId, Result, Runs, Slug, Source, SourceHistory,
    SourceVersion, SuperAdmin, boxed, json,
};
use toolbay_runner::{Program, Programs, Runner};
use toolbay_schema::{Schema, Schemas};
use toolbay_store::InstallStore;

use crate::refresh::is_short_of_room;
use crate::{built_in, listing, tenant_code};

const INSTALLS_NAMED: usize = 5;
const ANY_CONFIG: &str = r#"{"type":"object","description":"Whatever the plugin itself asks for"}"#;

pub struct SourceReport {
    pub source: Source,
    /// JSON text.
    pub config_schema: String,
    /// Of a team's source.
    pub version: Option<SourceVersion>,
}

/// A provider's answer to `describe`.
pub(crate) struct Description {
    /// JSON text.
    pub config_schema: String,
    pub needs: Needs,
}

pub(crate) struct ConfigSchema {
    pub text: String,
    pub compiled: Arc<Schema>,
}

pub struct Sources {
    pub(crate) store: InstallStore,
    pub(crate) programs: Arc<Programs>,
    pub(crate) runner: Arc<Runner>,
    pub(crate) schemas: Arc<Schemas>,
    pub(crate) edit_slots: Arc<SlotPool>,
    pub(crate) limits: Limits,
}

impl Sources {
    /// In order of precedence, each as the caller's org runs it.
    #[boxed]
    pub async fn list(&self, caller: &Caller) -> Result<Vec<SourceReport>> {
        let _slot = self.edit_slots.take(caller.org()).await?;
        let mut reports = Vec::new();
        for mut source in self.store.sources().await? {
            let mut history = self.store.source_history(&source.name).await?;
            let version = history.versions.remove(&history.number_for(caller.org()));
            source.component = version
                .as_ref()
                .map_or(source.component, |version| version.component);
            let config_schema = match source.capabilities.runs {
                Runs::UploadedCode => ANY_CONFIG.to_owned(),
                Runs::CodeInConfig => tenant_code::CONFIG_WITH_CODE.to_owned(),
                Runs::Provider => {
                    let program = self.programs.provider(source.component, None).await?;
                    self.describe(caller.org(), &program, None)
                        .await?
                        .config_schema
                }
            };
            reports.push(SourceReport {
                source,
                config_schema,
                version,
            });
        }
        Ok(reports)
    }

    #[boxed]
    pub async fn history(&self, operator: &SuperAdmin, name: &Slug) -> Result<SourceHistory> {
        operator.check_is_bound_to_no_project()?;
        refuse_built_in(&self.named(name, None).await?)?;
        Ok(self.store.source_history(name).await?)
    }

    #[boxed]
    pub async fn unmount(&self, operator: &SuperAdmin, name: &Slug) -> Result<()> {
        operator.check_is_bound_to_no_project()?;
        refuse_built_in(&self.named(name, None).await?)?;
        let count = self.store.delete_unused_source(name).await?;
        if count == 0 {
            return Ok(());
        }
        let installs = self.store.installs_of_source(name).await?;
        let first = installs.iter().take(INSTALLS_NAMED);
        let first: Vec<_> = first
            .map(|install| format!("`{}` of org `{}`", install.name, install.org))
            .collect();
        Err(Code::Conflict.because(format!(
            "`{name}` still has {count} installs, such as {}: delete them first. `toolbay sources installs {name}` lists them",
            first.join(", ")
        )))
    }

    /// In every org.
    #[boxed]
    pub async fn installs(&self, operator: &SuperAdmin, name: &Slug) -> Result<Vec<Install>> {
        operator.check_is_bound_to_no_project()?;
        self.named(name, None).await?;
        Ok(self.store.installs_of_source(name).await?)
    }

    /// A new binary may bring new providers, whose installs are then listed again.
    pub(crate) async fn mount_built_ins(&self) -> Result<()> {
        for built_in in built_in::sources(self.programs.built_in()) {
            match self.store.source(&built_in.source.name, None).await? {
                Some(mounted) if mounted == built_in.source => {}
                Some(mounted) if !mounted.built_in => tracing::warn!(
                    source = mounted.name.as_str(),
                    "a team's source has the name of a built-in one, which is not offered until that is unmounted and the host restarts"
                ),
                _ => {
                    self.store
                        .save_built_in(&built_in.source, built_in.component)
                        .await?
                }
            }
        }
        Ok(())
    }

    /// As that org runs it or, with none, as it is live.
    pub(crate) async fn named(&self, name: &Slug, org: Option<&OrgId>) -> Result<Source> {
        let missing = || {
            Code::NotFound.because(format!(
                "there is no source `{name}`: GET /v1/tools/sources lists them"
            ))
        };
        self.store.source(name, org).await?.ok_or_else(missing)
    }

    /// The caller holds a slot.
    pub(crate) async fn describe(
        &self,
        org: &OrgId,
        program: &Program,
        config: Option<&str>,
    ) -> Result<Description> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Declared<'a> {
            #[serde(borrow)]
            config_schema: Option<&'a RawValue>,
        }

        let text = self.runner.describe(org, program, config).await?;
        listing::check_size(&text, "description", self.limits.body_bytes)?;
        let declared: Declared = serde_json::from_str(&text).map_err(|error| {
            Code::InvalidResult.because(format!("the provider's description is malformed: {error}"))
        })?;
        let needs = serde_json::from_str(&text).map_err(|error| {
            // Its place is in a text that the user never wrote.
            let place = format!(" at line {} column {}", error.line(), error.column());
            let cause = error.to_string().replace(&place, "");
            Code::InvalidConfig
                .because(format!("the config leads to a bad origin or tool: {cause}"))
        })?;
        Ok(Description {
            config_schema: declared
                .config_schema
                .map_or("{}", RawValue::get)
                .to_owned(),
            needs,
        })
    }

    /// Gives the very text back when nothing changes, as pins cover it. The caller holds a slot.
    pub(crate) async fn migrate(
        &self,
        org: &OrgId,
        program: &Program,
        config: &str,
    ) -> Result<Box<RawValue>> {
        let refuse = |cause: String| {
            Code::InvalidConfig.because(format!("migrating the config failed: {cause}"))
        };
        let migrated = match self.runner.migrate(org, program, config).await {
            Err(error) if !is_short_of_room(&error) => return Err(refuse(error.detail)),
            migrated => migrated?,
        };
        listing::check_size(&migrated, "config", self.limits.upload_bytes)?;
        if json::depth(migrated.as_bytes()) > self.limits.json_depth {
            return Err(refuse(format!(
                "it nests past the limit of {} levels",
                self.limits.json_depth
            )));
        }
        let config = config.to_owned();
        let read = move || {
            let migrated = RawValue::from_string(migrated)?;
            let is_same = json::canonical(migrated.get()).ok() == json::canonical(&config).ok();
            if is_same {
                RawValue::from_string(config)
            } else {
                Ok(migrated)
            }
        };
        off_thread(read)
            .await?
            .map_err(|error| refuse(format!("it gave no JSON: {error}")))
    }

    pub(crate) async fn config_schema(
        &self,
        org: &OrgId,
        program: &Program,
    ) -> Result<ConfigSchema> {
        let refuse = |cause: String| Code::InvalidComponent.because(cause);
        let described = self.describe(org, program, None).await;
        let text = described
            .map_err(|error| {
                if is_short_of_room(&error) {
                    error
                } else {
                    refuse(format!("`describe` failed: {error}"))
                }
            })?
            .config_schema;
        match self.schemas.compiled(Digest::of(&text), &text).await? {
            Ok(compiled) => Ok(ConfigSchema { text, compiled }),
            Err(reason) => Err(refuse(format!(
                "`configSchema` is not a usable JSON Schema: {reason}"
            ))),
        }
    }
}

pub(crate) fn refuse_built_in(source: &Source) -> Result<()> {
    if source.built_in {
        return Err(Code::Conflict.because(format!(
            "`{}` is the name of a built-in source, which cannot be replaced or removed",
            source.name
        )));
    }
    Ok(())
}
