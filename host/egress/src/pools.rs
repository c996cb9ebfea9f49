//! The HTTP clients, each with its pool of connections.

use std::sync::OnceLock;
use std::time::Duration;

use reqwest::Certificate;

use crate::Reach;
use crate::error::{TransportError, root_cause};
use crate::network::{Network, Proxy};
use crate::resolver::CheckingResolver;
use crate::tunnel::{TunnelClient, Tunnels};

pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Node and uvicorn close an idle connection after five seconds. A request that crossed with that
/// would have an unknown outcome, and could not be retried.
pub(crate) const IDLE_TIMEOUT: Duration = Duration::from_secs(4);
pub(crate) const OWN_NAME: &str = concat!("toolbay/", env!("CARGO_PKG_VERSION"));

pub(crate) enum Client {
    Direct(reqwest::Client),
    Proxied(Box<TunnelClient>),
}

type LazyClient = OnceLock<Result<Client, String>>;

/// One client for each case of the policy, as a resolver is told neither the port nor the sender,
/// and a connection that was checked for one case must not be reused for another.
#[derive(Default)]
pub(crate) struct Pools {
    public: LazyClient,
    public_on_listener_port: LazyClient,
    tenant: LazyClient,
    tenant_on_listener_port: LazyClient,
    operator: LazyClient,
    operator_on_listener_port: LazyClient,
}

impl Pools {
    /// One set of pools is always given the same `proxy`.
    pub fn client(
        &self,
        resolver: CheckingResolver,
        network: &Network,
        proxy: Option<&Proxy>,
    ) -> Result<&Client, String> {
        let client = match resolver.reach {
            Reach::Public if resolver.on_listener_port => &self.public_on_listener_port,
            Reach::Public => &self.public,
            Reach::Tenant if resolver.on_listener_port => &self.tenant_on_listener_port,
            Reach::Tenant => &self.tenant,
            Reach::Operator if resolver.on_listener_port => &self.operator_on_listener_port,
            Reach::Operator => &self.operator,
        };
        let built = client.get_or_init(|| match proxy {
            Some(proxy) => {
                let tunnels = Tunnels::new(proxy, &network.authorities, resolver)?;
                Ok(Client::Proxied(
                    TunnelClient::new(tunnels, &network.authorities)?.into(),
                ))
            }
            None => {
                direct_client(resolver, network).map_err(|error| root_cause(&error).to_string())
            }
        });
        built.as_ref().map_err(String::clone)
    }
}

impl Client {
    pub async fn execute(
        &self,
        request: reqwest::Request,
    ) -> Result<reqwest::Response, TransportError> {
        match self {
            Self::Direct(client) => Ok(client.execute(request).await?),
            Self::Proxied(client) => Box::pin(client.execute(request)).await,
        }
    }
}

fn direct_client(resolver: CheckingResolver, network: &Network) -> reqwest::Result<Client> {
    let authorities = network
        .authorities
        .iter()
        .map(|der| Certificate::from_der(der));
    let client = reqwest::Client::builder()
        .dns_resolver(resolver)
        .no_proxy()
        .tls_certs_merge(authorities.collect::<Result<Vec<_>, _>>()?)
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_idle_timeout(IDLE_TIMEOUT)
        .user_agent(OWN_NAME)
        .build()?;
    Ok(Client::Direct(client))
}
