//! `toolbay serve`: start, answer, and drain.

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use toolbay_egress::AddressPolicy;
use toolbay_model::Digest;
use toolbay_plane::{MasterKey, NewKey, Plane, PlaneSettings, PublicFace};
use tracing_subscriber::EnvFilter;

use crate::routes::App;
use crate::settings::{LogFormat, Settings};
use crate::{connections, example, key_files, mcp};

pub async fn serve(settings: Settings) -> Result<()> {
    start_logging(&settings.watch.log, settings.watch.log_format)?;
    // With a handler, a write past the limit on a file's size fails as on a full disk, and does not end the process.
    drop(signal(SignalKind::from_raw(Signal::XFSZ.as_raw()))?);
    raise_descriptor_limit();
    let stopping = stop_on_signal()?;
    let listener = connections::listen(settings.listen, settings.limits()?.client_timeout)
        .with_context(|| format!("cannot listen on {}", settings.listen))?;
    let address = listener.local_addr()?;
    let mcp = mcp::Endpoint::new(settings.allowed_hosts()?, address);
    let gateways = settings.identity.trusted_gateways()?;
    let (issuer, scopes) = (settings.identity.issuer(), settings.identity.scopes());
    let is_first_start =
        !settings.store.data.exists() || settings.store.data.read_dir()?.next().is_none();
    let plane = open_plane(&settings, address).await?;
    if settings.example && is_first_start {
        example::install(&plane).await;
    }
    welcome(&settings, address, example::is_callable(&plane).await);

    let metrics_key =
        key_files::given(settings.watch.metrics_key.as_deref()).map(|key| Digest::of(key.expose()));
    let app = Arc::new(App {
        plane: Arc::clone(&plane),
        stopping,
        mcp,
        issuer,
        scopes,
        metrics_key,
        logs_request_ids: settings.watch.log_format == LogFormat::Json,
    });
    let connections = connections::accept_until_stopping(
        &app,
        listener,
        &gateways,
        settings.limits.max_connections,
    )
    .await;

    tracing::info!("stopping, once the calls in flight have finished");
    let drain = async {
        connections.shutdown().await;
        plane.drain().await;
    };
    if tokio::time::timeout(settings.drain_timeout(), drain)
        .await
        .is_err()
    {
        tracing::warn!("some calls did not finish in time; their outcome will be `unknown`");
    }
    Ok(())
}

fn start_logging(filter: &str, format: LogFormat) -> Result<()> {
    let filter =
        EnvFilter::try_new(filter).with_context(|| format!("{filter:?} is not a log filter"))?;
    // Reporting that the log cannot be written would panic.
    let logger = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .log_internal_errors(false);
    match format {
        LogFormat::Text => logger.with_ansi(std::io::stderr().is_terminal()).init(),
        LogFormat::Json => logger
            .json()
            .flatten_event(true)
            .with_span_list(false)
            .init(),
    }
    Ok(())
}

/// The usual soft limit of 1,024 is fewer than the calls that may be in flight need.
fn raise_descriptor_limit() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    if let Err(error) = setrlimit(
        Resource::Nofile,
        Rlimit {
            current: maximum,
            maximum,
        },
    ) {
        tracing::debug!(%error, "cannot raise the limit on open files");
    }
}

pub fn stop_on_signal() -> Result<CancellationToken> {
    let stopping = CancellationToken::new();
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let (mut signals, stopping) = (signal(kind)?, stopping.clone());
        tokio::spawn(async move {
            signals.recv().await;
            stopping.cancel();
        });
    }
    Ok(stopping)
}

pub async fn open_plane(settings: &Settings, listener: SocketAddr) -> Result<Arc<Plane>> {
    let (data, limits, allowed) = (
        &settings.store.data,
        settings.limits()?,
        settings.egress_allow()?,
    );
    settings.store.make_folder()?;
    let key = |setting: &Option<String>, file, generate| match key_files::given(setting.as_deref())
    {
        Some(key) => Ok(key),
        None => key_files::read_or_create(&data.join(file), generate),
    };
    let public_url = settings.public_url(listener)?;
    let plane = Plane::open(PlaneSettings {
        place: settings.store.place(),
        collector: settings.watch.collector()?,
        cache_folder: settings
            .cache_dir
            .clone()
            .unwrap_or_else(|| data.join("cache")),
        admin_key: key(&settings.admin_key, "admin.key", NewKey::generate_text)?,
        kms: settings.secrets.kms(MasterKey::parse(&key(
            &settings.secrets.master_key,
            "master.key",
            MasterKey::generate,
        )?)?)?,
        oidc: settings.identity.oidc(&public_url)?,
        face: PublicFace {
            url: public_url,
            client_id_url: settings.identity.client_id_url()?,
        },
        addresses: AddressPolicy { allowed, listener },
        model: settings.model()?,
        registry: settings.registry()?,
        limits,
        accounting: settings.money.accounting(),
        asset: settings.money.asset(),
        facilitator: settings.money.facilitator()?,
        compile: settings.compile_limits(),
        refresh_interval: settings.refresh_interval(),
    });
    Ok(plane.await?)
}

fn welcome(settings: &Settings, address: SocketAddr, has_example: bool) {
    let file = std::path::absolute(settings.store.data.join("admin.key")).unwrap_or_default();
    let (place, key) = match key_files::given(settings.admin_key.as_deref()) {
        Some(_) => (
            "TOOLBAY_ADMIN_KEY".to_owned(),
            "$TOOLBAY_ADMIN_KEY".to_owned(),
        ),
        None => (
            file.display().to_string(),
            format!("$(cat {})", shell_quoted(&file)),
        ),
    };
    println!("toolbay is listening on http://{address}");
    println!("The console is at that address. The admin key is in {place}. Try:\n");
    let rest = if has_example {
        format!("/call -d '{}'", example::CALL)
    } else {
        String::new()
    };
    println!("  curl -H \"Authorization: Bearer {key}\" http://{address}/v1/tools{rest}\n");
}

fn shell_quoted(path: &Path) -> String {
    format!("'{}'", path.display().to_string().replace('\'', r"'\''"))
}
