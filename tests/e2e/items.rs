//! Prompts, resources, templates and views meet the same checks as tools.

use serde_json::{Value, json};
use toolbay_harness::desk::seat;
use toolbay_harness::mcp::{Events, McpClient};
use toolbay_harness::upstream::{ERAS, Era};
use toolbay_harness::{Answer, Api, Toolbay, column, fail, guests, succeed};

use crate::rules::set_rules;

pub async fn host_with_desk(settings: &[(&str, &str)]) -> Toolbay {
    let host = Toolbay::start_with(settings);
    host.build_desk("desk").await;
    host
}

async fn read(caller: &Api, uri: &str) -> Answer {
    caller.post("resources/read", json!({ "uri": uri })).await
}

async fn greet(caller: &Api, arguments: Value) -> Answer {
    caller
        .post(
            "prompts/get",
            json!({ "name": "desk_greet", "arguments": arguments }),
        )
        .await
}

async fn text_at(client: &McpClient, uri: &str) -> Value {
    client.ask("resources/read", json!({ "uri": uri })).await["result"]["contents"][0]["text"]
        .clone()
}

#[tokio::test]
async fn items_start_off_apart_from_the_tools() {
    let host = host_with_desk(&[]).await;
    assert!(!host.tool_names().await.contains(&"desk_greet".to_owned()));
    greet(&host, json!({ "name": "Ada" }))
        .await
        .refused(403, "not_activated");
    read(&host, "desk://rules")
        .await
        .refused(403, "not_activated");
    host.activate_items().await;
    assert_eq!(
        greet(&host, json!({ "name": "Ada" })).await.result()["messages"][0]["content"]["text"],
        "Greet Ada."
    );
    greet(&host, json!({}))
        .await
        .refused_with(400, "invalid_arguments", "name");
    assert_eq!(
        read(&host, "desk://logo").await.result()["contents"][0]["blob"],
        "AP8="
    );
    read(&host, "desk://notes/2")
        .await
        .refused(404, "not_found");
    host.call("desk_greet", json!({ "name": "Ada" }))
        .await
        .refused(404, "unknown_tool");
    let records = host.records().await;
    assert_eq!(
        column(&records, "resource")[..5],
        [
            "desk_greet",
            "desk_rules",
            "desk_greet",
            "desk_greet",
            "desk_logo"
        ]
    );
}

#[tokio::test]
async fn two_installs_may_have_one_uri() {
    let host = host_with_desk(&[]).await;
    host.build_desk("shop").await;
    host.activate_items().await;
    for era in ERAS {
        let client = McpClient::connect(&host, era, "").await;
        let uris = column(
            &client.ask("resources/list", json!({})).await["result"]["resources"],
            "uri",
        );
        let mut texts = Vec::new();
        for uri in uris.iter().filter(|uri| uri.ends_with("/desk://rules")) {
            texts.push(text_at(&client, uri).await);
        }
        assert_eq!(texts, ["The rules of desk", "The rules of shop"]);
        let unclear = client
            .ask("resources/read", json!({ "uri": "desk://rules" }))
            .await;
        assert!(
            unclear["error"]["message"]
                .as_str()
                .unwrap()
                .contains("say which"),
            "{unclear}"
        );
        let missing = client
            .ask(
                "resources/read",
                json!({ "uri": uris[0].replace("desk://logo", "desk://notes/2") }),
            )
            .await;
        assert_eq!(
            missing["error"]["code"],
            if era == Era::Legacy { -32002 } else { -32602 }
        );
    }
}

