//! Leaving through a company's proxy, and trusting its authority. tests/interop has a real proxy.

use std::io::Write;
use std::sync::Arc;

use flate2::write::GzEncoder;
use parking_lot::Mutex;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use toolbay_harness::Toolbay;
use toolbay_harness::mock::{Mock, Seen};
use toolbay_harness::tls::PrivateCa;
use toolbay_harness::upstream::{Era, Upstream, tool};

/// Of `me:p@ss word`.
const AUTHORIZATION: &str = "bWU6cEBzcyB3b3Jk";

/// Whatever it is asked for, it connects to that port of 127.0.0.1.
struct Proxy {
    url: String,
    asked: Arc<Mutex<Vec<String>>>,
}

impl Proxy {
    async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://me:p%40ss%20word@{}", listener.local_addr().unwrap());
        let asked = Arc::<Mutex<Vec<String>>>::default();
        let kept = Arc::clone(&asked);
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(Self::serve(BufReader::new(stream), Arc::clone(&kept)));
            }
        });
        Self { url, asked }
    }

    async fn serve(
        mut client: BufReader<TcpStream>,
        asked: Arc<Mutex<Vec<String>>>,
    ) -> std::io::Result<()> {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") && client.read_line(&mut head).await? > 0 {}
        let target = head.split(' ').nth(1).unwrap();
        asked.lock().push(target.to_owned());
        if !head.contains(AUTHORIZATION) {
            return client.write_all(b"HTTP/1.1 407 Who are you\r\n\r\n").await;
        }
        let port = target.rsplit(':').next().unwrap().parse().unwrap();
        let mut upstream = TcpStream::connect(("127.0.0.1", port)).await?;
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        tokio::io::copy_bidirectional(&mut client, &mut upstream)
            .await
            .map(drop)
    }

    fn hosts_asked_for(&self) -> Vec<String> {
        let asked = self.asked.lock();
        let mut hosts: Vec<_> = asked
            .iter()
            .map(|target| target.rsplit_once(':').unwrap().0.to_owned())
            .collect();
        hosts.dedup();
        hosts
    }
}

async fn probe_host(settings: &[(&str, &str)], origin: &str) -> Toolbay {
    let host = Toolbay::start_with(settings);
    host.mount_probe().await;
    host.install_probe("p", json!({ "allow": [origin] })).await;
    host
}

#[tokio::test]
async fn a_private_authority_is_trusted_only_once_it_is_named() {
    let ca = PrivateCa::default();
    let upstream = Upstream::start(Era::Modern, &[tool("work")]);
    let url = ca.in_front_of(&upstream.url).await;
    let mut host = Toolbay::start();
    let server = host.add_server("up", &url).await;
    assert!(
        server["reason"].as_str().unwrap().contains("certificate"),
        "{server}"
    );

    host.set("CA_FILE", &ca.file());
    host.restart().unwrap();
    assert_eq!(
        host.post("installs/mcp/up/refresh", json!({}))
            .await
            .expect(200)["status"],
        "ok"
    );
}

#[tokio::test]
async fn the_proxy_is_asked_for_the_checked_address_and_the_certificate_for_the_name() {
    let ca = PrivateCa::default();
    let proxy = Proxy::start().await;
    let upstream = Upstream::start(Era::Modern, &[tool("work")]);
    let host = Toolbay::start_with(&[("EGRESS_PROXY", &proxy.url), ("CA_FILE", &ca.file())]);
    host.add_server("up", &ca.in_front_of(&upstream.url).await)
        .await;
    host.activate_all().await;
    host.call("up_work", json!({})).await.result();
    assert_eq!(
        host.post("installs/mcp/up/check", json!({}))
            .await
            .expect(200)["ok"],
        true
    );

    assert_eq!(proxy.hosts_asked_for(), ["127.0.0.1"]);
    let call = &upstream.received("tools/call")[0];
    assert!(call.header("host").starts_with("localhost:"));
    assert_eq!(call.header("proxy-authorization"), "");
}

