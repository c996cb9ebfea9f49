//! Resolves a name, and gives the client only the addresses that the policy permits.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::{Host, Url};

use crate::{AddressPolicy, Reach, Refusal};

#[derive(Clone)]
pub(crate) struct CheckingResolver {
    policy: Arc<AddressPolicy>,
    pub on_listener_port: bool,
    pub reach: Reach,
}

impl CheckingResolver {
    pub fn new(policy: &Arc<AddressPolicy>, url: &Url, reach: Reach) -> Self {
        Self {
            policy: Arc::clone(policy),
            on_listener_port: url.port_or_known_default() == Some(policy.listener.port()),
            reach,
        }
    }

    fn check(&self, address: IpAddr) -> Result<(), Refusal> {
        self.policy
            .check(address, self.on_listener_port, self.reach)
    }

    /// reqwest does not show an IP literal to the resolver.
    pub fn check_literal(&self, url: &Url) -> Result<(), Refusal> {
        match url.host() {
            Some(Host::Ipv4(address)) => self.check(address.into()),
            Some(Host::Ipv6(address)) => self.check(address.into()),
            _ => Ok(()),
        }
    }

    /// The addresses that may be dialled. When all are refused, gives the reason for the first.
    pub fn permitted(&self, addresses: Vec<SocketAddr>) -> Result<Vec<SocketAddr>, Refusal> {
        let mut permitted = Vec::new();
        let mut refusals = Vec::new();
        for address in addresses {
            match self.check(address.ip()) {
                Ok(()) => permitted.push(address),
                Err(refusal) => refusals.push(refusal),
            }
        }
        match refusals.first() {
            Some(refusal) if permitted.is_empty() => Err(*refusal),
            _ => Ok(permitted),
        }
    }
}

impl Resolve for CheckingResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let resolver = self.clone();
        Box::pin(async move {
            let found = lookup(name.as_str()).await?;
            let permitted = resolver.permitted(found)?;
            Ok(Box::new(permitted.into_iter()) as Addrs)
        })
    }
}

pub(crate) async fn lookup(name: &str) -> std::io::Result<Vec<SocketAddr>> {
    Ok(tokio::net::lookup_host((name, 0)).await?.collect())
}
