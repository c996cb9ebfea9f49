use serde_json::json;
use toolbay_harness::upstream::{Era, Upstream, tool};
use toolbay_harness::{Toolbay, column};

#[tokio::test]
async fn a_server_is_shown_without_its_secret_which_goes_verbatim_into_its_header() {
    let host = Toolbay::start();
    let upstream = Upstream::start(Era::Modern, &[tool("work")]);
    let request = json!({ "name": "My Server!", "url": upstream.url, "authHeader": "X-Api-Key", "secret": "Token abc-123" });
    let server = host.post("/v1/mcp/servers", request).await.expect(201);
    let expected = json!({
        "id": "my-server", "org": "default", "name": "My Server!", "url": upstream.url, "authHeader": "X-Api-Key", "hasSecret": true,
        "source": "org", "createdAt": server["createdAt"].as_i64().unwrap(), "status": "ok", "tools": 1,
    });
    assert_eq!(server, expected);
    assert!(
        upstream
            .seen()
            .iter()
            .all(|request| request.header("x-api-key") == "Token abc-123"
                && request.header("authorization").is_empty())
    );
    assert_eq!(
        host.post(
            "mcp/servers",
            json!({ "name": "A", "id": "zed", "url": upstream.url })
        )
        .await
        .expect(201)["hasSecret"],
        false
    );
    let servers = host.get("mcp/servers").await.expect(200)["servers"].take();
    assert_eq!(
        (column(&servers, "id"), &servers[1]),
        (vec!["zed".to_owned(), "my-server".to_owned()], &expected)
    );
    host.delete("mcp/servers/zed").await.expect(204);
    host.delete("mcp/servers/zed")
        .await
        .refused(404, "not_found");
}

#[tokio::test]
async fn a_bad_registration_names_its_fault_and_stores_nothing() {
    let host = Toolbay::start();
    let upstream = Upstream::start(Era::Modern, &[]);
    let faults = [
        ("url", json!(null), "invalid_request", "exactly one"),
        (
            "listing",
            json!("com.example_x"),
            "invalid_request",
            "exactly one",
        ),
        ("name", json!(" "), "invalid_request", "1-128"),
        ("name", json!("n".repeat(129)), "invalid_request", "1-128"),
        ("id", json!("a_b"), "invalid_name", "a-z 0-9 -"),
        (
            "url",
            json!(format!("{}/{}", upstream.url, "p".repeat(2048))),
            "invalid_url",
            "2048",
        ),
        ("url", json!("ftp://127.0.0.1/"), "invalid_url", "http"),
        (
            "url",
            json!(upstream.url.replace("//", "//me:pw@")),
            "invalid_url",
            "userinfo",
        ),
        (
            "authHeader",
            json!("X Key"),
            "invalid_config",
            "/authHeader",
        ),
        (
            "secret",
            json!("s".repeat(8193)),
            "invalid_request",
            "8 KiB",
        ),
        (
            "secret",
            json!("line\nbreak"),
            "invalid_request",
            "line break",
        ),
    ];
    for (field, value, code, words) in faults {
        let mut request = json!({ "name": "up", "url": upstream.url });
        request[field] = value;
        host.post("mcp/servers", request)
            .await
            .refused_with(400, code, words);
    }
    assert_eq!(
        host.get("mcp/servers").await.expect(200),
        json!({ "servers": [] })
    );
}

#[tokio::test]
async fn servers_registered_at_once_under_one_name_each_get_an_id() {
    let host = Toolbay::start();
    let upstream = Upstream::start(Era::Modern, &[]);
    let added =
        futures_util::future::join_all((0..4).map(|_| host.add_server("up", &upstream.url))).await;
    let mut ids = column(&json!(added), "id");
    ids.sort();
    assert_eq!(ids, ["up", "up-2", "up-3", "up-4"]);
}
