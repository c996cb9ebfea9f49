//! What an org stores is held to its quotas, and the last of a disk is kept for deleting things.

use serde_json::{Value, json};
use toolbay_harness::greedy::{self, MIB};
use toolbay_harness::upstream::{Era, Upstream, tool};
use toolbay_harness::{Answer, Api, OwnCache, Toolbay, fail, guests, succeed};

use crate::org_with_probe;

/// The host, and the admin of the org `acme`, who has the probe as `p`.
async fn host_with_org() -> (Toolbay, Api) {
    let host = Toolbay::start();
    host.mount_probe().await;
    let admin = org_with_probe(&host, "acme", json!({ "config": { "secrets": ["token"] } })).await;
    (host, admin)
}

async fn set(host: &Toolbay, quotas: Value) {
    host.patch("quotas?org=acme", quotas).await.expect(200);
}

async fn row(caller: &Api, name: &str) -> Value {
    let report = caller.get("quotas").await.expect(200);
    report["quotas"]
        .as_array()
        .unwrap()
        .iter()
        .find(|row| row["name"] == name)
        .unwrap()
        .clone()
}

async fn used(caller: &Api, name: &str) -> usize {
    row(caller, name).await["used"].as_u64().unwrap() as usize
}

/// Adds to what that quota counts. Each `number` adds something else.
async fn add_to(admin: &Api, quota: &str, number: usize) -> Answer {
    let name = format!("n{number}");
    match quota {
        "installs" | "tools" | "toolBytes" => {
            admin
                .put(&format!("installs/probe/{name}"), json!({}))
                .await
        }
        "skills" => {
            admin
                .post(
                    "skills",
                    json!({ "name": name, "description": "d", "content": "c" }),
                )
                .await
        }
        "activations" => admin.put("activation", json!({ "activate": [name] })).await,
        "keys" => {
            admin
                .post("keys", json!({ "user": name, "role": "member" }))
                .await
        }
        "credentials" => {
            let member = admin.mint(json!({ "user": name, "role": "member" })).await;
            member
                .put(
                    "installs/probe/p/credential",
                    json!({ "secret": "a-secret-of-mine" }),
                )
                .await
        }
        "codeBytes" => {
            admin
                .send(
                    "PUT",
                    &format!("plugins/authored/{name}"),
                    guests::with_padding(&guests::handwritten("", ""), number),
                )
                .await
        }
        _ => unreachable!(),
    }
}

#[tokio::test]
async fn each_quota_refuses_by_name_what_would_pass_it() {
    let (host, admin) = host_with_org().await;
    let other = org_with_probe(
        &host,
        "other",
        json!({ "config": { "secrets": ["token"] } }),
    )
    .await;
    let quotas = [
        "installs",
        "tools",
        "toolBytes",
        "skills",
        "activations",
        "keys",
        "credentials",
        "codeBytes",
    ];
    for (number, quota) in quotas.into_iter().enumerate() {
        let before = used(&admin, quota).await;
        set(&host, json!({ quota: before })).await;
        add_to(&admin, quota, number).await.refused_with(
            403,
            "quota_exceeded",
            &format!("`{quota}`"),
        );
        assert_eq!(used(&admin, quota).await, before, "{quota}");
        assert!(add_to(&other, quota, number).await.status < 300, "{quota}");

        set(&host, json!({ quota: null })).await;
        assert!(add_to(&admin, quota, number).await.status < 300, "{quota}");
        assert!(used(&admin, quota).await > before, "{quota}");
    }
}

