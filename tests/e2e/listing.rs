//! Names, precedence and what a listing keeps.

use serde_json::{Value, json};
use toolbay_harness::mock::{Mock, Port};
use toolbay_harness::upstream::{Era, Upstream, tool};
use toolbay_harness::{Api, Toolbay, column, eventually};

use crate::{host_with_probe, host_with_upstream};

#[tokio::test]
async fn awkward_names_become_distinct_stable_names_that_reach_their_own_tools() {
    let long = "x".repeat(69);
    let mut originals = [
        &format!("{long}1"),
        &format!("{long}2"),
        "a.b",
        "a_b",
        "a/b",
        "é",
    ]
    .map(str::to_owned);
    let upstream = Upstream::start(Era::Modern, &originals.each_ref().map(|name| tool(name)));
    let mut host = Toolbay::start();
    host.add_server("up", &upstream.url).await;
    host.activate_all().await;
    let names = host.tool_names().await;
    host.restart().unwrap();
    host.post("installs/mcp/up/refresh", json!({}))
        .await
        .expect(200);
    assert_eq!(host.tool_names().await, names);

    let mut reached = Vec::new();
    for name in &names {
        assert!(name.len() <= 64, "{name}");
        assert!(
            name.bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte)),
            "{name}"
        );
        reached.extend(column(
            &host.call(name, json!({})).await.result()["content"],
            "text",
        ));
    }
    reached.sort();
    originals.sort();
    assert_eq!(reached, originals);
}

#[tokio::test]
async fn a_second_server_leaves_the_first_one_s_tools_alone() {
    let (host, upstream) = host_with_upstream(Era::Legacy).await;
    assert_eq!(host.add_server("up", &upstream.url).await["id"], "up-2");
    assert_eq!(host.tool_names().await, ["up-2_work", "up_work"]);
    assert_eq!(host.tool("up_work").await["activated"], true);
    assert_eq!(host.tool("up-2_work").await["activated"], false);
}

#[tokio::test]
async fn every_view_agrees_on_the_winner_of_a_name() {
    let host = Toolbay::start();
    let upstream = Upstream::start(Era::Modern, &[tool("triage")]);
    host.add_server("skill", &upstream.url).await;
    host.activate(&["skill_triage"]).await;
    assert_eq!(
        host.call("skill_triage", json!({})).await.result()["content"][0]["text"],
        "triage"
    );

    host.post(
        "skills",
        json!({ "name": "triage", "description": "d", "content": "c" }),
    )
    .await
    .expect(201);
    let tools = host.tools().await;
    assert_eq!(column(&tools, "source"), ["skill"]);
    assert_eq!(
        tools[0]["shadows"],
        json!([{ "source": "mcp", "install": "skill" }])
    );
    assert_eq!(
        host.get("/v1/tools?source=mcp").await.expect(200)["tools"],
        json!([])
    );
    assert_eq!(
        host.call("skill_triage", json!({})).await.result()["content"],
        "c"
    );
    assert_eq!(upstream.received("tools/call").len(), 1);

    host.delete("skills/triage").await.expect(200);
    host.call("skill_triage", json!({}))
        .await
        .refused(403, "not_activated");
}

/// The org has its own `style`, a shared one of that name arrives, and the org activates the name.
async fn org_with_a_shadowed_skill() -> (Toolbay, Api) {
    let host = Toolbay::start();
    let acme = host.key_for("acme", "admin").await;
    acme.put(
        "installs/skill/style",
        json!({ "config": { "content": "ours" } }),
    )
    .await
    .expect(201);
    host.put(
        "installs/skill/style",
        json!({ "config": { "content": "everyone's" }, "shared": true }),
    )
    .await
    .expect(201);
    acme.activate(&["skill_style"]).await;
    (host, acme)
}

#[tokio::test]
async fn within_a_rank_a_shared_install_wins() {
    let (_host, acme) = org_with_a_shadowed_skill().await;
    assert_eq!(
        acme.call("skill_style", json!({})).await.result()["content"],
        "everyone's"
    );
}

#[tokio::test]
async fn deleting_a_shadowed_install_switches_nothing_off() {
    let (_host, acme) = org_with_a_shadowed_skill().await;
    acme.delete("installs/skill/style").await.expect(204);
    assert_eq!(acme.tool("skill_style").await["activated"], true);
}

#[tokio::test]
async fn every_page_of_an_upstream_is_read_even_past_an_empty_one() {
    let host = Toolbay::start();
    let upstream = Upstream::start(Era::Legacy, &[]);
    upstream.set_pages(
        [json!([tool("a")]), json!([]), json!([tool("b")])]
            .map(|page| page.to_string())
            .into(),
    );
    host.add_server("up", &upstream.url).await;
    assert_eq!(host.tool_names().await, ["up_a", "up_b"]);
}

