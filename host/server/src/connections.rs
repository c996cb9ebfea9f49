//! What happens to every connection and request, before any route.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::header::WWW_AUTHENTICATE;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Request};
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
use tokio_util::sync::CancellationToken;
use toolbay_model::{Code, random_hex};
use tracing::{Instrument, Span};

use crate::extract::RequestId;
use crate::gateway;
use crate::metrics::Metrics;
use crate::rest::protected_resource::ProtectedResource;

/// Also how long an idle connection is kept, which is longer than load balancers keep theirs.
const HEADER_TIMEOUT: Duration = Duration::from_secs(75);
const BACKLOG: u32 = 4096;
static REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");

pub fn listen(address: SocketAddr, client_timeout: Duration) -> std::io::Result<TcpListener> {
    let socket = match address {
        SocketAddr::V4(_) => TcpSocket::new_v4()?,
        SocketAddr::V6(_) => TcpSocket::new_v6()?,
    };
    socket.set_reuseaddr(true)?;
    // Accepted connections inherit these. The second ends one whose client has stopped reading.
    socket.set_nodelay(true)?;
    let timeout_ms = u32::try_from(client_timeout.as_millis()).unwrap_or(u32::MAX);
    rustix::net::sockopt::set_tcp_user_timeout(&socket, timeout_ms)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

pub struct HttpServer {
    pub routes: TowerToHyperService<Router>,
    pub metrics: Arc<Metrics>,
    pub protected_resource: Arc<ProtectedResource>,
    pub trusted_gateways: Vec<IpNet>,
    pub max_connections: usize,
    /// Whether each line of the log is to carry its request's id.
    pub logs_request_ids: bool,
}

impl HttpServer {
    /// Gives the connections that are still open at the stop.
    pub async fn accept_until(
        self: Arc<Self>,
        stopping: &CancellationToken,
        mut listener: TcpListener,
    ) -> GracefulShutdown {
        let connections = GracefulShutdown::new();
        let permits = Arc::new(Semaphore::new(self.max_connections));
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new());
        http.header_read_timeout(HEADER_TIMEOUT);

        let accept_for_ever = async {
            while let Ok(permit) = Arc::clone(&permits).acquire_owned().await {
                let (stream, peer) = Listener::accept(&mut listener).await;
                let is_gateway = self.is_gateway(peer);
                let server = Arc::clone(&self);
                let service =
                    service_fn(move |request| Arc::clone(&server).answer(request, is_gateway));
                let connection =
                    connections.watch(http.serve_connection(TokioIo::new(stream), service));
                let metrics = Arc::clone(&self.metrics);
                tokio::spawn(async move {
                    metrics.connections.inc();
                    if let Err(error) = connection.await {
                        tracing::debug!(%error, "a connection ended badly");
                    }
                    metrics.connections.dec();
                    drop(permit);
                });
            }
        };
        stopping.run_until_cancelled(accept_for_ever).await;
        connections
    }

    fn is_gateway(&self, peer: SocketAddr) -> bool {
        let address = peer.ip().to_canonical();
        self.trusted_gateways
            .iter()
            .any(|range| range.contains(&address))
    }

    async fn answer(
        self: Arc<Self>,
        mut request: Request<Incoming>,
        is_from_gateway: bool,
    ) -> Result<Response, Infallible> {
        if !is_from_gateway {
            gateway::remove_identity_headers(request.headers_mut());
        }
        let id = request_id(request.headers());
        request.extensions_mut().insert(RequestId(Arc::clone(&id)));
        let method = request.method().clone();
        let uri = request.uri().clone();
        let span = if self.logs_request_ids {
            tracing::error_span!("request", request_id = &*id)
        } else {
            Span::none()
        };

        let mut response = self.routes.call(request).instrument(span).await?;

        tracing::debug!(%method, path = uri.path(), status = response.status().as_u16(), request_id = &*id);
        if let Some(code) = response.extensions().get::<Code>() {
            self.metrics.count_error(*code);
        }
        if let Some(header) = response.headers_mut().get_mut(WWW_AUTHENTICATE)
            && let Some(with_issuer) = self.protected_resource.www_authenticate(uri.path())
        {
            *header = with_issuer;
        }
        if let Ok(id) = HeaderValue::from_str(&id) {
            response.headers_mut().insert(&REQUEST_ID, id);
        }
        Ok(response)
    }
}

/// The caller's own `X-Request-Id` when it is a plain word, and a new one otherwise.
fn request_id(headers: &HeaderMap) -> Arc<str> {
    match headers.get(&REQUEST_ID).and_then(|id| id.to_str().ok()) {
        Some(id) if is_plain_word(id) => id.into(),
        _ => random_hex(12).into(),
    }
}

fn is_plain_word(id: &str) -> bool {
    (1..=128).contains(&id.len())
        && id
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_.:".contains(&byte))
}
