//! Walks to an origin step by step, to say which step fails.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpStream;
use tokio::time::timeout;
use toolbay_model::{CheckStep, Origin, parse_url};
use url::Url;

use crate::resolver::{CheckingResolver, lookup};
use crate::tunnel::Tunnels;
use crate::{Egress, EgressError, Grant, Placeholders, Proxy, Reach, Request};

const STEP_TIMEOUT: Duration = Duration::from_secs(5);

/// What a step found or, as the error, why it failed.
pub type Finding = (CheckStep, Result<String, String>);

impl Egress {
    /// It ends at the first step that fails, and sends no secret.
    pub async fn diagnose(&self, origin: &Origin, reach: Reach) -> Vec<Finding> {
        let mut findings = Vec::new();
        if let Err((step, cause)) = self.walk(origin, reach, &mut findings).await {
            findings.push((step, Err(cause)));
        }
        findings
    }

    async fn walk(
        &self,
        origin: &Origin,
        reach: Reach,
        passed: &mut Vec<Finding>,
    ) -> Result<(), (CheckStep, String)> {
        let url =
            parse_url(origin.as_str()).map_err(|error| (CheckStep::Dns, error.to_string()))?;
        let host = url.host_str().unwrap_or_default();
        let resolver = CheckingResolver::new(&self.policy, &url, reach);
        let proxy = self.network.proxy_for(&url);
        let found = match addresses_of(&url).await {
            Ok(found) => {
                passed.push((CheckStep::Dns, Ok(format!("{host} has an address"))));
                found
            }
            Err(_) if proxy.is_some_and(|proxy| proxy.resolves_names) => {
                passed.push((
                    CheckStep::Dns,
                    Ok(format!("{host} is left for the egress proxy to look up")),
                ));
                Vec::new()
            }
            Err(cause) => {
                return Err((
                    CheckStep::Dns,
                    format!("{host} cannot be looked up: {cause}"),
                ));
            }
        };

        let permitted = resolver.permitted(found).map_err(|refusal| {
            (
                CheckStep::Address,
                format!("{origin} is refused: {refusal}"),
            )
        })?;
        passed.push((CheckStep::Address, Ok(format!("{origin} may be reached"))));

        let connected = match proxy {
            Some(proxy) => self.try_tunnel(proxy, resolver, &url).await,
            None => within_limit(TcpStream::connect(&permitted[..]))
                .await
                .map(drop),
        };
        connected.map_err(|cause| {
            (
                CheckStep::Connection,
                format!("cannot connect to {origin}: {cause}"),
            )
        })?;
        passed.push((
            CheckStep::Connection,
            Ok(format!("{origin} takes connections")),
        ));

        if url.scheme() == "https" {
            self.shake_hands(origin, reach)
                .await
                .map_err(|cause| (CheckStep::Tls, cause))?;
            passed.push((
                CheckStep::Tls,
                Ok(format!("the certificate of {host} is trusted")),
            ));
        }
        Ok(())
    }

    async fn try_tunnel(
        &self,
        proxy: &Proxy,
        resolver: CheckingResolver,
        url: &Url,
    ) -> Result<(), String> {
        let tunnels = Tunnels::new(proxy, &self.network.authorities, resolver)?;
        tunnels
            .open(url)
            .await
            .map(drop)
            .map_err(|cause| cause.to_string())
    }

    /// Asks for a path at which no API has an operation. Any answer will do.
    async fn shake_hands(&self, origin: &Origin, reach: Reach) -> Result<(), String> {
        let grant = Grant {
            origins: &BTreeSet::from([origin.clone()]),
            reach,
            placeholders: &Placeholders::new(Arc::default()),
            allows_secret_in_path: false,
            identity: None,
            max_reply_bytes: 0,
        };
        let request = Request {
            method: "HEAD".to_owned(),
            follow_redirects: false,
            ..Request::get(format!("{origin}/.well-known/toolbay-check"))
        };
        match timeout(STEP_TIMEOUT, self.send(request, &grant)).await {
            Ok(Err(error)) if matches!(error.cause, EgressError::Unreachable(..)) => {
                Err(error.to_string())
            }
            _ => Ok(()),
        }
    }
}

async fn addresses_of(url: &Url) -> Result<Vec<SocketAddr>, String> {
    let port = url.port_or_known_default().unwrap_or_default();
    let mut addresses = match url.domain() {
        Some(name) => within_limit(lookup(name)).await?,
        None => url
            .socket_addrs(|| None)
            .map_err(|error| error.to_string())?,
    };
    addresses
        .iter_mut()
        .for_each(|address| address.set_port(port));
    Ok(addresses)
}

async fn within_limit<T>(work: impl Future<Output = std::io::Result<T>>) -> Result<T, String> {
    match timeout(STEP_TIMEOUT, work).await {
        Ok(outcome) => outcome.map_err(|error| error.to_string()),
        Err(_) => Err(format!("no answer within {} s", STEP_TIMEOUT.as_secs())),
    }
}
