//! Every route that the binary has, as each kind of caller who must be kept from something.

mod expectations;
mod slips;

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::{Value, json};
use toolbay_harness::upstream::{Era, Upstream};
use toolbay_harness::{Answer, Api, Toolbay, binary, guests, succeed};

use self::expectations::Expectation;

/// The name of each install of the owning org. Requests say it, so a reply may repeat it.
const PRIVATE: &str = "coveted";
/// A name that nothing has.
const ABSENT: &str = "missing";
/// Is in the content of what the owning org has. No request says it.
const CONFIDENTIAL: &str = "confidential";
const OWNING_PROJECT: &str = "unlisted-project";
const MEMBER_NAME: &str = "unlisted-member";

/// An org that has a server, a skill and a plugin, all in use in one project.
struct Owner {
    host: Toolbay,
    upstream: Upstream,
    admin: Api,
    member: Api,
    member_key_id: String,
}

/// One request of the walk.
struct Visit {
    method: String,
    path: String,
    body: String,
    expectation: Expectation,
}

impl Visit {
    async fn send(&self, caller: &Api) -> Answer {
        caller
            .send(&self.method, &self.path, self.body.clone())
            .await
    }

    #[track_caller]
    fn assert_hides(&self, answer: &Answer, hidden: &[&str]) {
        for text in hidden {
            assert!(
                !answer.text.contains(text),
                "{self} leaks {text}: {}",
                answer.text
            );
        }
    }
}

impl std::fmt::Display for Visit {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{} {}", self.method, self.path)
    }
}

fn served_routes() -> Vec<String> {
    let printed = succeed(Command::new(binary()).arg("routes"));
    printed.lines().map(str::to_owned).collect()
}

/// The route that an alias stands for.
fn canonical(route: &str) -> String {
    let is_view = [" /v1/skills", " /v1/plugins", " /v1/mcp/servers"]
        .iter()
        .any(|view| route.contains(view));
    match route.split_once(" /v1/tool") {
        Some((method, rest)) if !rest.starts_with('s') => format!("{method} /v1/tools{rest}"),
        _ if is_view => route.replacen(" /v1/", " /v1/tools/", 1),
        _ => route.replace(" /mcp", " /v1/mcp"),
    }
}

fn visit(route: &str, key_id: &str) -> Visit {
    let expectation = expectations::all()
        .into_iter()
        .find(|expectation| expectation.route == canonical(route))
        .unwrap_or_else(|| panic!("{route} needs a row in `expectations`"));
    let (method, path) = route.split_once(' ').unwrap();
    let id = if path.contains("/keys/") {
        key_id
    } else {
        PRIVATE
    };
    let path = path
        .replace("{id}", id)
        .replace("{source}", "mcp")
        .replace("{user}", "leaver")
        .replace("{registry}", "registry.example")
        .replace("{tool}", "coveted_work")
        .replace("{name}", PRIVATE)
        .replace("{version}", "1")
        .replace("{file}", "SKILL.md");
    Visit {
        method: method.to_owned(),
        path,
        body: expectation.body.to_string(),
        expectation,
    }
}

impl Owner {
    async fn start() -> Self {
        let host = Toolbay::start();
        let work = json!({ "name": "work", "description": CONFIDENTIAL });
        let upstream = Upstream::start(Era::Modern, &[work]);
        let admin = host
            .key_for("owner", "admin")
            .await
            .in_project(OWNING_PROJECT);
        let server = json!({ "id": PRIVATE, "name": CONFIDENTIAL, "url": upstream.url });
        admin.post("mcp/servers", server).await.expect(201);
        // With a second version, there is something to roll back to.
        let second_version = json!({ "config": { "url": upstream.url } });
        admin
            .put("installs/mcp/coveted", second_version)
            .await
            .expect(200);
        let skill =
            json!({ "name": PRIVATE, "description": CONFIDENTIAL, "content": CONFIDENTIAL });
        admin.post("skills", skill).await.expect(201);
        let plugin = guests::handwritten("", "");
        admin
            .send("PUT", "plugins/authored/coveted", plugin)
            .await
            .expect(201);
        admin.activate_all().await;
        admin
            .set_price("coveted_run", "1", "upfront")
            .await
            .expect(200);
        let policy = json!({ "rateLimits": [{ "tool": CONFIDENTIAL, "calls": 1, "seconds": 1 }] });
        admin.put("policy", policy).await.expect(200);

        let key = json!({ "user": MEMBER_NAME, "role": "member" });
        let key = admin.post("keys", key).await.expect(201);
        let member = admin.with_key(key["key"].as_str().unwrap());
        // The call leaves a record and usage, which could leak too.
        member.call("coveted_work", json!({})).await.expect(200);
        Self {
            host,
            upstream,
            admin,
            member,
            member_key_id: key["id"].as_str().unwrap().to_owned(),
        }
    }

    async fn project_admin(&self) -> Api {
        let key = json!({ "org": "owner", "user": "lab-admin", "role": "admin", "project": "lab" });
        self.host.mint(key).await
    }

    async fn stranger(&self) -> Api {
        self.host.key_for("other", "admin").await
    }

    fn visits(&self) -> Vec<Visit> {
        let routes = served_routes();
        routes
            .iter()
            .map(|route| visit(route, &self.member_key_id))
            .collect()
    }