#[tokio::test]
async fn an_org_that_is_over_its_quotas_keeps_what_it_has() {
    let (host, admin) = host_with_org().await;
    let note = json!({ "key": "note", "value": "kept" });
    admin.call("p_remember", note.clone()).await.result();
    set(&host, json!({ "installs": 0, "tools": 0, "toolBytes": 0, "activations": 0, "keys": 0, "codeBytes": 0, "stateBytes": 0 })).await;

    assert_eq!(admin.call("p_recall", note).await.result(), "kept");
    admin.activate(&["p_echo"]).await;
    admin
        .patch(
            "installs/probe/p",
            json!({ "secrets": { "token": "a-replaced-secret" } }),
        )
        .await
        .expect(200);
    admin
        .post("installs/probe/p/rollback", json!({}))
        .await
        .expect(200);
    admin
        .put(
            "activation",
            json!({ "activate": ["swapped"], "deactivate": ["p_spin"] }),
        )
        .await
        .expect(200);
    admin.delete("installs/probe/p").await.expect(204);
    assert_eq!(used(&admin, "stateBytes").await, 0);
}

#[tokio::test]
async fn racing_writes_cannot_pass_a_quota() {
    let (host, admin) = host_with_org().await;
    set(&host, json!({ "skills": 3 })).await;
    futures_util::future::join_all((0..12).map(|number| add_to(&admin, "skills", number))).await;
    assert_eq!(used(&admin, "skills").await, 3);
}

#[tokio::test]
async fn state_is_held_to_one_quota_over_all_an_org_s_installs() {
    let (host, admin) = host_with_org().await;
    set(&host, json!({ "stateBytes": MIB })).await;
    for name in ["first", "second"] {
        admin
            .build_and_activate(greedy::PLUGIN, json!({ "name": name }))
            .await;
    }
    let fill = async |tool: &str| {
        admin
            .call(tool, json!({ "prefix": "k", "count": 10 }))
            .await
            .result()
    };
    assert_eq!(fill("first_fill").await["written"], 10);
    let second = fill("second_fill").await;
    assert_eq!(second["written"], 7);
    assert!(second["cause"].as_str().unwrap().contains("`stateBytes`"));
    assert_eq!(
        fill("first_fill").await["written"],
        10,
        "writing over a value takes no more room"
    );

    admin.delete("installs/plugin/first").await.expect(204);
    toolbay_harness::eventually("there is room again", async || {
        fill("second_fill").await["written"] == 10
    })
    .await;
}

#[tokio::test]
async fn a_listing_that_would_pass_the_quota_leaves_the_last_one() {
    let (host, admin) = host_with_org().await;
    let upstream = Upstream::start(Era::Modern, &[tool("one")]);
    admin.add_server("up", &upstream.url).await;
    set(&host, json!({ "tools": used(&admin, "tools").await })).await;
    upstream.set_tools(&[tool("one"), tool("two")]);

    let install = admin
        .post("installs/mcp/up/refresh", json!({}))
        .await
        .expect(200);
    assert_eq!(install["tools"], json!(["up_one"]));
    assert!(install["reason"].as_str().unwrap().contains("`tools`"));
}

#[tokio::test]
async fn apply_is_held_to_the_quotas_as_a_whole() {
    let (host, admin) = host_with_org().await;
    set(&host, json!({ "installs": 1 })).await;
    let file = json!({ "toolbay": 1, "installs": { "probe/other": { "config": {} } } });
    for path in ["apply", "apply?dryRun=true"] {
        admin
            .post(path, file.clone())
            .await
            .refused_with(403, "quota_exceeded", "`installs`");
    }
    admin.post("apply?prune=true", file).await.expect(200);
}

#[tokio::test]
async fn only_a_super_admin_sets_quotas() {
    let (host, admin) = host_with_org().await;
    admin
        .patch("quotas", json!({ "keys": 9 }))
        .await
        .refused(403, "forbidden");
    admin
        .get("quotas?org=default")
        .await
        .refused(403, "forbidden");
    admin
        .post("apply", json!({ "toolbay": 1, "quotas": { "keys": 9 } }))
        .await
        .refused(403, "forbidden");
    host.patch("quotas", json!({ "key": 9 }))
        .await
        .refused_with(400, "invalid_request", "keys");
    host.patch("quotas", json!({ "keys": -1 }))
        .await
        .refused(400, "invalid_request");

    set(&host, json!({ "keys": 9 })).await;
    assert_eq!(
        row(&admin, "keys").await,
        json!({ "name": "keys", "used": 1, "limit": 9, "isDefault": false })
    );
    let record = host
        .get("audit?action=quotas.set&outcome=ok")
        .await
        .expect(200)["records"][0]
        .take();
    assert_eq!(record["resource"], "acme");
    assert_eq!(record["details"], json!({ "quotas": { "keys": 9 } }));
}

