use serde_json::json;
use toolbay_harness::{Toolbay, column};

#[tokio::test]
async fn a_skill_serves_its_latest_text_until_it_is_deleted() {
    let host = Toolbay::start();
    let write = async |content: &str| {
        host.post(
            "/v1/skills",
            json!({ "name": "triage", "description": "Sort bugs", "content": content }),
        )
        .await
    };
    let first = write("Read the <report>").await.expect(201)["skill"].take();
    assert_eq!(first["id"], "triage");
    assert_eq!(first["org"], "default");
    assert_eq!(
        host.get("skills?activated=1").await.expect(200),
        json!({ "source": "skill", "tools": [] })
    );
    host.activate(&["skill_triage"]).await;
    assert_eq!(
        write("Then label it").await.expect(201)["skill"]["createdAt"],
        first["createdAt"]
    );

    let tools = host.get("skills?activated=1").await.expect(200)["tools"].take();
    assert_eq!(column(&tools, "description"), ["Sort bugs"]);
    assert_eq!(tools[0]["inputSchema"]["type"], "object");
    let result = host
        .post("call", json!({ "name": "skill_triage" }))
        .await
        .result();
    assert_eq!(
        result,
        json!({ "name": "triage", "description": "Sort bugs", "content": "Then label it" })
    );
    assert_eq!(
        column(
            &host.get("skills/authored").await.expect(200)["skills"],
            "content"
        ),
        ["Then label it"]
    );
    for _ in 0..2 {
        assert_eq!(
            host.delete("skills/triage").await.expect(200),
            json!({ "deleted": "triage" })
        );
    }
    assert_eq!(host.tools().await, json!([]));
}

#[tokio::test]
async fn front_matter_supplies_what_the_request_leaves_out() {
    let host = Toolbay::start();
    let content =
        "\u{feff}---\r\nname: authored\r\ndescription: |\r\n  From the file\r\n---\r\nBody";
    let skill = host
        .post("skills", json!({ "content": content }))
        .await
        .expect(201)["skill"]
        .take();
    assert_eq!(skill["name"], "authored");
    assert_eq!(skill["description"], "From the file");
    assert_eq!(skill["content"], content);
    host.delete("skills/authored").await.expect(200);
    assert_eq!(host.tools().await, json!([]));
}

#[tokio::test]
async fn a_refused_skill_leaves_the_stored_one_alone() {
    let host = Toolbay::start();
    let write = async |name: &str, content: String| {
        host.post("skills", json!({ "name": name, "content": content }))
            .await
    };
    write("kept", "x".repeat(256 << 10)).await.expect(201);
    write("kept", "x".repeat((256 << 10) + 1))
        .await
        .refused_with(400, "invalid_config", "256 KiB");
    write("kept", " \n".to_owned())
        .await
        .refused_with(400, "invalid_config", "blank");
    write("Not/Slug", "x".to_owned())
        .await
        .refused(400, "invalid_name");
    assert_eq!(
        host.get("skills/authored").await.expect(200)["skills"][0]["content"]
            .as_str()
            .unwrap()
            .len(),
        256 << 10
    );
}
