//! Every setting is a flag, a `TOOLBAY_*` variable and a key in a TOML file, in that order of precedence.

mod identity;
mod money;
mod operations;

use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::builder::RangedU64ValueParser;
use clap::{Args, Command, CommandFactory, Parser};
use ipnet::IpNet;
pub use operations::{LogFormat, StoreSettings};
use toolbay_model::{Limits, MIB};
use toolbay_plane::{Model, RegistrySettings};
use toolbay_sandbox::CompileLimits;

use crate::key_files;

const LIMITS: &str = "Limits";
const PUBLIC_REGISTRY: &str = "https://registry.modelcontextprotocol.io";

#[derive(Parser)]
pub struct Settings {
    #[command(flatten)]
    pub store: StoreSettings,
    /// The address to serve on
    #[arg(
        long,
        env = "TOOLBAY_LISTEN",
        default_value = "127.0.0.1:7700",
        value_name = "IP:PORT"
    )]
    pub listen: SocketAddr,

    /// Where clients and browsers reach this host [default: http:// and the address that it serves on]
    #[arg(long, env = "TOOLBAY_PUBLIC_URL", value_name = "URL")]
    public_url: Option<String>,
    /// The folder for compiled code, which nobody else may be able to write to [default: cache, in the data folder]
    #[arg(long, env = "TOOLBAY_CACHE_DIR", value_name = "DIR")]
    pub cache_dir: Option<PathBuf>,

    /// A SuperAdmin key in org `default` [default: admin.key, in the data folder]
    #[arg(
        long,
        env = "TOOLBAY_ADMIN_KEY",
        hide_env_values = true,
        value_name = "KEY"
    )]
    pub admin_key: Option<String>,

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

    /// Its key
    #[arg(
        long,
        env = "TOOLBAY_MODEL_KEY",
        hide_env_values = true,
        value_name = "KEY"
    )]
    model_key: Option<String>,

    /// The MCP registry that the catalog copies. CLOUD_TOOLS_REGISTRY sets it too
    #[arg(long, env = either("TOOLBAY_REGISTRY", "CLOUD_TOOLS_REGISTRY"), default_value = PUBLIC_REGISTRY, value_name = "URL")]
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
    #[arg(long, env = "TOOLBAY_REFRESH_SECONDS", default_value = "300", value_parser = up_to(1 << 25), value_name = "N")]
    refresh_seconds: usize,

    /// How long a stop waits for calls in flight
    #[arg(long, env = "TOOLBAY_DRAIN_SECONDS", default_value = "35", value_parser = up_to(86_400), value_name = "N")]
    drain_seconds: usize,

    #[command(flatten)]
    pub watch: operations::WatchSettings,
    #[command(flatten)]
    pub identity: identity::IdentitySettings,
    #[command(flatten)]
    pub secrets: identity::SecretSettings,
    #[command(flatten)]
    pub money: money::MoneySettings,
    #[command(flatten)]
    pub limits: LimitSettings,
}

#[derive(Args)]
#[command(next_help_heading = LIMITS)]
pub struct LimitSettings {
    /// A request's body
    #[arg(long, env = "TOOLBAY_MAX_BODY_MB", default_value = "4", value_parser = up_to(1024), value_name = "N")]
    max_body_mb: usize,

    /// A component, an install's config, or an upstream's reply while listing
    #[arg(long, env = "TOOLBAY_MAX_UPLOAD_MB", default_value = "32", value_parser = up_to(512), value_name = "N")]
    max_upload_mb: usize,

    /// A result, or an upstream's reply during a call
    #[arg(long, env = "TOOLBAY_MAX_RESULT_MB", default_value = "16", value_parser = up_to(1024), value_name = "N")]
    max_result_mb: usize,

    /// How deep JSON may nest
    #[arg(long, env = "TOOLBAY_MAX_JSON_DEPTH", default_value = "128", value_parser = up_to(128), value_name = "N")]
    max_json_depth: usize,

    /// A call's wall time
    #[arg(long, env = "TOOLBAY_CALL_TIMEOUT_MS", default_value = "30000", value_parser = up_to(86_400_000), value_name = "N")]
    call_timeout_ms: usize,

    /// The wall time of a call to an agent, and of the model's answer in a build
    #[arg(long, env = "TOOLBAY_AGENT_TIMEOUT_MS", default_value = "300000", value_parser = up_to(86_400_000), value_name = "N")]
    agent_timeout_ms: usize,

    /// A call's memory, summed over its memories and tables
    #[arg(long, env = "TOOLBAY_CALL_MEMORY_MB", default_value = "128", value_parser = up_to(4096), value_name = "N")]
    call_memory_mb: usize,

    /// A listing's wall time
    #[arg(long, env = "TOOLBAY_LISTING_TIMEOUT_MS", default_value = "30000", value_parser = up_to(86_400_000), value_name = "N")]
    listing_timeout_ms: usize,

