//! Ranking 10,000 tools, beside listing them.

use std::time::{Duration, Instant};

use serde_json::json;
use toolbay_harness::embeddings::Embeddings;
use toolbay_harness::upstream::{Era, Upstream};
use toolbay_harness::{Toolbay, eventually};

use crate::table::{median, milliseconds};

const TOOLS: usize = 10_000;
const TEXTS_A_REQUEST: usize = 32;
const VERBS: &str = "create get list update delete search send cancel export approve";
const NOUNS: &str = "invoice customer file folder issue comment message user payment order product report event task page \
    branch commit contact ticket subscription refund account document channel project";

/// So few words that each is in hundreds of tools, which is the slow case for an index.
fn definition(number: usize) -> serde_json::Value {
    let word =
        |words: &'static str, index: usize| words.split(' ').cycle().nth(index % 97).unwrap();
    let verb = word(VERBS, number);
    let noun = word(NOUNS, number / 10);
    let owner = word(NOUNS, number / 250);
    let related: Vec<_> = (1..=12)
        .map(|step| word(NOUNS, number * step + step))
        .collect();
    json!({
        "name": format!("{verb}_{owner}_{noun}_{number}"),
        "description": format!("Lets the caller {verb} a {noun} of one {owner}. The reply may name a {}.", related.join(", ")),
        "inputSchema": { "type": "object", "properties": { "id": { "type": "string", "description": format!("The id of the {noun}") } } },
    })
}

pub async fn run() {
    measure("by words", &Toolbay::start(), None).await;
    let embeddings = Embeddings::start();
    let host = Toolbay::start_with(&[("EMBEDDING_URL", &embeddings.url)]);
    measure("with vectors of 384 numbers", &host, Some(&embeddings)).await;
}

/// A repeated search has its vector cached, so the endpoint's time is not in a median.
async fn measure(method: &str, host: &Toolbay, embeddings: Option<&Embeddings>) {
    let upstream = Upstream::start(Era::Modern, &(0..TOOLS).map(definition).collect::<Vec<_>>());
    assert_eq!(host.add_server("big", &upstream.url).await["tools"], TOOLS);
    if let Some(embeddings) = embeddings {
        let all_requests = TOOLS.div_ceil(TEXTS_A_REQUEST);
        eventually("all are embedded", async || {
            embeddings.mock.seen().len() >= all_requests
        })
        .await;
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    let time = async |query: &str, tools: usize| {
        let started = Instant::now();
        let answer = host.get(&format!("/v1/tools?{query}")).await;
        let elapsed = milliseconds(started.elapsed());
        assert_eq!(answer.expect(200)["tools"].as_array().unwrap().len(), tools);
        elapsed
    };
    println!("\n| {TOOLS} tools, {method} | ms |\n|---|--:|");
    println!(
        "| The first search after a change, which builds the index | {:.1} |",
        time("q=invoice&limit=10", 10).await
    );
    if embeddings.is_some() {
        host.until_embedded().await;
    }
    let rows = [
        ("A search of two words", "q=create+invoice&limit=10", 10),
        (
            "A search of a sentence",
            "q=find+the+open+invoices+of+a+customer+and+send+a+message&limit=10",
            10,
        ),
        ("A page of 100", "limit=100", 100),
        ("The whole list", "", TOOLS),
    ];
    for (name, query, tools) in rows {
        let mut samples = Vec::new();
        for _ in 0..21 {
            samples.push(time(query, tools).await);
        }
        println!("| {name} | {:.1} |", median(samples.into_iter()));
    }
}
