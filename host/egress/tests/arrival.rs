//! What a failed request says of whether an upstream may have seen it.
#![cfg(test)]

use std::collections::BTreeSet;
use std::sync::Arc;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpSocket};
use toolbay_egress::{Egress, EgressError, Grant, Placeholders, Reach, Request, SendError};
use toolbay_model::Origin;

/// Starts a server that reads each request's head, writes `reply` and hangs up. Gives its URL.
async fn serve(reply: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        loop {
            let (mut stream, _) = listener.accept().await.unwrap();
            let mut lines = BufReader::new(&mut stream).lines();
            while !lines.next_line().await.unwrap().unwrap().is_empty() {}
            stream.write_all(reply.as_bytes()).await.unwrap();
        }
    });
    url
}

async fn redirect_to(location: &str) -> String {
    serve(format!(
        "HTTP/1.1 307 Temporary Redirect\r\nlocation: {location}\r\nconnection: close\r\n\r\n"
    ))
    .await
}

/// A port that is held and does not listen, so it refuses every connection.
struct ClosedPort {
    url: String,
    _socket: TcpSocket,
}

fn closed_port() -> ClosedPort {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    ClosedPort {
        url: format!("http://{}", socket.local_addr().unwrap()),
        _socket: socket,
    }
}

async fn failure_of(url: &str, granted: &[&str], reach: Reach) -> SendError {
    let origins: BTreeSet<_> = granted
        .iter()
        .map(|url| Origin::parse(url).unwrap())
        .collect();
    let grant = Grant {
        origins: &origins,
        reach,
        placeholders: &Placeholders::new(Arc::default()),
        allows_secret_in_path: false,
        identity: None,
        max_reply_bytes: 1024,
    };
    let request = Request::get(url.to_owned());
    let sent = Egress::for_user(Default::default())
        .send(request, &grant)
        .await;
    sent.err().expect("the request should fail")
}

#[tokio::test]
async fn a_request_without_a_grant_has_not_arrived() {
    let url = serve(String::new()).await;
    let error = failure_of(&url, &[], Reach::Operator).await;
    assert!(matches!(error.cause, EgressError::NotGranted(_)));
    assert!(!error.may_have_arrived);
}

#[tokio::test]
async fn a_request_to_a_name_with_a_refused_address_has_not_arrived() {
    let url = serve(String::new()).await.replace("127.0.0.1", "localhost");
    let error = failure_of(&url, &[&url], Reach::Tenant).await;
    assert!(matches!(error.cause, EgressError::Address(..)));
    assert!(!error.may_have_arrived);
}

#[tokio::test]
async fn a_request_that_could_not_connect_has_not_arrived() {
    let closed = closed_port();
    let error = failure_of(&closed.url, &[&closed.url], Reach::Operator).await;
    assert!(matches!(error.cause, EgressError::Unreachable(..)));
    assert!(!error.may_have_arrived);
}

#[tokio::test]
async fn a_request_that_was_hung_up_on_may_have_arrived() {
    let url = serve(String::new()).await;
    let error = failure_of(&url, &[&url], Reach::Operator).await;
    assert!(matches!(error.cause, EgressError::Interrupted(..)));
    assert!(error.may_have_arrived);
}

#[tokio::test]
async fn a_request_whose_redirect_has_no_grant_may_have_arrived() {
    let closed = closed_port();
    let url = redirect_to(&closed.url).await;
    let error = failure_of(&url, &[&url], Reach::Operator).await;
    assert!(matches!(error.cause, EgressError::NotGranted(_)));
    assert!(error.may_have_arrived);
}

#[tokio::test]
async fn a_request_whose_redirect_could_not_connect_may_have_arrived() {
    let closed = closed_port();
    let url = redirect_to(&closed.url).await;
    let error = failure_of(&url, &[&url, &closed.url], Reach::Operator).await;
    assert!(matches!(error.cause, EgressError::Interrupted(..)));
    assert!(error.may_have_arrived);
}

#[tokio::test]
async fn a_request_whose_redirect_is_invalid_may_have_arrived() {
    let url = redirect_to("about:blank").await;
    let error = failure_of(&url, &[&url], Reach::Operator).await;
    assert!(matches!(error.cause, EgressError::Invalid(_)));
    assert!(error.may_have_arrived);
}

#[tokio::test]
async fn a_request_that_is_redirected_without_end_may_have_arrived() {
    let url = redirect_to("/again").await;
    let error = failure_of(&url, &[&url], Reach::Operator).await;
    assert!(matches!(error.cause, EgressError::TooManyRedirects(_)));
    assert!(error.may_have_arrived);
}
