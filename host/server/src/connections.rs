//! What happens to every connection and request, before any route.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::header::WWW_AUTHENTICATE;
use axum::http::{HeaderName, HeaderValue, Request};
use axum::response::Response;
use axum::serve::Listener;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use ipnet::IpNet;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::Semaphore;
use toolbay_model::random_hex;
use tracing::{Instrument, Span};

use crate::extract::RequestId;
use crate::gateway;
use crate::rest::protected_resource;
use crate::routes::{self, App};

/// Also how long an idle connection is kept, which is longer than load balancers keep theirs.
const HEADER_TIMEOUT: Duration = Duration::from_secs(75);
const BACKLOG: u32 = 4096;
static REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");

pub fn listen(address: SocketAddr, client_timeout: Duration) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() {
        TcpSocket::new_v4()
    } else {
        TcpSocket::new_v6()
    }?;
    socket.set_reuseaddr(true)?;
    // Accepted connections inherit these. The second ends one whose client has stopped reading.
    socket.set_nodelay(true)?;
    rustix::net::sockopt::set_tcp_user_timeout(
        &socket,
        u32::try_from(client_timeout.as_millis()).unwrap_or(u32::MAX),
    )?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

pub async fn accept_until_stopping(
    app: &Arc<App>,
    mut listener: TcpListener,
    gateways: &[IpNet],
    most: usize,
) -> GracefulShutdown {
    let (connections, room, router) = (
        GracefulShutdown::new(),
        Arc::new(Semaphore::new(most)),
        routes::router(Arc::clone(app)),
    );
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT);
    let mut accept = async || {
        (
            Arc::clone(&room).acquire_owned().await,
            Listener::accept(&mut listener).await,
        )
    };
    while let Some((place, (stream, peer))) = app.stopping.run_until_cancelled(accept()).await {
        let is_gateway = gateways
            .iter()
            .any(|range| range.contains(&peer.ip().to_canonical()));
        let (routes, shared, plane) = (
            TowerToHyperService::new(router.clone()),
            Arc::clone(app),
            Arc::clone(&app.plane),
        );
        let service = service_fn(move |mut request: Request<Incoming>| {
            if !is_gateway {
                gateway::disbelieve(request.headers_mut());
            }
            answer(Arc::clone(&shared), routes.clone(), request)
        });
        let connection = connections.watch(http.serve_connection(TokioIo::new(stream), service));
        tokio::spawn(async move {
            plane.count_connections(1);
            if let Err(error) = connection.await {
                tracing::debug!(%error, "a connection ended badly");
            }
            plane.count_connections(-1);
            drop(place);
        });
    }
    connections
}

/// Keeps the caller's own `X-Request-Id` when it is a plain word, and makes one otherwise.
async fn answer(
    app: Arc<App>,
    routes: TowerToHyperService<Router>,
    mut request: Request<Incoming>,
) -> Result<Response, Infallible> {
    let is_plain = |id: &&str| {
        (1..=128).contains(&id.len())
            && id
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"-_.:".contains(&byte))
    };
    let given = request
        .headers()
        .get(&REQUEST_ID)
        .and_then(|id| id.to_str().ok())
        .filter(is_plain);
    let id: Arc<str> = given.map_or_else(|| random_hex(12).into(), Arc::from);
    request.extensions_mut().insert(RequestId(Arc::clone(&id)));
    let (method, uri) = (request.method().clone(), request.uri().clone());
    let span = if app.logs_request_ids {
        tracing::error_span!("request", request_id = &*id)
    } else {
        Span::none()
    };

    let mut response = routes.call(request).instrument(span).await?;
    tracing::debug!(%method, path = uri.path(), status = response.status().as_u16(), request_id = &*id);
    response
        .extensions()
        .get()
        .inspect(|code| app.plane.count_error(**code));
    if let Some(plain) = response.headers_mut().get_mut(WWW_AUTHENTICATE)
        && let Some(challenge) = protected_resource::challenge(&app, uri.path())
    {
        *plain = challenge;
    }
    response
        .headers_mut()
        .extend(HeaderValue::from_str(&id).map(|id| (REQUEST_ID.clone(), id)));
    Ok(response)
}
