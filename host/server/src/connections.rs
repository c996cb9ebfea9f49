//! Accepts connections, and keeps slow clients from holding them.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use ipnet::IpNet;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::Semaphore;

use crate::gateway;
use crate::routes::{self, App};

/// Also how long an idle connection is kept, which is longer than load balancers keep theirs.
const HEADER_TIMEOUT: Duration = Duration::from_secs(75);
const BACKLOG: u32 = 4096;

pub fn listen(address: SocketAddr, client_timeout: Duration) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    // Accepted connections inherit these. The second ends one whose client has stopped reading.
    socket.set_nodelay(true)?;
    rustix::net::sockopt::set_tcp_user_timeout(&socket, u32::try_from(client_timeout.as_millis()).unwrap_or(u32::MAX))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

pub async fn accept_until_stopping(
    app: &Arc<App>,
    mut listener: TcpListener,
    gateways: &[IpNet],
    most: usize,
) -> GracefulShutdown {
    let (connections, room, router) =
        (GracefulShutdown::new(), Arc::new(Semaphore::new(most)), routes::router(Arc::clone(app)));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT);
    let mut accept = async || (Arc::clone(&room).acquire_owned().await, Listener::accept(&mut listener).await);
    while let Some((place, (stream, peer))) = app.stopping.run_until_cancelled(accept()).await {
        let is_gateway = gateways.iter().any(|range| range.contains(&peer.ip().to_canonical()));
        let (routes, plane) = (TowerToHyperService::new(router.clone()), Arc::clone(&app.plane));
        let service = service_fn(move |mut request: hyper::Request<_>| {
            if !is_gateway {
                gateway::disbelieve(request.headers_mut());
            }
            routes.call(request)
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
