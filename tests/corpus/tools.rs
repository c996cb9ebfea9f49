use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;
use toolbay_harness::Toolbay;
use toolbay_harness::upstream::{Era, Upstream};

use crate::entries;

#[derive(Deserialize)]
struct List<T> {
    tools: T,
}

type Definitions = Vec<BTreeMap<String, Box<RawValue>>>;

/// Registers each file's tools as a server named after the file. Gives that name with the file's text.
pub async fn register_all(host: &Toolbay) -> Vec<(String, String)> {
    let mut registered = Vec::new();
    for path in entries("tools") {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let text = std::fs::read_to_string(&path).unwrap();
        let upstream = Upstream::start(Era::Legacy, &[]);
        upstream.set_pages(vec![
            serde_json::from_str::<List<&RawValue>>(&text)
                .unwrap()
                .tools
                .to_string(),
        ]);
        assert_eq!(host.add_server(name, &upstream.url).await["status"], "ok");
        registered.push((name.to_owned(), text));
    }
    registered
}

#[tokio::test]
async fn every_tool_lists_with_the_very_text_of_each_of_its_members() {
    let host = Toolbay::start();
    let servers = register_all(&host).await;
    let listed: List<Definitions> =
        serde_json::from_str(&host.get("/v1/tools").await.text).unwrap();
    let mut count = 0;
    for (server, text) in servers {
        for mut declared in serde_json::from_str::<List<Definitions>>(&text)
            .unwrap()
            .tools
        {
            let name =
                declared
                    .remove("name")
                    .unwrap()
                    .get()
                    .replacen('"', &format!("\"{server}_"), 1);
            let tool = listed
                .tools
                .iter()
                .find(|tool| tool["name"].get() == name)
                .unwrap_or_else(|| panic!("{name} is missing"));
            for (member, value) in declared {
                assert_eq!(tool[&member].get(), value.get(), "{member} of {name}");
            }
            count += 1;
        }
    }
    assert_eq!(listed.tools.len(), count);
    println!("{count} tools listed unchanged");
}