    /// A listing's memory
    #[arg(long, env = "TOOLBAY_LISTING_MEMORY_MB", default_value = "512", value_parser = up_to(4096), value_name = "N")]
    listing_memory_mb: usize,

    /// The wall time to compile a component
    #[arg(long, env = "TOOLBAY_COMPILE_TIMEOUT_MS", default_value = "120000", value_parser = up_to(86_400_000), value_name = "N")]
    compile_timeout_ms: usize,

    /// The memory to compile a component
    #[arg(long, env = "TOOLBAY_COMPILE_MEMORY_MB", default_value = "4096", value_parser = up_to(1 << 20), value_name = "N")]
    compile_memory_mb: usize,

    /// Tools in one install
    #[arg(long, env = "TOOLBAY_MAX_TOOLS", default_value = "10000", value_parser = up_to(1 << 20), value_name = "N")]
    max_tools: usize,

    /// How deep calls may nest
    #[arg(long, env = "TOOLBAY_MAX_NESTED_DEPTH", default_value = "4", value_parser = up_to(16), value_name = "N")]
    max_nested_depth: usize,

    /// The nested calls that one call may lead to
    #[arg(long, env = "TOOLBAY_MAX_NESTED_CALLS", default_value = "32", value_parser = up_to(1 << 20), value_name = "N")]
    max_nested_calls: usize,

    /// Calls in flight in this host
    #[arg(long, env = "TOOLBAY_MAX_CALLS", default_value = "512", value_parser = up_to(1 << 16), value_name = "N")]
    max_calls: usize,

    /// Calls in flight for one org; less than --max-calls
    #[arg(long, env = "TOOLBAY_MAX_CALLS_PER_ORG", default_value = "128", value_parser = up_to(1 << 16), value_name = "N")]
    max_calls_per_org: usize,

    /// MCP clients listening for changes to the list; an org may have a quarter of them
    #[arg(long, env = "TOOLBAY_MAX_LISTENERS", default_value = "8192", value_parser = up_to(1 << 20), value_name = "N")]
    max_listeners: usize,

    /// How long a call waits for a slot before it gets 429
    #[arg(long, env = "TOOLBAY_QUEUE_WAIT_MS", default_value = "2000", value_parser = up_to(86_400_000), value_name = "N")]
    queue_wait_ms: usize,
    /// How long a client has to send a body, or to take more of a reply
    #[arg(long, env = "TOOLBAY_CLIENT_TIMEOUT_MS", default_value = "60000", value_parser = up_to(86_400_000), value_name = "N")]
    client_timeout_ms: usize,
    /// Clients' open connections. More wait to be accepted
    #[arg(long, env = "TOOLBAY_MAX_CONNECTIONS", default_value = "16384", value_parser = up_to(1 << 24), value_name = "N")]
    pub max_connections: usize,
}

/// Our name for a variable, unless only the name from Hanzo's tool plane is set.
fn either(ours: &'static str, inherited: &'static str) -> &'static str {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    if is_set(inherited) && !is_set(ours) {
        inherited
    } else {
        ours
    }
}

/// An empty setting is an absent one.
fn given(setting: &Option<String>) -> Option<&str> {
    setting
        .as_deref()
        .map(str::trim)
        .filter(|text| !text.is_empty())
}

fn up_to(most: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=most)
}

fn milliseconds(count: usize) -> Duration {
    Duration::from_millis(count as u64)
}

impl Settings {
    pub fn limits(&self) -> Result<Limits> {
        let limits = &self.limits;
        ensure!(
            limits.max_calls_per_org < limits.max_calls,
            "--max-calls-per-org ({}) must be less than --max-calls ({}), or one org could take every slot",
            limits.max_calls_per_org,
            limits.max_calls,
        );
        Ok(Limits {
            body_bytes: limits.max_body_mb * MIB,
            upload_bytes: limits.max_upload_mb * MIB,
            result_bytes: limits.max_result_mb * MIB,
            json_depth: limits.max_json_depth,
            call_timeout: milliseconds(limits.call_timeout_ms),
            agent_timeout: milliseconds(limits.agent_timeout_ms),
            call_memory_bytes: limits.call_memory_mb * MIB,
            listing_timeout: milliseconds(limits.listing_timeout_ms),
            listing_memory_bytes: limits.listing_memory_mb * MIB,
            tools_per_install: limits.max_tools,
            nested_depth: limits.max_nested_depth,
            nested_calls: limits.max_nested_calls,
            calls: limits.max_calls,
            calls_per_org: limits.max_calls_per_org,
            listeners: limits.max_listeners,
            queue_wait: milliseconds(limits.queue_wait_ms),
            client_timeout: milliseconds(limits.client_timeout_ms),
        })
    }

    pub fn model(&self) -> Result<Option<Model>> {
        let Some(url) = given(&self.model_url) else {
            return Ok(None);
        };
        let (name, key) = (
            self.model_name.clone().filter(|name| !name.is_empty()),
            key_files::given(self.model_key.as_deref()),
        );
        Model::new(url, name, key)
            .map(Some)
            .context("TOOLBAY_MODEL_URL is not usable")
    }

