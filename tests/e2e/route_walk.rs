//! Every route that the binary has, with no key, a member's key and another org's key.

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::{Value, json};
use toolbay_harness::upstream::{Era, Upstream, tool};
use toolbay_harness::{Api, Toolbay, binary, guests};

/// Everything that the owning org has is named with this, so a leak shows in any reply.
const PRIVATE: &str = "private";

struct Expectation {
    route: &'static str,
    body: Value,
    /// The statuses with no key, with a member's key, and with the key of another org's admin.
    statuses: [u16; 3],
}

fn expectations() -> Vec<Expectation> {
    let row = |route, body, statuses| Expectation {
        route,
        body,
        statuses,
    };
    let none = || Value::Null;
    vec![
        row("GET /healthz", none(), [200, 200, 200]),
        row("GET /readyz", none(), [200, 200, 200]),
        row(
            "POST /v1/mcp",
            json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/list" }),
            [401, 200, 200],
        ),
        row("GET /v1/mcp", none(), [401, 405, 405]),
        row("GET /v1/tools", none(), [401, 200, 200]),
        row(
            "POST /v1/tools/call",
            json!({ "name": "private_work" }),
            [401, 200, 404],
        ),
        row("GET /v1/tools/activation", none(), [401, 200, 200]),
        row(
            "PUT /v1/tools/activation",
            json!({ "deactivate": ["private_work"] }),
            [401, 403, 200],
        ),
        row(
            "GET /.well-known/agent-skills/index.json",
            none(),
            [401, 200, 200],
        ),
        row(
            "GET /.well-known/agent-skills/{name}/{file}",
            none(),
            [401, 200, 404],
        ),
        row("GET /v1/tools/catalog", none(), [401, 200, 200]),
        row("GET /v1/tools/catalog/{id}", none(), [401, 404, 404]),
        row("PATCH /v1/tools/catalog/{id}", json!({}), [401, 403, 403]),
        row("GET /v1/tools/catalog/sync", none(), [401, 403, 403]),
        row("POST /v1/tools/catalog/sync", none(), [401, 403, 403]),
        row("GET /v1/tools/skills", none(), [401, 200, 200]),
        row(
            "POST /v1/tools/skills",
            json!({ "name": "theirs", "description": "d", "content": "c" }),
            [401, 403, 201],
        ),
        row("GET /v1/tools/skills/authored", none(), [401, 200, 200]),
        row("DELETE /v1/tools/skills/authored", none(), [401, 403, 200]),
        row("DELETE /v1/tools/skills/{id}", none(), [401, 403, 200]),
        row("GET /v1/tools/plugins", none(), [401, 200, 200]),
        row(
            "POST /v1/tools/plugins/build",
            json!({ "name": "no-code" }),
            [401, 403, 400],
        ),
        row("GET /v1/tools/plugins/authored", none(), [401, 200, 200]),
        row(
            "PUT /v1/tools/plugins/authored/{name}",
            none(),
            [401, 403, 422],
        ),
        row(
            "DELETE /v1/tools/plugins/authored/{name}",
            none(),
            [401, 403, 404],
        ),
        row(
            "POST /v1/tools/installs/{source}/{name}/rollback",
            none(),
            [401, 403, 404],
        ),
        row("GET /v1/tools/mcp/servers", none(), [401, 200, 200]),
        row(
            "POST /v1/tools/mcp/servers",
            json!({ "name": "no url" }),
            [401, 403, 400],
        ),
        row("DELETE /v1/tools/mcp/servers/{id}", none(), [401, 403, 404]),
        row("GET /v1/tools/keys", none(), [401, 403, 200]),
        row(
            "POST /v1/tools/keys",
            json!({ "org": "owner", "user": "u", "role": "member" }),
            [401, 403, 403],
        ),
        row("DELETE /v1/tools/keys/{id}", none(), [401, 403, 404]),
        row("GET /v1/tools/sources", none(), [401, 200, 200]),
        row("PUT /v1/tools/sources/{source}", none(), [401, 403, 403]),
        row("DELETE /v1/tools/sources/{source}", none(), [401, 403, 403]),
        row("GET /v1/tools/installs", none(), [401, 200, 200]),
        row(
            "GET /v1/tools/installs/{source}/{name}",
            none(),
            [401, 200, 404],
        ),
        row(
            "PUT /v1/tools/installs/{source}/{name}",
            json!({ "config": {} }),
            [401, 403, 400],
        ),
        row(
            "DELETE /v1/tools/installs/{source}/{name}",
            none(),
            [401, 403, 404],
        ),
        row(
            "POST /v1/tools/installs/{source}/{name}/refresh",
            none(),
            [401, 403, 404],
        ),
        row("GET /v1/tools/audit", none(), [401, 403, 200]),
        row("GET /v1/tools/activation/changes", none(), [401, 200, 200]),
        row(
            "PUT /v1/tools/installs/{source}/{name}/credential",
            json!({ "secret": "mine" }),
            [401, 200, 404],
        ),
        row(
            "DELETE /v1/tools/installs/{source}/{name}/credential",
            none(),
            [401, 204, 404],
        ),
        row(
            "POST /v1/tools/installs/{source}/{name}/authorize",
            json!({ "org": true }),
            [401, 403, 404],
        ),
        row("GET /v1/tools/oauth/start", none(), [400, 400, 400]),
        row("GET /v1/tools/oauth/callback", none(), [400, 400, 400]),
        row("GET /v1/tools/oauth/client.json", none(), [200, 200, 200]),
        row(
            "GET /.well-known/oauth-protected-resource",
            none(),
            [404, 404, 404],
        ),
        row(
            "GET /.well-known/oauth-protected-resource/mcp",
            none(),
            [404, 404, 404],
        ),
        row(
            "GET /.well-known/oauth-protected-resource/v1/mcp",
            none(),
            [404, 404, 404],
        ),
        row("GET /metrics", none(), [401, 403, 403]),
        row(
            "GET /v1/tools/installs/{source}/{name}/logs",
            none(),
            [401, 403, 404],
        ),
        row("GET /", none(), [200, 200, 200]),
        row("GET /console.js", none(), [200, 200, 200]),
        row("GET /console.css", none(), [200, 200, 200]),
        row("GET /openapi.json", none(), [200, 200, 200]),
        row("GET /v1/tools/me", none(), [401, 200, 200]),
        row("GET /v1/tools/prices", none(), [401, 200, 200]),
        row("GET /v1/tools/activation/projects", none(), [401, 200, 200]),
        row(
            "GET /v1/tools/plugins/authored/{name}",
            none(),
            [401, 403, 404],
        ),
        row("GET /v1/tools/usage", none(), [401, 200, 200]),
        row("GET /v1/tools/policy", none(), [401, 200, 200]),
        row("PUT /v1/tools/policy", json!({}), [401, 403, 200]),
        row(
            "PUT /v1/tools/prices/{tool}",
            json!({ "amount": "1", "recipient": "r" }),
            [401, 403, 404],
        ),
        row("DELETE /v1/tools/prices/{tool}", none(), [401, 403, 404]),
        row("GET /v1/tools/payments", none(), [401, 403, 200]),
        row(
            "POST /v1/tools/payments/{id}/resolve",
            json!({ "outcome": "failed" }),
            [401, 403, 403],
        ),
    ]
}

