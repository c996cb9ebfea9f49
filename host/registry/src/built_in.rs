//! The sources that ship in the binary. All that sets one apart from a team's own is its capabilities.

use toolbay_model::{Naming, Rank, Runs, Slug, Source, SourceCapabilities};
use toolbay_runner::{BuiltInProviders, Provider};

pub(crate) struct BuiltIn {
    pub source: Source,
    pub component: &'static [u8],
}

pub(crate) fn slug(name: &'static str) -> Slug {
    Slug::from_display_name(name, name)
}

pub(crate) fn sources(providers: &BuiltInProviders) -> Vec<BuiltIn> {
    let plain = SourceCapabilities::default();
    let one_tool = SourceCapabilities {
        naming: Naming::BySource,
        ..plain
    };
    let function = SourceCapabilities {
        runs: Runs::CodeInConfig,
        ..one_tool
    };
    let connector = SourceCapabilities {
        config_has_headers: true,
        ..plain
    };
    let service = SourceCapabilities {
        is_service: true,
        ..connector
    };
    let agent = SourceCapabilities {
        is_agent: true,
        ..one_tool
    };
    let skill = SourceCapabilities {
        config_is_prompt: true,
        ..one_tool
    };
    let plugin = SourceCapabilities {
        runs: Runs::UploadedCode,
        ..plain
    };
    let mcp = SourceCapabilities {
        config_is_endpoint: true,
        relays_progress: true,
        state_is_session: true,
        may_run_package: true,
        answers_in_mcp_form: true,
        ..plain
    };
    vec![
        built_in("connector", 1, providers.openapi, connector),
        built_in("function", 2, providers.script, function),
        built_in("zap-service", 3, providers.openapi, service),
        built_in("agent", 4, providers.agent, agent),
        built_in("skill", 5, providers.skill, skill),
        built_in("plugin", 6, providers.script, plugin),
        built_in("graphql", 7, providers.graphql, connector),
        built_in("mcp", 1000, providers.mcp, mcp),
    ]
}

fn built_in(
    name: &'static str,
    rank: Rank,
    provider: Provider,
    capabilities: SourceCapabilities,
) -> BuiltIn {
    BuiltIn {
        source: Source {
            name: slug(name),
            rank,
            component: provider.digest,
            built_in: true,
            capabilities,
        },
        component: provider.component,
    }
}
