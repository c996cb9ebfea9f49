//! PostgreSQL behind a pooler, beside a silent host, and frozen.

use std::process::Command;

use serde_json::json;
use toolbay_harness::mock::Port;
use toolbay_harness::postgres::Server;
use toolbay_harness::{Peer, Toolbay, eventually, succeed};

fn port_of(url: &str) -> &str {
    url.rsplit_once(':').unwrap().1.split_once('/').unwrap().0
}

async fn assert_serves(url: &str) -> Toolbay {
    let host = Toolbay::start_with(&[("DATABASE_URL", url)]);
    host.post("skills", json!({ "name": "s", "content": "c" }))
        .await
        .expect(201);
    host.activate_all().await;
    host.call("skill_s", json!({})).await.expect(200);
    host
}

#[tokio::test]
async fn stock_pgbouncer_in_session_mode() {
    let server = Server::start(&["fsync=off"]);
    let database = server.new_database();
    let direct_port = port_of(&database.url);
    let port = Port::reserve_for_a_program();
    let pooled_port = port.number().to_string();
    let config = format!(
        "[databases]\n* = host=127.0.0.1 port={direct_port} user=postgres\n\
         [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {pooled_port}\nauth_type = any\nunix_socket_dir =\n"
    );
    std::fs::write(server.path("pgbouncer.ini"), config).unwrap();
    let _pooler = Peer::listening(
        &port,
        server
            .command("/usr/sbin/pgbouncer".into())
            .arg("pgbouncer.ini"),
    )
    .await;
    assert_serves(&database.url.replace(direct_port, &pooled_port)).await;
}

#[tokio::test]
async fn the_second_host_of_a_url_is_used_when_the_first_is_silent() {
    let server = Server::start(&["fsync=off"]);
    let database = server.new_database();
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    assert_serves(
        &database
            .url
            .replace('@', &format!("@{},", silent.local_addr().unwrap())),
    )
    .await;
}

#[tokio::test]
async fn the_example_of_a_new_replica_leaves_a_plugin_of_its_name_alone() {
    const OWN_PLUGIN: &str =
        "export default { tools: { own: { description: 'Ours', run: () => 1 } } }";
    let server = Server::start(&["fsync=off"]);
    let database = server.new_database();
    let replica = |example| {
        Toolbay::start_with(&[
            ("DATABASE_URL", &database.url),
            ("MASTER_KEY", "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="),
            ("ADMIN_KEY", "shared"),
            ("EXAMPLE", example),
        ])
    };
    replica("false")
        .post(
            "plugins/build",
            json!({ "name": "hello", "source": OWN_PLUGIN }),
        )
        .await
        .expect(201);

    let install = replica("true").get("installs/plugin/hello").await;
    assert_eq!(install.expect(200)["version"], 1);
}

#[tokio::test]
async fn a_frozen_database_fails_the_readiness_probe_before_its_statements_give_up() {
    let server = Server::start(&["fsync=off"]);
    let database = server.new_database();
    let host = assert_serves(&database.url).await;
    let pid_file = std::fs::read_to_string(server.path("data/postmaster.pid")).unwrap();
    let signal = |name: &str| {
        let pid = pid_file.lines().next().unwrap();
        succeed(Command::new("kill").args([name, pid]));
        succeed(Command::new("pkill").args([name, "-P", pid]));
    };
    signal("-STOP");
    let answer = host.get("/readyz").await;
    signal("-CONT");
    answer.refused_with(503, "store_unavailable", "does not answer");
    eventually("it is ready again", async || {
        host.get("/readyz").await.status == 200
    })
    .await;
}
