//! Connects to the first of a URL's hosts that answers. The driver's own timeout covers only TCP, so a host that
//! accepts and then says nothing would hold up the rest.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use deadpool_postgres::Connect;
use futures_util::future::BoxFuture;
use tokio::task::JoinHandle;
use tokio_postgres::config::Host;
use tokio_postgres::{Client, Config, Error};

/// For each host but the last one tried.
pub const HOST_TIMEOUT: Duration = Duration::from_secs(2);
/// The server ends a transaction whose host has stalled, so that its locks come free. A pooler refuses these as
/// options of the start.
const SETTINGS: &str =
    "SET client_min_messages = warning; SET idle_in_transaction_session_timeout = '15s'";

pub struct Failover<C> {
    connector: C,
    hosts: Vec<Config>,
    /// The one that answered last is tried first.
    preferred: AtomicUsize,
}

impl<C: Connect> Failover<C> {
    pub fn new(connector: C, config: &Config) -> Self {
        let mut hosts: Vec<_> = (0..config.get_hosts().len())
            .map(|index| with_one_host(config, index))
            .collect();
        if hosts.len() < 2 {
            hosts = vec![config.clone()];
        }
        Self {
            connector,
            hosts,
            preferred: AtomicUsize::new(0),
        }
    }

    async fn connect_to(&self, index: usize) -> Result<(Client, JoinHandle<()>), Error> {
        let (client, task) = self.connector.connect(&self.hosts[index]).await?;
        client.batch_execute(SETTINGS).await?;
        self.preferred.store(index, Relaxed);
        Ok((client, task))
    }
}

impl<C: Connect> Connect for Failover<C> {
    fn connect(&self, _: &Config) -> BoxFuture<'_, Result<(Client, JoinHandle<()>), Error>> {
        Box::pin(async move {
            let first = self.preferred.load(Relaxed);
            let in_turn = |turn: usize| (first + turn) % self.hosts.len();
            let last_turn = self.hosts.len() - 1;
            for turn in 0..last_turn {
                if let Ok(Ok(connected)) =
                    tokio::time::timeout(HOST_TIMEOUT, self.connect_to(in_turn(turn))).await
                {
                    return Ok(connected);
                }
            }
            self.connect_to(in_turn(last_turn)).await
        })
    }
}

/// A config cannot lose a host, so this makes another.
fn with_one_host(all: &Config, index: usize) -> Config {
    let mut one = Config::new();
    match &all.get_hosts()[index] {
        Host::Tcp(name) => one.host(name),
        Host::Unix(path) => one.host_path(path),
    };
    let ports = all.get_ports();
    ports
        .get(index)
        .or(ports.first())
        .map(|port| one.port(*port));
    all.get_hostaddrs()
        .get(index)
        .map(|address| one.hostaddr(*address));
    all.get_user().map(|user| one.user(user));
    all.get_password().map(|password| one.password(password));
    all.get_dbname().map(|name| one.dbname(name));
    all.get_options().map(|options| one.options(options));
    all.get_application_name()
        .map(|name| one.application_name(name));
    all.get_connect_timeout()
        .map(|limit| one.connect_timeout(*limit));
    all.get_tcp_user_timeout()
        .map(|limit| one.tcp_user_timeout(*limit));
    one.ssl_mode(all.get_ssl_mode())
        .ssl_negotiation(all.get_ssl_negotiation())
        .channel_binding(all.get_channel_binding())
        .target_session_attrs(all.get_target_session_attrs())
        .keepalives_idle(all.get_keepalives_idle());
    one
}
