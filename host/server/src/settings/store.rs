//! Where the stores are.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use toolbay_store::StoreLocation;

use super::network::authorities_in;
use super::values::{given_secret, path};

#[derive(Args)]
pub struct StoreSettings {
    /// A TOML file of settings, each under its flag's name
    #[arg(long, env = "TOOLBAY_CONFIG", value_parser = path, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The folder for the stores and the key files
    #[arg(long, env = "TOOLBAY_DATA", default_value = "data", value_parser = path, value_name = "DIR")]
    pub data: PathBuf,
    /// PostgreSQL in place of SQLite, for any number of replicas
    #[arg(
        long,
        env = "TOOLBAY_DATABASE_URL",
        hide_env_values = true,
        value_name = "URL"
    )]
    database_url: Option<String>,
    /// The most connections that this host opens to it
    #[arg(
        long,
        env = "TOOLBAY_DATABASE_CONNECTIONS",
        default_value = "16",
        value_parser = clap::value_parser!(u16).range(8..),
        value_name = "N"
    )]
    database_connections: u16,
    /// A PEM file of authorities that every outbound connection trusts, beside the system's
    #[arg(long, env = "TOOLBAY_CA_FILE", value_parser = path, value_name = "FILE")]
    pub ca_file: Option<PathBuf>,
}

impl StoreSettings {
    pub fn location(&self) -> Result<StoreLocation> {
        Ok(match given_secret(&self.database_url) {
            Some(url) => StoreLocation::Postgres {
                url,
                authorities: authorities_in(self.ca_file.as_deref())?,
                connections: self.database_connections.into(),
            },
            None => StoreLocation::Folder(self.data.clone()),
        })
    }

    pub(super) fn use_only(&mut self, folder: &Path) {
        folder.clone_into(&mut self.data);
        self.database_url = None;
    }

    pub fn make_folder(&self) -> Result<()> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.data)
            .with_context(|| format!("cannot make the data folder {}", self.data.display()))
    }
}
