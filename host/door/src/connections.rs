//! What happens to every connection and request, before any route.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes, HttpBody};
use axum::http::header::WWW_AUTHENTICATE;
use axum::http::{HeaderValue, Method, Request};
use axum::response::{IntoResponse, Response};
use axum::serve::Listener;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use ipnet::IpNet;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{Semaphore, watch};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use toolbay_limits::{Job, Jobs, LARGE_BYTES};
use toolbay_model::{Code, boxed};
use tracing::{Instrument, Span};

use crate::extract::{REQUEST_ID_HEADER, RequestId};
use crate::gateway;
use crate::metrics::HttpMetrics;
use crate::problem::Problem;
use crate::protected_resource::ProtectedResource;

/// Also how long an idle connection is kept, which is longer than load balancers keep theirs.
const HEADER_TIMEOUT: Duration = Duration::from_secs(75);
/// How long a new connection waits for room before idle ones are closed for it.
const CROWDED_AFTER: Duration = Duration::from_millis(250);
/// A connection keeps its buffer while it is idle. This is also the limit on a request's head.
const MAX_BUFFER_BYTES: usize = 64 * 1024;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const BACKLOG: u32 = 4096;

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

/// Which connections are to close, once they have answered the request that they have.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Closing {
    /// Those that have begun no request since the last such call.
    Idle,
    All,
}

pub struct HttpServer {
    pub jobs: Arc<Jobs>,
    pub routes: TowerToHyperService<Router>,
    pub metrics: HttpMetrics,
    pub protected_resource: Arc<ProtectedResource>,
    pub trusted_gateways: Vec<IpNet>,
    pub max_connections: usize,
    pub tls: Option<TlsAcceptor>,
    /// Whether each line of the log is to carry its request's id.
    pub logs_request_ids: bool,
}

impl HttpServer {
    /// Gives the connections that are still open at the stop.
    #[boxed]
    pub async fn accept_until(
        self: Arc<Self>,
        stopping: &CancellationToken,
        mut listener: TcpListener,
    ) -> TaskTracker {
        let connections = TaskTracker::new();
        let permits = Arc::new(Semaphore::new(self.max_connections));
        let call_to_close = watch::Sender::new(Closing::Idle);
        let accept_for_ever = async {
            loop {
                let (stream, peer) = Listener::accept(&mut listener).await;
                let permit = loop {
                    match timeout(CROWDED_AFTER, Arc::clone(&permits).acquire_owned()).await {
                        Ok(permit) => break permit,
                        Err(_) => call_to_close.send_replace(Closing::Idle),
                    };
                };
                let serving = Arc::clone(&self).shake_hands_and_serve(
                    stream,
                    peer,
                    call_to_close.subscribe(),
                );
                connections.spawn(async move {
                    serving.await;
                    drop(permit);
                });
            }
        };
        stopping.run_until_cancelled(accept_for_ever).await;
        call_to_close.send_replace(Closing::All);
        connections.close();
        connections
    }

    async fn shake_hands_and_serve(
        self: Arc<Self>,
        stream: TcpStream,
        peer: SocketAddr,
        mut closing: watch::Receiver<Closing>,
    ) {
        let Some(tls) = &self.tls else {
            return self.serve(stream, peer, closing).await;
        };
        let secured = tokio::select! {
            secured = Box::pin(timeout(HANDSHAKE_TIMEOUT, tls.accept(stream))) => secured,
            _ = closing.wait_for(|closing| *closing == Closing::All) => return,
        };
        match secured {
            Ok(Ok(stream)) => Box::pin(self.serve(stream, peer, closing)).await,
            Ok(Err(error)) => tracing::debug!(%error, "a TLS handshake failed"),
            Err(_) => tracing::debug!("a TLS handshake did not end in time"),
        }
    }

    async fn serve(
        self: Arc<Self>,
        stream: impl AsyncRead + AsyncWrite + Unpin,
        peer: SocketAddr,
        mut closing: watch::Receiver<Closing>,
    ) {
        let is_gateway = self.is_gateway(peer);
        let requests = AtomicUsize::new(0);
        let service = service_fn(|request| {
            requests.fetch_add(1, Relaxed);
            Arc::clone(&self).answer(request, is_gateway)
        });
        let mut connection = pin!(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(HEADER_TIMEOUT)
                .max_buf_size(MAX_BUFFER_BYTES)
                .serve_connection(TokioIo::new(stream), service)
        );
        let is_to_close = async {
            let mut at_last_call = None;
            while closing.changed().await.is_ok() && *closing.borrow() == Closing::Idle {
                let now = requests.load(Relaxed);
                if at_last_call.replace(now) == Some(now) {
                    break;
                }
            }
        };

        self.metrics.connections.inc();
        let ending = tokio::select! {
            biased;
            ending = &mut connection => ending,
            // hyper would wait for the rest of a first request's head.
            () = is_to_close => if requests.load(Relaxed) == 0 {
                Ok(())
            } else {
                connection.as_mut().graceful_shutdown();
                connection.await
            },
        };
        self.metrics.connections.dec();
        if let Err(error) = ending {
            tracing::debug!(%error, "a connection ended badly");
        }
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
        let id = RequestId::in_headers(request.headers());
        let id_header = HeaderValue::from_str(&id).unwrap_or(HeaderValue::from_static(""));
        request
            .headers_mut()
            .insert(&REQUEST_ID_HEADER, id_header.clone());
        request.extensions_mut().insert(RequestId(Arc::clone(&id)));
        let method = request.method().clone();
        let uri = request.uri().clone();
        let span = if self.logs_request_ids {
            tracing::error_span!("request", request_id = &*id)
        } else {
            Span::none()
        };

        let job = self.jobs.new_job();
        let response = Arc::clone(&job)
            .run(self.routes.call(request).instrument(span))
            .await?;
        let mut response = counted(response, job, &method);

        tracing::debug!(%method, path = uri.path(), status = response.status().as_u16(), request_id = &*id);
        if let Some(code) = response.extensions().get::<Code>() {
            self.metrics.count_error(*code);
        }
        if let Some(header) = response.headers_mut().get_mut(WWW_AUTHENTICATE)
            && let Some(with_issuer) = self.protected_resource.www_authenticate(uri.path())
        {
            *header = with_issuer;
        }
        response.headers_mut().insert(&REQUEST_ID_HEADER, id_header);
        Ok(response)
    }
}

/// A reply counts against its org's memory until its client has taken it.
fn counted(response: Response, job: Arc<Job>, method: &Method) -> Response {
    struct Counted {
        bytes: Bytes,
        _job: Arc<Job>,
    }

    impl AsRef<[u8]> for Counted {
        fn as_ref(&self) -> &[u8] {
            &self.bytes
        }
    }

    if let Some(bytes) = response.body().size_hint().exact() {
        if bytes < LARGE_BYTES as u64 {
            return response;
        }
        // Only a read can be refused once it is done.
        if !job.keep_only(bytes as usize) && method == Method::GET {
            return Problem(job.out_of_memory()).into_response();
        }
    }
    let count = move |bytes| {
        Bytes::from_owner(Counted {
            bytes,
            _job: Arc::clone(&job),
        })
    };
    response.map(|body| Body::new(body.map_frame(move |frame| frame.map_data(&count))))
}
