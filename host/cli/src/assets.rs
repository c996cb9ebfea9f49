//! Hands a host what is built into this binary.

use anyhow::{Context, Result};
use toolbay_runner::{BuiltInProviders, Provider};
use toolbay_sandbox::CompileCommand;
use toolbay_server::{Assets, ConsoleFiles};

pub fn all() -> Result<Assets> {
    Ok(Assets {
        providers: BuiltInProviders {
            agent: provider(&toolbay_assets::AGENT_PROVIDER),
            graphql: provider(&toolbay_assets::GRAPHQL_PROVIDER),
            mcp: provider(&toolbay_assets::MCP_PROVIDER),
            openapi: provider(&toolbay_assets::OPENAPI_PROVIDER),
            redact: provider(&toolbay_assets::REDACT_GUARD),
            script: provider(&toolbay_assets::SCRIPT_PROVIDER),
            script_with_intl: provider(&toolbay_assets::SCRIPT_INTL_PROVIDER),
            skill: provider(&toolbay_assets::SKILL_PROVIDER),
        },
        bundler: toolbay_assets::BUNDLER,
        console: ConsoleFiles {
            page: toolbay_assets::CONSOLE_PAGE,
            script: toolbay_assets::CONSOLE_SCRIPT,
            styles: toolbay_assets::CONSOLE_STYLES,
        },
        example_plugin: toolbay_assets::EXAMPLE_PLUGIN,
        compile_command: CompileCommand::this_binary().context("cannot find this binary")?,
    })
}

fn provider(component: &toolbay_assets::Component) -> Provider {
    Provider {
        component: component.content,
        digest: toolbay_model::Digest::parse(component.sha256).expect("the build wrote a digest"),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_digest_from_the_build_is_the_one_that_the_host_would_work_out() {
        let provider = super::provider(&toolbay_assets::SKILL_PROVIDER);
        assert_eq!(
            provider.digest,
            toolbay_model::Digest::of(provider.component)
        );
    }
}
