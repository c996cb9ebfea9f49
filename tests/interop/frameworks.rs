//! Servers on the frameworks that people use, across a restart.

use serde_json::json;
use toolbay_harness::mock::Port;
use toolbay_harness::{Peer, Toolbay, peer_command, project_path};

pub async fn start_server(framework: &str, mode: &str, port: &Port) -> Peer {
    let (program, script) = match framework {
        "typescript" => ("node".into(), "framework-server.js"),
        "fastmcp" => (
            project_path("target/fastmcp/bin/python"),
            "framework_server.py",
        ),
        _ => ("python".into(), "framework_server.py"),
    };
    let mut command = peer_command(program.to_str().unwrap(), None);
    command.env("FASTMCP_CHECK_FOR_UPDATES", "off");
    Peer::listening(
        port,
        command.args([script, &port.number().to_string(), mode, framework]),
    )
    .await
}

async fn works_across_a_restart(framework: &str) {
    for mode in ["stateful", "stateless"] {
        let port = Port::reserve_for_a_program();
        let mut server = start_server(framework, mode, &port).await;
        let host = Toolbay::start();
        host.add_server("up", &format!("{}/mcp", server.url)).await;
        let install = host
            .post("installs/mcp/up/refresh", json!({}))
            .await
            .expect(200);
        assert_eq!(install["tools"], json!(["up_work"]), "{mode}: {install}");
        host.activate_all().await;
        for id in 0..2 {
            let result = host.call("up_work", json!({ "id": id })).await.result();
            assert_eq!(result["content"][0]["text"], format!("did {id}"), "{mode}");
            if id == 0 {
                drop(server);
                server = start_server(framework, mode, &port).await;
            }
        }
    }
}

#[tokio::test]
async fn the_official_typescript_sdk() {
    works_across_a_restart("typescript").await;
}

#[tokio::test]
async fn the_official_python_sdk() {
    works_across_a_restart("mcp").await;
}

#[tokio::test]
async fn fastmcp() {
    works_across_a_restart("fastmcp").await;
}
