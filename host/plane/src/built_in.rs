//! The sources that ship in the binary. All that sets one apart from a team's own is this table.

use std::sync::LazyLock;
use std::time::Duration;

use toolbay_model::{Digest, Install, Limits, Rank, Slug, Source, ToolName};

pub(crate) const TEAM_RANKS: std::ops::RangeInclusive<Rank> = 1..=999;
pub(crate) const DEFAULT_TEAM_RANK: Rank = 100;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Naming {
    /// `<install>_<tool>`
    ByInstall,
    /// `<source>_<install>`: an install is one tool.
    BySource,
}

/// Whose code runs when an install's tool is called.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Runs {
    Provider,
    /// The tenant's, sent apart from the config.
    UploadedCode,
    /// The tenant's, as the config's `source`.
    CodeInConfig,
}

impl Runs {
    /// `None` when it is the provider's to say.
    pub fn config_schema(self) -> Option<&'static str> {
        match self {
            Self::Provider => None,
            Self::UploadedCode => {
                Some(r#"{"type":"object","description":"Whatever the plugin itself asks for"}"#)
            }
            Self::CodeInConfig => Some(concat!(
                r#"{"type":"object","required":["source"],"properties":{"#,
                r#""source":{"type":"string","description":"TypeScript whose default export is (args, ctx) => output"},"#,
                r#""description":{"type":"string"},"inputSchema":{"type":"object"}}}"#,
            )),
        }
    }
}

/// What else a source's installs are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Standing {
    Plain,
    /// The deployment's own: always shared, and told who is calling.
    Service,
    /// Its config is text for models to read, so no key may be in it.
    Skill,
    /// Lent the model, and given longer to run.
    Agent,
}

pub(crate) struct BuiltIn {
    pub source: Source,
    pub component: &'static [u8],
    naming: Naming,
    pub runs: Runs,
    standing: Standing,
}

macro_rules! provider {
    ($name:literal) => {
        include_bytes!(concat!(
            env!("TOOLBAY_PROVIDERS"),
            "/provider_",
            $name,
            ".wasm"
        ))
    };
}

static OPENAPI: &[u8] = provider!("openapi");
pub(crate) static SCRIPT_ENGINE: &[u8] = provider!("script");

pub(crate) static BUILT_INS: LazyLock<Vec<BuiltIn>> = LazyLock::new(|| {
    let row = |name, rank, naming, runs, standing, component: &'static [u8]| BuiltIn {
        source: Source {
            name: slug(name),
            rank,
            component: Digest::of(component),
            built_in: true,
        },
        component,
        naming,
        runs,
        standing,
    };
    vec![
        row(
            "connector",
            1,
            Naming::ByInstall,
            Runs::Provider,
            Standing::Plain,
            OPENAPI,
        ),
        row(
            "function",
            2,
            Naming::BySource,
            Runs::CodeInConfig,
            Standing::Plain,
            SCRIPT_ENGINE,
        ),
        row(
            "zap-service",
            3,
            Naming::ByInstall,
            Runs::Provider,
            Standing::Service,
            OPENAPI,
        ),
        row(
            "agent",
            4,
            Naming::BySource,
            Runs::Provider,
            Standing::Agent,
            provider!("agent"),
        ),
        row(
            "skill",
            5,
            Naming::BySource,
            Runs::Provider,
            Standing::Skill,
            provider!("skill"),
        ),
        row(
            "plugin",
            6,
            Naming::ByInstall,
            Runs::UploadedCode,
            Standing::Plain,
            SCRIPT_ENGINE,
        ),
        row(
            "mcp",
            1000,
            Naming::ByInstall,
            Runs::Provider,
            Standing::Plain,
            provider!("mcp"),
        ),
    ]
});

pub(crate) fn slug(name: &'static str) -> Slug {
    Slug::from_display_name(name, name)
}

pub(crate) fn component(digest: Digest) -> Option<&'static [u8]> {
    BUILT_INS
        .iter()
        .find(|built_in| built_in.source.component == digest)
        .map(|built_in| built_in.component)
}

pub(crate) fn named(source: &Slug) -> Option<&'static BuiltIn> {
    BUILT_INS
        .iter()
        .find(|built_in| built_in.source.name == *source)
}

pub(crate) fn standing(source: &Slug) -> Standing {
    named(source).map_or(Standing::Plain, |built_in| built_in.standing)
}

pub(crate) fn default_timeout(source: &Slug, limits: &Limits) -> Duration {
    if standing(source) == Standing::Agent {
        limits.agent_timeout
    } else {
        limits.call_timeout
    }
}

pub(crate) fn runs(source: &Slug) -> Runs {
    named(source).map_or(Runs::Provider, |built_in| built_in.runs)
}

/// What the names of that install's tools, and of no other's of its source, start with.
pub(crate) fn own_prefix(install: &Install) -> Option<String> {
    named(&install.source.name)
        .is_none_or(|built_in| built_in.naming == Naming::ByInstall)
        .then(|| format!("{}_", install.name))
}

/// The name under which a tool of that install is listed.
pub(crate) fn listed_name(install: &Install, original: &str) -> ToolName {
    match named(&install.source.name).map_or(Naming::ByInstall, |built_in| built_in.naming) {
        Naming::ByInstall => ToolName::listed(&install.name, original),
        Naming::BySource => ToolName::listed(&install.source.name, install.name.as_str()),
    }
}
