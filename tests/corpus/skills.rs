use serde_json::json;
use toolbay_harness::Toolbay;

use crate::entries;

#[tokio::test]
async fn every_skill_file_names_and_describes_itself_and_comes_back_whole() {
    let host = Toolbay::start();
    for folder in entries("skills") {
        let content = std::fs::read_to_string(folder.join("SKILL.md")).unwrap();
        let skill = host.post("skills", json!({ "content": content })).await.expect(201)["skill"].take();
        assert_ne!(skill["description"], "", "{}", folder.display());
        let tool = format!("skill_{}", skill["name"].as_str().unwrap());
        host.activate(&[&tool]).await;
        assert_eq!(host.call(&tool, json!({})).await.result()["content"], content);
    }
}