    async fn belongings(&self) -> Vec<Value> {
        let paths = [
            "/v1/tools?activated=true",
            "installs/mcp/coveted",
            "installs/skill/coveted",
            "installs/plugin/coveted",
            "activation",
            "keys",
            "policy",
            "prices",
        ];
        let mut belongings = Vec::new();
        for path in paths {
            let mut reply = self.admin.get(path).await.expect(200);
            // A refresh may move this time, and changes nothing else.
            reply.as_object_mut().unwrap().remove("listedAt");
            belongings.push(reply);
        }
        belongings
    }

    /// Checks the status of every route, and that the walk has changed nothing of the owner's.
    async fn walk(&self, caller: &Api, expected: fn(&Expectation) -> u16) {
        let before = self.belongings().await;
        for visit in self.visits() {
            let answer = visit.send(caller).await;
            assert_eq!(
                answer.status,
                expected(&visit.expectation),
                "{visit}: {}",
                answer.text
            );
            let has_challenge = answer.headers.contains_key("www-authenticate");
            assert_eq!(has_challenge, answer.status == 401, "{visit}");
        }
        assert_eq!(self.belongings().await, before);
    }

    /// Checks that no reply shows what the request itself did not say. `query` is added to each path.
    async fn walk_as_outsider(&self, caller: &Api, query: &str) {
        for mut visit in self.visits() {
            visit.path.push_str(query);
            let answer = visit.send(caller).await;
            let content = [
                CONFIDENTIAL,
                OWNING_PROJECT,
                MEMBER_NAME,
                &self.upstream.url,
            ];
            visit.assert_hides(&answer, &content);
            visit.assert_hides(&answer, &["\"owner\""]);
            // The audit log rightly holds the names that the caller's own earlier requests said.
            let was_said = visit.path.contains(PRIVATE)
                || visit.body.contains(PRIVATE)
                || visit.path.contains("/audit");
            if !was_said {
                visit.assert_hides(&answer, &[PRIVATE]);
            }
        }
    }
}

#[test]
fn every_route_has_an_expectation() {
    let served: BTreeSet<_> = served_routes()
        .iter()
        .map(|route| canonical(route))
        .collect();
    let expected: BTreeSet<_> = expectations::all()
        .iter()
        .map(|expectation| expectation.route.to_owned())
        .collect();
    let unmatched: Vec<_> = served.symmetric_difference(&expected).collect();
    assert!(
        unmatched.is_empty(),
        "only served or only expected: {unmatched:?}"
    );
}

#[tokio::test]
async fn a_caller_without_a_key_reaches_only_public_routes() {
    let owner = Owner::start().await;
    let caller = owner.host.with_key("");
    owner.walk(&caller, |route| route.without_key).await;
}

#[tokio::test]
async fn a_member_reaches_no_admin_s_route() {
    let owner = Owner::start().await;
    owner.walk(&owner.member, |route| route.member).await;
}

#[tokio::test]
async fn a_project_s_admin_changes_nothing_of_another_project() {
    let owner = Owner::start().await;
    let caller = owner.project_admin().await;
    owner.walk(&caller, |route| route.project_admin).await;
}

#[tokio::test]
async fn another_org_s_admin_changes_nothing_of_the_owner() {
    let owner = Owner::start().await;
    let caller = owner.stranger().await;
    owner.walk(&caller, |route| route.stranger).await;
}

#[tokio::test]
async fn no_reply_shows_an_outsider_what_the_owner_has() {
    let owner = Owner::start().await;
    owner.walk_as_outsider(&owner.host.with_key(""), "").await;
    owner.walk_as_outsider(&owner.stranger().await, "").await;
}

#[tokio::test]
async fn naming_the_owner_in_a_query_gains_another_org_nothing() {
    let owner = Owner::start().await;
    let before = owner.belongings().await;
    owner
        .walk_as_outsider(&owner.stranger().await, "?org=owner")
        .await;
    assert_eq!(owner.belongings().await, before);
}

#[tokio::test]
async fn another_org_cannot_tell_the_owner_s_things_from_things_that_do_not_exist() {
    let owner = Owner::start().await;
    let stranger = owner.stranger().await;
    let absent_key_id = "0".repeat(owner.member_key_id.len());
    let swap_names = |text: &str| {
        text.replace(PRIVATE, ABSENT)
            .replace(&owner.member_key_id, &absent_key_id)
    };

    let mut compared = 0;
    for visit in owner.visits() {
        let path = swap_names(&visit.path);
        let body = swap_names(&visit.body);
        if path == visit.path && body == visit.body {
            continue;
        }
        let about_owned = visit.send(&stranger).await;
        let about_absent = stranger.send(&visit.method, &path, body).await;
        assert_eq!(about_owned.status, about_absent.status, "{visit}");
        assert_eq!(swap_names(&about_owned.text), about_absent.text, "{visit}");
        compared += 1;
    }
    assert!(compared > 0);
}

#[tokio::test]
async fn no_reply_shows_a_project_s_admin_who_works_in_another_project() {
    let owner = Owner::start().await;
    let project_admin = owner.project_admin().await;
    for visit in owner.visits() {
        let answer = visit.send(&project_admin).await;
        // A refused change may name the project that stands in its way.
        if answer.status != 403 {
            visit.assert_hides(&answer, &[OWNING_PROJECT]);
        }
        visit.assert_hides(&answer, &[MEMBER_NAME]);
    }
}