/// The route that an alias stands for.
fn canonical(route: &str) -> String {
    let aliased = [" /v1/skills", " /v1/plugins", " /v1/mcp/servers"]
        .iter()
        .any(|view| route.contains(view));
    match route.split_once(" /v1/tool") {
        Some((method, rest)) if !rest.starts_with('s') => format!("{method} /v1/tools{rest}"),
        _ if aliased => route.replacen(" /v1/", " /v1/tools/", 1),
        _ => route.replace(" /mcp", " /v1/mcp"),
    }
}

async fn belongings(owner: &Api) -> Vec<String> {
    let mut replies = Vec::new();
    for path in [
        "/v1/tools",
        "activation",
        "installs",
        "keys",
        "skills/authored",
    ] {
        replies.push(owner.get(path).await.expect(200).to_string());
    }
    replies
}

#[tokio::test]
async fn every_route_turns_away_whoever_it_should() {
    let (host, upstream) = (
        Toolbay::start(),
        Upstream::start(Era::Modern, &[tool("work")]),
    );
    let owner = host.key_for("owner", "admin").await;
    owner.add_server(PRIVATE, &upstream.url).await;
    owner
        .post(
            "skills",
            json!({ "name": PRIVATE, "description": PRIVATE, "content": PRIVATE }),
        )
        .await
        .expect(201);
    owner
        .send(
            "PUT",
            &format!("plugins/authored/{PRIVATE}"),
            guests::handwritten("", ""),
        )
        .await
        .expect(201);
    owner.activate_all().await;
    let member_key = owner
        .post("keys", json!({ "user": PRIVATE, "role": "member" }))
        .await
        .expect(201);
    let callers = [
        host.with_key(""),
        host.with_key(member_key["key"].as_str().unwrap()),
        host.key_for("other", "admin").await,
    ];
    let before = belongings(&owner).await;

    let printed = String::from_utf8(
        Command::new(binary())
            .arg("routes")
            .output()
            .unwrap()
            .stdout,
    )
    .unwrap();
    let expectations = expectations();
    let covered: BTreeSet<_> = expectations
        .iter()
        .map(|expectation| expectation.route.to_owned())
        .collect();
    assert_eq!(
        printed.lines().map(canonical).collect::<BTreeSet<_>>(),
        covered,
        "each route needs a row in `expectations`"
    );

    for route in printed.lines() {
        let expectation = expectations
            .iter()
            .find(|expectation| expectation.route == canonical(route))
            .unwrap();
        let (method, path) = route.split_once(' ').unwrap();
        let id = if path.contains("/keys/") {
            member_key["id"].as_str().unwrap()
        } else {
            PRIVATE
        };
        let path = path
            .replace("{id}", id)
            .replace("{source}", "mcp")
            .replace("{tool}", "private_work")
            .replace("{name}", PRIVATE)
            .replace("{file}", "SKILL.md");
        let body = expectation.body.to_string();
        for (index, (caller, status)) in callers.iter().zip(expectation.statuses).enumerate() {
            let answer = caller.send(method, &path, body.clone()).await;
            assert_eq!(
                answer.status, status,
                "{route} as caller {index}: {}",
                answer.text
            );
            assert_eq!(
                status == 401,
                answer.headers.contains_key("www-authenticate"),
                "{route}"
            );
            // A stranger's own attempt, with the name that it asked for, is rightly in its own audit log.
            let said_by_caller = path.contains(PRIVATE) || body.contains(PRIVATE);
            let leaks = if path.ends_with("/audit") {
                "\"owner\""
            } else {
                PRIVATE
            };
            assert!(
                index == 1 || said_by_caller || !answer.text.contains(leaks),
                "{route} leaks: {}",
                answer.text
            );
        }
    }
    assert_eq!(belongings(&owner).await, before);
}
