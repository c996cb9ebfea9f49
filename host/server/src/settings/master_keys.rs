//! The keys that secrets are sealed with.

use anyhow::{Context, Result};
use clap::Args;
use toolbay_auth::MasterKey;

use super::values::given_secret;

#[derive(Args)]
pub struct MasterKeySettings {
    /// Base64 of the 32 bytes that secrets are sealed with [default: master.key, in the data folder]
    #[arg(
        long,
        env = "TOOLBAY_MASTER_KEY",
        hide_env_values = true,
        value_name = "KEY"
    )]
    master_key: Option<String>,
    /// The key that it replaces. What is under this one is sealed afresh at the start
    #[arg(
        long,
        env = "TOOLBAY_PREVIOUS_MASTER_KEY",
        hide_env_values = true,
        value_name = "KEY"
    )]
    previous_master_key: Option<String>,
    /// Start although the master key is lost, and destroy the secrets that were under it
    #[arg(long, env = "TOOLBAY_DISCARD_UNREADABLE_SECRETS")]
    pub discard_unreadable_secrets: bool,
}

impl MasterKeySettings {
    pub fn given(&self) -> Result<Option<MasterKey>> {
        parse(&self.master_key).context("TOOLBAY_MASTER_KEY is not usable")
    }

    pub fn previous(&self) -> Result<Option<MasterKey>> {
        parse(&self.previous_master_key).context("TOOLBAY_PREVIOUS_MASTER_KEY is not usable")
    }
}

fn parse(setting: &Option<String>) -> Result<Option<MasterKey>> {
    Ok(given_secret(setting)
        .as_ref()
        .map(MasterKey::parse)
        .transpose()?)
}
