//! Finding a tool in an org that has every API and every server of the corpus.

use serde_json::json;
use toolbay_harness::mcp::McpClient;
use toolbay_harness::mock::Port;
use toolbay_harness::upstream::Era;
use toolbay_harness::{Peer, Toolbay, column, peer_command};

use crate::entries;
use crate::tools::register_all;

const REQUESTS: [(&str, &str); 2] = [
    ("sentences", include_str!("requests-as-sentences.tsv")),
    ("phrases", include_str!("requests-as-phrases.tsv")),
];
const HALF: usize = 50;

async fn large_org(settings: &[(&str, &str)]) -> Toolbay {
    let host = Toolbay::start_with(settings);
    let nobody = Port::reserve();
    for path in entries("openapi") {
        let name = path
            .file_name()
            .unwrap()
            .to_str()
            .unwrap()
            .split(['-', '.'])
            .next()
            .unwrap();
        let config =
            json!({ "document": std::fs::read_to_string(&path).unwrap(), "baseUrl": nobody.url() });
        host.put(
            &format!("installs/connector/{name}"),
            json!({ "config": config }),
        )
        .await
        .expect(201);
    }
    register_all(&host).await;
    host
}

/// For each request, 1 if a fitting tool is in its top five.
async fn hits(host: &Toolbay, labelled: &str) -> Vec<usize> {
    let mut hits = Vec::new();
    for (request, fitting) in labelled.lines().filter_map(|line| line.split_once('\t')) {
        let found = column(&host.search(request, 5).await["tools"], "name");
        let is_found = |name| found.iter().any(|found| found == name);
        hits.push(usize::from(fitting.split(' ').any(is_found)));
    }
    hits
}

/// The hits of all the requests that are only for reporting.
async fn score(host: &Toolbay, method: &str) -> usize {
    let more = hits(host, include_str!("requests-for-tuning.tsv")).await;
    let sum = |hits: &[usize]| hits.iter().sum::<usize>();
    println!(
        "by {method}: {} of {} more for tuning",
        sum(&more),
        more.len()
    );
    let mut total = 0;
    for (kind, labelled) in REQUESTS {
        let hits = hits(host, labelled).await;
        let [tuning, reporting] = [&hits[..HALF], &hits[HALF..]].map(sum);
        println!(
            "{kind}, by {method}: {tuning} of the {HALF} for tuning, and {reporting} of the {HALF} for reporting"
        );
        total += reporting;
    }
    total
}

#[tokio::test]
async fn search_by_words_keeps_its_score() {
    assert!(score(&large_org(&[]).await, "words").await >= 67);
}

#[tokio::test]
async fn search_by_meaning_keeps_its_score() {
    let model = Peer::start(peer_command("python", None).arg("embeddings.py"));
    let host = large_org(&[("EMBEDDING_URL", &model.url)]).await;
    host.until_embedded().await;
    assert!(score(&host, "meaning").await >= 73);
}

/// Oxc, which parses scripts, is the judge. A mark of what is left out stands where a name could.
#[tokio::test]
async fn every_signature_is_typescript() {
    let host = large_org(&[]).await;
    let tools = host.tools().await;
    let callable = tools
        .as_array()
        .unwrap()
        .iter()
        .filter(|tool| tool["dispatchable"] == true);
    let names = column(&callable.cloned().collect(), "name");
    for some in names.chunks(250) {
        host.put("activation", json!({ "activate": some }))
            .await
            .expect(200);
    }
    let client = McpClient::connect(&host, Era::Modern, "?mode=code").await;
    let start = regex::Regex::new(r#"(?m)^tools(\.\w+|\["[^"]+"\])"#).unwrap();
    for some in names.chunks(100) {
        let mut texts = String::new();
        for name in some {
            for arguments in [
                json!({ "name": name }),
                json!({ "query": name, "limit": 3 }),
            ] {
                let result = client.call("search_tools", arguments.clone()).await;
                let text = result["content"][0]["text"].as_str().unwrap();
                assert!(
                    text.contains(name) && (text.len() <= 6000 || arguments["query"].is_null()),
                    "{text}"
                );
                texts += &(start
                    .replace_all(text, "declare function tool")
                    .replace('…', "More")
                    + "\n");
            }
        }
        assert_eq!(host.run(&(texts + "return true")).await.result(), true);
    }
    println!("{} tools have signatures that parse", names.len());
}
