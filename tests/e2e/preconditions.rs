//! A change that was made from an outdated view is refused.

use futures_util::future::join_all;
use serde_json::{Value, json};
use toolbay_harness::facilitator::Facilitator;
use toolbay_harness::mock::Port;
use toolbay_harness::{Answer, Api, Toolbay};

const NOTHING: (&str, &str) = ("if-none-match", "*");

/// Something that a PUT replaces, and a way to make its states.
struct Replaceable {
    path: &'static str,
    can_be_deleted: bool,
    state: Box<dyn Fn(usize) -> Value>,
}

fn replaceables(receiver: String) -> Vec<Replaceable> {
    let of = |path, can_be_deleted, state| Replaceable {
        path,
        can_be_deleted,
        state,
    };
    vec![
        of(
            "installs/skill/notes",
            true,
            Box::new(|number| json!({ "config": { "content": format!("Step {number}") } })),
        ),
        of(
            "guards/cards",
            true,
            Box::new(
                |number| json!({ "guard": "redact", "order": number, "config": { "kinds": ["card"], "arguments": true } }),
            ),
        ),
        of(
            "webhooks/ops",
            true,
            Box::new(move |number| json!({ "url": format!("{receiver}/{number}") })),
        ),
        of(
            "registries/registry.example",
            true,
            Box::new(
                |number| json!({ "username": "ci", "password": format!("a-long-password-{number}") }),
            ),
        ),
        of(
            "prices/function_sold",
            true,
            Box::new(
                |number| json!({ "amount": format!("{number}.50"), "recipient": format!("0x{}", "ab".repeat(20)) }),
            ),
        ),
        of(
            "policy",
            false,
            Box::new(|number| json!({ "budgets": [{ "calls": number }] })),
        ),
        of(
            "rules",
            false,
            Box::new(
                |number| json!({ "rules": [{ "name": format!("r{number}"), "effect": "allow" }] }),
            ),
        ),
        of(
            "recording",
            false,
            Box::new(|number| json!({ "tools": ["*"], "days": number })),
        ),
        of(
            "trust",
            false,
            Box::new(
                |number| json!({ "keys": { format!("k{number}"): toolbay_harness::oci::SigningKey::generate().pem() }, "requireSigned": false }),
            ),
        ),
    ]
}

fn tag_of(answer: &Answer) -> String {
    assert!(answer.status < 300, "{}", answer.text);
    answer.headers["etag"].to_str().unwrap().to_owned()
}

async fn send_if(
    api: &Api,
    method: &str,
    path: &str,
    (header, value): (&str, &str),
    body: Value,
) -> Answer {
    Answer::to(
        api.request(method, path)
            .header(header, value)
            .body(body.to_string()),
    )
    .await
}

#[tokio::test]
async fn whatever_can_be_replaced_is_replaced_only_as_it_was_read() {
    let facilitator = Facilitator::start();
    let receiver = Port::reserve();
    let host = facilitator.host(&[]);
    host.put(
        "installs/function/sold",
        json!({ "config": { "source": "export default () => 1" } }),
    )
    .await
    .expect(201);

    for Replaceable {
        path,
        can_be_deleted,
        state,
    } in replaceables(receiver.url())
    {
        let first = tag_of(&host.put(path, state(1)).await);
        assert_eq!(tag_of(&host.get(path).await), first, "{path}");
        send_if(&host, "PUT", path, NOTHING, state(2))
            .await
            .refused_with(412, "outdated", "exists already");

        let rivals =
            (2..6).map(|number| send_if(&host, "PUT", path, ("if-match", &first), state(number)));
        let (made, refused): (Vec<_>, Vec<_>) = join_all(rivals)
            .await
            .into_iter()
            .partition(|answer| answer.status == 200);
        assert_eq!(made.len(), 1, "{path}");
        assert!(
            refused
                .iter()
                .all(|answer| [409, 412].contains(&answer.status)),
            "{path}"
        );
        send_if(&host, "PUT", path, ("if-match", &first), state(9))
            .await
            .refused_with(412, "outdated", "has been changed");
        let second = tag_of(&made[0]);
        assert_eq!(tag_of(&host.get(path).await), second, "{path}");

        if can_be_deleted {
            send_if(&host, "DELETE", path, ("if-match", &first), json!({}))
                .await
                .refused(412, "outdated");
            send_if(
                &host,
                "DELETE",
                path,
                ("if-match", &format!("W/{second}")),
                json!({}),
            )
            .await
            .expect(204);
            send_if(&host, "PUT", path, ("if-match", &second), state(9))
                .await
                .refused_with(412, "outdated", "has been deleted");
            tag_of(&send_if(&host, "PUT", path, NOTHING, state(9)).await);
        }
    }
}

#[tokio::test]
async fn an_install_that_is_made_again_is_not_taken_for_the_one_that_was_read() {
    let host = Toolbay::start();
    let path = "installs/skill/notes";
    let skill = json!({ "config": { "content": "Mine" } });
    let read = tag_of(&host.put(path, skill.clone()).await);
    host.delete(path).await.expect(204);
    host.put(path, skill.clone()).await.expect(201);
    for (method, route, body) in [
        ("PATCH", path, skill),
        ("POST", "installs/skill/notes/rollback", json!({})),
        (
            "POST",
            "skills",
            json!({ "name": "notes", "description": "Notes", "content": "Mine" }),
        ),
    ] {
        send_if(&host, method, route, ("if-match", &read), body)
            .await
            .refused(412, "outdated");
    }
    assert_eq!(host.get(path).await.expect(200)["version"], 1);
}

#[tokio::test]
async fn a_precondition_is_never_ignored() {
    let host = Toolbay::start();
    send_if(
        &host,
        "PUT",
        "activation",
        NOTHING,
        json!({ "activate": ["a"] }),
    )
    .await
    .refused_with(400, "invalid_request", "takes neither");
    for condition in [
        ("if-match", "3"),
        ("if-match", "*"),
        ("if-none-match", "\"3\""),
    ] {
        send_if(&host, "PUT", "policy", condition, json!({ "pin": true }))
            .await
            .refused_with(400, "invalid_request", "`ETag`");
    }
    assert_eq!(host.get("policy").await.expect(200)["pin"], false);
}

#[tokio::test]
async fn a_file_is_applied_only_while_its_plan_is_the_one_that_was_read() {
    let host = Toolbay::start();
    let skill = json!({ "config": { "content": "Steps" } });
    let file = json!({ "toolbay": 1, "installs": { "skill/mine": skill }, "prune": true });
    let plan = tag_of(&host.post("apply?dryRun=true", file.clone()).await);
    host.put("installs/skill/theirs", skill).await.expect(201);
    send_if(&host, "POST", "apply", ("if-match", &plan), file.clone())
        .await
        .refused(412, "outdated");
    assert_eq!(host.tool_names().await, ["skill_theirs"]);

    let plan = tag_of(&host.post("apply?dryRun=true", file.clone()).await);
    send_if(&host, "POST", "apply", ("if-match", &plan), file)
        .await
        .expect(200);
    assert_eq!(host.tool_names().await, ["skill_mine"]);
}
