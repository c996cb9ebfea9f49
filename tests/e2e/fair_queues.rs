//! One org's work, however much of it hangs, leaves room for the others'.

use futures_util::future::join_all;
use serde_json::json;
use tokio::io::AsyncReadExt;
use toolbay_harness::gate::Gate;
use toolbay_harness::upstream::{Era, Upstream, tool};
use toolbay_harness::{Api, Toolbay, eventually, greedy, guests};

use crate::org_with_probe;

async fn until_queue(host: &Toolbay, metric: &str, queue: &str, at_least: usize) {
    let name = format!(r#"queue_{metric}{{queue="{queue}"}}"#);
    eventually(&format!("{name} is {at_least}"), async || {
        host.metric(&name).await >= at_least
    })
    .await;
}

fn start_calls(caller: &Api, count: usize, name: &'static str, arguments: &serde_json::Value) {
    for _ in 0..count {
        let request = caller
            .request("POST", "call")
            .json(&json!({ "name": name, "arguments": arguments }));
        tokio::spawn(request.send());
    }
}

#[tokio::test]
async fn several_busy_orgs_leave_slots_for_another() {
    let host = Toolbay::start_with(&[
        ("MAX_CALLS", "32"),
        ("MAX_CALLS_PER_ORG", "8"),
        ("QUEUE_WAIT_MS", "90000"),
        ("CALL_TIMEOUT_MS", "300000"),
    ]);
    host.mount_probe().await;
    host.install_probe("p", json!({})).await;
    for org in ["a", "b", "c", "d"] {
        let admin = org_with_probe(&host, org, json!({})).await;
        start_calls(&admin, 8, "p_sleep", &json!({ "amount": 300_000 }));
    }
    until_queue(&host, "running", "calls", 28).await;
    until_queue(&host, "waiting", "calls", 3).await;
    host.call("p_echo", json!({})).await.result();
}

#[tokio::test]
async fn hanging_fetches_leave_descriptors_for_everybody_else() {
    let host = Toolbay::start_with_descriptors(256, &[]);
    let silent = greedy::silent_upstream();
    let upstream = Upstream::start(Era::Modern, &[tool("work")]);
    host.add_server("up", &upstream.url).await;
    host.activate_all().await;
    let admin = host.key_for("greedy", "admin").await;
    admin
        .build_and_activate(greedy::PLUGIN, json!({ "name": "g", "allow": [silent] }))
        .await;

    start_calls(
        &admin,
        4,
        "g_fetches",
        &json!({ "url": silent, "count": 120 }),
    );
    until_queue(&host, "waiting", "requests to upstreams", 400).await;
    assert!(host.process().open_descriptors() < 128);
    let newcomer = Api::new(&host.url, &host.key);
    newcomer.get("/healthz").await.expect(200);
    newcomer.call("up_work", json!({})).await.result();
}

#[tokio::test]
async fn idle_connections_make_way_for_a_new_one() {
    let host = Toolbay::start_with(&[("MAX_CONNECTIONS", "8")]);
    let _idle = join_all((0..8).map(|_| host.send_raw(b"GET /heal"))).await;
    let answer =
        tokio::time::timeout(std::time::Duration::from_secs(60), host.get("/healthz")).await;
    answer
        .expect("it waited for the limit on a head")
        .expect(200);
}

#[tokio::test]
async fn one_org_s_requests_take_only_half_of_the_connections() {
    let host = Toolbay::start_with(&[("MAX_CONNECTIONS", "16")]);
    let admin = host.key_for("greedy", "admin").await;
    let head = admin.head_of_post("/v1/tools/call", 100);
    let _unfinished = join_all((0..8).map(|_| admin.send_raw(head.as_bytes()))).await;
    until_queue(&host, "running", "requests", 8).await;
    admin
        .call("none", json!({}))
        .await
        .refused_with(429, "too_many_calls", "limit of 8 requests");
    host.call("none", json!({}))
        .await
        .refused(404, "unknown_tool");
}

#[tokio::test]
async fn hanging_upstreams_do_not_keep_a_healthy_one_from_being_listed() {
    let host = Toolbay::start_with(&[("REFRESH_SECONDS", "1"), ("LISTING_TIMEOUT_MS", "300000")]);
    let healthy = Upstream::start(Era::Modern, &[tool("old")]);
    host.add_server("healthy", &healthy.url).await;
    let gate = Gate::default();
    let hanging = gate.server();
    join_all((0..24).map(async |number| {
        host.add_server(
            &format!("hanging{number}"),
            &format!("{}/{number}", hanging.url),
        )
        .await
    }))
    .await;
    gate.until_reached_by(48).await;

    healthy.set_tools(&[tool("new")]);
    eventually("the healthy one is listed again", async || {
        host.tool_names().await == ["healthy_new"]
    })
    .await;
}

#[tokio::test]
async fn a_built_in_provider_and_another_org_wait_behind_no_org_s_compiles() {
    let cache = tempfile::tempdir().unwrap();
    let host = Toolbay::start_with(&[("CACHE_DIR", cache.path().to_str().unwrap())]);
    let admin = host.key_for("greedy", "admin").await;
    let mut uploads = tokio::task::JoinSet::new();
    for number in 0..60 {
        let component = guests::with_padding(guests::probe(), number);
        uploads.spawn(
            admin
                .request("PUT", &format!("plugins/authored/p{number}"))
                .body(component)
                .send(),
        );
    }
    until_queue(&host, "waiting", "compiles", 50).await;

    host.post(
        "skills",
        json!({ "name": "s", "description": "d", "content": "c" }),
    )
    .await
    .expect(201);
    host.send("PUT", "plugins/authored/own", guests::handwritten("", ""))
        .await
        .expect(201);
    assert!(host.metric(r#"queue_waiting{queue="compiles"}"#).await > 30);
}

#[tokio::test]
async fn half_a_head_does_not_hold_up_a_stop() {
    let mut host = Toolbay::start_with(&[("DRAIN_SECONDS", "600")]);
    let mut first = host.send_raw(b"GET /heal").await;
    let mut later = host
        .send_raw(b"GET /healthz HTTP/1.1\r\nhost: x\r\n\r\nGET /heal")
        .await;
    later.read_u8().await.unwrap();
    host.get("/healthz").await.expect(200);

    host.send_sigterm();
    let closed = tokio::time::timeout(std::time::Duration::from_secs(60), async {
        drop(first.read_to_end(&mut Vec::new()).await);
        drop(later.read_to_end(&mut Vec::new()).await);
    });
    closed.await.expect("it waited for the limit on a head");
    assert!(host.exit_status().await.success());
}