#[tokio::test]
async fn all_that_a_source_declares_survives_a_restart_but_it_cannot_speak_for_the_host() {
    let declared = json!({
        "title": "Rich",
        "description": "a; b && c <x> `y` \u{0} \u{2028}",
        "annotations": { "readOnlyHint": true },
        "outputSchema": { "type": "object" },
        "_meta": { "example.com/key": [1, null] },
        "x-unknown": { "deep": true },
    });
    let mut definition = declared.clone();
    for (key, value) in [
        ("name", json!("rich")),
        ("activated", json!(true)),
        ("source", json!("skill")),
        ("price", json!({})),
    ] {
        definition[key] = value;
    }
    let mut host = Toolbay::start();
    let upstream = Upstream::start(Era::Modern, &[definition]);
    host.add_server("up", &upstream.url).await;
    host.restart().unwrap();
    let mut expected = json!({ "name": "up_rich", "source": "mcp", "install": "up", "dispatchable": true, "activated": false });
    expected
        .as_object_mut()
        .unwrap()
        .extend(declared.as_object().unwrap().clone());
    assert_eq!(host.tool("up_rich").await, expected);
}

#[tokio::test]
async fn only_a_broken_tool_is_withheld_with_its_reason() {
    let with_schema = |name: &str, schema: Value| json!({ "name": name, "inputSchema": schema });
    let broken = [
        (
            with_schema(
                "typo",
                json!({ "type": "object", "properties": { "a": { "type": "strng" } } }),
            ),
            "/properties/a/type",
        ),
        (
            with_schema(
                "remote",
                json!({ "type": "object", "$ref": "http://127.0.0.1:9/schema" }),
            ),
            "not a usable JSON Schema",
        ),
        (
            with_schema("scalar", json!({ "type": "string" })),
            "of type `object`",
        ),
        (
            json!({ "name": "hint", "annotations": { "readOnlyHint": "yes" } }),
            "`annotations`",
        ),
        (tool("t0"), "same name"),
        (json!("not an object"), "needs a `name`"),
    ];
    let tools: Vec<_> = (0..9)
        .map(|index| tool(&format!("t{index}")))
        .chain(broken.iter().map(|(tool, _)| tool.clone()))
        .collect();
    let host = Toolbay::start();
    let upstream = Upstream::start(Era::Legacy, &tools);
    assert_eq!(host.add_server("up", &upstream.url).await["tools"], 9);
    let reasons = column(
        &host.get("installs/mcp/up").await.expect(200)["withheld"],
        "reason",
    );
    assert_eq!(reasons.len(), broken.len());
    for (reason, (_, words)) in reasons.iter().zip(broken) {
        assert!(reason.contains(words), "{reason}");
    }
}

#[tokio::test]
async fn a_schema_that_refers_to_itself_works_as_written() {
    let node = json!({ "type": "object", "properties": { "value": { "type": "integer" }, "next": { "$ref": "#/$defs/node" } } });
    let schema = json!({ "type": "object", "properties": { "head": { "$ref": "#/$defs/node" } }, "$defs": { "node": node } });
    let host = host_with_probe(
        json!({ "config": { "definitions": [{ "name": "list", "inputSchema": schema }] } }),
    )
    .await;
    assert_eq!(
        host.tool("p_list").await["inputSchema"].to_string(),
        schema.to_string()
    );
    host.call("p_list", json!({ "head": { "next": { "value": 1 } } }))
        .await
        .expect(200);
    let refusal = host
        .call(
            "p_list",
            json!({ "head": { "value": "x", "next": { "value": "y" } } }),
        )
        .await;
    refusal.refused_with(400, "invalid_arguments", "/head/next/value");
    assert_eq!(column(&refusal.json()["errors"], "pointer").len(), 2);
}

#[tokio::test]
async fn a_refresh_switches_nothing_on() {
    let (host, upstream) = host_with_upstream(Era::Legacy).await;
    host.put("activation", json!({ "deactivate": ["up_work"] }))
        .await
        .expect(200);
    upstream.set_tools(&[tool("work"), tool("new")]);
    assert_eq!(
        host.post("installs/mcp/up/refresh", json!({}))
            .await
            .expect(200)["tools"],
        json!(["up_new", "up_work"])
    );
    assert_eq!(
        host.get("/v1/tools?activated=true").await.expect(200)["tools"],
        json!([])
    );
}

