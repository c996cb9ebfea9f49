//! A member reads no skill that they could not fetch, and nobody's code.

use serde_json::json;
use toolbay_harness::{Api, Toolbay};

const CONFIDENTIAL: &str = "confidential";

async fn is_shown(caller: &Api, path: &str) -> bool {
    let answer = caller.get(path).await;
    answer.expect(200);
    answer.text.contains(CONFIDENTIAL)
}

#[tokio::test]
async fn a_member_reads_a_skill_only_while_it_is_on_and_free() {
    let host = Toolbay::start();
    let member = host.key_for("default", "member").await;
    let files = json!({ "confidential.md": "More" });
    let skill =
        json!({ "name": "plan", "description": "A plan", "content": CONFIDENTIAL, "files": files });
    host.post("skills", skill).await.expect(201);
    for path in ["skills/authored", "installs/skill/plan"] {
        assert!(is_shown(&host, path).await, "{path}");
        assert!(!is_shown(&member, path).await, "{path}");
    }

    host.activate(&["skill_plan"]).await;
    assert!(is_shown(&member, "skills/authored").await);
    assert!(!is_shown(&member.in_project("other"), "skills/authored").await);

    host.set_price("skill_plan", "1", "upfront")
        .await
        .expect(200);
    assert!(!is_shown(&member, "skills/authored").await);
}

#[tokio::test]
async fn a_member_reads_no_source_of_a_plugin_or_a_function() {
    let host = Toolbay::start();
    let member = host.key_for("default", "member").await;
    let plugin =
        "export default { tools: { run: { description: 'Runs', run: () => 'confidential' } } }";
    host.build_and_activate(plugin, json!({ "name": "own" }))
        .await;
    let function = json!({ "config": { "source": "export default () => 'confidential'" } });
    host.put("installs/function/own", function)
        .await
        .expect(201);

    for path in ["plugins/authored", "installs/function/own"] {
        assert!(is_shown(&host, path).await, "{path}");
        assert!(!is_shown(&member, path).await, "{path}");
    }
}
