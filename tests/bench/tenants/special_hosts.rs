//! Scenarios that need a host of their own kind: a small disk, an empty cache, PostgreSQL, a stop or a wrong clock.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use serde_json::json;
use toolbay_harness::clock::now_seconds;
use toolbay_harness::greedy::{MIB, bytes_in, call_body};
use toolbay_harness::mcp::{Events, McpClient};
use toolbay_harness::upstream::{Era, Upstream, tool};
use toolbay_harness::{Api, Toolbay, eventually, postgres};

use super::quiet::QuietOrg;
use super::{
    Load, Row, SETTINGS, Stage, call_status, flood, measure, report, storage, tally, usual_host,
};

pub async fn run(is_wanted: impl Fn(&str) -> bool) -> Vec<Row> {
    let mut rows = Vec::new();
    if is_wanted("small_disk") {
        rows.push(small_disk().await);
    }
    if is_wanted("listeners") {
        let server = postgres::Server::start(&[]);
        let database = server.new_database();
        let host =
            Toolbay::start_with(&[&SETTINGS[..], &[("DATABASE_URL", &database.url)]].concat());
        let row = measure(
            "listeners",
            host,
            &[("listeners", (|stage| Box::pin(listeners(stage))) as Load)],
        )
        .await;
        rows.push(tokio::task::spawn_local(async move {
            let faults = row.await.unwrap();
            drop((database, server));
            faults
        }));
    }
    if is_wanted("clock") {
        rows.push(clock().await);
    }
    if is_wanted("stop") {
        stop().await;
    }
    if is_wanted("plugins") {
        rows.push(plugins().await);
    }
    rows
}

/// A file system of 200 MiB, in a mount namespace that ends with the host.
async fn small_disk() -> Row {
    let mount = r#"mkdir {data} && mount -t tmpfs -o size=200m tmpfs {data} && exec "$0" "$@""#;
    let key = ("ADMIN_KEY", "tb_a-key-for-a-folder-that-only-the-host-sees");
    // The compile cache is on another disk.
    let quotas = ("DEFAULT_QUOTAS", "codeBytes=1GiB");
    let host = Toolbay::start_under(
        &["unshare", "--map-root-user", "--mount", "sh", "-c", mount],
        &[&SETTINGS[..], &[key, quotas]].concat(),
    );
    measure(
        "small_disk",
        host,
        &[(
            "small_disk",
            (|stage| Box::pin(storage::filling_state(stage))) as Load,
        )],
    )
    .await
}

/// On PostgreSQL 29 orgs have 5,000 idle listeners, while one of the largest and another org make changes.
/// That takes a limit of 20,000 open files.
async fn listeners(stage: Stage) -> String {
    let mut limit = rustix::process::getrlimit(rustix::process::Resource::Nofile);
    limit.current = limit.maximum;
    rustix::process::setrlimit(rustix::process::Resource::Nofile, limit).unwrap();

    let mut streams = Vec::new();
    let mut changers = Vec::new();
    let listen = async |_: &Api| {
        for (number, count) in [1000; 4].into_iter().chain([40; 25]).enumerate() {
            let admin = stage
                .operator
                .key_for(&format!("listening{number}"), "admin")
                .await;
            let client = McpClient::connect(&admin, Era::Legacy, "").await;
            for _ in 0..count / 40 {
                streams
                    .extend(join_all((0..40).map(|_| Events::of(client.listen_request()))).await);
            }
            if changers.is_empty() {
                changers.push(admin);
            }
        }
    };
    let other = stage.org(listen).await;
    changers.push(other);
    flood(2, async |caller| {
        tokio::time::sleep(Duration::from_millis(50)).await;
        changers[caller]
            .put("activation", json!({ "activate": ["name"] }))
            .await
            .status
    })
    .await
}

