//! The sources that ship in the binary. All that sets one apart from a team's own is this table.

use std::sync::LazyLock;

use toolbay_model::{Digest, Install, Rank, Slug, Source, ToolName};

/// Kept from teams, whether or not this build has them.
pub(crate) const RESERVED_NAMES: [&str; 7] =
    ["connector", "function", "zap-service", "agent", "skill", "plugin", "mcp"];
pub(crate) const TEAM_RANKS: std::ops::RangeInclusive<Rank> = 1..=999;
pub(crate) const DEFAULT_TEAM_RANK: Rank = 100;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Naming {
    /// `<install>_<tool>`
    ByInstall,
    /// `<source>_<install>`: an install is one tool.
    BySource,
}

pub(crate) struct BuiltIn {
    pub source: Source,
    pub component: &'static [u8],
    naming: Naming,
}

macro_rules! provider {
    ($name:literal) => {
        include_bytes!(concat!(env!("TOOLBAY_PROVIDERS"), "/provider_", $name, ".wasm"))
    };
}

pub(crate) static BUILT_INS: LazyLock<Vec<BuiltIn>> = LazyLock::new(|| {
    let row = |name, rank, naming, component: &'static [u8]| BuiltIn {
        source: Source { name: slug(name), rank, component: Digest::of(component), built_in: true },
        component,
        naming,
    };
    vec![row("skill", 5, Naming::BySource, provider!("skill")), row("mcp", 1000, Naming::ByInstall, provider!("mcp"))]
});

pub(crate) fn slug(name: &'static str) -> Slug {
    Slug::from_display_name(name, name)
}

pub(crate) fn component(digest: Digest) -> Option<&'static [u8]> {
    BUILT_INS.iter().find(|built_in| built_in.source.component == digest).map(|built_in| built_in.component)
}

/// The name under which a tool of that install is listed.
pub(crate) fn listed_name(install: &Install, original: &str) -> ToolName {
    let built_in = BUILT_INS.iter().find(|built_in| built_in.source.name == install.source.name);
    match built_in.map_or(Naming::ByInstall, |built_in| built_in.naming) {
        Naming::ByInstall => ToolName::listed(&install.name, original),
        Naming::BySource => ToolName::listed(&install.source.name, install.name.as_str()),
    }
}
