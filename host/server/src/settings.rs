//! Every setting is a flag, a `TOOLBAY_*` variable and a key in a TOML file, in that order of precedence.

mod file;
mod identity;
mod limits;
mod machine;
mod master_keys;
mod money;
mod network;
mod npm;
mod search;
mod secrets;
mod signing;
mod storage;
mod store;
mod telemetry;
mod values;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use ipnet::IpNet;
use toolbay_auth::Llm;
use toolbay_catalog::CatalogSettings;
use toolbay_model::{Secret, parse_url};
use url::{Host, Url};

pub use self::file::with_file_defaults;
use self::identity::IdentitySettings;
use self::limits::LimitSettings;
pub use self::master_keys::MasterKeySettings;
use self::money::MoneySettings;
use self::network::NetworkSettings;
pub use self::network::authorities_in;
pub use self::npm::NpmSettings;
use self::secrets::SecretSettings;
pub use self::signing::SigningSettings;
use self::storage::StorageSettings;
pub use self::store::StoreSettings;
use self::telemetry::TelemetrySettings;
use self::values::{address_ranges, comma_separated, either, given, given_secret, path, up_to};

const PUBLIC_REGISTRY: &str = "https://registry.modelcontextprotocol.io";

#[derive(Parser)]
pub struct Settings {
    #[command(flatten)]
    pub store: StoreSettings,
    /// Start although a store's file is missing or of another time, and go on without what it held
    #[arg(long, env = "TOOLBAY_ACCEPT_MISMATCHED_STORES")]
    pub accept_mismatched_stores: bool,
    /// The address to serve on
    #[arg(
        long,
        env = "TOOLBAY_LISTEN",
        default_value = "127.0.0.1:7700",
        value_name = "IP:PORT"
    )]
    pub listen: SocketAddr,

    /// Where clients and browsers reach this host [default: the address that it serves on]
    #[arg(long, env = "TOOLBAY_PUBLIC_URL", value_name = "URL")]
    public_url: Option<String>,
    /// The folder for compiled code, which nobody else may be able to write to [default: cache, in the data folder]
    #[arg(long, env = "TOOLBAY_CACHE_DIR", value_parser = path, value_name = "DIR")]
    pub cache_dir: Option<PathBuf>,

    /// A SuperAdmin key in org `default` [default: admin.key, in the data folder]
    #[arg(
        long,
        env = "TOOLBAY_ADMIN_KEY",
        hide_env_values = true,
        value_name = "KEY"
    )]
    admin_key: Option<String>,

    /// Comma-separated ranges that every org's installs may reach although they are not public
    #[arg(long, env = "TOOLBAY_EGRESS_ALLOW", value_name = "CIDRS")]
    egress_allow: Option<String>,

    /// Comma-separated names under which the MCP endpoint is reached, or from which a web page may reach it
    #[arg(long, env = "TOOLBAY_ALLOWED_HOSTS", value_name = "NAMES")]
    allowed_hosts: Option<String>,

    /// An OpenAI-compatible endpoint, ending in /v1, for hosted agents and builds from a spec
    #[arg(long, env = "TOOLBAY_MODEL_URL", value_name = "URL")]
    model_url: Option<String>,

    /// The model to ask for there
    #[arg(long, env = "TOOLBAY_MODEL_NAME", value_name = "NAME")]
    model_name: Option<String>,

    /// Comma-separated other models that an agent's config may name [default: any]
    #[arg(long, env = "TOOLBAY_MODEL_NAMES", value_name = "NAMES")]
    model_names: Option<String>,

    /// The key for --model-url
    #[arg(
        long,
        env = "TOOLBAY_MODEL_KEY",
        hide_env_values = true,
        value_name = "KEY"
    )]
    model_key: Option<String>,

    /// The MCP registry that the catalog copies. CLOUD_TOOLS_REGISTRY sets it too
    #[arg(
        long,
        env = either("TOOLBAY_REGISTRY", "CLOUD_TOOLS_REGISTRY"),
        default_value = PUBLIC_REGISTRY,
        value_name = "URL"
    )]
    registry: String,

    /// How often the catalog fetches what has changed in the registry; 0 is never
    #[arg(
        long,
        env = "TOOLBAY_CATALOG_SYNC_SECONDS",
        default_value = "0",
        value_name = "N"
    )]
    catalog_sync_seconds: u32,

    /// On an empty data folder, build and activate an example plugin
    #[arg(long, env = "TOOLBAY_EXAMPLE")]
    pub example: bool,

    /// How often a healthy upstream is listed again
    #[arg(
        long,
        env = "TOOLBAY_REFRESH_SECONDS",
        default_value = "300",
        value_parser = up_to(1 << 25),
        value_name = "N"
    )]
    refresh_seconds: usize,

    /// How long a stop waits for calls in flight
    #[arg(
        long,
        env = "TOOLBAY_DRAIN_SECONDS",
        default_value = "35",
        value_parser = up_to(86_400),
        value_name = "N"
    )]
    drain_seconds: usize,

    #[command(flatten)]
    pub network: NetworkSettings,
    #[command(flatten)]
    pub telemetry: TelemetrySettings,
    #[command(flatten)]
    pub identity: IdentitySettings,
    #[command(flatten)]
    pub secrets: SecretSettings,
    #[command(flatten)]
    pub signing: SigningSettings,
    #[command(flatten)]
    pub search: search::SearchSettings,

    #[command(flatten)]
    pub npm: NpmSettings,
    #[command(flatten)]
    pub money: MoneySettings,
    #[command(flatten)]
    pub limits: LimitSettings,
    #[command(flatten)]
    pub storage: StorageSettings,
}

