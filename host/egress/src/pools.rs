//! The HTTP clients, each with its pool of connections.

use std::sync::OnceLock;
use std::time::Duration;

use reqwest::Client;

use crate::Reach;
use crate::error::root_cause;
use crate::resolver::CheckingResolver;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Node and uvicorn close an idle connection after five seconds. A request that crossed with that
/// would have an unknown outcome, and could not be retried.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);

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
    pub fn client(&self, resolver: CheckingResolver) -> Result<&Client, String> {
        let client = match resolver.reach {
            Reach::Public if resolver.on_listener_port => &self.public_on_listener_port,
            Reach::Public => &self.public,
            Reach::Tenant if resolver.on_listener_port => &self.tenant_on_listener_port,
            Reach::Tenant => &self.tenant,
            Reach::Operator if resolver.on_listener_port => &self.operator_on_listener_port,
            Reach::Operator => &self.operator,
        };
        let built = client.get_or_init(|| build_client(resolver));
        built.as_ref().map_err(String::clone)
    }
}

fn build_client(resolver: CheckingResolver) -> Result<Client, String> {
    Client::builder()
        .dns_resolver(resolver)
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_idle_timeout(IDLE_TIMEOUT)
        .user_agent(concat!("toolbay/", env!("CARGO_PKG_VERSION")))
        .build()
        .map_err(|error| root_cause(&error).to_string())
}
