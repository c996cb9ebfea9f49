//! The two pages of a login: the question of consent, and a refusal.

use axum::http::HeaderName;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::response::{Html, IntoResponse, Response};
use html_escape::encode_text;
use serde_json::json;
use toolbay_login::destination_of;
use toolbay_model::Result;

use toolbay_door::problem::status_of;
use toolbay_model::grant::{ClientKind, Grant};

const HEADERS: [(HeaderName, &str); 4] = [
    (CACHE_CONTROL, "no-store"),
    // With `form-action`, a browser would not follow the consent's redirect to the client.
    (
        CONTENT_SECURITY_POLICY,
        "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; frame-ancestors 'none'",
    ),
    // With `no-referrer`, a browser would send the consent from the origin `null`.
    (REFERRER_POLICY, "same-origin"),
    (X_CONTENT_TYPE_OPTIONS, "nosniff"),
];

fn page(title: &str, content: &str) -> Html<String> {
    Html(format!(
        include_str!("page.html"),
        title = title,
        content = content
    ))
}

pub async fn or_refusal(step: impl Future<Output = Result<Response>>) -> Response {
    let response = step.await.unwrap_or_else(|error| {
        let status = status_of(error.code);
        let content = format!(
            r#"<p role="alert">The cause: {}.</p>"#,
            encode_text(&error.detail)
        );
        let mut response = (status, page("You are not signed in", &content)).into_response();
        // The metrics read the code from here.
        response.extensions_mut().insert(error.code);
        response
    });
    (HEADERS, response).into_response()
}

pub fn consent(grant: &Grant, ticket: &str) -> Response {
    let identity = grant.identity();
    let client = &grant.client;
    let powers = match client.kind {
        ClientKind::Mcp => "list and call the tools that you may call".to_owned(),
        ClientKind::Console | ClientKind::Cli => {
            format!(
                "do everything that you may do here as {}",
                json!(identity.role).as_str().unwrap_or_default()
            )
        }
    };
    let origin_of_name = match (client.kind, &client.publisher) {
        (ClientKind::Mcp, Some(publisher)) => format!(
            "That name is published by <strong>{}</strong>.",
            encode_text(publisher)
        ),
        (ClientKind::Mcp, None) => {
            "It has chosen that name itself, and nobody has checked it.".to_owned()
        }
        _ => "Any program on this computer can ask in that name, so allow it only if you have just run <code>toolbay login</code>.".to_owned(),
    };
    let destination = grant
        .request
        .as_ref()
        .map(|request| destination_of(&request.redirect_uri));
    let content = format!(
        include_str!("consent.html"),
        client = encode_text(&client.name),
        user = encode_text(identity.user.as_str()),
        org = encode_text(identity.org.as_str()),
        powers = powers,
        origin_of_name = origin_of_name,
        destination = encode_text(&destination.unwrap_or_default()),
        ticket = ticket,
    );
    page("Let this client act as you?", &content).into_response()
}
