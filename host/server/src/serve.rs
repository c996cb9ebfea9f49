//! `toolbay serve`: start, answer, and drain.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use hyper_util::service::TowerToHyperService;
use rustix::process::Signal;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use toolbay_door::connections::{self, HttpServer};
use toolbay_door::extract::Authenticator;
use toolbay_door::mcp;
use toolbay_door::protected_resource::ProtectedResource;
use toolbay_door::rest::Door;
use toolbay_model::boxed;
use toolbay_store::{EventStore, StoreError};

use crate::console::ConsoleFiles;
use crate::key_files::ADMIN_KEY_FILE;
use crate::metrics::Metrics;
use crate::settings::Settings;
use crate::state::{Parts, RouterState};
use crate::telemetry::logging::{self, LogFormat};
use crate::tls::Certificates;
use crate::wiring::{Assets, Services};
use crate::{example, routes};

/// For the tasks that have outlasted the drain to tell their upstreams.
const TIME_TO_CANCEL: std::time::Duration = std::time::Duration::from_secs(3);

#[boxed]
pub async fn serve(settings: Settings, assets: Assets) -> Result<()> {
    logging::start(&settings.telemetry.log, settings.telemetry.log_format)?;
    // With a handler, a write past the limit on a file's size fails as on a full disk, and does not end the process.
    drop(signal(SignalKind::from_raw(Signal::XFSZ.as_raw()))?);
    let stopping = stop_on_signal()?;
    let listener = connections::listen(settings.listen, settings.limits.checked()?.client_timeout)
        .with_context(|| format!("cannot listen on {}", settings.listen))?;
    let address = listener.local_addr()?;
    let site = mcp::Site::new(settings.allowed_hosts()?, address);
    let trusted_gateways = settings.identity.trusted_gateways()?;
    let certificates = settings
        .network
        .certificate_files()?
        .map(Certificates::read)
        .transpose()?;

    let is_first_start = is_empty_or_absent(&settings.store.data)?;
    let console = assets.console;
    let example_plugin = assets.example_plugin;
    let services = Arc::new(Services::start(&settings, assets, address).await?);
    let outdated = stop_when_outdated(services.events.clone(), stopping.clone());
    if settings.example && is_first_start {
        example::install(
            &services.registry.plugins,
            &services.activations,
            example_plugin,
        )
        .await;
    }
    welcome(
        &settings,
        address,
        example::is_callable(&services.activations).await,
    );

    let tls = certificates
        .as_ref()
        .map(|certificates| certificates.start(&services.tasks));
    let parts = http_parts(&settings, &services, site, console, certificates, &stopping);
    let server = Arc::new(HttpServer {
        metrics: parts.metrics.http.clone(),
        protected_resource: Arc::clone(&parts.protected_resource),
        routes: TowerToHyperService::new(routes::router(&RouterState(Arc::new(parts)))),
        trusted_gateways,
        tls: tls.transpose()?,
        jobs: Arc::clone(&services.jobs),
        max_connections: services.limits.connections,
        logs_request_ids: settings.telemetry.log_format == LogFormat::Json,
    });
    let connections = server.accept_until(&stopping, listener).await;

    tracing::info!("stopping, once the calls in flight have finished");
    let drain = async {
        connections.wait().await;
        services.drain().await;
    };
    let mut drain = std::pin::pin!(drain);
    let mut is_drained = tokio::time::timeout(settings.drain_timeout(), &mut drain)
        .await
        .is_ok();
    if !is_drained && services.calls.cancel_tasks() {
        is_drained = tokio::time::timeout(TIME_TO_CANCEL, drain).await.is_ok();
    }
    if !is_drained {
        tracing::warn!("some calls did not finish in time; their outcome will be `unknown`");
    }
    if outdated.is_cancelled() {
        return Err(StoreError::Outdated.into());
    }
    Ok(())
}

