//! What a call and a start cost as there come to be more tools, plugins and bytes.

use std::time::Instant;

use serde_json::json;
use toolbay_harness::{Api, Toolbay, guests};

use crate::load::Work;
use crate::table::{self, milliseconds, row};
use crate::upstream::{self, ARGUMENTS, EXPECTED};

async fn host_of(orgs: usize, tools: usize) -> (Toolbay, Vec<Api>) {
    let host = Toolbay::start_with(&[("REFRESH_SECONDS", "86400")]);
    let upstream = upstream::start(tools);
    let mut admins = Vec::new();
    for number in 0..orgs {
        let admin = host.key_for(&format!("org{number}"), "admin").await;
        assert_eq!(admin.add_server("up", &upstream).await["tools"], tools);
        admin.activate(&["up_echo"]).await;
        admins.push(admin);
    }
    (host, admins)
}

async fn many_tools() {
    let (small, few) = host_of(64, 10).await;
    let (_middling, some) = host_of(1, 1000).await;
    let (large, many) = host_of(100, 10_000).await;
    let by = |admins: &[Api]| Work {
        keys: admins.iter().map(|admin| admin.key.clone()).collect(),
        ..Work::over_rest(&admins[0], "up_echo", ARGUMENTS, EXPECTED)
    };
    let rows = [
        row(
            "Orgs of 10 tools, one calling",
            small.process(),
            by(&few[..1]),
        ),
        row(
            "100 orgs of 10,000 tools, one calling",
            large.process(),
            by(&many[..1]),
        ),
        row("Orgs of 10 tools, 64 calling", small.process(), by(&few)),
        row(
            "100 orgs of 10,000 tools, 64 calling",
            large.process(),
            by(&many),
        ),
    ];
    table::compare("Forwarding", 64, &rows).await;
    println!(
        "\n| Tools | the first list after a change, ms | the whole list, ms | a page of 100, ms |\n|--:|--:|--:|--:|"
    );
    for (tools, admin) in [(1000, &some[0]), (10_000, &many[0])] {
        let list = async |runs, path| {
            table::time(runs, async || assert_eq!(admin.get(path).await.status, 200)).await
        };
        admin
            .post(
                "skills",
                json!({ "name": "s", "description": "d", "content": "c" }),
            )
            .await
            .expect(201);
        println!(
            "| {tools} | {:.1} | {:.1} | {:.2} |",
            list(1, "/v1/tools").await,
            list(21, "/v1/tools").await,
            list(21, "/v1/tools?limit=100").await
        );
    }
}

async fn many_plugins() {
    println!("\n| Plugins | from exec to the first result, ms | MiB then |\n|--:|--:|--:|");
    for plugins in [1, 500] {
        let mut host = Toolbay::start();
        for number in 0..plugins {
            let component = guests::handwritten("", &format!("(global i32 (i32.const {number}))"));
            host.send("PUT", &format!("plugins/authored/p{number}"), component)
                .await
                .expect(201);
        }
        host.activate_all().await;
        host.kill();
        let started = Instant::now();
        host.restart().unwrap();
        host.call("p0_run", json!({})).await.result();
        let ready = milliseconds(started.elapsed());
        host.get("sources").await.expect(200);
        println!(
            "| {plugins} | {ready:.0} | {} |",
            host.process().memory_bytes() >> 20
        );
    }
}

async fn many_bytes() {
    let host = Toolbay::start();
    host.mount_probe().await;
    host.install_probe("p", json!({})).await;
    println!("\n| Bytes of arguments, and of the result | ms |\n|--:|--:|");
    for bytes in [30_000, 300_000, 3_000_000] {
        let body = json!({ "name": "p_echo", "arguments": { "rows": vec![json!({ "id": 12345, "name": "a row" }); bytes / 28] } }).to_string();
        println!(
            "| {bytes} | {:.1} |",
            table::time(21, async || assert!(
                host.send("POST", "call", body.clone()).await.text.len() > bytes * 9 / 10
            ))
            .await
        );
    }
}

pub async fn run() {
    many_tools().await;
    many_plugins().await;
    many_bytes().await;
}
