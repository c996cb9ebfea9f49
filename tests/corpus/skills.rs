use serde_json::json;
use toolbay_harness::{Toolbay, peer_command, succeed};

use crate::entries;

#[tokio::test]
async fn every_skill_file_comes_back_whole_under_its_own_front_matter() {
    let host = Toolbay::start();
    for folder in entries("skills") {
        let content = std::fs::read_to_string(folder.join("SKILL.md")).unwrap();
        let skill = host
            .post("skills", json!({ "content": content }))
            .await
            .expect(201)["skill"]
            .take();
        assert_ne!(skill["description"], "", "{}", folder.display());
        let tool = format!("skill_{}", skill["name"].as_str().unwrap());
        host.activate(&[&tool]).await;
        assert_eq!(
            host.call(&tool, json!({})).await.result()["content"],
            content
        );
        let read_back = succeed(
            peer_command("node", Some(&host))
                .arg("read-skill.js")
                .args(skill["name"].as_str()),
        );
        assert_eq!(
            read_back,
            content.trim_start_matches('\u{feff}'),
            "{}",
            folder.display()
        );
    }
}
