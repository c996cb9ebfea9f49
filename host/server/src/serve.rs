//! `toolbay serve`: start, answer, and drain.

use std::fs::DirBuilder;
use std::io::IsTerminal;
use std::net::SocketAddr;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use ipnet::IpNet;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::{TcpListener, TcpSocket};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use toolbay_egress::AddressPolicy;
use toolbay_plane::{MasterKey, NewKey, Plane, PlaneSettings, PublicFace};
use tracing_subscriber::EnvFilter;

use crate::routes::{self, App};
use crate::settings::Settings;
use crate::{example, gateway, key_files, mcp};

/// Also how long an idle connection is kept, which is longer than load balancers keep theirs.
const HEADER_TIMEOUT: Duration = Duration::from_secs(75);
const BACKLOG: u32 = 4096;

pub async fn serve(settings: Settings) -> Result<()> {
    start_logging(&settings.log)?;
    raise_descriptor_limit();
    let stopping = stop_on_signal()?;
    let listener = listen(settings.listen).with_context(|| format!("cannot listen on {}", settings.listen))?;
    let address = listener.local_addr()?;
    let mcp = mcp::Endpoint::new(settings.allowed_hosts()?, address);
    let gateways = settings.identity.trusted_gateways()?;
    let (issuer, scopes) = (settings.identity.issuer(), settings.identity.scopes());
    let is_first_start = !settings.data.join("tools-registry.db").exists();
    let plane = open_plane(&settings, address).await?;
    if settings.example && is_first_start {
        example::install(&plane).await;
    }
    welcome(&settings, address, example::is_callable(&plane).await);

    let router =
        routes::router(Arc::new(App { plane: Arc::clone(&plane), stopping: stopping.clone(), mcp, issuer, scopes }));
    let connections = accept_until(&stopping, listener, router, &gateways).await;
    tracing::info!("stopping, once the calls in flight have finished");
    let drain = async {
        connections.shutdown().await;
        plane.drain().await;
    };
    if tokio::time::timeout(settings.drain_timeout(), drain).await.is_err() {
        tracing::warn!("some calls did not finish in time; their outcome will be `unknown`");
    }
    Ok(())
}

fn start_logging(filter: &str) -> Result<()> {
    let filter = EnvFilter::try_new(filter).with_context(|| format!("{filter:?} is not a log filter"))?;
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal())
        .init();
    Ok(())
}

/// The usual soft limit of 1,024 is fewer than the calls that may be in flight need.
fn raise_descriptor_limit() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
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

fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    // Accepted connections inherit it.
    socket.set_nodelay(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

pub async fn open_plane(settings: &Settings, listener: SocketAddr) -> Result<Arc<Plane>> {
    let (data, limits, allowed) = (&settings.data, settings.limits()?, settings.egress_allow()?);
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(data)
        .with_context(|| format!("cannot make the data folder {}", data.display()))?;
    let key = |setting: &Option<String>, file, generate| match key_files::given(setting.as_deref()) {
        Some(key) => Ok(key),
        None => key_files::read_or_create(&data.join(file), generate),
    };
    let public_url = settings.public_url(listener)?;
    let plane = Plane::open(PlaneSettings {
        data_folder: data.clone(),
        cache_folder: settings.cache_dir.clone().unwrap_or_else(|| data.join("cache")),
        admin_key: key(&settings.admin_key, "admin.key", NewKey::generate_text)?,
        kms: settings.secrets.kms(MasterKey::parse(&key(
            &settings.secrets.master_key,
            "master.key",
            MasterKey::generate,
        )?)?)?,
        oidc: settings.identity.oidc(&public_url)?,
        face: PublicFace { url: public_url, client_id_url: settings.identity.client_id_url()? },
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
    let file = std::path::absolute(settings.data.join("admin.key")).unwrap_or_default();
    let (place, key) = match key_files::given(settings.admin_key.as_deref()) {
        Some(_) => ("TOOLBAY_ADMIN_KEY".to_owned(), "$TOOLBAY_ADMIN_KEY".to_owned()),
        None => (file.display().to_string(), format!("$(cat {})", shell_quoted(&file))),
    };
    println!("toolbay is listening on http://{address}");
    println!("The admin key is in {place}. Try:\n");
    let rest = if has_example { format!("/call -d '{}'", example::CALL) } else { String::new() };
    println!("  curl -H \"Authorization: Bearer {key}\" http://{address}/v1/tools{rest}\n");
}

fn shell_quoted(path: &Path) -> String {
    format!("'{}'", path.display().to_string().replace('\'', r"'\''"))
}

async fn accept_until(
    stopping: &CancellationToken,
    mut listener: TcpListener,
    router: Router,
    gateways: &[IpNet],
) -> GracefulShutdown {
    let connections = GracefulShutdown::new();
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT);
    while let Some((stream, peer)) = stopping.run_until_cancelled(Listener::accept(&mut listener)).await {
        let is_gateway = gateways.iter().any(|range| range.contains(&peer.ip().to_canonical()));
        let routes = TowerToHyperService::new(router.clone());
        let service = service_fn(move |mut request: hyper::Request<_>| {
            if !is_gateway {
                gateway::disbelieve(request.headers_mut());
            }
            routes.call(request)
        });
        let connection = connections.watch(http.serve_connection(TokioIo::new(stream), service));
        tokio::spawn(async {
            if let Err(error) = connection.await {
                tracing::debug!(%error, "a connection ended badly");
            }
        });
    }
    connections
}