#[tokio::test]
async fn the_background_keeps_the_newest_good_listing() {
    let host = Toolbay::start_with(&[("REFRESH_SECONDS", "1")]);
    let upstream = Upstream::start(Era::Modern, &[tool("a")]);
    host.add_server("up", &upstream.url).await;
    upstream.set_tools(&[tool("a"), tool("b")]);
    eventually("the new tool is listed", async || {
        host.tool_names().await == ["up_a", "up_b"]
    })
    .await;
    upstream.set_pages(vec!["\"nonsense\"".to_owned()]);
    eventually("the failure shows", async || {
        host.get("/v1/tools").await.json()["incomplete"] == json!(["up"])
    })
    .await;
    assert_eq!(host.tool_names().await, ["up_a", "up_b"]);
}

#[tokio::test]
async fn an_unreachable_upstream_is_reported_until_it_recovers_without_holding_up_the_list() {
    let host = Toolbay::start();
    let healthy = Upstream::start(Era::Modern, &[tool("a")]);
    let behind_the_gate = Upstream::start(Era::Modern, &[tool("b")]);
    let (open_the_gate, gate) = tokio::sync::watch::channel(false);
    let forward = Api::new(&behind_the_gate.url, "");
    let silent = Mock::start(move |request| {
        let mut gate = gate.clone();
        let forward = forward.clone();
        async move {
            drop(gate.wait_for(|open| *open).await);
            (
                [("content-type", "application/json")],
                forward.send("POST", "/", request.body).await.text,
            )
        }
    });
    let stopped = Port::reserve();
    for (name, url) in [
        ("healthy", &healthy.url),
        ("silent", &silent.url),
        ("stopped", &stopped.url()),
    ] {
        host.add_server(name, url).await;
    }
    // The silent one is still holding its requests, so a list that waited for it would never come.
    let list = host.get("/v1/tools").await.expect(200);
    assert_eq!(column(&list["tools"], "name"), ["healthy_a"]);
    assert_eq!(list["incomplete"], json!(["silent", "stopped"]));
    let servers = host.get("mcp/servers").await.expect(200)["servers"].take();
    assert_eq!(
        column(&servers, "status"),
        ["ok", "unreachable", "unreachable"]
    );
    assert!(
        servers[2]["reason"].as_str().unwrap().contains("refused"),
        "{servers}"
    );

    open_the_gate.send_replace(true);
    let _started = Upstream::on(stopped, Era::Legacy, &[tool("c")]);
    eventually("both have recovered", async || {
        host.tool_names().await == ["healthy_a", "silent_b", "stopped_c"]
    })
    .await;
    assert_eq!(host.get("/v1/tools").await.json().get("incomplete"), None);
}

#[tokio::test]
async fn pages_cover_the_list_once() {
    let host = host_with_probe(json!({})).await;
    let mut names = Vec::new();
    let mut cursor = Some(String::new());
    while let Some(next) = cursor {
        let page = host
            .get(&format!("/v1/tools?limit=7&cursor={next}"))
            .await
            .expect(200);
        assert!(page["tools"].as_array().unwrap().len() <= 7);
        names.extend(column(&page["tools"], "name"));
        cursor = page["nextCursor"].as_str().map(str::to_owned);
    }
    assert!(names.len() > 14);
    assert!(names.is_sorted());
    assert_eq!(names, host.tool_names().await);
}

#[tokio::test]
async fn a_foreign_cursor_is_refused() {
    let host = host_with_probe(json!({})).await;
    host.get("/v1/tools?cursor=made-up")
        .await
        .refused_with(400, "invalid_request", "cursor");
}

#[tokio::test]
async fn too_many_tools_is_an_error_that_names_the_limit() {
    let host = Toolbay::start_with(&[("MAX_TOOLS", "2")]);
    let upstream = Upstream::start(Era::Modern, &["a", "b", "c"].map(tool));
    let server = host.add_server("up", &upstream.url).await;
    assert_eq!(server["status"], "error");
    assert!(server["reason"].as_str().unwrap().contains("limit is 2"));
}

#[tokio::test]
async fn the_longest_chain_of_references_that_is_listed_cannot_overflow_the_host_s_stack() {
    let mut links: serde_json::Map<_, _> = (0..1998)
        .map(|link| {
            (
                link.to_string(),
                json!({ "$ref": format!("#/$defs/{}", link + 1) }),
            )
        })
        .collect();
    links.insert("1998".to_owned(), json!({}));
    let schema = json!({ "type": "object", "$ref": "#/$defs/0", "unevaluatedProperties": false, "$defs": links });
    let host = host_with_probe(
        json!({ "config": { "definitions": [{ "name": "deep", "inputSchema": schema }] } }),
    )
    .await;
    host.call("p_deep", json!({ "a": 1 }))
        .await
        .refused(400, "invalid_arguments");
}
