//! An HTTP server on loopback that keeps what it was sent.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, Method, Uri};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::net::TcpSocket;
use tokio::task::JoinHandle;

#[derive(Debug, Clone)]
pub struct Seen {
    pub method: Method,
    pub target: String,
    pub headers: HeaderMap,
    pub body: String,
    pub bytes: Bytes,
}

impl Seen {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }

    /// From the query or a form. Empty when it is absent.
    pub fn parameter(&self, name: &str) -> String {
        let encoded = self
            .target
            .split_once('?')
            .map_or(self.body.as_str(), |(_, query)| query);
        serde_urlencoded::from_str::<std::collections::HashMap<String, String>>(encoded)
            .unwrap()
            .remove(name)
            .unwrap_or_default()
    }

    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap()
    }

    /// Where the mock itself is.
    pub fn origin(&self) -> String {
        format!("http://{}", self.header("host"))
    }

    /// Empty when it is absent.
    pub fn header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .map_or("", |value| value.to_str().unwrap())
    }
}

/// A port that refuses connections until something serves on it.
pub struct Port(TcpSocket);

impl Port {
    pub fn reserve() -> Self {
        Self::bind(TcpSocket::new_v4().unwrap())
    }

    /// A port for another program to listen on, with `SO_REUSEADDR` as servers do.
    /// While this value lives, the system gives the port to no other test.
    pub fn reserve_for_a_program() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).unwrap();
        Self::bind(socket)
    }

    fn bind(socket: TcpSocket) -> Self {
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        Self(socket)
    }

    pub fn number(&self) -> u16 {
        self.0.local_addr().unwrap().port()
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.0.local_addr().unwrap())
    }

    /// A fixed address. It fails while something else listens there.
    pub fn at(address: std::net::SocketAddr) -> std::io::Result<Self> {
        let socket = TcpSocket::new_v4()?;
        // The connections of the last server at this address may still be closing.
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        Ok(Self(socket))
    }

    pub fn serve(self, router: Router) -> JoinHandle<()> {
        let listener = self
            .0
            .listen(1024)
            .unwrap()
            .tap_io(|stream| stream.set_nodelay(true).unwrap());
        tokio::spawn(async { axum::serve(listener, router).await.unwrap() })
    }
}

pub struct Mock {
    pub url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
    server: JoinHandle<()>,
}

impl Mock {
    pub fn start<F: Future<Output: IntoResponse> + Send>(
        handle: impl Fn(Seen) -> F + Clone + Send + Sync + 'static,
    ) -> Self {
        Self::on(Port::reserve(), handle)
    }

    pub fn on<F: Future<Output: IntoResponse> + Send>(
        port: Port,
        handle: impl Fn(Seen) -> F + Clone + Send + Sync + 'static,
    ) -> Self {
        let seen = Arc::<Mutex<Vec<Seen>>>::default();
        let kept = Arc::clone(&seen);
        let router =
            Router::new().fallback(move |method, uri: Uri, headers, body: Body| async move {
                let bytes = axum::body::to_bytes(body, usize::MAX).await.unwrap();
                let body = String::from_utf8_lossy(&bytes).into_owned();
                let request = Seen {
                    method,
                    target: uri.to_string(),
                    headers,
                    body,
                    bytes,
                };
                kept.lock().push(request.clone());
                handle(request).await.into_response()
            });
        Self {
            url: port.url(),
            seen,
            server: port.serve(router),
        }
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().clone()
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.server.abort();
    }
}

/// A reply whose pieces arrive apart.
pub fn in_pieces(
    content_type: &str,
    pieces: impl Iterator<Item = Vec<u8>> + Send + 'static,
    pause: Duration,
) -> Response {
    let body = stream::iter(pieces).then(move |piece| async move {
        tokio::time::sleep(pause).await;
        Ok::<_, Infallible>(Bytes::from(piece))
    });
    ([("content-type", content_type)], Body::from_stream(body)).into_response()
}

/// Ends a handler so that its connection closes with no reply.
pub fn drop_connection() -> Response {
    std::panic::resume_unwind(Box::new(()))
}
