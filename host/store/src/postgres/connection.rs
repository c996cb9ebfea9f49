//! From a URL to a pool of connections.

use std::sync::Arc;
use std::time::Duration;

use deadpool_postgres::{ConfigConnectImpl, Connect, Manager, ManagerConfig, Pool, Runtime};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::{Config, NoTls};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::failover::{Failover, HOST_TIMEOUT};
use crate::{Result, StoreError};

const WAIT: Duration = Duration::from_secs(5);

fn unusable(cause: impl std::fmt::Display) -> StoreError {
    StoreError::Unusable(format!("TOOLBAY_DATABASE_URL is not usable: {cause}"))
}

fn is_local(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => {
            name == "localhost"
                || name
                    .parse()
                    .is_ok_and(|address: std::net::IpAddr| address.is_loopback())
        }
        Host::Unix(_) => true,
    }
}

/// The driver knows neither the modes that verify nor `sslrootcert`, which this gives apart.
fn parse(url: &str) -> Result<(Config, Option<String>)> {
    let (place, query) = url.trim().split_once('?').unwrap_or((url.trim(), ""));
    let (tls, rest): (Vec<_>, Vec<_>) = query
        .split('&')
        .partition(|pair| pair.starts_with("sslmode=") || pair.starts_with("sslrootcert="));
    let tls = tls.join("&");
    let asked = |wanted: &str| {
        url::form_urlencoded::parse(tls.as_bytes())
            .find(|(name, _)| name == wanted)
            .map(|(_, value)| value.into_owned())
    };
    let mut config: Config = format!("{place}?{}", rest.join("&"))
        .parse()
        .map_err(|_| unusable("write it as postgres://user:password@host/database"))?;
    let mode = match asked("sslmode").as_deref() {
        None if config.get_hosts().iter().all(is_local) && asked("sslrootcert").is_none() => {
            SslMode::Disable
        }
        Some("disable") => SslMode::Disable,
        None | Some("require" | "verify-ca" | "verify-full") => SslMode::Require,
        Some(_) => return Err(unusable("`sslmode` must be `disable` or `verify-full`")),
    };

    config
        .ssl_mode(mode)
        .application_name("toolbay")
        .connect_timeout(WAIT)
        .tcp_user_timeout(2 * WAIT)
        .keepalives_idle(WAIT);
    Ok((config, asked("sslrootcert")))
}

fn tls(
    root_file: Option<String>,
    authorities: &[CertificateDer<'static>],
) -> Result<MakeRustlsConnect> {
    let read = |path: String| {
        let roots =
            CertificateDer::pem_file_iter(&path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        roots.map_err(|error| unusable(format!("cannot read {path}: {error}")))
    };
    let builder = rustls::ClientConfig::builder_with_provider(Arc::new(
        rustls::crypto::aws_lc_rs::default_provider(),
    ))
    .with_safe_default_protocol_versions()
    .map_err(unusable)?;
    let mut roots = authorities.to_vec();
    if let Some(path) = root_file {
        roots.extend(read(path)?);
    }
    let provider = Arc::clone(builder.crypto_provider());
    let verifier = rustls_platform_verifier::Verifier::new_with_extra_roots(roots, provider)
        .map_err(unusable)?;
    Ok(MakeRustlsConnect::new(
        builder
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_no_client_auth(),
    ))
}

fn manager(config: Config, connector: impl Connect + 'static) -> Manager {
    let failover = Failover::new(connector, &config);
    Manager::from_connect(config, failover, ManagerConfig::default())
}

pub fn pool(
    url: &str,
    authorities: &[CertificateDer<'static>],
    connections: usize,
) -> Result<Pool> {
    let (config, root_file) = parse(url)?;
    let other_hosts =
        u32::try_from(config.get_hosts().len().saturating_sub(1)).map_err(unusable)?;
    let manager = if config.get_ssl_mode() == SslMode::Disable {
        manager(config, ConfigConnectImpl { tls: NoTls })
    } else {
        manager(
            config,
            ConfigConnectImpl {
                tls: tls(root_file, authorities)?,
            },
        )
    };
    Pool::builder(manager)
        .max_size(connections)
        .runtime(Runtime::Tokio1)
        .wait_timeout(Some(WAIT))
        .create_timeout(Some(WAIT + HOST_TIMEOUT * other_hosts))
        .build()
        .map_err(unusable)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tls_is_required_unless_the_server_is_local_or_the_url_says_otherwise() {
        for (url, mode) in [
            ("postgres://u@db.example/d", SslMode::Require),
            ("postgres://u@127.0.0.1,db.example/d", SslMode::Require),
            (
                "postgres://u@db.example/d?sslmode=disable",
                SslMode::Disable,
            ),
            ("postgresql://u@/d?host=/run/postgresql", SslMode::Disable),
            (
                "postgres://u@localhost/d?connect_timeout=1&sslmode=verify-full",
                SslMode::Require,
            ),
        ] {
            assert_eq!(parse(url).unwrap().0.get_ssl_mode(), mode, "{url}");
        }
        for url in [
            "postgres://u:hunter2@h/d?sslmode=prefer",
            "mysql://u:hunter2@h",
        ] {
            assert!(!parse(url).unwrap_err().to_string().contains("hunter2"));
        }
    }
}
