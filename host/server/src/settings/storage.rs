//! How much orgs may store.

use std::path::Path;

use anyhow::{Context, Result};
use clap::Args;
use toolbay_model::MIB;
use toolbay_model::quota::{Quota, Quotas};
use toolbay_store::Disk;

use super::values::{comma_separated, given};

#[derive(Args)]
#[command(next_help_heading = "Storage")]
pub struct StorageSettings {
    /// Every org's quotas, in place of the built-in ones, such as installs=500,stateBytes=1GiB
    #[arg(long, env = "TOOLBAY_DEFAULT_QUOTAS", value_name = "LIST")]
    default_quotas: Option<String>,
    /// The free space under which nothing more is stored, but for records [default: 512, or a quarter of a small disk]
    #[arg(long, env = "TOOLBAY_DISK_RESERVE_MB", value_name = "N")]
    disk_reserve_mb: Option<u32>,
}

impl StorageSettings {
    pub fn default_quotas(&self) -> Result<Quotas> {
        let mut quotas = Quotas::new();
        for setting in comma_separated(given(&self.default_quotas)) {
            let (quota, limit) =
                Quota::parse_setting(&setting).context("--default-quotas is not usable")?;
            quotas.extend(limit.map(|limit| (quota, limit)));
        }
        Ok(quotas)
    }

    pub fn disk_of(&self, folder: &Path) -> Option<Disk> {
        Disk::of(
            folder,
            self.disk_reserve_mb
                .map(|megabytes| megabytes as usize * MIB),
        )
    }
}
