//! What each route answers to each kind of caller. Paths and bodies name things of the owning org.

use serde_json::{Value, json};

pub struct Expectation {
    pub route: &'static str,
    pub body: Value,
    pub without_key: u16,
    /// A member of the owning org.
    pub member: u16,
    /// An admin of the owning org, whose key is bound to a project that uses nothing.
    pub project_admin: u16,
    /// An admin of another org.
    pub stranger: u16,
}

fn public(route: &'static str) -> Expectation {
    Expectation {
        route,
        body: Value::Null,
        without_key: 200,
        member: 200,
        project_admin: 200,
        stranger: 200,
    }
}

fn for_members(route: &'static str) -> Expectation {
    Expectation {
        without_key: 401,
        ..public(route)
    }
}

fn for_admins(route: &'static str) -> Expectation {
    for_members(route).member(403)
}

fn for_operators(route: &'static str) -> Expectation {
    for_admins(route).project_admin(403).stranger(403)
}

/// Changes an install that the owning org uses in another project than the project admin's.
fn changes_an_install(route: &'static str) -> Expectation {
    for_admins(route).project_admin(403).stranger(404)
}

impl Expectation {
    fn body(self, body: Value) -> Self {
        Self { body, ..self }
    }

    fn member(self, member: u16) -> Self {
        Self { member, ..self }
    }

    fn project_admin(self, project_admin: u16) -> Self {
        Self {
            project_admin,
            ..self
        }
    }

    fn stranger(self, stranger: u16) -> Self {
        Self { stranger, ..self }
    }

    fn admins(self, status: u16) -> Self {
        self.project_admin(status).stranger(status)
    }

    fn with_any_key(self, status: u16) -> Self {
        self.member(status).admins(status)
    }

    fn always(self, status: u16) -> Self {
        Self {
            without_key: status,
            ..self.with_any_key(status)
        }
    }
}

pub fn all() -> Vec<Expectation> {
    let groups = [
        site(),
        tools(),
        catalog(),
        skills(),
        plugins(),
        servers(),
        installs(),
        credentials(),
        keys(),
        controls(),
        ledger(),
    ];
    groups.into_iter().flatten().collect()
}

fn site() -> Vec<Expectation> {
    vec![
        public("GET /"),
        public("GET /console.js"),
        public("GET /console.css"),
        public("GET /openapi.json"),
        public("GET /healthz"),
        public("GET /readyz"),
        for_operators("GET /metrics"),
        public("GET /.well-known/oauth-protected-resource").always(404),
        public("GET /.well-known/oauth-protected-resource/mcp").always(404),
        public("GET /.well-known/oauth-protected-resource/v1/mcp").always(404),
        public("GET /.well-known/oauth-authorization-server").always(404),
        public("POST /oauth/register").always(404),
        public("GET /oauth/authorize").always(404),
        public("GET /oauth/console").always(404),
        public("GET /oauth/callback").always(404),
        public("POST /oauth/consent").always(404),
        public("POST /oauth/token").always(404),
        public("POST /oauth/revoke").always(404),
    ]
}