/// What the routes use beside the services.
fn http_parts(
    settings: &Settings,
    services: &Arc<Services>,
    site: mcp::Site,
    console: ConsoleFiles,
    certificates: Option<Arc<Certificates>>,
    stopping: &CancellationToken,
) -> Parts {
    let authenticator = Arc::new(Authenticator::new(
        services.keys.clone(),
        services.logins.clone(),
        services.records.clone(),
        services.public_url.clone(),
    ));
    let door = Door {
        calls: services.calls.clone(),
        continuations: services.continuations.clone(),
        authenticator: authenticator.clone(),
        limits: services.limits.clone(),
        approvals: services.approvals.clone(),
        public_url: services.public_url.clone(),
        stopping: stopping.clone(),
    };
    let mcp = mcp::Endpoint {
        indexes: Arc::clone(&services.indexes),
        site,
        limits: services.limits.clone(),
        authenticator: authenticator.clone(),
        lists: services.lists.clone(),
        resolver: services.resolver.clone(),
        calls: services.calls.clone(),
        credentials: services.registry.credentials.clone(),
        continuations: services.continuations.clone(),
        cancellations: mcp::Cancellations::start(services.events.clone(), &services.tasks),
        notices: services.notices.clone(),
        skills: services.published_skills.clone(),
        stopping: stopping.clone(),
    };
    let metrics = Metrics::new(
        services.calls.clone(),
        services.tasks.clone(),
        Arc::clone(&services.upkeep),
        certificates,
        settings.telemetry.metrics_key(),
    );
    let public_url = services.public_url.to_string();
    let protected_resource = match services.logins {
        Some(_) => ProtectedResource {
            issuer: Some(public_url.clone()),
            scopes: Vec::new(),
            public_url,
        },
        None => ProtectedResource {
            issuer: settings.identity.issuer(),
            scopes: settings.identity.scopes(),
            public_url,
        },
    };
    Parts {
        services: services.clone(),
        authenticator,
        door: Arc::new(door),
        mcp: Arc::new(mcp),
        metrics: Arc::new(metrics),
        protected_resource: Arc::new(protected_resource),
        console,
        stopping: stopping.clone(),
    }
}

fn is_empty_or_absent(folder: &Path) -> Result<bool> {
    Ok(!folder.exists() || folder.read_dir()?.next().is_none())
}

/// Gives a token that SIGTERM or SIGINT cancels.
pub fn stop_on_signal() -> Result<CancellationToken> {
    let stopping = CancellationToken::new();
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let mut signals = signal(kind)?;
        let stopping = stopping.clone();
        tokio::spawn(async move {
            signals.recv().await;
            stopping.cancel();
        });
    }
    Ok(stopping)
}

/// A host that served on would ignore the rules that a newer toolbay stores. Gives a token that is
/// cancelled when this is the cause of the stop.
fn stop_when_outdated(events: EventStore, stopping: CancellationToken) -> CancellationToken {
    let outdated = CancellationToken::new();
    let cause = outdated.clone();
    tokio::spawn(async move {
        events.outdated().await;
        tracing::error!("{}, so this host stops", StoreError::Outdated);
        cause.cancel();
        stopping.cancel();
    });
    outdated
}

fn welcome(settings: &Settings, address: SocketAddr, has_example: bool) {
    let key_location;
    let key_in_shell;
    if settings.admin_key().is_some() {
        key_location = "TOOLBAY_ADMIN_KEY".to_owned();
        key_in_shell = "$TOOLBAY_ADMIN_KEY".to_owned();
    } else {
        let file =
            std::path::absolute(settings.store.data.join(ADMIN_KEY_FILE)).unwrap_or_default();
        key_location = file.display().to_string();
        key_in_shell = format!("$(cat {})", shell_quoted(&file));
    }
    let request = if has_example {
        format!("/v1/tools/call -d '{}'", example::CALL)
    } else {
        "/v1/tools".to_owned()
    };
    let url = format!("{}://{address}", settings.network.scheme());
    println!("toolbay is listening on {url}");
    println!("The console is at that address. The admin key is in {key_location}. Try:\n");
    println!("  curl -H \"Authorization: Bearer {key_in_shell}\" {url}{request}\n");
}

fn shell_quoted(path: &Path) -> String {
    format!("'{}'", path.display().to_string().replace('\'', r"'\''"))
}