#[tokio::test]
async fn a_reply_through_the_proxy_is_redirected_unpacked_and_redacted_as_any_other() {
    let proxy = Proxy::start().await;
    let api = Mock::start(async |request: Seen| {
        let reply = axum::http::Response::builder();
        if request.path() == "/old" {
            return reply
                .status(307)
                .header("location", "new")
                .body(axum::body::Body::empty())
                .unwrap();
        }
        let mut packed = GzEncoder::new(Vec::new(), Default::default());
        write!(
            packed,
            "{} sent {}",
            request.path(),
            request.header("x-key")
        )
        .unwrap();
        reply
            .header("content-encoding", "gzip")
            .body(packed.finish().unwrap().into())
            .unwrap()
    });
    let host = probe_host(&[("EGRESS_PROXY", &proxy.url)], &api.url).await;
    host.patch(
        "installs/probe/p",
        json!({ "secrets": { "key": "a-secret-of-ours" } }),
    )
    .await
    .expect(200);
    let request = json!({ "url": format!("{}/old", api.url), "headers": { "x-key": "{key}" } });
    let reply = host.call("p_fetch", request).await.result().to_string();
    assert!(
        reply.contains("/new sent") && !reply.contains("a-secret-of-ours"),
        "{reply}"
    );
    assert_eq!(proxy.hosts_asked_for(), ["127.0.0.1"]);
}

#[tokio::test]
async fn a_refused_address_is_never_asked_of_the_proxy() {
    let proxy = Proxy::start().await;
    let api = Mock::start(async |_| "ok");
    for url in [api.url.clone(), api.url.replace("127.0.0.1", "localhost")] {
        let mut host = probe_host(&[("EGRESS_PROXY", &proxy.url)], &url).await;
        host.set("EGRESS_ALLOW", "");
        for resolves in ["false", "true"] {
            host.set("EGRESS_PROXY_RESOLVES", resolves);
            host.restart().unwrap();
            host.call("p_fetch", json!({ "url": url }))
                .await
                .refused_with(424, "egress_denied", "loopback");
        }
    }
    assert!(proxy.hosts_asked_for().is_empty());
}

#[tokio::test]
async fn a_proxy_that_resolves_is_asked_for_the_name() {
    let proxy = Proxy::start().await;
    let api = Mock::start(async |_| "ok");
    let url = api.url.replace("127.0.0.1", "localhost");
    let settings = [
        ("EGRESS_PROXY", proxy.url.as_str()),
        ("EGRESS_PROXY_RESOLVES", "true"),
        ("EGRESS_ALLOW", "127.0.0.1,::1"),
    ];
    probe_host(&settings, &url)
        .await
        .call("p_fetch", json!({ "url": url }))
        .await
        .result();
    assert_eq!(proxy.hosts_asked_for(), ["localhost"]);
}

#[tokio::test]
async fn only_an_exception_goes_direct() {
    let proxy = Proxy::start().await;
    let api = Mock::start(async |_| "ok");
    let host = probe_host(
        &[
            ("EGRESS_PROXY", &proxy.url),
            ("EGRESS_NO_PROXY", "corp.example, 127.0.0.0/8"),
        ],
        &api.url,
    )
    .await;
    host.call("p_fetch", json!({ "url": api.url }))
        .await
        .result();
    assert!(proxy.hosts_asked_for().is_empty());
}

#[tokio::test]
async fn a_proxy_that_refuses_is_named_and_nothing_has_run() {
    let proxy = Proxy::start().await;
    let api = Mock::start(async |_| "ok");
    let host = probe_host(
        &[(
            "EGRESS_PROXY",
            &proxy.url.replace("word", "a-wrong-password"),
        )],
        &api.url,
    )
    .await;
    let answer = host
        .call("p_fetch", json!({ "url": api.url, "body": "order" }))
        .await;
    answer.refused_with(
        424,
        "unreachable",
        "the egress proxy gave no tunnel (tunnel error: proxy authorization required)",
    );
    assert!(api.seen().is_empty());
    assert!(host.files_holding("a-wrong-password").is_empty());
}

#[test]
fn a_network_setting_that_is_not_usable_stops_the_start() {
    let not_pem = toolbay_harness::project_path("LICENSE")
        .display()
        .to_string();
    for (setting, value, cause) in [
        ("CA_FILE", not_pem.as_str(), "BEGIN CERTIFICATE"),
        ("TLS_CERT", &not_pem, "give both"),
        ("EGRESS_PROXY", "proxy.example:3128", "write it as http://"),
        (
            "EGRESS_NO_PROXY",
            "corp.example",
            "need TOOLBAY_EGRESS_PROXY",
        ),
        ("METRICS_INSTALLS", "mcp/crm", "acme/mcp/crm"),
    ] {
        let mut host = Toolbay::start();
        host.set(setting, value);
        assert!(host.restart().unwrap_err().contains(cause), "{setting}");
    }
}
