//! What a company has around a host: a real proxy, a webhook library, systemd and Prometheus.

use std::process::Command;

use serde_json::{Value, json};
use toolbay_harness::mock::{Mock, Port};
use toolbay_harness::registry::{Registry, row};
use toolbay_harness::tls::PrivateCa;
use toolbay_harness::upstream::{Era, Upstream, tool};
use toolbay_harness::{Author, Peer, Toolbay, binary, peer_command, project_path, succeed};

fn address_of(url: &str) -> String {
    format!(
        "127.0.0.1:{}",
        url::Url::parse(url).unwrap().port().unwrap()
    )
}

#[tokio::test]
async fn an_upstream_a_token_and_a_catalog_all_come_through_tinyproxy_under_a_private_authority() {
    let files = Author::new();
    let port = Port::reserve_for_a_program();
    let log = files.path("proxy.log");
    let config = format!(
        "Port {}\nListen 127.0.0.1\nBasicAuth toolbay a-password\nLogFile {log:?}\nLogLevel Connect\n",
        port.number()
    );
    files.write("tinyproxy.conf", &config);
    let proxy = Peer::listening(
        &port,
        Command::new("tinyproxy")
            .args(["-d", "-c"])
            .arg(files.path("tinyproxy.conf")),
    )
    .await;

    let ca = PrivateCa::default();
    let upstream = Upstream::start(Era::Modern, &[tool("work")]);
    let tokens = Mock::start(async |_| {
        axum::Json(json!({ "access_token": "an-access-token", "token_type": "Bearer" }))
    });
    let registry = Registry::start(vec![row("com.example/one", json!({}))]);
    let upstream_url = ca.in_front_of(&upstream.url).await;
    let token_url = ca.in_front_of(&tokens.url).await;
    let registry_url = ca.in_front_of(&registry.url).await;
    let mut host = Toolbay::start_with(&[
        (
            "EGRESS_PROXY",
            &proxy.url.replace("//", "//toolbay:a-password@"),
        ),
        ("CA_FILE", &ca.file()),
        ("REGISTRY", &registry_url),
    ]);

    let oauth = json!({ "grant": "client_credentials", "clientId": "id", "clientSecret": "client-secret", "tokenUrl": token_url });
    let install = json!({ "config": { "url": upstream_url }, "oauth": oauth });
    assert_eq!(
        host.put("installs/mcp/up", install).await.expect(201)["status"],
        "ok"
    );
    host.activate_all().await;
    host.call("up_work", json!({})).await.result();
    assert_eq!(
        upstream.received("tools/call")[0].header("authorization"),
        "Bearer an-access-token"
    );
    assert_eq!(
        host.post("catalog/sync", json!({})).await.expect(200)["added"],
        1
    );

    let tunnels = || {
        let log = std::fs::read_to_string(&log).unwrap();
        let targets = log
            .lines()
            .filter_map(|line| line.split_once("): CONNECT ")?.1.split(' ').next());
        targets.map(str::to_owned).collect::<Vec<_>>()
    };
    let mut targets = tunnels();
    targets.sort();
    targets.dedup();
    let mut expected = [&upstream_url, &token_url, &registry_url].map(|url| address_of(url));
    expected.sort();
    assert_eq!(targets, expected);

    host.set("EGRESS_ALLOW", "");
    host.kill();
    let asked_so_far = tunnels().len();
    host.restart().unwrap();
    assert!(
        host.call("up_work", json!({}))
            .await
            .text
            .contains("loopback")
    );
    assert_eq!(tunnels().len(), asked_so_far);
}

#[tokio::test]
async fn the_standard_webhooks_library_takes_a_delivery_and_refuses_an_altered_one() {
    let host = Toolbay::start();
    let receiver = Mock::start(async |_| "ok");
    let made = host
        .put("webhooks/ops", json!({ "url": receiver.url }))
        .await
        .expect(201);
    host.post("webhooks/ops/test", json!({})).await.expect(200);
    let request = &receiver.seen()[0];
    let names = ["webhook-id", "webhook-timestamp", "webhook-signature"];
    let headers: Value = names
        .into_iter()
        .map(|name| (name, request.header(name)))
        .collect();
    let verdict = |body: &str| {
        let delivery = json!({ "secret": made["secret"], "headers": headers, "body": body });
        succeed(peer_command("node", None).args(["verify-webhook.js", &delivery.to_string()]))
    };
    assert_eq!(verdict(&request.body).trim(), "webhook.test");
    assert_eq!(
        verdict(&request.body.replace("ops", "spo")).trim(),
        "No matching signature found"
    );
}

#[test]
fn systemd_finds_no_fault_in_the_unit_and_rates_it_as_safe() {
    let files = Author::new();
    let unit = std::fs::read_to_string(project_path("docs/deploy/toolbay.service")).unwrap();
    files.write(
        "toolbay.service",
        &unit.replace("/usr/local/bin/toolbay", binary().to_str().unwrap()),
    );
    let analyze = |arguments: &[&str]| {
        Command::new("systemd-analyze")
            .args(arguments)
            .arg(files.path("toolbay.service"))
            .output()
            .unwrap()
    };

    let verified = analyze(&["verify"]);
    assert!(
        verified.status.success() && verified.stderr.is_empty(),
        "{verified:?}"
    );
    let rated = analyze(&["security", "--offline=true", "--threshold=20"]);
    assert!(
        rated.status.success(),
        "{}",
        String::from_utf8_lossy(&rated.stdout)
    );
}

#[tokio::test]
async fn promtool_takes_the_alert_rules_and_each_metric_in_them_exists() {
    let rules = project_path("docs/deploy/alerts.yml");
    succeed(
        Command::new(project_path("target/promtool"))
            .args(["check", "rules"])
            .arg(&rules),
    );

    let ca = PrivateCa::default();
    let files = Author::new();
    let issued = ca.issue("127.0.0.1", [2020, 2999]);
    files.write("both.pem", &(issued.certificate + &issued.key));
    let both = files.path("both.pem").display().to_string();
    let host = Toolbay::start_with(&[("TLS_CERT", &both), ("TLS_KEY", &both)]);
    let api = host.with_client(ca.client());
    api.call("none", json!({})).await.expect(404);
    let metrics = api.get("/metrics").await.text;

    let rules = std::fs::read_to_string(rules).unwrap();
    let words =
        rules.split(|character: char| !character.is_ascii_alphanumeric() && character != '_');
    let names: Vec<_> = words.filter(|word| word.starts_with("toolbay_")).collect();
    assert!(names.len() > 10);
    for name in names {
        let has_it = |line: &str| line.split(['{', ' ']).next() == Some(name);
        assert!(metrics.lines().any(has_it), "{name}");
    }
}