#[tokio::test]
async fn nobody_else_reads_or_gets_them_by_their_exact_names() {
    let host = host_with_desk(&[]).await;
    host.activate_items().await;
    let denied = host.mint(json!({ "user": "eve", "role": "member" })).await;
    let narrow = host
        .mint(json!({ "user": "bo", "role": "member", "tools": ["desk_wait"] }))
        .await;
    set_rules(&host, json!([{ "name": "not-eve", "effect": "deny", "tools": ["desk_*"], "who": { "users": ["eve"] } }])).await;
    let own = McpClient::connect(&host, Era::Modern, "").await;
    let mut uris = column(
        &own.ask("resources/list", json!({})).await["result"]["resources"],
        "uri",
    );
    uris.extend(["desk://rules", "desk://notes/1", "ui://desk/view.html"].map(str::to_owned));
    for other in [
        host.key_for("other", "admin").await,
        host.in_project("elsewhere"),
        denied,
        narrow,
    ] {
        assert!([403, 404].contains(&greet(&other, json!({ "name": "Ada" })).await.status));
        assert!([403, 404].contains(&read(&other, "desk://rules").await.status));
        for era in ERAS {
            let client = McpClient::connect(&other, era, "").await;
            let mut requests = vec![
                (
                    "prompts/get",
                    json!({ "name": "desk_greet", "arguments": { "name": "Ada" } }),
                ),
                (
                    "completion/complete",
                    json!({ "ref": { "type": "ref/prompt", "name": "desk_greet" }, "argument": { "name": "name", "value": "" } }),
                ),
            ];
            requests.extend(
                uris.iter()
                    .map(|uri| ("resources/read", json!({ "uri": uri }))),
            );
            for (method, params) in requests {
                assert!(
                    own.ask(method, params.clone()).await["result"].is_object(),
                    "{params}"
                );
                assert!(
                    client.ask(method, params.clone()).await["error"].is_object(),
                    "{params}"
                );
            }
            assert_eq!(
                client.ask("prompts/list", json!({})).await["result"]["prompts"],
                json!([])
            );
            assert_eq!(
                client.ask("resources/list", json!({})).await["result"]["resources"],
                json!([])
            );
        }
    }
}

#[tokio::test]
async fn a_resource_passes_the_guards() {
    let host = host_with_desk(&[]).await;
    host.activate_items().await;
    host.put("guards/private", json!({ "guard": "redact" }))
        .await
        .expect(201);
    let text = read(&host, "desk://notes/1").await.result().to_string();
    assert!(
        text.contains("Write to") && !text.contains("ada@example.com"),
        "{text}"
    );
}

#[tokio::test]
async fn a_view_follows_its_tool() {
    let host = host_with_desk(&[]).await;
    for era in ERAS {
        let app = McpClient::connect_with(
            &host,
            era,
            "",
            json!({ "extensions": { "io.modelcontextprotocol/ui": {} } }),
        )
        .await;
        let model = McpClient::connect(&host, era, "").await;
        assert!(app.tool_names().await.contains(&"desk_press".to_owned()));
        assert!(!model.tool_names().await.contains(&"desk_press".to_owned()));
        let searcher = McpClient::connect(&host, era, "?mode=search").await;
        assert!(
            !searcher
                .call("search_tools", json!({ "query": "press view" }))
                .await
                .to_string()
                .contains("desk_press")
        );

        let tools = app.ask("tools/list", json!({})).await["result"]["tools"].take();
        let view = tools
            .as_array()
            .unwrap()
            .iter()
            .find_map(|tool| tool["_meta"]["ui"]["resourceUri"].as_str())
            .unwrap();
        assert_eq!(text_at(&app, view).await, "<p>A view</p>");
        assert_eq!(
            app.call("press", json!({})).await["content"][0]["text"],
            "pressed"
        );

        host.put(
            "activation",
            json!({ "deactivate": ["desk_show", "desk_press"] }),
        )
        .await
        .expect(200);
        assert!(text_at(&app, view).await.is_null());
        assert!(app.ask("tools/call", json!({ "name": "press" })).await["error"].is_object());
        host.activate_all().await;
    }
}

