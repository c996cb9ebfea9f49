//! A call to a plugin, and one that is forwarded, beside other gateways and the machine's limit.

use serde_json::json;
use toolbay_harness::postgres::Server;
use toolbay_harness::{Answer, Api, Process, Toolbay, guests};

use crate::load::{self, Work};
use crate::table::{self, milliseconds, row};
use crate::{plugins, rivals, upstream};

/// Also gives a member, as the first admin's key takes a shorter path.
async fn host_with_everything(upstream: &str, settings: &[(&str, &str)]) -> (Toolbay, Api) {
    let mut host = Toolbay::start_with(settings);
    host.post(
        "mcp/servers",
        json!({ "name": "up", "url": upstream, "secret": "a-secret-to-send" }),
    )
    .await
    .expect(201);
    let settings = json!({ "config": { "definitions": [{ "name": "echo", "inputSchema": { "type": "object", "properties": { "name": { "type": "string" } } } }] } });
    let upload = host
        .request("PUT", "plugins/authored/rust")
        .header("x-plugin-settings", settings.to_string());
    Answer::to(upload.body(guests::probe())).await.expect(201);
    for (name, source) in plugins::scripts() {
        host.build_and_activate(&source, json!({ "name": name }))
            .await;
    }
    let key = host.key_for("default", "member").await.key;
    // So that its memory is that of serving, and not of building.
    host.restart().unwrap();
    let member = host.with_key(&key);
    (host, member)
}

fn greet(caller: &Api, name: &str) -> Work {
    Work::over_rest(caller, name, plugins::ARGUMENTS, plugins::EXPECTED)
}

fn echo_in_rust(caller: &Api) -> Work {
    Work::over_rest(caller, "rust_echo", plugins::ARGUMENTS, plugins::ARGUMENTS)
}

fn forward(caller: &Api, name: &str) -> Work {
    Work::over_rest(caller, name, upstream::ARGUMENTS, upstream::EXPECTED)
}

pub async fn run() {
    let upstream = upstream::start(1);
    let folder = tempfile::tempdir().unwrap();
    let (host, member) = host_with_everything(&upstream, &[]).await;
    let workerd = rivals::workerd(&plugins::scripts()[0].1, &upstream).await;
    let echo = rivals::echo();
    let ours = host.process();
    let theirs = Api::new(&workerd.url, "none");
    let endpoint = || format!("{}/v1/mcp", host.url);
    let greetings = [
        row(
            "workerd, a kept isolate",
            workerd.process(),
            greet(&theirs, "greet"),
        ),
        row("toolbay, Rust", ours, echo_in_rust(&member)),
        row(
            "toolbay, Rust, over MCP",
            ours,
            Work::over_mcp(
                endpoint(),
                &member.key,
                None,
                "rust_echo",
                plugins::ARGUMENTS,
                plugins::ARGUMENTS,
            ),
        ),
        row("toolbay, TypeScript", ours, greet(&member, "plain_greet")),
        row(
            "toolbay, TypeScript with zod",
            ours,
            greet(&member, "zod_greet"),
        ),
        row(
            "A bare axum echo",
            echo.process(),
            Work {
                expected: "world",
                ..greet(&Api::new(&echo.url, "none"), "greet")
            },
        ),
    ];
    for connections in [64, 1] {
        table::compare("A plugin", connections, &greetings).await;
    }

    let (fastmcp, through_fastmcp) = rivals::fastmcp(&upstream).await;
    let (forge, through_forge) = rivals::context_forge(&upstream, folder.path()).await;
    let over_mcp = |url, name| {
        Work::over_mcp(
            url,
            &member.key,
            None,
            name,
            upstream::ARGUMENTS,
            upstream::EXPECTED,
        )
    };
    let forwardings = [
        row(
            "workerd, a kept isolate",
            workerd.process(),
            forward(&theirs, "forward"),
        ),
        row("toolbay", ours, forward(&member, "up_echo")),
        row("toolbay, over MCP", ours, over_mcp(endpoint(), "up_echo")),
        row("FastMCP", fastmcp.process(), through_fastmcp),
        row("ContextForge", forge.process(), through_forge),
        row(
            "The upstream directly, with the load's own cost",
            Process(std::process::id()),
            over_mcp(upstream.clone(), "echo"),
        ),
    ];
    for connections in [64, 1] {
        table::compare("Forwarding", connections, &forwardings).await;
    }
}

pub async fn on_postgres() {
    let upstream = upstream::start(1);
    let server = Server::start(&[]);
    let database = server.new_database();
    let (alone, on_sqlite) = host_with_everything(&upstream, &[]).await;
    let (replica, on_postgres) =
        host_with_everything(&upstream, &[("DATABASE_URL", &database.url)]).await;
    let rows = [
        row(
            "A Rust plugin, on SQLite",
            alone.process(),
            echo_in_rust(&on_sqlite),
        ),
        row(
            "A Rust plugin, on PostgreSQL",
            replica.process(),
            echo_in_rust(&on_postgres),
        ),
        row(
            "Forwarding, on SQLite",
            alone.process(),
            forward(&on_sqlite, "up_echo"),
        ),
        row(
            "Forwarding, on PostgreSQL",
            replica.process(),
            forward(&on_postgres, "up_echo"),
        ),
    ];
    table::compare("One host", 64, &rows).await;
    let before = server.cpu_time();
    let calls = load::run(
        &forward(&on_postgres, "up_echo").into(),
        64,
        std::time::Duration::from_secs(3),
    )
    .await
    .len();
    let bytes = database.run("SELECT pg_total_relation_size('records') / COUNT(*) FROM records");
    println!(
        "\nPostgreSQL spent {:.3} ms of CPU on a forwarded call, and holds {bytes} bytes a record.",
        milliseconds(server.cpu_time().saturating_sub(before)) / calls as f64
    );
}
