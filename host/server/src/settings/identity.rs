//! Callers who have no API key, and where secrets are kept.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::Args;
use ipnet::IpNet;
use toolbay_model::{OrgId, parse_url};
use toolbay_plane::{KmsSettings, MasterKey, OidcSettings, Vault, VaultToken};

use super::{comma_separated, given, ranges};
use crate::key_files;

#[derive(Args)]
#[command(next_help_heading = "Sign-in")]
pub struct IdentitySettings {
    /// Accept the JWTs of this OpenID Connect issuer
    #[arg(long, env = "TOOLBAY_OIDC_ISSUER", value_name = "URL")]
    oidc_issuer: Option<String>,
    /// Comma-separated audiences, of which a token must have one [default: the public URL, and that of the MCP endpoint]
    #[arg(long, env = "TOOLBAY_OIDC_AUDIENCE", value_name = "NAMES")]
    oidc_audience: Option<String>,
    /// The claim that names the user. Each claim is a name, or a JSON pointer such as /realm_access/roles
    #[arg(
        long,
        env = "TOOLBAY_OIDC_USER_CLAIM",
        default_value = "sub",
        value_name = "CLAIM"
    )]
    oidc_user_claim: String,
    /// The claim that names the org
    #[arg(
        long,
        env = "TOOLBAY_OIDC_ORG_CLAIM",
        default_value = "org",
        value_name = "CLAIM"
    )]
    oidc_org_claim: String,
    /// The org of a token that lacks that claim [default: such a token is refused]
    #[arg(long, env = "TOOLBAY_OIDC_DEFAULT_ORG", value_name = "ORG")]
    oidc_default_org: Option<String>,
    /// The claim that holds a role, or a list of them
    #[arg(
        long,
        env = "TOOLBAY_OIDC_ROLE_CLAIM",
        default_value = "roles",
        value_name = "CLAIM"
    )]
    oidc_role_claim: String,
    /// Comma-separated roles that make an admin
    #[arg(
        long,
        env = "TOOLBAY_OIDC_ADMIN_ROLES",
        default_value = "admin",
        value_name = "ROLES"
    )]
    oidc_admin_roles: String,
    /// Comma-separated roles that make a SuperAdmin
    #[arg(long, env = "TOOLBAY_OIDC_SUPERADMIN_ROLES", value_name = "ROLES")]
    oidc_superadmin_roles: Option<String>,
    /// Comma-separated scopes that MCP clients are told to ask the issuer for
    #[arg(long, env = "TOOLBAY_OIDC_SCOPES", value_name = "SCOPES")]
    oidc_scopes: Option<String>,
    /// Comma-separated ranges whose X-User-Id and X-Org-Id headers are believed
    #[arg(long, env = "TOOLBAY_TRUSTED_GATEWAY", value_name = "CIDRS")]
    trusted_gateway: Option<String>,
    /// Where a copy of /v1/tools/oauth/client.json is published, when upstreams cannot reach this host
    #[arg(long, env = "TOOLBAY_OAUTH_CLIENT_ID_URL", value_name = "URL")]
    oauth_client_id_url: Option<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Secrets")]
pub struct SecretSettings {
    /// Base64 of the 32 bytes that secrets are sealed with [default: master.key, in the data folder]
    #[arg(
        long,
        env = "TOOLBAY_MASTER_KEY",
        hide_env_values = true,
        value_name = "KEY"
    )]
    pub master_key: Option<String>,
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
    discard_unreadable_secrets: bool,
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
    #[arg(long, env = "TOOLBAY_VAULT_TOKEN_FILE", value_name = "FILE")]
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

fn words(list: Option<&str>) -> Vec<String> {
    comma_separated(list).map(str::to_owned).collect()
}

impl IdentitySettings {
    pub fn issuer(&self) -> Option<String> {
        given(&self.oidc_issuer).map(str::to_owned)
    }

    pub fn scopes(&self) -> Vec<String> {
        words(self.oidc_scopes.as_deref())
    }

    pub fn oidc(&self, public_url: &str) -> Result<Option<OidcSettings>> {
        let Some(issuer) = self.issuer() else {
            return Ok(None);
        };
        parse_url(&issuer).context("TOOLBAY_OIDC_ISSUER is not usable")?;
        let own = || {
            ["/v1/mcp", "/mcp", ""]
                .map(|path| format!("{public_url}{path}"))
                .into()
        };
        Ok(Some(OidcSettings {
            issuer,
            audiences: given(&self.oidc_audience).map_or_else(own, |list| words(Some(list))),
            user_claim: self.oidc_user_claim.clone(),
            org_claim: self.oidc_org_claim.clone(),
            role_claim: self.oidc_role_claim.clone(),
            default_org: given(&self.oidc_default_org)
                .map(OrgId::parse)
                .transpose()
                .context("TOOLBAY_OIDC_DEFAULT_ORG is not usable")?,
            admin_roles: words(Some(&self.oidc_admin_roles)),
            superadmin_roles: words(self.oidc_superadmin_roles.as_deref()),
        }))
    }

    pub fn trusted_gateways(&self) -> Result<Vec<IpNet>> {
        ranges(self.trusted_gateway.as_deref(), "TOOLBAY_TRUSTED_GATEWAY")
    }

    pub fn client_id_url(&self) -> Result<Option<String>> {
        match given(&self.oauth_client_id_url) {
            Some(url) if !url.starts_with("https://") => {
                bail!("TOOLBAY_OAUTH_CLIENT_ID_URL must start with https://")
            }
            url => Ok(url.map(str::to_owned)),
        }
    }
}

impl SecretSettings {
    pub fn kms(&self, master_key: MasterKey) -> Result<KmsSettings> {
        let previous = key_files::given(self.previous_master_key.as_deref());
        let previous_key = previous
            .as_ref()
            .map(MasterKey::parse)
            .transpose()
            .context("TOOLBAY_PREVIOUS_MASTER_KEY is not usable")?;
        Ok(KmsSettings {
            master_key,
            previous_key,
            vault: self.vault()?,
            accepts_loss: self.discard_unreadable_secrets,
        })
    }

    fn vault(&self) -> Result<Option<Vault>> {
        let Some(url) = given(&self.vault_url) else {
            return Ok(None);
        };
        let token = match (
            key_files::given(self.vault_token.as_deref()),
            self.vault_token_file.clone(),
        ) {
            (Some(token), None) => VaultToken::Given(token),
            (None, Some(file)) => VaultToken::File(file),
            _ => bail!(
                "TOOLBAY_VAULT_URL needs exactly one of TOOLBAY_VAULT_TOKEN and TOOLBAY_VAULT_TOKEN_FILE"
            ),
        };
        let namespace = given(&self.vault_namespace).map(str::to_owned);
        let vault = Vault {
            url: url.to_owned(),
            token,
            namespace,
            mount: self.vault_mount.clone(),
            prefix: self.vault_prefix.clone(),
        };
        vault
            .checked()
            .map(Some)
            .context("TOOLBAY_VAULT_URL is not usable")
    }
}
