use toolbay_sdk::{Value, json};

use super::{host, sent, with_body};

fn body_sent(document: Value, body: Value) -> String {
    let request = sent(&host(document), json!({ "body": body })).unwrap();
    String::from_utf8(request.body_bytes().to_vec()).unwrap()
}

#[test]
fn each_field_of_a_form_is_written_in_its_style() {
    let media = json!({ "encoding": { "deep": { "style": "deepObject" } } });
    let document = with_body("application/x-www-form-urlencoded", media);
    let fields = json!({
        "deep": { "a": [{ "b": "c d" }] },
        "id": 9_007_199_254_740_993_u64,
        "list": [1, 2],
        "none": null,
        "object": { "k": 1 },
    });
    assert_eq!(
        body_sent(document, fields),
        "deep%5Ba%5D%5B0%5D%5Bb%5D=c%20d&id=9007199254740993&list=1&list=2&object=%7B%22k%22%3A1%7D"
    );
}

#[test]
fn a_binary_body_is_decoded_from_base64() {
    let document = with_body("application/octet-stream", json!({}));
    assert_eq!(body_sent(document, json!("aGk=")), "hi");
}

#[test]
fn a_text_body_is_sent_as_it_is() {
    let document = with_body("application/xml", json!({}));
    assert_eq!(body_sent(document, json!("<a/>")), "<a/>");
}

#[test]
fn each_field_of_a_multipart_form_is_a_part() {
    let fields = json!({ "f": { "filename": "a\"\r\n.txt", "base64": "aGk=" }, "n": 1 });
    let text = body_sent(with_body("multipart/form-data", json!({})), fields);
    let boundary = text.lines().next().unwrap();
    let expected = format!(
        "{boundary}\r\n\
         Content-Disposition: form-data; name=\"f\"; filename=\"a%22%0D%0A.txt\"\r\n\
         Content-Type: application/octet-stream\r\n\
         \r\n\
         hi\r\n\
         {boundary}\r\n\
         Content-Disposition: form-data; name=\"n\"\r\n\
         \r\n\
         1\r\n\
         {boundary}--\r\n"
    );
    assert_eq!(text, expected);
}
