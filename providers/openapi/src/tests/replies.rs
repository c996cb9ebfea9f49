use toolbay_sdk::testing::FakeResponse;
use toolbay_sdk::{Reply, json};

use super::{host, one_operation};
use crate::OpenApi;

fn reply_to(status: u16, media_type: &'static str, bytes: &'static [u8]) -> Reply {
    let host = host(one_operation("/a", json!({}))).on_request(move |_| {
        FakeResponse::status(status)
            .header("content-type", media_type)
            .chunk(bytes)
    });
    host.call::<OpenApi>("it", &json!({})).unwrap()
}

#[test]
fn json_keeps_its_digits() {
    let reply = reply_to(200, "application/json", br#"{"n":9007199254740993}"#);
    assert_eq!(
        reply.text(),
        r#"{"status":200,"body":{"n":9007199254740993}}"#
    );
}

#[test]
fn what_only_claims_to_be_json_is_text() {
    let reply = reply_to(502, "application/json", b"<html>");
    assert_eq!(reply.text(), r#"{"status":502,"body":"<html>"}"#);
}

#[test]
fn a_binary_body_is_base64() {
    let reply = reply_to(200, "image/png", b"\x89PNG");
    assert_eq!(
        reply.text(),
        r#"{"status":200,"body":{"base64":"iVBORw==","contentType":"image/png"}}"#
    );
}

#[test]
fn an_empty_body_is_null() {
    let reply = reply_to(204, "", b"");
    assert_eq!(reply.text(), r#"{"status":204,"body":null}"#);
}

#[test]
fn only_a_2xx_is_a_success() {
    assert!(!reply_to(200, "application/json", b"{}").is_error());
    assert!(!reply_to(204, "", b"").is_error());
    assert!(reply_to(502, "application/json", b"<html>").is_error());
}