#[tokio::test]
async fn quotas_go_through_export_to_another_host() {
    let first = Toolbay::start();
    first
        .patch("quotas", json!({ "keys": 9 }))
        .await
        .expect(200);
    let file = first.get("export").await.expect(200);
    assert_eq!(
        first.post("apply", file.clone()).await.expect(200)["changes"],
        json!([])
    );

    let second = Toolbay::start();
    second.post("apply", file).await.expect(200);
    assert_eq!(row(&second, "keys").await["limit"], 9);
}

#[tokio::test]
async fn the_command_line_sets_quotas_as_people_write_them() {
    let host = Toolbay::start_with(&[("DEFAULT_QUOTAS", "keys=7, stateBytes=1MiB")]);
    let admin = host.key_for("acme", "admin").await;
    let table = succeed(&mut host.cli(&[
        "quotas",
        "set",
        "--org",
        "acme",
        "stateBytes=2GiB",
        "keys=default",
    ]));
    assert!(table.contains("2.0 GiB"), "{table}");
    assert_eq!(row(&admin, "keys").await["limit"], 7);
    assert_eq!(row(&host, "stateBytes").await["limit"], MIB);
    assert!(fail(&mut host.cli(&["quotas", "set", "state=1"])).contains("stateBytes"));
    assert!(fail(&mut host.cli(&["quotas", "set", "keys=1.5"])).contains("a whole number"));
}

#[tokio::test]
async fn compiled_code_goes_with_the_last_install_that_runs_it() {
    let cache = OwnCache::with_built_ins();
    let host = Toolbay::start_with(&[cache.setting()]);
    let component = guests::handwritten("", "");
    let files_of_its_size = |bytes: usize| {
        let files = std::fs::read_dir(cache.path()).unwrap().flatten();
        files
            .filter(|file| {
                file.metadata()
                    .is_ok_and(|file| file.len().abs_diff(bytes as u64) < 4096)
            })
            .count()
    };
    for name in ["one", "two"] {
        host.send(
            "PUT",
            &format!("plugins/authored/{name}"),
            component.clone(),
        )
        .await
        .expect(201);
    }
    let compiled = used(&host, "codeBytes").await / 2 - component.len();

    host.delete("plugins/authored/one").await.expect(200);
    assert_eq!(files_of_its_size(compiled), 1);
    host.delete("plugins/authored/two").await.expect(200);
    assert_eq!(files_of_its_size(compiled), 0);
}

#[tokio::test]
async fn on_a_disk_that_is_down_to_its_reserve_calls_and_deletions_go_on() {
    let (mut host, _) = host_with_org().await;
    host.install_probe("p", json!({})).await;
    host.set("DISK_RESERVE_MB", "4000000000");
    host.restart().unwrap();

    add_to(&host, "codeBytes", 1)
        .await
        .refused_with(507, "disk_full", "nearly full");
    if host.data_folder().join("tools-registry.db").exists() {
        add_to(&host, "skills", 1).await.refused(507, "disk_full");
        host.call("p_remember", json!({ "key": "k", "value": 1 }))
            .await
            .refused_with(424, "tool_failed", "nearly full");
    }
    host.call("p_echo", json!({})).await.result();
    let admin = host.key_for("acme", "admin").await;
    admin.delete("installs/probe/p").await.expect(204);
}

