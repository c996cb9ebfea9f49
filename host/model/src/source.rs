//! A mounted provider, and what its installs may do.

use serde::{Deserialize, Serialize};

use crate::{Digest, Rank, Slug};

/// A provider, mounted under a name.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Source {
    pub name: Slug,
    pub rank: Rank,
    pub component: Digest,
    pub built_in: bool,
    pub capabilities: SourceCapabilities,
}

/// All that sets one source apart from another, so that nothing branches on a source's name.
/// Stored as JSON. A team's source has the defaults.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SourceCapabilities {
    pub runs: Runs,
    pub naming: Naming,
    /// Its installs are the deployment's own: always shared, and told who is calling.
    pub is_service: bool,
    /// Its installs are lent the language model, and get longer to run.
    pub is_agent: bool,
    /// Its config is text for models to read, so no key may be in it.
    pub config_is_prompt: bool,
    /// Its config is an endpoint's `url` and `headers`. No key may be in them, and a secret can go in the URL's path.
    pub config_is_endpoint: bool,
    /// Its config has `headers`, in which no key may be.
    pub config_has_headers: bool,
    /// The progress that it reports is its upstream's, and gives a call more time.
    pub relays_progress: bool,
    /// Its state holds only sessions with its upstream. Writing one is not a call's effect, and a
    /// session belongs to the secrets that opened it.
    pub state_is_session: bool,
    /// Its config may name a package in place of an endpoint. That package's code then runs in place of the provider.
    pub may_run_package: bool,
    /// A secret goes in a query only where `secretUse` names the parameter.
    pub keeps_secrets_from_queries: bool,
    /// Each of its results is a whole MCP tool result.
    pub answers_in_mcp_form: bool,
    /// It runs its argument as a script, which has the caller's tools and nothing of its own. No stored source does.
    #[serde(skip)]
    pub runs_scripts: bool,
}

impl SourceCapabilities {
    /// Whether the config is somebody's text or code, which is not for members to read.
    pub fn config_is_authored(self) -> bool {
        self.config_is_prompt || self.runs == Runs::CodeInConfig
    }
}

/// Whose code runs when a tool is called.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Runs {
    #[default]
    Provider,
    /// The tenant's, sent apart from the config.
    UploadedCode,
    /// The tenant's, as the config's `source`.
    CodeInConfig,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Naming {
    /// `<install>_<tool>`
    #[default]
    ByInstall,
    /// `<source>_<install>`: an install is one tool.
    BySource,
}
