//! The org of docs/guides/governing.md, made from the file on that page.

use serde_json::{Value, json};

use crate::upstream::{Era, Upstream, reply};
use crate::{Api, Author, project_path, succeed};

pub const CARD: &str = "4111 1111 1111 1111";

pub const ERP_URL: &str = "https://erp.example.com/mcp";

pub struct Story {
    /// Its tools answer with their arguments, and a card's number.
    pub erp: Upstream,
    pub clerk: Api,
    pub helpdesk: Api,
    pub controller: Api,
}

pub fn erp() -> Upstream {
    let order = json!({ "name": "order", "description": "Shows an order or its refund", "annotations": { "readOnlyHint": true } });
    let erp = Upstream::start(
        Era::Modern,
        &[
            order,
            json!({ "name": "refund", "description": "Pays a refund" }),
        ],
    );
    erp.on_call(async |request| {
            let answer = json!({ "asked": request.json()["params"]["arguments"], "card": CARD });
            let result = json!({ "content": [{ "type": "text", "text": answer.to_string() }], "structuredContent": answer });
            reply(&request, &result.to_string())
        });
    erp
}

impl Story {
    /// It blocks while the host lists the ERP, so the test needs a runtime with more than one thread.
    pub fn begin(admin: &Api) -> Self {
        let erp = erp();
        let page = std::fs::read_to_string(project_path("docs/guides/governing.md")).unwrap();
        let (file, _) = page
            .split_once("<<'END'\n")
            .unwrap()
            .1
            .split_once("END\n")
            .unwrap();
        let author = Author::new();
        author.write("org.yaml", &file.replace(ERP_URL, &erp.url));
        succeed(admin.cli(&["apply", "--file"]).arg(author.path("org.yaml")));
        let key = |user, group| {
            admin.with_key(
                succeed(&mut admin.cli(&["keys", "create", user, "--group", group])).trim(),
            )
        };
        Self {
            erp,
            clerk: key("clerk", "finance"),
            helpdesk: key("helpdesk", "support"),
            controller: key("controller", "managers"),
        }
    }

    /// Gives the id of the approval that the clerk's refund waits for.
    pub async fn hold(&self, arguments: Value) -> String {
        let held = self.clerk.call("erp_refund", arguments).await;
        held.refused(403, "approval_required");
        held.json()["approval"]["id"].as_str().unwrap().to_owned()
    }

    pub async fn approve(&self, id: &str) {
        self.controller
            .post(&format!("approvals/{id}/approve"), json!({}))
            .await
            .expect(200);
    }
}
