//! The mounted providers: the built-in ones, and those that teams ship.

use std::ops::RangeInclusive;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::value::RawValue;
use toolbay_limits::SlotPool;
use toolbay_model::{
    Caller, Code, Digest, Install, Limits, Needs, OrgId, Rank, Result, Runs, Slug, Source,
    SourceCapabilities, SuperAdmin, boxed,
};
use toolbay_runner::{Program, Programs, Runner};
use toolbay_store::InstallStore;

use crate::refresh::is_short_of_room;
use crate::{Schema, Schemas, built_in, listing, tenant_code};

const TEAM_RANKS: RangeInclusive<Rank> = 1..=999;
const INSTALLS_NAMED: usize = 5;
const DEFAULT_TEAM_RANK: Rank = 100;
const ANY_CONFIG: &str = r#"{"type":"object","description":"Whatever the plugin itself asks for"}"#;

pub struct SourceReport {
    pub source: Source,
    /// JSON text.
    pub config_schema: String,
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
    /// In order of precedence.
    #[boxed]
    pub async fn list(&self, caller: &Caller) -> Result<Vec<SourceReport>> {
        let _slot = self.edit_slots.take(caller.org()).await?;
        let mut reports = Vec::new();
        for source in self.store.sources().await? {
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
            });
        }
        Ok(reports)
    }

    /// Stores the component only once it has compiled, loaded and described itself. Also gives whether it is new.
    #[boxed]
    pub async fn mount(
        &self,
        operator: &SuperAdmin,
        name: Slug,
        rank: Option<Rank>,
        component: &[u8],
    ) -> Result<(bool, SourceReport)> {
        let current = self.store.source(&name).await?;
        if let Some(current) = &current {
            refuse_built_in(current)?;
        }
        let rank = rank
            .or(current.as_ref().map(|current| current.rank))
            .unwrap_or(DEFAULT_TEAM_RANK);
        if !TEAM_RANKS.contains(&rank) {
            return Err(Code::InvalidRequest.because(format!(
                "`rank` must be from {} to {}",
                TEAM_RANKS.start(),
                TEAM_RANKS.end()
            )));
        }
        let _slot = self.edit_slots.take(operator.org()).await?;
        let digest = Digest::of(component);
        let program = self.programs.provider(digest, Some(component)).await?;
        let config_schema = self.config_schema(operator.org(), &program).await?.text;
        let source = Source {
            name,
            rank,
            component: digest,
            built_in: false,
            capabilities: SourceCapabilities::default(),
        };
        self.store.save_source(&source, component).await?;
        Ok((
            current.is_none(),
            SourceReport {
                source,
                config_schema,
            },
        ))
    }

    #[boxed]
    pub async fn unmount(&self, _: &SuperAdmin, name: &Slug) -> Result<()> {
        refuse_built_in(&self.named(name).await?)?;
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
        self.named(name).await?;
        Ok(self.store.installs_of_source(name).await?)
    }

    /// A new binary may bring new providers, whose installs are then listed again.
    pub(crate) async fn mount_built_ins(&self) -> Result<()> {
        for built_in in built_in::sources(self.programs.built_in()) {
            if self.store.source(&built_in.source.name).await?.as_ref() != Some(&built_in.source) {
                self.store
                    .save_source(&built_in.source, built_in.component)
                    .await?;
            }
        }
        Ok(())
    }

    pub(crate) async fn named(&self, name: &Slug) -> Result<Source> {
        let missing = || {
            Code::NotFound.because(format!(
                "there is no source `{name}`: GET /v1/tools/sources lists them"
            ))
        };
        self.store.source(name).await?.ok_or_else(missing)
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
            Code::InvalidConfig
                .because(format!("the config leads to a bad origin or tool: {error}"))
        })?;
        Ok(Description {
            config_schema: declared
                .config_schema
                .map_or("{}", RawValue::get)
                .to_owned(),
            needs,
        })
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

fn refuse_built_in(source: &Source) -> Result<()> {
    if source.built_in {
        return Err(Code::Conflict.because(format!(
            "`{}` is the name of a built-in source, which cannot be replaced or removed",
            source.name
        )));
    }
    Ok(())
}