async fn clock() -> Row {
    let offset = tempfile::NamedTempFile::new().unwrap();
    let set_clock = |text: &str| std::fs::write(&offset, text).unwrap();
    set_clock("+0");
    let file = format!("FAKETIME_TIMESTAMP_FILE={}", offset.path().display());
    // `faketime` would start the host as its child, so it is asked only where its library is.
    let library = toolbay_harness::succeed(std::process::Command::new("faketime").args([
        "-m",
        "now",
        "printenv",
        "LD_PRELOAD",
    ]));
    let library = format!("LD_PRELOAD={}", library.trim());
    let launcher = [
        "env",
        &library,
        &file,
        "FAKETIME_CACHE_DURATION=1",
        "FAKETIME_DONT_FAKE_MONOTONIC=1",
    ];
    let host = Toolbay::start_under(&launcher, &SETTINGS);
    let quiet = QuietOrg::of(&host).await;
    let upstream = Upstream::start(Era::Modern, &[tool("first")]);
    host.add_server("up", &upstream.url).await;

    let until_listed = async |name: &str| {
        upstream.set_tools(&[tool(name)]);
        eventually("it is listed again", async || {
            host.tool_names().await == [format!("up_{name}")]
        })
        .await;
    };
    let jump = async {
        set_clock("+1h");
        tokio::time::sleep(Duration::from_secs(3)).await;
        until_listed("ahead").await;
        let newest =
            quiet.admin.get("audit?limit=1").await.expect(200)["records"][0]["time"].take();
        assert!(
            newest.as_i64().unwrap() > now_seconds() + 3000,
            "the clock did not move"
        );

        set_clock("+0");
        let put_right = Instant::now();
        tokio::time::sleep(Duration::from_secs(3)).await;
        until_listed("right").await;
        host.call("afterwards", json!({})).await.expect(404);
        let found = host
            .get(&format!(
                "audit?resource=afterwards&until={}",
                now_seconds() + 5
            ))
            .await;
        assert_eq!(found.expect(200)["records"].as_array().unwrap().len(), 1);
        format!(
            "a refresh came within {} s of the correction, and `until` found a new record",
            put_right.elapsed().as_secs() + 1
        )
    };
    let (got, served) = quiet.during(jump).await;
    report("clock", host, got, served)
}

async fn stop() {
    let mut host = usual_host();
    let _unfinished =
        join_all((0..1000).map(|_| host.send_raw(b"POST /v1/tools/call HTTP/1.1\r\nhost"))).await;
    host.get("/healthz").await.expect(200);
    let started = Instant::now();
    host.send_sigterm();
    assert!(host.exit_status().await.success());
    println!(
        "| stop | beside 1,000 half heads, it stopped in {} ms | | | | | |",
        started.elapsed().as_millis()
    );
    assert!(started.elapsed() < Duration::from_secs(5));
}

/// 100 plugins are called after a restart with an empty cache. Then they, and 100 more, are deleted.
async fn plugins() -> Row {
    let cache = tempfile::tempdir().unwrap();
    let mut host = Toolbay::start_with(
        &[
            &SETTINGS[..],
            &[("CACHE_DIR", cache.path().to_str().unwrap())],
        ]
        .concat(),
    );
    let mut quiet = QuietOrg::of(&host).await;
    let mut admin = host.key_for("builder", "admin").await;
    for number in 0..100 {
        assert_eq!(storage::build_plugin(&admin, number).await, 201);
    }
    admin.activate_all().await;
    let peak_while_building = host.process().peak_resident_bytes();
    assert!(peak_while_building < super::MAX_PEAK_BYTES);

    host.kill();
    std::fs::remove_dir_all(&cache).unwrap();
    host.restart().unwrap();
    admin = host.with_key(&admin.key);
    quiet.admin = host.with_key(&quiet.admin.key);
    let load = async {
        let first_call = async {
            let started = Instant::now();
            quiet
                .admin
                .call("up_echo", json!({ "message": "hi" }))
                .await
                .result();
            started.elapsed()
        };
        let calls =
            (0..100).map(|number| call_status(&admin, call_body(&format!("n{number}_run"), "{}")));
        let (statuses, first_call) = tokio::join!(join_all(calls), first_call);
        let with_all = bytes_in(cache.path());
        for number in 0..200 {
            if number >= 100 {
                assert_eq!(storage::build_plugin(&admin, number).await, 201);
            }
            admin
                .delete(&format!("plugins/authored/n{number}"))
                .await
                .expect(200);
        }
        let left = bytes_in(cache.path());
        assert!(left < with_all / 4);
        format!(
            "{} from an empty cache, while the quiet org's first call took {:.1} s; the cache went from {} to {} MiB",
            tally(statuses),
            first_call.as_secs_f64(),
            with_all / MIB,
            left / MIB
        )
    };
    let (got, served) = quiet.during(load).await;
    report("plugins", host, got, served)
}
