//! A company's own certificate authority, and HTTPS in front of a mock.

use std::path::PathBuf;
use std::sync::Arc;

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, date_time_ymd,
};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tempfile::TempDir;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

pub struct PrivateCa {
    issuer: CertifiedIssuer<'static, KeyPair>,
    folder: TempDir,
}

/// Both in PEM.
pub struct Issued {
    pub certificate: String,
    pub key: String,
}

impl Default for PrivateCa {
    fn default() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params
            .distinguished_name
            .push(DnType::CommonName, "A private authority");
        let ca = Self {
            issuer: CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap(),
            folder: TempDir::new().unwrap(),
        };
        std::fs::write(ca.file(), ca.issuer.pem()).unwrap();
        ca
    }
}

impl PrivateCa {
    /// The path of its own certificate.
    pub fn file(&self) -> String {
        let path: PathBuf = self.folder.path().join("ca.pem");
        path.to_str().unwrap().to_owned()
    }

    /// It holds from the first day of one year to that of the other.
    pub fn issue(&self, name: &str, [first_year, last_year]: [i32; 2]) -> Issued {
        let mut params = CertificateParams::new([name.to_owned()]).unwrap();
        params.not_before = date_time_ymd(first_year, 1, 1);
        params.not_after = date_time_ymd(last_year, 1, 1);
        let key = KeyPair::generate().unwrap();
        Issued {
            certificate: params.signed_by(&key, &self.issuer).unwrap().pem(),
            key: key.serialize_pem(),
        }
    }

    /// Trusts this authority alone, and makes a new connection for each request.
    pub fn client(&self) -> reqwest::Client {
        let own = reqwest::Certificate::from_der(self.issuer.der()).unwrap();
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([own]);
        client
            .pool_max_idle_per_host(0)
            .tls_info(true)
            .build()
            .unwrap()
    }

    /// Gives the HTTPS URL of a plain one on loopback. Its certificate is for the name `localhost`, and no address.
    pub async fn in_front_of(&self, url: &str) -> String {
        let url = reqwest::Url::parse(url).unwrap();
        let plain_port = url.port().unwrap();
        let issued = self.issue("localhost", [2020, 2999]);
        let chain = vec![CertificateDer::from_pem_slice(issued.certificate.as_bytes()).unwrap()];
        let key = PrivateKeyDer::from_pem_slice(issued.key.as_bytes()).unwrap();
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(chain, key);
        let acceptor = TlsAcceptor::from(Arc::new(config.unwrap()));

        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let accepting = acceptor.accept(stream);
                tokio::spawn(async move {
                    let mut plain = TcpStream::connect(("127.0.0.1", plain_port)).await?;
                    tokio::io::copy_bidirectional(&mut accepting.await?, &mut plain).await
                });
            }
        });
        format!(
            "https://localhost:{port}{}",
            url.path().trim_end_matches('/')
        )
    }
}
