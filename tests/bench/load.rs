//! A closed-loop load generator. Every reply's status and body are checked.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::Request;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use toolbay_harness::Api;

pub struct Work {
    pub url: String,
    pub headers: Vec<(&'static str, String)>,
    /// The connections take these in turn.
    pub keys: Vec<String>,
    /// `"id":0` in it gets each connection's own number.
    pub body: String,
    /// What each reply must contain.
    pub expected: &'static str,
}

impl Work {
    pub fn over_rest(caller: &Api, name: &str, arguments: &str, expected: &'static str) -> Self {
        let body = format!(r#"{{"name":"{name}","arguments":{arguments}}}"#);
        Self {
            url: format!("{}/v1/tools/call", caller.url),
            headers: Vec::new(),
            keys: vec![caller.key.clone()],
            body,
            expected,
        }
    }

    /// In 2026-07-28 or, with a session, in 2025-11-25.
    pub fn over_mcp(
        url: String,
        key: &str,
        session: Option<String>,
        name: &str,
        arguments: &str,
        expected: &'static str,
    ) -> Self {
        let meta = r#","_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}"#;
        let meta = if session.is_some() { "" } else { meta };
        let version = if session.is_some() {
            "2025-11-25"
        } else {
            "2026-07-28"
        };
        let usual = [
            ("accept", "application/json, text/event-stream"),
            ("mcp-protocol-version", version),
            ("mcp-method", "tools/call"),
            ("mcp-name", name),
        ];
        let headers = usual
            .map(|(name, value)| (name, value.to_owned()))
            .into_iter()
            .chain(session.map(|id| ("mcp-session-id", id)))
            .collect();
        let body = format!(
            r#"{{"jsonrpc":"2.0","id":0,"method":"tools/call","params":{{"name":"{name}","arguments":{arguments}{meta}}}}}"#
        );
        Self {
            url,
            headers,
            keys: vec![key.to_owned()],
            body,
            expected,
        }
    }
}

/// Each call's latency, sorted.
pub async fn run(work: &Arc<Work>, connections: usize, duration: Duration) -> Vec<Duration> {
    let until = Instant::now() + duration;
    let callers: Vec<_> = (0..connections)
        .map(|number| tokio::spawn(call_until(Arc::clone(work), number, until)))
        .collect();
    let mut latencies = Vec::new();
    for caller in callers {
        latencies.extend(caller.await.unwrap());
    }
    latencies.sort();
    latencies
}

async fn call_until(work: Arc<Work>, number: usize, until: Instant) -> Vec<Duration> {
    let url: hyper::Uri = work.url.parse().unwrap();
    let authority = url.authority().unwrap().as_str();
    let stream = TcpStream::connect(authority).await.unwrap();
    stream.set_nodelay(true).unwrap();
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream))
        .await
        .unwrap();
    tokio::spawn(connection);
    let mut head = Request::post(url.path())
        .header("host", authority)
        .header("content-type", "application/json");

    for (name, value) in &work.headers {
        head = head.header(*name, value);
    }
    let head = head.header(
        "authorization",
        format!("Bearer {}", work.keys[number % work.keys.len()]),
    );
    let request = head
        .body(Full::new(Bytes::from(work.body.replacen(
            r#""id":0"#,
            &format!(r#""id":{}"#, number + 1),
            1,
        ))))
        .unwrap();

    let mut latencies = Vec::new();
    while let started = Instant::now()
        && started < until
    {
        sender.ready().await.unwrap();
        let (head, body) = sender
            .send_request(request.clone())
            .await
            .unwrap()
            .into_parts();
        let body = body.collect().await.unwrap().to_bytes();
        let text = String::from_utf8_lossy(&body);
        assert_eq!(head.status, 200, "{} {text}", head.status);
        assert!(text.contains(work.expected), "{} {text}", head.status);
        latencies.push(started.elapsed());
    }
    latencies
}