#[tokio::test]
async fn on_a_full_disk_admins_keys_are_still_held_to_their_quota() {
    let (mut host, _) = host_with_org().await;
    set(&host, json!({ "keys": 1 })).await;
    host.set("DISK_RESERVE_MB", "4000000000");
    host.restart().unwrap();
    host.post(
        "keys",
        json!({ "org": "acme", "user": "second", "role": "admin" }),
    )
    .await
    .refused_with(403, "quota_exceeded", "`keys`");
}

#[tokio::test]
async fn many_orgs_that_are_refused_at_once_do_not_wait_for_each_other() {
    let host = Toolbay::start();
    let mut admins = Vec::new();
    for number in 0..24 {
        admins.push(host.key_for(&format!("org{number}"), "admin").await);
        host.patch(
            &format!("quotas?org=org{number}"),
            json!({ "activations": 0 }),
        )
        .await
        .expect(200);
    }
    for round in 0..5 {
        let answers = admins
            .iter()
            .map(|admin| add_to(admin, "activations", round));
        for answer in futures_util::future::join_all(answers).await {
            answer.refused(403, "quota_exceeded");
        }
    }
}

#[tokio::test]
async fn settings_secrets_and_withheld_tools_are_counted() {
    let (_host, admin) = host_with_org().await;
    let origins: Vec<_> = (1..=250)
        .map(|port| format!("http://127.0.0.1:{port}"))
        .collect();
    let withheld: Vec<_> = (0..100)
        .map(|number| json!({ "name": format!("t{number}"), "inputSchema": { "type": 5 } }))
        .collect();
    let definitions = [withheld, vec![json!({ "name": "good" })]].concat();
    let changes = [
        ("codeBytes", json!({ "allow": origins })),
        (
            "codeBytes",
            json!({ "allow": [], "secrets": { "token": "a-secret-of-the-org" } }),
        ),
        (
            "toolBytes",
            json!({ "config": { "definitions": definitions } }),
        ),
    ];
    for (quota, change) in changes {
        let before = used(&admin, quota).await;
        admin.patch("installs/probe/p", change).await.expect(200);
        assert!(used(&admin, quota).await > before + 4000, "{quota}");
    }
}

#[tokio::test]
async fn a_credential_is_limited_as_a_whole() {
    let (_host, admin) = host_with_org().await;
    admin
        .patch(
            "installs/probe/p",
            json!({ "config": { "secrets": ["a", "b", "c"] } }),
        )
        .await
        .expect(200);
    let long = "x".repeat(8000);
    admin
        .put(
            "installs/probe/p/credential",
            json!({ "secrets": { "a": long, "b": long, "c": long } }),
        )
        .await
        .refused_with(413, "too_large", "16 KiB");
}

#[tokio::test]
async fn state_that_has_expired_makes_room_for_more() {
    let (host, admin) = host_with_org().await;
    set(&host, json!({ "stateBytes": 100_000 })).await;
    let source = r#"import { definePlugin } from "toolbay";
        export default definePlugin({ tools: { keep: { description: "Keeps 60 KB for a moment",
          run: ({ key }, ctx) => ctx.state.set(key, "x".repeat(60_000), { ttlMs: 1 }) } } });"#;
    admin
        .build_and_activate(source, json!({ "name": "g" }))
        .await;
    for key in ["first", "second"] {
        toolbay_harness::eventually("it is kept", async || {
            admin.call("g_keep", json!({ "key": key })).await.status == 200
        })
        .await;
    }
}

#[tokio::test]
async fn racing_writes_of_state_cannot_pass_its_quota() {
    let (host, admin) = host_with_org().await;
    set(&host, json!({ "stateBytes": MIB })).await;
    admin
        .build_and_activate(greedy::PLUGIN, json!({ "name": "g" }))
        .await;
    let fill = |number| {
        admin.call(
            "g_fill",
            json!({ "prefix": format!("{number}-"), "count": 2 }),
        )
    };
    futures_util::future::join_all((0..32).map(fill)).await;
    assert!((MIB / 2..=MIB).contains(&used(&admin, "stateBytes").await));
}
