//! Where secrets are kept.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use toolbay_auth::{Vault, VaultToken};

use super::MasterKeySettings;
use super::values::{given, given_secret, path};

#[derive(Args)]
#[command(next_help_heading = "Secrets")]
pub struct SecretSettings {
    #[command(flatten)]
    pub keys: MasterKeySettings,
    /// Keep secrets in this Vault or OpenBao
    #[arg(long, env = "TOOLBAY_VAULT_URL", value_name = "URL")]
    vault_url: Option<String>,
    /// Its token
    #[arg(
        long,
        env = "TOOLBAY_VAULT_TOKEN",
        hide_env_values = true,
        value_name = "KEY"
    )]
    vault_token: Option<String>,
    /// A file that holds its token, and that an agent keeps fresh
    #[arg(long, env = "TOOLBAY_VAULT_TOKEN_FILE", value_parser = path, value_name = "FILE")]
    vault_token_file: Option<PathBuf>,
    /// Its namespace
    #[arg(long, env = "TOOLBAY_VAULT_NAMESPACE", value_name = "NAME")]
    vault_namespace: Option<String>,
    /// Where its key-value engine, of version 2, is mounted
    #[arg(
        long,
        env = "TOOLBAY_VAULT_MOUNT",
        default_value = "secret",
        value_name = "PATH"
    )]
    vault_mount: String,
    /// The folder in that engine
    #[arg(
        long,
        env = "TOOLBAY_VAULT_PREFIX",
        default_value = "toolbay",
        value_name = "PATH"
    )]
    vault_prefix: String,
}

impl SecretSettings {
    pub fn forget_vault(&mut self) {
        self.vault_url = None;
        self.vault_token = None;
        self.vault_token_file = None;
    }

    pub fn vault(&self) -> Result<Option<Vault>> {
        let Some(url) = given(&self.vault_url) else {
            ensure!(
                given(&self.vault_token).is_none() && self.vault_token_file.is_none(),
                "a Vault token is set without TOOLBAY_VAULT_URL, so the secrets would not go to Vault"
            );
            return Ok(None);
        };
        let token = match (given_secret(&self.vault_token), &self.vault_token_file) {
            (Some(token), None) => VaultToken::Given(token),
            (None, Some(file)) => VaultToken::File(file.clone()),
            _ => bail!(
                "TOOLBAY_VAULT_URL needs exactly one of TOOLBAY_VAULT_TOKEN and TOOLBAY_VAULT_TOKEN_FILE"
            ),
        };
        let vault = Vault {
            url: url.to_owned(),
            token,
            namespace: given(&self.vault_namespace).map(str::to_owned),
            mount: self.vault_mount.clone(),
            prefix: self.vault_prefix.clone(),
        };
        Ok(Some(
            vault.checked().context("TOOLBAY_VAULT_URL is not usable")?,
        ))
    }
}
