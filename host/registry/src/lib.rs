//! Which tools exist: sources, installs and their listings, prices, and the views of installs as servers, skills
//! and plugins.
//!
//! Depends on `toolbay-runner`, as nothing is stored until it has run here, and on `toolbay-ledger`.

mod built_in;
mod bundler;
mod credentials;
mod drafts;
mod endpoint_keys;
mod installs;
mod key_scan;
mod key_sealing;
mod listing;
mod llm;
mod packages;
mod plugins;
mod prepared;
mod prices;
mod private_origins;
mod refresh;
mod script_runner;
mod servers;
mod services;
mod sessions;
mod skills;
mod sources;
mod tenant_code;
mod upgrades;

pub use bundler::{BundleJob, Bundled, Bundler};
pub use credentials::{InstallCredentials, SignedIn};
pub use drafts::Drafts;
pub use endpoint_keys::{take_out_keys, url_holds_key};
pub use installs::no_such_install;
pub use installs::{
    InstallPatch, InstallReport, InstallRequest, Installs, KeptVersion, ResolvedVersions,
    RollbackRequest, StagedVersion, StoredEntry,
};
pub use packages::{
    Inspection, LoginRequest, Offered, OperatorTrust, PackageAccess, Packages, StagedLogin,
    TrustReport, check_login_count,
};
pub use plugins::{BuildRequest, Built, Mounted, Plugin, PluginCode, PluginSettings, Plugins};
pub use prepared::PreparedInstalls;
pub use prices::Prices;
pub use private_origins::{PrivateOrigins, check_private_origin_count};
pub use refresh::Listings;
pub use script_runner::script_runner;
pub use servers::{Server, ServerRequest, Servers};
pub use services::{RegistryDependencies, RegistryServices, RegistrySettings};
pub use skills::{
    ARCHIVE_FILE, FileOutline, MAIN_FILE, PublishedSkill, SKILL_SOURCE, Skill, SkillOutline,
    SkillRequest, Skills,
};
pub use sources::{SourceReport, Sources};
pub use upgrades::{
    InstallChanges, Outdated, PluginUpgrade, Rollout, RolloutOptions, Target, Upgraded, Upgrades,
};

// The tests link to it only if it is named.
#[cfg(test)]
use toolbay_prelinked as _;
