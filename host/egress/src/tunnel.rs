//! Requests through a proxy. reqwest would give the proxy a name, which could then resolve to an address that the
//! policy refuses. So this client checks the name's addresses, and asks for a tunnel to one of those.

use std::error::Error;
use std::net::SocketAddr;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use http::header::{ACCEPT, USER_AGENT};
use http::{HeaderValue, Uri};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use reqwest::{Body, ResponseBuilderExt};
use rustls::ClientConfig;
use rustls::pki_types::CertificateDer;
use tokio::net::TcpStream;
use tokio::time::timeout;
use tower_http::decompression::Decompression;
use tower_service::Service;
use url::Url;

use crate::error::{TransportError, root_cause};
use crate::network::Proxy;
use crate::pools::{CONNECT_TIMEOUT, IDLE_TIMEOUT, OWN_NAME};
use crate::resolver::{CheckingResolver, lookup};

/// Where the proxy resolves names, the host may have no name server that answers.
const COURTESY_LOOKUP_TIMEOUT: Duration = Duration::from_secs(1);

type AnyError = Box<dyn Error + Send + Sync>;
type Stream = MaybeHttpsStream<TokioIo<TcpStream>>;

pub(crate) struct TunnelClient(Decompression<Client<HttpsConnector<Tunnels>, Body>>);

/// Opens tunnels to the addresses that the policy permits.
#[derive(Clone)]
pub(crate) struct Tunnels {
    to_proxy: Tunnel<HttpsConnector<HttpConnector>>,
    resolves_names: bool,
    resolver: CheckingResolver,
}

impl TunnelClient {
    pub fn new(tunnels: Tunnels, authorities: &[CertificateDer<'static>]) -> Result<Self, String> {
        let connector = HttpsConnectorBuilder::new()
            .with_tls_config(tls_config(authorities)?)
            .https_or_http()
            .enable_all_versions()
            .wrap_connector(tunnels);
        let client = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE_TIMEOUT)
            .build(connector);
        Ok(Self(Decompression::new(client)))
    }

    pub async fn execute(
        &self,
        request: reqwest::Request,
    ) -> Result<reqwest::Response, TransportError> {
        let url = request.url().clone();
        let mut request = http::Request::try_from(request).map_err(TransportError::from)?;
        let headers = request.headers_mut();
        headers
            .entry(USER_AGENT)
            .or_insert(HeaderValue::from_static(OWN_NAME));
        headers
            .entry(ACCEPT)
            .or_insert(HeaderValue::from_static("*/*"));

        let sent = self.0.clone().call(request).await;
        let mut reply = sent.map_err(|error| TransportError {
            is_connect: error.is_connect(),
            cause: error.into(),
        })?;
        // A reqwest reply reads its URL from an extension that only this builder can make.
        let mut with_url = http::Response::builder().url(url);
        if let Some(extensions) = with_url.extensions_mut() {
            reply.extensions_mut().extend(std::mem::take(extensions));
        }
        Ok(reply.map(Body::wrap).into())
    }
}

fn tls_config(authorities: &[CertificateDer<'static>]) -> Result<ClientConfig, String> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let verifier = rustls_platform_verifier::Verifier::new_with_extra_roots(
        authorities.to_vec(),
        Arc::clone(&provider),
    )
    .map_err(|error| error.to_string())?;
    Ok(ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|error| error.to_string())?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth())
}

impl Tunnels {
    pub fn new(
        proxy: &Proxy,
        authorities: &[CertificateDer<'static>],
        resolver: CheckingResolver,
    ) -> Result<Self, String> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let connector = HttpsConnectorBuilder::new()
            .with_tls_config(tls_config(authorities)?)
            .https_or_http()
            .enable_http1()
            .wrap_connector(tcp);
        let mut to_proxy = Tunnel::new(proxy.address.clone(), connector);
        if let Some(authorization) = &proxy.authorization {
            to_proxy = to_proxy.with_auth(authorization.clone());
        }
        Ok(Self {
            to_proxy,
            resolves_names: proxy.resolves_names,
            resolver,
        })
    }

    /// An address that a URL has in place of a name was checked before this.
    pub async fn open(mut self, url: &Url) -> Result<Stream, AnyError> {
        let targets = self.targets(url).await?;
        // As with a direct connection, an address that is silent leaves time for the others.
        let time_for_each = CONNECT_TIMEOUT / targets.len().clamp(1, 4) as u32;
        let mut cause = "the name has no address".to_owned();
        for target in targets.into_iter().take(4) {
            cause = match timeout(
                time_for_each,
                self.to_proxy.call(format!("http://{target}").parse()?),
            )
            .await
            {
                Ok(Ok(stream)) => return Ok(stream),
                Ok(Err(error)) => root_cause(&error).to_string(),
                Err(_) => "no answer in time".to_owned(),
            };
        }
        Err(format!("the egress proxy gave no tunnel ({cause}): check its credentials, and that it allows CONNECT to this port").into())
    }

    /// What the proxy is asked for, as `host:port`.
    async fn targets(&self, url: &Url) -> Result<Vec<String>, AnyError> {
        let port = url.port_or_known_default().unwrap_or_default();
        let as_written = vec![format!("{}:{port}", url.host_str().unwrap_or_default())];
        let Some(name) = url.domain() else {
            return Ok(as_written);
        };
        if self.resolves_names {
            // The proxy may pick any of the addresses, so each that can be seen from here must pass.
            if let Ok(Ok(found)) = timeout(COURTESY_LOOKUP_TIMEOUT, lookup(name)).await {
                for address in found {
                    self.resolver.permitted(vec![address])?;
                }
            }
            return Ok(as_written);
        }
        let mut permitted = self
            .resolver
            .permitted(timeout(CONNECT_TIMEOUT, lookup(name)).await??)?;
        // Nothing here knows whether the proxy has a route for IPv6.
        permitted.sort_by_key(SocketAddr::is_ipv6);
        Ok(permitted
            .iter()
            .map(|address| SocketAddr::new(address.ip(), port).to_string())
            .collect())
    }
}

impl Service<Uri> for Tunnels {
    type Response = Stream;
    type Error = AnyError;
    type Future = BoxFuture<'static, Result<Stream, AnyError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), AnyError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, destination: Uri) -> Self::Future {
        let tunnels = self.clone();
        Box::pin(async move { tunnels.open(&destination.to_string().parse()?).await })
    }
}
