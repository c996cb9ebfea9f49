//! The listener's certificate, which is read again when its files change.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow, bail, ensure};
use parking_lot::Mutex;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use rustls::server::{ClientHello, ParsedCertificate, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use rustls::{CertificateError, RootCertStore, ServerConfig};
use tokio_rustls::TlsAcceptor;
use toolbay_limits::{Tasks, off_thread};
use toolbay_model::Secret;

use crate::files::read_text_file;

const READ_INTERVAL: Duration = Duration::from_secs(1);

pub struct CertificateFiles {
    pub chain: PathBuf,
    pub key: PathBuf,
}

pub struct Certificates {
    files: CertificateFiles,
    current: Mutex<Arc<Certificate>>,
    /// Why the files were not taken at their latest reading.
    refusal: Mutex<Option<String>>,
    /// The two files are replaced one after the other, so a refusal counts only once it has lasted.
    is_refused: AtomicBool,
}

struct Certificate {
    with_key: Arc<CertifiedKey>,
    expires: UnixTime,
}

impl Certificates {
    pub fn read(files: CertificateFiles) -> Result<Arc<Self>> {
        let certificate = files.read().context("the TLS certificate is not usable")?;
        Ok(Arc::new(Self {
            files,
            current: Mutex::new(Arc::new(certificate)),
            refusal: Mutex::default(),
            is_refused: AtomicBool::new(false),
        }))
    }

    /// Each new connection gets the certificate that is current then.
    pub fn start(self: &Arc<Self>, tasks: &Tasks) -> Result<TlsAcceptor> {
        tasks.repeat(READ_INTERVAL, self, |certificates| {
            off_thread(move || certificates.read_again())
        });
        let mut config = ServerConfig::builder_with_provider(Arc::new(default_provider()))
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(Arc::clone(self) as _);
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(Arc::new(config).into())
    }

    fn read_again(&self) {
        match self.files.read() {
            Ok(new) => {
                let mut current = self.current.lock();
                if new.with_key.cert != current.with_key.cert {
                    tracing::info!(expires = %date(new.expires), "serving a new TLS certificate");
                    *current = Arc::new(new);
                }
                *self.refusal.lock() = None;
                self.is_refused.store(false, Relaxed);
            }
            Err(error) => {
                let cause = format!("{error:#}");
                let has_lasted =
                    self.refusal.lock().replace(cause.clone()).as_ref() == Some(&cause);
                let was_reported = self.is_refused.swap(has_lasted, Relaxed);
                if has_lasted && !was_reported {
                    tracing::error!(
                        cause,
                        "the TLS files are refused, and the certificate that was last read stays"
                    );
                }
            }
        }
    }

    pub fn register_metrics(&self, registry: &mut Registry) {
        registry.register(
            "tls_certificate_expiry_timestamp_seconds",
            "When the certificate that is being served expires",
            ConstGauge::new(self.current.lock().expires.as_secs() as i64),
        );
        registry.register(
            "tls_files_refused",
            "1 while the files hold something that cannot be served",
            ConstGauge::new(i64::from(self.is_refused.load(Relaxed))),
        );
    }
}

impl ResolvesServerCert for Certificates {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(Arc::clone(&self.current.lock().with_key))
    }
}

impl fmt::Debug for Certificates {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.files.chain.fmt(formatter)
    }
}

impl CertificateFiles {
    fn read(&self) -> Result<Certificate> {
        let chain_file = self.chain.display();
        let key_file = self.key.display();
        let chain: Vec<_> = CertificateDer::pem_slice_iter(read_text_file(&self.chain)?.as_bytes())
            .collect::<Result<_, _>>()
            .with_context(|| format!("{chain_file} is not PEM"))?;
        let own = chain
            .first()
            .with_context(|| format!("{chain_file} has no certificate"))?;
        let expires = check_dates(own).with_context(|| format!("in {chain_file}"))?;

        // The parser's error could quote a line of the key.
        let key = PrivateKeyDer::from_pem_slice(
            Secret::from(read_text_file(&self.key)?).expose().as_bytes(),
        )
        .map_err(|_| {
            anyhow!("{key_file} has no private key in PEM, or has one under a passphrase")
        })?;
        let with_key = match CertifiedKey::from_der(chain, key, &default_provider()) {
            Ok(with_key) => Arc::new(with_key),
            Err(rustls::Error::InconsistentKeys(_)) => {
                bail!("the key in {key_file} is not that of the first certificate in {chain_file}")
            }
            Err(error) => bail!("the key in {key_file} is not usable: {error}"),
        };
        Ok(Certificate { with_key, expires })
    }
}

/// Gives when it expires. rustls tells a certificate's dates only in refusing it for a time outside them.
fn check_dates(certificate: &CertificateDer<'_>) -> Result<UnixTime> {
    let parsed = ParsedCertificate::try_from(certificate).context("the certificate is damaged")?;
    let check_at = |time| {
        verify_server_cert_signed_by_trust_anchor(&parsed, &RootCertStore::empty(), &[], time, &[])
    };
    if let Err(rustls::Error::InvalidCertificate(CertificateError::NotValidYetContext {
        not_before,
        ..
    })) = check_at(UnixTime::now())
    {
        bail!("the certificate is not valid before {}", date(not_before));
    }
    let Err(rustls::Error::InvalidCertificate(CertificateError::ExpiredContext {
        not_after, ..
    })) = check_at(UnixTime::since_unix_epoch(Duration::MAX))
    else {
        bail!("the certificate's dates are damaged");
    };
    ensure!(
        not_after > UnixTime::now(),
        "the certificate expired at {}",
        date(not_after)
    );
    Ok(not_after)
}

fn date(time: UnixTime) -> impl fmt::Display {
    humantime::format_rfc3339_seconds(SystemTime::UNIX_EPOCH + Duration::from_secs(time.as_secs()))
}