fn tools() -> Vec<Expectation> {
    vec![
        for_members("POST /v1/mcp")
            .body(json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/list" })),
        for_members("GET /v1/mcp").with_any_key(405),
        for_members("POST /v1/mcp/")
            .body(json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/list" })),
        for_members("GET /v1/mcp/").with_any_key(405),
        for_members("GET /v1/tools"),
        for_members("POST /v1/tools/call")
            .body(json!({ "name": "coveted_work" }))
            .project_admin(403)
            .stranger(404),
        for_members("POST /v1/tools/run").body(json!({ "code": "return 1" })),
        for_members("GET /v1/tools/prompts"),
        for_members("POST /v1/tools/prompts/get")
            .body(json!({ "name": "coveted_work" }))
            .with_any_key(404),
        for_members("GET /v1/tools/resources"),
        for_members("GET /v1/tools/resources/templates"),
        for_members("POST /v1/tools/resources/read")
            .body(json!({ "uri": "file:///a" }))
            .with_any_key(404),
        for_members("GET /v1/tools/tasks"),
        for_members("POST /v1/tools/tasks")
            .body(json!({ "name": "coveted_work" }))
            .member(202)
            .project_admin(403)
            .stranger(404),
        for_members("GET /v1/tools/tasks/{id}").with_any_key(404),
        for_members("POST /v1/tools/tasks/{id}/answers")
            .body(json!({ "inputResponses": {} }))
            .with_any_key(404),
        for_members("POST /v1/tools/tasks/{id}/cancel").with_any_key(404),
        for_members("GET /v1/tools/activation"),
        for_admins("PUT /v1/tools/activation").body(json!({ "deactivate": ["coveted_work"] })),
        for_members("GET /v1/tools/activation/changes"),
        for_members("GET /v1/tools/activation/projects"),
    ]
}

fn catalog() -> Vec<Expectation> {
    vec![
        for_members("GET /v1/tools/catalog"),
        for_members("GET /v1/tools/catalog/{id}").with_any_key(404),
        for_operators("PATCH /v1/tools/catalog/{id}").body(json!({})),
        for_operators("GET /v1/tools/catalog/sync"),
        for_operators("POST /v1/tools/catalog/sync"),
    ]
}

fn skills() -> Vec<Expectation> {
    let new_skill = json!({ "name": "theirs", "description": "d", "content": "c" });
    vec![
        for_members("GET /.well-known/agent-skills/index.json"),
        for_members("GET /.well-known/agent-skills/{name}/{file}").admins(404),
        for_members("GET /v1/tools/skills"),
        for_admins("POST /v1/tools/skills")
            .body(new_skill)
            .admins(201),
        for_members("GET /v1/tools/skills/authored"),
        for_admins("DELETE /v1/tools/skills/authored"),
        // A skill that is not there is as good as deleted.
        changes_an_install("DELETE /v1/tools/skills/{id}").stranger(200),
    ]
}

fn plugins() -> Vec<Expectation> {
    vec![
        for_members("GET /v1/tools/plugins"),
        for_admins("POST /v1/tools/plugins/build")
            .body(json!({ "name": "no-code" }))
            .admins(400),
        for_members("GET /v1/tools/plugins/authored"),
        for_admins("GET /v1/tools/plugins/authored/{name}").stranger(404),
        changes_an_install("PUT /v1/tools/plugins/authored/{name}").stranger(422),
        changes_an_install("DELETE /v1/tools/plugins/authored/{name}"),
    ]
}

fn servers() -> Vec<Expectation> {
    vec![
        for_members("GET /v1/tools/mcp/servers"),
        for_admins("POST /v1/tools/mcp/servers")
            .body(json!({ "name": "no url" }))
            .admins(400),
        changes_an_install("DELETE /v1/tools/mcp/servers/{id}"),
    ]
}

fn installs() -> Vec<Expectation> {
    vec![
        for_admins("GET /v1/tools/export"),
        for_admins("POST /v1/tools/apply").body(json!({ "toolbay": 1 })),
        for_members("GET /v1/tools/sources"),
        for_operators("PUT /v1/tools/sources/{source}"),
        for_operators("DELETE /v1/tools/sources/{source}"),
        for_operators("GET /v1/tools/sources/{source}/installs"),
        for_operators("GET /v1/tools/sources/{source}/versions"),
        for_operators("POST /v1/tools/sources/{source}/upgrade").body(json!({})),
        for_operators("POST /v1/tools/sources/{source}/promote").body(json!({})),
        for_operators("POST /v1/tools/sources/{source}/rollback").body(json!({})),
        for_admins("GET /v1/tools/packages").admins(400),
        for_admins("GET /v1/tools/registries"),
        for_admins("GET /v1/tools/registries/{registry}").admins(404),
        for_admins("PUT /v1/tools/registries/{registry}")
            .body(json!({ "username": "no password" }))
            .project_admin(403)
            .stranger(400),
        for_admins("DELETE /v1/tools/registries/{registry}")
            .project_admin(403)
            .stranger(404),
        for_admins("GET /v1/tools/trust"),
        for_admins("PUT /v1/tools/trust")
            .body(json!({ "keys": {}, "requireSigned": false }))
            .project_admin(403),
        for_admins("GET /v1/tools/installs/outdated"),
        changes_an_install("POST /v1/tools/installs/{source}/{name}/upgrade").body(json!({})),
        for_members("GET /v1/tools/installs"),
        for_admins("GET /v1/tools/installs/health"),
        for_members("GET /v1/tools/installs/{source}/{name}").stranger(404),
        changes_an_install("PUT /v1/tools/installs/{source}/{name}")
            .body(json!({ "config": {} }))
            .stranger(400),
        changes_an_install("PATCH /v1/tools/installs/{source}/{name}").body(json!({})),
        changes_an_install("DELETE /v1/tools/installs/{source}/{name}"),
        for_admins("POST /v1/tools/installs/{source}/{name}/refresh").stranger(404),
        changes_an_install("POST /v1/tools/installs/{source}/{name}/rollback").body(json!({})),
        for_admins("POST /v1/tools/installs/{source}/{name}/check").stranger(404),
        for_members("GET /v1/tools/installs/{source}/{name}/versions").stranger(404),
        for_admins("GET /v1/tools/installs/{source}/{name}/versions/{version}").stranger(404),
        for_admins("GET /v1/tools/installs/{source}/{name}/logs").stranger(404),
    ]
}

fn credentials() -> Vec<Expectation> {
    vec![
        for_members("PUT /v1/tools/installs/{source}/{name}/credential")
            .body(json!({ "secret": "my-own-secret" }))
            .stranger(404),
        for_members("PATCH /v1/tools/installs/{source}/{name}/credential")
            .body(json!({ "lend": false }))
            .stranger(404),
        for_members("DELETE /v1/tools/installs/{source}/{name}/credential")
            .with_any_key(204)
            .stranger(404),
        changes_an_install("POST /v1/tools/installs/{source}/{name}/authorize")
            .body(json!({ "org": true })),
        for_members("POST /v1/tools/installs/{source}/{name}/confirm")
            .body(json!({ "code": "AAAAA-AAAAA" }))
            .with_any_key(400)
            .stranger(404),
        public("GET /v1/tools/oauth/{server}/callback").always(400),
        public("GET /v1/tools/oauth/{server}/client.json").always(404),
        public("GET /v1/tools/oauth/start").always(400),
        public("GET /v1/tools/oauth/callback").always(400),
        public("GET /v1/tools/oauth/client.json"),
    ]
}

fn keys() -> Vec<Expectation> {
    let wider_key =
        json!({ "org": "owner", "project": "elsewhere", "user": "u", "role": "member" });
    vec![
        for_members("GET /v1/tools/me"),
        for_admins("GET /v1/tools/keys"),
        for_admins("POST /v1/tools/keys")
            .body(wider_key)
            .admins(403),
        for_admins("DELETE /v1/tools/keys/{id}").admins(404),
        for_members("GET /v1/tools/grants"),
        for_members("DELETE /v1/tools/grants/{id}").with_any_key(404),
    ]
}

fn controls() -> Vec<Expectation> {
    let changes = |route| for_admins(route).project_admin(403);
    vec![
        changes("DELETE /v1/tools/users/{user}").stranger(404),
        for_admins("GET /v1/tools/rules"),
        changes("PUT /v1/tools/rules").body(json!({ "rules": [] })),
        for_members("POST /v1/tools/rules/explain")
            .body(json!({ "name": "coveted_work" }))
            .stranger(404),
        for_members("GET /v1/tools/approvals"),
        for_members("GET /v1/tools/approvals/{id}").with_any_key(404),
        for_members("POST /v1/tools/approvals/{id}/approve")
            .body(json!({}))
            .with_any_key(404),
        for_members("POST /v1/tools/approvals/{id}/reject")
            .body(json!({}))
            .with_any_key(404),
        for_admins("GET /v1/tools/guards"),
        for_admins("GET /v1/tools/guards/{name}").admins(404),
        changes("PUT /v1/tools/guards/{name}")
            .body(json!({ "guard": "unpushed" }))
            .stranger(400),
        changes("DELETE /v1/tools/guards/{name}").stranger(404),
        for_admins("GET /v1/tools/recording"),
        changes("PUT /v1/tools/recording").body(json!({ "tools": [] })),
    ]
}

fn ledger() -> Vec<Expectation> {
    vec![
        for_admins("GET /v1/tools/audit"),
        for_admins("GET /v1/tools/audit/{id}").admins(404),
        for_members("GET /v1/tools/usage"),
        for_operators("GET /v1/tools/orgs"),
        for_admins("GET /v1/tools/webhooks").project_admin(403),
        for_admins("GET /v1/tools/webhooks/{name}")
            .project_admin(403)
            .stranger(404),
        for_admins("PUT /v1/tools/webhooks/{name}")
            .body(json!({ "url": "no URL" }))
            .project_admin(403)
            .stranger(400),
        for_admins("DELETE /v1/tools/webhooks/{name}")
            .project_admin(403)
            .stranger(404),
        for_admins("POST /v1/tools/webhooks/{name}/test")
            .project_admin(403)
            .stranger(404),
        for_admins("GET /v1/tools/installs/builds"),
        for_admins("GET /v1/tools/private-origins"),
        for_operators("PATCH /v1/tools/private-origins").body(json!({})),
        for_members("GET /v1/tools/quotas"),
        for_operators("PATCH /v1/tools/quotas").body(json!({})),
        for_members("GET /v1/tools/policy"),
        for_admins("PUT /v1/tools/policy")
            .body(json!({}))
            .project_admin(403),
        for_members("GET /v1/tools/prices"),
        for_members("GET /v1/tools/prices/{tool}").with_any_key(404),
        changes_an_install("PUT /v1/tools/prices/{tool}")
            .body(json!({ "amount": "1", "recipient": "r" })),
        changes_an_install("DELETE /v1/tools/prices/{tool}"),
        for_admins("GET /v1/tools/payments"),
        for_operators("POST /v1/tools/payments/{id}/resolve").body(json!({ "outcome": "failed" })),
    ]
}
