//! A closed-loop load generator. Every reply's status and body are checked.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::Request;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

pub struct Work {
    pub url: String,
    pub headers: Vec<(&'static str, String)>,
    pub body: Bytes,
    /// What each reply must contain.
    pub expected: &'static str,
}

/// Each call's latency, sorted.
pub async fn run(work: &Arc<Work>, connections: usize, duration: Duration) -> Vec<Duration> {
    let until = Instant::now() + duration;
    let callers: Vec<_> = (0..connections).map(|_| tokio::spawn(call_until(Arc::clone(work), until))).collect();
    let mut latencies = Vec::new();
    for caller in callers {
        latencies.extend(caller.await.unwrap());
    }
    latencies.sort();
    latencies
}

async fn call_until(work: Arc<Work>, until: Instant) -> Vec<Duration> {
    let url: hyper::Uri = work.url.parse().unwrap();
    let authority = url.authority().unwrap().as_str();
    let stream = TcpStream::connect(authority).await.unwrap();
    stream.set_nodelay(true).unwrap();
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await.unwrap();
    tokio::spawn(connection);
    let head = Request::post(url.path()).header("host", authority).header("content-type", "application/json");
    let head = work.headers.iter().fold(head, |head, (name, value)| head.header(*name, value));
    let request = head.body(Full::new(work.body.clone())).unwrap();

    let mut latencies = Vec::new();
    while let started = Instant::now()
        && started < until
    {
        sender.ready().await.unwrap();
        let (head, body) = sender.send_request(request.clone()).await.unwrap().into_parts();
        let body = body.collect().await.unwrap().to_bytes();
        let text = String::from_utf8_lossy(&body);
        assert!(head.status == 200 && text.contains(work.expected), "{} {text}", head.status);
        latencies.push(started.elapsed());
    }
    latencies
}