impl Settings {
    /// With no `/` at its end.
    pub fn public_url(&self, listener: SocketAddr) -> Result<String> {
        match self.given_public_url()? {
            Some(url) => Ok(url.as_str().trim_end_matches('/').to_owned()),
            None => Ok(format!("{}://{listener}", self.network.scheme())),
        }
    }

    fn given_public_url(&self) -> Result<Option<Url>> {
        let Some(text) = given(&self.public_url) else {
            return Ok(None);
        };
        let url = parse_url(text).context("TOOLBAY_PUBLIC_URL is not usable")?;
        ensure!(
            url.query().is_none() && url.fragment().is_none(),
            "TOOLBAY_PUBLIC_URL cannot have a query or a fragment"
        );
        Ok(Some(url))
    }

    pub fn cache_folder(&self) -> PathBuf {
        match &self.cache_dir {
            Some(folder) => folder.clone(),
            None => self.store.data.join("cache"),
        }
    }

    pub fn admin_key(&self) -> Option<Secret> {
        given_secret(&self.admin_key)
    }

    pub fn egress_allow(&self) -> Result<Vec<IpNet>> {
        address_ranges(&self.egress_allow, "TOOLBAY_EGRESS_ALLOW")
    }

    /// The public URL's host is among them.
    pub fn allowed_hosts(&self) -> Result<Vec<Host>> {
        let mut hosts = Vec::new();
        for name in comma_separated(self.allowed_hosts.as_deref()) {
            match Host::parse(&name) {
                Ok(host) if !name.contains('*') => hosts.push(host),
                _ => bail!(
                    "{name:?} in TOOLBAY_ALLOWED_HOSTS is not a bare name such as tools.example.com"
                ),
            }
        }
        if let Some(url) = self.given_public_url()? {
            hosts.extend(url.host().map(|host| host.to_owned()));
        }
        Ok(hosts)
    }

    pub fn llm(&self) -> Result<Option<Llm>> {
        let Some(url) = given(&self.model_url) else {
            let others = [&self.model_name, &self.model_names, &self.model_key];
            ensure!(
                others.into_iter().all(|setting| given(setting).is_none()),
                "a model's name and key need TOOLBAY_MODEL_URL too"
            );
            return Ok(None);
        };
        let name = given(&self.model_name).map(str::to_owned);
        let others = given(&self.model_names).map(|names| values::comma_separated(Some(names)));
        let llm = Llm::new(url, name, others, given_secret(&self.model_key))
            .context("TOOLBAY_MODEL_URL is not usable")?;
        Ok(Some(llm))
    }

    pub fn catalog(&self) -> Result<CatalogSettings> {
        let interval = match self.catalog_sync_seconds {
            0 => None,
            seconds => Some(Duration::from_secs(seconds.into())),
        };
        CatalogSettings::new(&self.registry, interval).context("the registry's URL is not usable")
    }

    /// For a host that is thrown away, and so must not touch the database or the Vault that the environment names.
    pub fn keep_everything_in(&mut self, folder: &Path) {
        self.store.use_only(folder);
        self.secrets.forget_vault();
    }

    pub fn refresh_interval(&self) -> Duration {
        Duration::from_secs(self.refresh_seconds as u64)
    }

    pub fn drain_timeout(&self) -> Duration {
        Duration::from_secs(self.drain_seconds as u64)
    }
}