#[tokio::test]
async fn a_notice_names_the_list_that_has_changed() {
    let host = host_with_desk(&[]).await;
    let listen = async |api: &Api| {
        Events::of(
            McpClient::connect(api, Era::Legacy, "")
                .await
                .listen_request(),
        )
        .await
    };
    let mut own = listen(&host).await;
    let mut narrow = listen(
        &host
            .mint(json!({ "user": "bo", "role": "member", "tools": ["desk_rules"] }))
            .await,
    )
    .await;
    host.activate(&["desk_greet"]).await;
    assert_eq!(
        own.next().await.unwrap()["method"],
        "notifications/prompts/list_changed"
    );
    host.activate(&["desk_rules"]).await;
    for events in [&mut own, &mut narrow] {
        assert_eq!(
            events.next().await.unwrap()["method"],
            "notifications/resources/list_changed"
        );
    }
}

#[tokio::test]
async fn the_command_line_shows_them() {
    let host = host_with_desk(&[]).await;
    assert!(fail(&mut host.cli(&["resources", "read", "desk://rules"])).contains("desk_rules"));
    succeed(&mut host.cli(&["activate", "desk_*"]));
    assert!(succeed(&mut host.cli(&["resources", "list"])).contains("desk://notes/{id}"));
    assert_eq!(
        succeed(&mut host.cli(&["resources", "read", "desk://rules"])),
        "The rules of desk\n"
    );
    assert!(succeed(&mut host.cli(&["prompts", "list"])).contains("Greets somebody"));
    assert_eq!(
        succeed(&mut host.cli(&["prompts", "get", "desk_greet", "name=Ada"])),
        "user: Greet Ada.\n"
    );
    assert!(succeed(&mut host.cli(&["export"])).contains("desk_greet"));
}

#[tokio::test]
async fn a_plugin_in_rust_offers_the_same() {
    let host = Toolbay::start();
    host.send(
        "PUT",
        "plugins/authored/desk",
        guests::component("guest-desk"),
    )
    .await
    .expect(201);
    host.activate_all().await;
    host.activate_items().await;
    assert_eq!(
        greet(&host, json!({ "name": "Ada" })).await.result()["messages"][0]["content"]["text"],
        "Greet Ada."
    );
    let client = McpClient::connect(&host, Era::Modern, "").await;
    assert_eq!(
        text_at(&client, "toolbay://desk.plugin/desk://notes/7").await,
        "The note at desk://notes/7"
    );
    let typed = json!({ "ref": { "type": "ref/prompt", "name": "desk_greet" }, "argument": { "name": "name", "value": "A" } });
    assert_eq!(
        client.ask("completion/complete", typed).await["result"]["completion"]["values"],
        json!(["Ada"])
    );

    let id = host.start_task("desk_book", json!({})).await;
    host.task_once(&id, "input_required").await;
    host.post(
        &format!("tasks/{id}/answers"),
        json!({ "inputResponses": { "q1": seat("1A") } }),
    )
    .await
    .expect(200);
    assert_eq!(host.task_once(&id, "completed").await["result"], "1A");
}

#[tokio::test]
async fn a_slow_condition_does_not_switch_a_denial_off() {
    let host = host_with_desk(&[]).await;
    host.activate_items().await;
    let client = McpClient::connect(&host, Era::Modern, "").await;
    let completion = json!({ "ref": { "type": "ref/prompt", "name": "desk_greet" }, "argument": { "name": "name", "value": "" } });
    for rules in [
        json!([
            { "name": "closed", "effect": "deny", "tools": ["desk_*"] },
            { "name": "slow", "effect": "approve", "when": "args.to.matches('x')" },
        ]),
        json!([{ "name": "closed", "effect": "deny", "when": "tool.name.matches('^desk_')" }]),
    ] {
        set_rules(&host, rules).await;
        let answer = client.ask("completion/complete", completion.clone()).await;
        assert_eq!(
            answer["error"]["data"]["toolbay/error"]["code"], "denied_by_rule",
            "{answer}"
        );
    }
}