    /// With no `/` at its end.
    pub fn public_url(&self, listener: SocketAddr) -> Result<String> {
        let Some(text) = given(&self.public_url) else {
            return Ok(format!("http://{listener}"));
        };
        let url = toolbay_model::parse_url(text).context("TOOLBAY_PUBLIC_URL is not usable")?;
        ensure!(
            url.query().or(url.fragment()).is_none(),
            "TOOLBAY_PUBLIC_URL cannot have a query or a fragment"
        );
        Ok(url.as_str().trim_end_matches('/').to_owned())
    }

    pub fn registry(&self) -> Result<RegistrySettings> {
        let interval = (self.catalog_sync_seconds > 0)
            .then(|| Duration::from_secs(self.catalog_sync_seconds.into()));
        RegistrySettings::new(&self.registry, interval).context("the registry's URL is not usable")
    }

    pub fn compile_limits(&self) -> CompileLimits {
        CompileLimits {
            timeout: milliseconds(self.limits.compile_timeout_ms),
            memory_bytes: self.limits.compile_memory_mb * MIB,
        }
    }

    pub fn refresh_interval(&self) -> Duration {
        Duration::from_secs(self.refresh_seconds as u64)
    }

    pub fn drain_timeout(&self) -> Duration {
        Duration::from_secs(self.drain_seconds as u64)
    }

    pub fn allowed_hosts(&self) -> Result<Vec<url::Host>> {
        let parse = |name: &str| {
            let parsed = url::Host::parse(name).ok().filter(|_| !name.contains('*'));
            parsed.with_context(|| {
                format!(
                    "{name:?} in TOOLBAY_ALLOWED_HOSTS is not a bare name such as tools.example.com"
                )
            })
        };
        let public = given(&self.public_url)
            .and_then(|url| Some(url::Url::parse(url).ok()?.host()?.to_owned()));
        comma_separated(self.allowed_hosts.as_deref())
            .map(parse)
            .chain(public.map(Ok))
            .collect()
    }

    pub fn egress_allow(&self) -> Result<Vec<IpNet>> {
        ranges(self.egress_allow.as_deref(), "TOOLBAY_EGRESS_ALLOW")
    }
}

fn ranges(list: Option<&str>, setting: &str) -> Result<Vec<IpNet>> {
    let parse = |range: &str| {
        let parsed = range
            .parse()
            .or_else(|_| range.parse::<IpAddr>().map(IpNet::from));
        parsed.ok().with_context(|| {
            format!("{range:?} in {setting} is not a range such as 10.0.0.0/8, or an address")
        })
    };
    comma_separated(list).map(parse).collect()
}

fn comma_separated(list: Option<&str>) -> impl Iterator<Item = &str> {
    list.unwrap_or_default()
        .split(',')
        .map(str::trim)
        .filter(|item| !item.is_empty())
}

/// `command` takes those of the file's settings that it has.
pub fn with_file_defaults(mut command: Command, file: &Path) -> Result<Command> {
    let text = std::fs::read_to_string(file)
        .with_context(|| format!("cannot read the settings file {}", file.display()))?;
    // The parser's own report would quote the line, which may hold a key.
    let table: toml::Table = text.parse().or_else(|error: toml::de::Error| {
        let line = error.span().map_or(1, |span| {
            text.bytes()
                .take(span.start)
                .filter(|byte| *byte == b'\n')
                .count()
                + 1
        });
        bail!(
            "{} is not valid TOML at line {line}: {}",
            file.display(),
            error.message()
        )
    })?;
    let (mut seen, serve) = (Vec::new(), Settings::command());
    for (key, value) in table {
        let id = key.to_ascii_lowercase().replace('-', "_");
        let is_setting = id != "config"
            && serve
                .get_arguments()
                .any(|argument| *argument.get_id() == id);
        ensure!(
            is_setting,
            "{} has the unknown setting {key:?}: `toolbay serve --help` lists them",
            file.display()
        );
        ensure!(
            !seen.contains(&id),
            "{} has the setting {key:?} twice, in different spellings",
            file.display()
        );
        let value = as_argument(&value).with_context(|| {
            format!(
                "{key:?} in {} must be text, a number or a list",
                file.display()
            )
        })?;
        command = command.mut_args(|argument| {
            if *argument.get_id() == id {
                argument.default_value(value.clone())
            } else {
                argument
            }
        });
        seen.push(id);
    }
    Ok(command)
}

fn as_argument(value: &toml::Value) -> Option<String> {
    match value {
        toml::Value::String(text) => Some(text.clone()),
        toml::Value::Integer(number) => Some(number.to_string()),
        toml::Value::Boolean(flag) => Some(flag.to_string()),
        toml::Value::Array(items) => Some(
            items
                .iter()
                .map(as_argument)
                .collect::<Option<Vec<_>>>()?
                .join(","),
        ),
        _ => None,
    }
}
