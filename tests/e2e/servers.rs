use serde_json::{Value, json};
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
    assert_eq!(column(&servers, "id"), ["zed", "my-server"]);
    assert_eq!(servers[1], expected);
    host.delete("mcp/servers/zed").await.expect(204);
    host.delete("mcp/servers/zed")
        .await
        .refused(404, "not_found");
}

#[tokio::test]
async fn a_bad_registration_is_refused_whole_with_its_fault_named() {
    let host = Toolbay::start();
    let upstream = Upstream::start(Era::Modern, &[]);
    struct Fault {
        field: &'static str,
        value: Value,
        code: &'static str,
        words: &'static str,
    }
    let faults = [
        Fault {
            field: "url",
            value: json!(null),
            code: "invalid_request",
            words: "exactly one",
        },
        Fault {
            field: "listing",
            value: json!("com.example_x"),
            code: "invalid_request",
            words: "exactly one",
        },
        Fault {
            field: "name",
            value: json!(" "),
            code: "invalid_request",
            words: "1-128",
        },
        Fault {
            field: "name",
            value: json!("n".repeat(129)),
            code: "invalid_request",
            words: "1-128",
        },
        Fault {
            field: "id",
            value: json!("a_b"),
            code: "invalid_name",
            words: "a-z 0-9 -",
        },
        Fault {
            field: "url",
            value: json!(format!("{}/{}", upstream.url, "p".repeat(2048))),
            code: "invalid_url",
            words: "2048",
        },
        Fault {
            field: "url",
            value: json!("ftp://127.0.0.1/"),
            code: "invalid_url",
            words: "http",
        },
        Fault {
            field: "url",
            value: json!(upstream.url.replace("//", "//me:pw@")),
            code: "invalid_url",
            words: "userinfo",
        },
        Fault {
            field: "authHeader",
            value: json!("X Key"),
            code: "invalid_config",
            words: "/authHeader",
        },
        Fault {
            field: "secret",
            value: json!("s".repeat(8193)),
            code: "invalid_request",
            words: "8 KiB",
        },
        Fault {
            field: "secret",
            value: json!("line\nbreak"),
            code: "invalid_request",
            words: "line break",
        },
    ];
    for Fault {
        field,
        value,
        code,
        words,
    } in faults
    {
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
