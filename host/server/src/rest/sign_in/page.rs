//! The last page of a sign-in.

use axum::http::header::CONTENT_SECURITY_POLICY;
use axum::response::{Html, IntoResponse, Response};
use html_escape::encode_text;
use toolbay_registry::SignedIn;

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src http://127.0.0.1:*; frame-ancestors 'none'";

pub fn last_page(signed_in: &SignedIn) -> Response {
    let SignedIn {
        intent, install, ..
    } = signed_in;
    let user = format!("{:?}", intent.identity.user.as_str());
    let org = &intent.identity.org;
    let served = if intent.serving.org {
        "everybody"
    } else {
        &user
    };
    let Some(code) = &signed_in.code else {
        return format!("Signed in. Through \"{install}\", {served} in the org \"{org}\" now acts with your account. You can close this page.\n")
            .into_response();
    };

    let name = format!("{}/{install}", signed_in.source);
    let (next_step, hand_over) = match intent.way_back.loopback_port {
        Some(port) => (
            "look at your terminal. If it is still waiting, type this code there".to_owned(),
            format!(r#"<img hidden alt="" src="http://127.0.0.1:{port}/?code={code}">"#),
        ),
        None => (
            format!(
                "give this code in the chat or the console where you began, or to <code>toolbay installs confirm {name}</code>"
            ),
            String::new(),
        ),
    };
    let page = format!(
        include_str!("page.html"),
        user = encode_text(&user),
        served = encode_text(served),
        org = encode_text(org.as_str()),
        install = install,
        next_step = next_step,
        code = code,
        hand_over = hand_over,
    );
    ([(CONTENT_SECURITY_POLICY, POLICY)], Html(page)).into_response()
}
