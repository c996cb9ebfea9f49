//! The mounted providers: the built-in ones, and those that teams ship.

use std::sync::Arc;

use toolbay_model::{Caller, Code, Digest, Rank, Result, Slug, Source, SuperAdmin};
use toolbay_sandbox::{Program, Recipe};

use crate::Plane;
use crate::built_in::{self, BUILT_INS, DEFAULT_TEAM_RANK, TEAM_RANKS};
use crate::installs::EDIT_WAIT;

pub struct SourceReport {
    pub source: Source,
    /// JSON text.
    pub config_schema: String,
}

impl Plane {
    /// A new binary may bring new providers, whose installs are then listed again. Older hosts get them from the store.
    pub(crate) async fn mount_built_ins(&self) -> Result<()> {
        for built_in in BUILT_INS.iter() {
            if self
                .registry()
                .source(&built_in.source.name)
                .await?
                .as_ref()
                != Some(&built_in.source)
            {
                self.registry()
                    .save_source(
                        &built_in.source,
                        self.stores.are_shared().then_some(built_in.component),
                    )
                    .await?;
            }
        }
        Ok(())
    }

    /// In order of precedence.
    pub async fn sources(self: &Arc<Self>, caller: &Caller) -> Result<Vec<SourceReport>> {
        let _slot = self.admission.edits.enter(caller.org(), EDIT_WAIT).await?;
        let mut reports = Vec::new();
        for source in self.registry().sources().await? {
            let config_schema = match built_in::runs(&source.name).config_schema() {
                Some(schema) => schema.to_owned(),
                None => {
                    self.describe(caller.org(), &self.component(source.component).await?, None)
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

    pub(crate) async fn source(&self, name: &Slug) -> Result<Source> {
        let missing = || {
            Code::NotFound.because(format!(
                "there is no source `{name}`: GET /v1/tools/sources lists them"
            ))
        };
        self.registry().source(name).await?.ok_or_else(missing)
    }

    /// Stores the component only once it has compiled, loaded and described itself. Also gives whether it is new.
    pub async fn mount_source(
        self: &Arc<Self>,
        operator: &SuperAdmin,
        name: Slug,
        rank: Option<Rank>,
        component: &[u8],
    ) -> Result<(bool, SourceReport)> {
        refuse_reserved(&name)?;
        let current = self.registry().source(&name).await?;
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
        let _slot = self
            .admission
            .edits
            .enter(operator.org(), EDIT_WAIT)
            .await?;
        let digest = Digest::of(component);
        let program = self
            .sandbox
            .program(digest, async { Ok(Recipe::Component(component.to_vec())) })
            .await?;
        let config_schema = self.config_schema(operator, &program).await?.0;
        let source = Source {
            name,
            rank,
            component: digest,
            built_in: false,
        };
        self.registry()
            .save_source(&source, Some(component))
            .await?;
        Ok((
            current.is_none(),
            SourceReport {
                source,
                config_schema,
            },
        ))
    }

    /// A provider's config schema, as text and compiled.
    pub(crate) async fn config_schema(
        self: &Arc<Self>,
        caller: &Caller,
        program: &Program,
    ) -> Result<(String, Arc<crate::schema::Schema>)> {
        let refuse = |cause: String| Code::InvalidComponent.because(cause);
        let described = self
            .describe(caller.org(), program, None)
            .await
            .map_err(|error| refuse(format!("`describe` failed: {error}")))?;
        let text = described.config_schema;
        let schema = self.schema(Digest::of(&text), &text).await?;
        Ok((
            text,
            schema.map_err(|reason| {
                refuse(format!(
                    "`configSchema` is not a usable JSON Schema: {reason}"
                ))
            })?,
        ))
    }

    pub async fn unmount_source(&self, _: &SuperAdmin, name: &Slug) -> Result<()> {
        refuse_reserved(name)?;
        self.source(name).await?;
        match self.registry().delete_unused_source(name).await? {
            0 => Ok(()),
            installs => Err(Code::Conflict.because(format!(
                "`{name}` still has {installs} installs: delete them first"
            ))),
        }
    }
}

fn refuse_reserved(name: &Slug) -> Result<()> {
    if built_in::named(name).is_some() {
        return Err(Code::Conflict.because(format!(
            "`{name}` is the name of a built-in source, which cannot be replaced or removed"
        )));
    }
    Ok(())
}
