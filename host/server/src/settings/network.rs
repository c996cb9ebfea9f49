//! TLS on the listener, and the way out of the operator's network.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use rustls::pki_types::CertificateDer;
use toolbay_egress::{Network, Proxy, read_authorities};

use super::values::{comma_separated, given, path};
use crate::files::read_text_file;
use crate::tls::CertificateFiles;

#[derive(Args)]
#[command(next_help_heading = "Network")]
pub struct NetworkSettings {
    /// Serve HTTPS with the certificate in this PEM file, followed by its chain. It is read again when it changes
    #[arg(long, env = "TOOLBAY_TLS_CERT", value_parser = path, value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// The PEM file of its key
    #[arg(long, env = "TOOLBAY_TLS_KEY", value_parser = path, value_name = "FILE")]
    tls_key: Option<PathBuf>,
    /// Send every outbound HTTP request through this proxy, such as http://user:password@proxy.example:3128
    #[arg(
        long,
        env = "TOOLBAY_EGRESS_PROXY",
        hide_env_values = true,
        value_name = "URL"
    )]
    egress_proxy: Option<String>,
    /// Comma-separated domains, addresses and ranges that are dialled without it
    #[arg(long, env = "TOOLBAY_EGRESS_NO_PROXY", value_name = "HOSTS")]
    egress_no_proxy: Option<String>,
    /// Ask the proxy for names, and not for checked addresses. The proxy must then keep tenants from private addresses
    #[arg(long, env = "TOOLBAY_EGRESS_PROXY_RESOLVES")]
    egress_proxy_resolves: bool,
}

impl NetworkSettings {
    pub fn scheme(&self) -> &'static str {
        if self.tls_cert.is_some() {
            "https"
        } else {
            "http"
        }
    }

    pub(crate) fn certificate_files(&self) -> Result<Option<CertificateFiles>> {
        match (self.tls_cert.clone(), self.tls_key.clone()) {
            (Some(chain), Some(key)) => Ok(Some(CertificateFiles { chain, key })),
            (None, None) => Ok(None),
            _ => bail!(
                "give both TOOLBAY_TLS_CERT and TOOLBAY_TLS_KEY, or neither. They may name one file"
            ),
        }
    }

    pub fn outbound(&self, ca_file: Option<&Path>) -> Result<Network> {
        let exceptions = comma_separated(self.egress_no_proxy.as_deref());
        let proxy = given(&self.egress_proxy)
            .map(|url| Proxy::parse(url, &exceptions, self.egress_proxy_resolves))
            .transpose()
            .context("TOOLBAY_EGRESS_PROXY is not usable")?;
        ensure!(
            proxy.is_some() || (exceptions.is_empty() && !self.egress_proxy_resolves),
            "TOOLBAY_EGRESS_NO_PROXY and TOOLBAY_EGRESS_PROXY_RESOLVES need TOOLBAY_EGRESS_PROXY"
        );
        Ok(Network {
            authorities: authorities_in(ca_file)?,
            proxy,
        })
    }
}

pub fn authorities_in(ca_file: Option<&Path>) -> Result<Vec<CertificateDer<'static>>> {
    let Some(file) = ca_file else {
        return Ok(Vec::new());
    };
    read_authorities(&read_text_file(file)?)
        .with_context(|| format!("the CA file {} is not usable", file.display()))
}
