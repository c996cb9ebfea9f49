//! Published ActivePieces pieces, as npm has them.

use serde_json::json;
use toolbay_harness::mock::{Mock, Seen};
use toolbay_harness::{Author, Toolbay, project_path};

fn package(piece: &str) -> String {
    project_path(&format!(
        "tests/pieces/node_modules/@activepieces/piece-{piece}"
    ))
    .display()
    .to_string()
}

fn service() -> Mock {
    Mock::start(async |request: Seen| {
        axum::Json(
            json!({ "line": format!("{} {}", request.method, request.target), "sent": request.json() }),
        )
    })
}

/// The mock is the only origin that a piece is granted.
fn push(host: &Toolbay, author: &Author, folder: &str, name: &str, service: &Mock) {
    let config = json!({ "base_url": service.url }).to_string();
    let arguments = [
        "push",
        folder,
        "--name",
        name,
        "--allow",
        &service.url,
        "--config",
        &config,
        "--secret",
        "access_token=TOKEN",
        "--activate",
    ];
    toolbay_harness::succeed(
        author
            .command(host, ".", &arguments)
            .env("TOKEN", "token-value"),
    );
}

#[tokio::test]
async fn mastodon_posts_a_status() {
    let host = Toolbay::start();
    let service = service();
    push(
        &host,
        &Author::new(),
        &package("mastodon"),
        "toot",
        &service,
    );
    assert_eq!(host.tool_names().await, ["toot_post_status"]);
    let result = host
        .call("toot_post_status", json!({ "status": "hello" }))
        .await
        .result();
    assert_eq!(
        result["body"],
        json!({ "line": "POST /api/v1/statuses", "sent": { "status": "hello" } })
    );
    assert_eq!(
        service.seen()[0].header("authorization"),
        "Bearer token-value"
    );
}

#[tokio::test]
async fn freshdesk_runs_its_actions_including_the_custom_call() {
    let host = Toolbay::start();
    let service = service();
    push(
        &host,
        &Author::new(),
        &package("freshdesk"),
        "desk",
        &service,
    );
    assert_eq!(
        host.get("installs/plugin/desk").await.expect(200)["withheld"],
        json!([])
    );
    assert_eq!(
        host.call("desk_get_tickets", json!({})).await.result()["line"],
        "GET /api/v2/tickets/"
    );
    let custom = host
        .call(
            "desk_custom_api_call",
            json!({ "url": "/a", "method": "PUT", "queryParams": { "b": 1 } }),
        )
        .await
        .result();
    assert_eq!(custom["body"]["line"], "PUT /a?b=1");
    assert!(
        service
            .seen()
            .iter()
            .all(|request| request.header("authorization") == "token-value")
    );
}

#[tokio::test]
async fn todoist_creates_a_task() {
    let host = Toolbay::start();
    let author = Author::new();
    let service = service();
    push(&host, &author, &package("todoist"), "todo", &service);
    assert_eq!(host.tool_names().await, ["todo_create_task"]);

    // Its address is fixed in its code, so an entry file beside it turns its requests to the mock.
    let entry = format!(
        "export {{ todoist }} from {}; const real = fetch; globalThis.fetch = (url, init) => real(new URL(url.pathname, {}), init);",
        json!(package("todoist")),
        json!(service.url),
    );
    author.write("turned/index.js", &entry);
    push(&host, &author, "turned", "todo", &service);
    let result = host
        .call(
            "todo_create_task",
            json!({ "content": "Buy milk", "project_id": "1" }),
        )
        .await
        .result();
    assert_eq!(
        result,
        json!({ "line": "POST /rest/v2/tasks", "sent": { "content": "Buy milk", "project_id": "1" } })
    );
    assert_eq!(
        service.seen()[0].header("authorization"),
        "Bearer token-value"
    );
}
