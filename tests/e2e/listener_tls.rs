//! HTTPS on the listener, and a certificate that is replaced while it serves.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use futures_util::future::join_all;
use reqwest::tls::TlsInfo;
use serde_json::json;
use toolbay_harness::tls::{Issued, PrivateCa};
use toolbay_harness::{Api, Author, Toolbay, eventually, fail, succeed};

const VALID: [i32; 2] = [2020, 2999];

struct Secured {
    host: Toolbay,
    api: Api,
    ca: PrivateCa,
    files: Author,
}

impl Secured {
    fn start() -> Self {
        let ca = PrivateCa::default();
        let files = Author::new();
        write(&files, &ca.issue("127.0.0.1", VALID));
        let [certificate, key] =
            ["cert.pem", "key.pem"].map(|name| files.path(name).display().to_string());
        let host = Toolbay::start_with(&[("TLS_CERT", &certificate), ("TLS_KEY", &key)]);
        Self {
            api: host.with_client(ca.client()),
            host,
            ca,
            files,
        }
    }

    async fn served_certificate(&self) -> Vec<u8> {
        // A client that resumes a session would show the certificate of that session.
        let newcomer = self.api.with_client(self.ca.client());
        let reply = newcomer.request("GET", "/healthz").send().await.unwrap();
        reply
            .extensions()
            .get::<TlsInfo>()
            .unwrap()
            .peer_certificate()
            .unwrap()
            .to_vec()
    }
}

fn write(files: &Author, issued: &Issued) {
    files.write("cert.pem", &issued.certificate);
    files.write("key.pem", &issued.key);
}

#[tokio::test]
async fn it_serves_https_alone_and_says_so() {
    let Secured { host, api, ca, .. } = &Secured::start();
    assert!(host.url.starts_with("https://"));
    assert_eq!(api.get("me").await.expect(200)["publicUrl"], host.url);
    let plain = Api::new(&host.url.replace("https:", "http:"), &host.key);
    assert!(plain.request("GET", "me").send().await.is_err());

    assert!(fail(&mut host.cli(&["orgs"])).contains("certificate"));
    assert!(succeed(&mut host.cli(&["orgs", "--ca-file", &ca.file()])).contains("default"));
}

#[tokio::test]
async fn a_certificate_is_replaced_under_load_and_no_call_fails() {
    let secured = Secured::start();
    secured.api.mount_probe().await;
    secured.api.install_probe("p", json!({})).await;

    let is_done = AtomicBool::new(false);
    let callers = join_all((0..8).map(async |_| {
        while !is_done.load(Relaxed) {
            secured
                .api
                .call("p_sleep", json!({ "amount": 20 }))
                .await
                .result();
        }
    }));
    let replace_thrice = async {
        for _ in 0..3 {
            let old = secured.served_certificate().await;
            let new = secured.ca.issue("127.0.0.1", VALID);
            secured.files.write("cert.pem", &new.certificate);
            tokio::time::sleep(std::time::Duration::from_millis(1200)).await;
            secured.files.write("key.pem", &new.key);
            eventually("the new one is served", async || {
                secured.served_certificate().await != old
            })
            .await;
        }
        is_done.store(true, Relaxed);
    };
    tokio::join!(callers, replace_thrice);
    assert!(secured.api.records().await.as_array().unwrap().len() > 24);
}

#[tokio::test]
async fn a_bad_certificate_is_refused_with_its_cause_and_the_old_one_stays() {
    let mut secured = Secured::start();
    let old = secured.served_certificate().await;
    let issue = |years| secured.ca.issue("127.0.0.1", years);
    let bad = [
        (issue([2001, 2002]), "expired at 2002-01-01"),
        (issue([2998, 2999]), "not valid before 2998-01-01"),
        (
            Issued {
                key: issue(VALID).key,
                ..issue(VALID)
            },
            "is not that of the first certificate",
        ),
        (
            Issued {
                key: "empty".to_owned(),
                ..issue(VALID)
            },
            "has no private key",
        ),
        (
            Issued {
                certificate: issue(VALID).certificate[..200].to_owned(),
                ..issue(VALID)
            },
            "is not PEM",
        ),
    ];
    for (files, cause) in &bad {
        write(&secured.files, files);
        eventually(cause, async || secured.host.log().contains(cause)).await;
        assert_eq!(secured.served_certificate().await, old);
    }
    assert_eq!(secured.api.metric("tls_files_refused").await, 1);
    assert_eq!(
        secured
            .api
            .metric("tls_certificate_expiry_timestamp_seconds")
            .await,
        32_472_144_000
    );
    assert!(
        secured
            .host
            .restart()
            .unwrap_err()
            .contains("the TLS certificate is not usable")
    );
}

#[tokio::test]
async fn files_with_a_byte_order_mark_and_crlf_are_read() {
    let mut secured = Secured::start();
    let Issued { certificate, key } = secured.ca.issue("127.0.0.1", VALID);
    let [certificate, key] =
        [certificate, key].map(|pem| format!("\u{feff}{}", pem.replace('\n', "\r\n")));
    write(&secured.files, &Issued { certificate, key });
    secured.host.restart().unwrap();
    secured
        .host
        .with_client(secured.ca.client())
        .get("me")
        .await
        .expect(200);
}
