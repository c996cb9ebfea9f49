//! nginx in front of an MCP server, and in front of the host.

use std::process::Command;

use futures_util::future::join_all;
use serde_json::{Map, Value, json};
use tempfile::TempDir;
use toolbay_harness::mcp::McpClient;
use toolbay_harness::mock::Port;
use toolbay_harness::upstream::Era;
use toolbay_harness::{Api, Peer, Toolbay, succeed};

use crate::frameworks::start_server;

struct Nginx {
    peer: Peer,
    folder: TempDir,
    _port: Port,
}

impl Nginx {
    /// `http` is the body of that block, in which `LISTEN` stands for the address. The folder has a self-signed certificate.
    async fn start(http: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let certificate = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=peer -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
        succeed(
            Command::new("openssl")
                .args(certificate.split(' '))
                .current_dir(&folder),
        );
        let port = Port::reserve_for_a_program();
        let http = http.replace("LISTEN", &format!("127.0.0.1:{}", port.number()));
        let temporary: String = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path {kind};"))
            .concat();
        let config = format!("daemon off; master_process off; pid pid; events {{}}
             http {{ access_log access.log short; {temporary} ssl_certificate cert.pem; ssl_certificate_key key.pem; {http} }}");
        let config = config.replace(
            "access_log",
            "log_format short '$connection $server_protocol'; access_log",
        );
        std::fs::write(folder.path().join("nginx.conf"), config).unwrap();
        let mut command = Command::new("/usr/sbin/nginx");
        command
            .args(["-c", "nginx.conf", "-e", "error.log", "-p"])
            .arg(folder.path());
        Self {
            peer: Peer::listening(&port, &mut command).await,
            folder,
            _port: port,
        }
    }

    async fn with_http_2_before(server: &Peer) -> Self {
        let address = server.url.trim_start_matches("http://");
        Self::start(&format!(
            "upstream peer {{ server {address}; keepalive 64; }}
             server {{ listen LISTEN ssl http2; location / {{ proxy_pass http://peer; proxy_http_version 1.1; proxy_set_header Connection ''; }} }}"
        ))
        .await
    }

    fn https_url(&self) -> String {
        self.peer.url.replace("http:", "https:")
    }
}

async fn runs_of(server: &Peer) -> Map<String, Value> {
    serde_json::from_str(&Api::new(&server.url, "").get("/runs").await.text).unwrap()
}

async fn add_and_activate(host: &Toolbay, url: &str) {
    host.add_server("up", url).await;
    let install = host
        .post("installs/mcp/up/refresh", json!({}))
        .await
        .expect(200);
    assert_eq!(install["status"], "ok", "{install}");
    host.activate_all().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn no_call_fails_or_runs_twice_when_http_2_connections_are_retired() {
    const CALLS: usize = 6000;
    const CALLERS: usize = 32;
    let port = Port::reserve_for_a_program();
    let server = start_server("typescript", "stateful", &port).await;
    let nginx = Nginx::with_http_2_before(&server).await;
    let host = Toolbay::start_with(&[(
        "$SSL_CERT_FILE",
        nginx.folder.path().join("cert.pem").to_str().unwrap(),
    )]);
    add_and_activate(&host, &nginx.https_url()).await;

    join_all((0..CALLERS).map(async |caller| {
        for id in (caller..CALLS).step_by(CALLERS) {
            host.call("up_work", json!({ "id": id })).await.expect(200);
        }
    }))
    .await;
    let runs = runs_of(&server).await;
    assert_eq!(runs.len(), CALLS);
    assert!(runs.values().all(|count| count == 1));
    let log = std::fs::read_to_string(nginx.folder.path().join("access.log")).unwrap();
    let connections: std::collections::BTreeSet<_> = log
        .lines()
        .filter(|line| line.ends_with("HTTP/2.0"))
        .collect();
    assert!(
        connections.len() > CALLS / 1000,
        "nginx retired no connection"
    );
}

#[tokio::test]
async fn a_check_names_a_certificate_that_is_not_trusted() {
    let nginx = Nginx::start("server { listen LISTEN ssl; }").await;
    let host = Toolbay::start();
    host.add_server("up", &nginx.https_url()).await;
    let check = host
        .post("installs/mcp/up/check", json!({}))
        .await
        .expect(200);
    assert_eq!(check["failed"], "tls", "{check}");
    assert!(check.to_string().contains("certificate"));
}

#[tokio::test]
async fn a_session_stays_on_its_node_behind_a_balancer_that_pins_by_cookie() {
    let ports = [(); 2].map(|()| Port::reserve_for_a_program());
    let nodes = join_all(
        ports
            .iter()
            .map(|port| start_server("typescript", "stateful", port)),
    )
    .await;
    let [first, second] = ports.each_ref().map(Port::number);
    let nginx = Nginx::start(&format!(
        "upstream any {{ server 127.0.0.1:{first}; server 127.0.0.1:{second}; }}
         map $cookie_node $node {{ '' any; default $cookie_node; }}
         server {{ listen LISTEN; location / {{ proxy_pass http://$node; add_header Set-Cookie 'node=$upstream_addr; Path=/'; }} }}"
    ))
    .await;
    let host = Toolbay::start();
    add_and_activate(&host, &nginx.peer.url).await;
    for id in 0..10 {
        host.call("up_work", json!({ "id": id })).await.expect(200);
    }
    let mut counts = [
        runs_of(&nodes[0]).await.len(),
        runs_of(&nodes[1]).await.len(),
    ];
    counts.sort_unstable();
    assert_eq!(counts, [0, 10]);
}

#[tokio::test]
async fn a_silent_call_outlasts_the_idle_timeout_of_a_proxy_before_the_host() {
    let port = Port::reserve_for_a_program();
    let server = start_server("typescript", "stateful", &port).await;
    let host = Toolbay::start();
    add_and_activate(&host, &server.url).await;
    let nginx = Nginx::start(&format!(
        "server {{ listen LISTEN; location / {{ proxy_pass {}; proxy_http_version 1.1; proxy_read_timeout 10s; }} }}",
        host.url
    ))
    .await;
    let client = McpClient::connect(&Api::new(&nginx.peer.url, &host.key), Era::Legacy, "").await;
    let call = client.request(
        "tools/call",
        json!({ "name": "up_work", "arguments": { "id": 1, "wait": 17_000 } }),
    );
    let reply = call.send().await.unwrap().text().await.unwrap();
    assert!(reply.contains("did 1"), "{reply}");
}
