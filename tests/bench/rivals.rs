//! Starts the programs that toolbay is measured against.

use std::process::Command;

use axum::Router;
use axum::body::Bytes;
use axum::serve::ListenerExt;
use serde_json::json;
use toolbay_harness::mock::Port;
use toolbay_harness::{Answer, Api, Peer, eventually, project_path, succeed};

use crate::load::Work;
use crate::upstream::{ARGUMENTS, EXPECTED};

pub const BE_AN_ECHO: &str = "--be-an-echo";

#[tokio::main]
pub async fn serve_echo() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    println!("http://{}", listener.local_addr().unwrap());
    let listener = listener.tap_io(|stream| stream.set_nodelay(true).unwrap());
    axum::serve(listener, Router::new().fallback(async |body: Bytes| body))
        .await
        .unwrap();
}

pub fn echo() -> Peer {
    Peer::start(Command::new(std::env::current_exe().unwrap()).arg(BE_AN_ECHO))
}

/// `command` is given the port to listen on.
async fn start(command: impl FnOnce(&str) -> Command) -> Peer {
    let port = Port::reserve().number();
    let url = format!("http://127.0.0.1:{port}");
    let peer = Peer::at(url.clone(), &mut command(&port.to_string()));
    eventually("a rival listens", async || {
        tokio::net::TcpStream::connect(url.trim_start_matches("http://"))
            .await
            .is_ok()
    })
    .await;
    peer
}

pub async fn workerd(plugin: &str, upstream: &str) -> Peer {
    let folder = project_path("tests/bench/rivals");
    let binary = succeed(
        Command::new("node")
            .args(["--print", "require('workerd').default"])
            .current_dir(&folder),
    );
    start(|port| {
        let mut command = Command::new(binary.trim());
        command.args([
            "serve",
            "workerd.capnp",
            "--experimental",
            &format!("--socket-addr=http=127.0.0.1:{port}"),
        ]);
        command
            .current_dir(&folder)
            .env("PLUGIN", plugin)
            .env("UPSTREAM", upstream);
        command
    })
    .await
}

/// Opens one session, which all of the load then uses.
async fn in_a_session(gateway: &Api, tool: &str) -> Work {
    let request = || {
        gateway
            .request("POST", "/mcp")
            .header("accept", "application/json, text/event-stream")
    };
    let hello = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": { "name": "bench", "version": "1" } });
    let greeting = Answer::to(
        request()
            .json(&json!({ "jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello })),
    )
    .await;
    greeting.expect(200);
    let session = greeting.headers["mcp-session-id"].to_str().unwrap();
    Answer::to(
        request()
            .header("mcp-session-id", session)
            .json(&json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })),
    )
    .await;
    Work::over_mcp(
        format!("{}/mcp", gateway.url),
        &gateway.key,
        Some(session.to_owned()),
        tool,
        ARGUMENTS,
        EXPECTED,
    )
}

pub async fn fastmcp(upstream: &str) -> (Peer, Work) {
    let peer = start(|port| {
        let mut command = Command::new(project_path("target/fastmcp/bin/python"));
        command
            .arg(project_path("tests/bench/rivals/fastmcp_proxy.py"))
            .args([upstream, port])
            .env("FASTMCP_CHECK_FOR_UPDATES", "off");
        command
    })
    .await;
    let work = in_a_session(&Api::new(&peer.url, "none"), "echo").await;
    (peer, work)
}

pub async fn context_forge(upstream: &str, folder: &std::path::Path) -> (Peer, Work) {
    let secrets = [
        "JWT_SECRET_KEY",
        "AUTH_ENCRYPTION_SECRET",
        "PLATFORM_ADMIN_PASSWORD",
        "DEFAULT_USER_PASSWORD",
        "BASIC_AUTH_PASSWORD",
    ]
    .map(|name| {
        (
            name,
            format!("Aa!{}", hex::encode(rand::random::<[u8; 24]>())),
        )
    });
    let python = || {
        let mut command = Command::new(project_path("target/contextforge/bin/python"));
        let on = [
            "USE_STATEFUL_SESSIONS",
            "SSRF_ALLOW_LOCALHOST",
            "MCPGATEWAY_ADMIN_API_ENABLED",
        ]
        .map(|name| (name, "true"));
        let off = [
            "RATE_LIMITING_ENABLED",
            "OTEL_ENABLE_OBSERVABILITY",
            "CPEX_CONTROL_TELEMETRY_ENABLED",
        ]
        .map(|name| (name, "false"));
        command
            .current_dir(folder)
            .envs(secrets.clone())
            .envs(on)
            .envs(off)
            .env("DATABASE_URL", "sqlite:///./mcp.db");
        command
    };
    let peer = start(|port| {
        let mut command = python();
        command.args([
            "-m",
            "uvicorn",
            "mcpgateway.main:app",
            "--host",
            "127.0.0.1",
            "--port",
            port,
            "--no-access-log",
        ]);
        command
    })
    .await;
    let token = succeed(python().args([
        "-m",
        "mcpgateway.utils.create_jwt_token",
        "--username",
        "admin@example.com",
        "--exp",
        "600",
        "--admin",
    ]));
    let gateway = Api::new(&peer.url, token.trim().lines().last().unwrap());
    gateway
        .post(
            "/gateways",
            json!({ "name": "up", "url": upstream, "transport": "STREAMABLEHTTP" }),
        )
        .await
        .expect(200);
    let work = in_a_session(&gateway, "up-echo").await;
    (peer, work)
}
