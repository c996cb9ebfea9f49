//! What rules and `redact` add to the CPU time of a call: `BENCH=controls`. The three hosts are of one binary.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use toolbay_harness::{binary, target_folder};

use super::host::Host;
use super::{Hosts, ROUND, ROUNDS, WORKLOADS, Workload, print_row, take_sample};
use crate::load::{self, Work};
use crate::table::{median, milliseconds};
use crate::upstream;

const RULES: usize = 1000;
/// Each kilobyte has a card, an email and some numbers.
const ORDERS: &str = r#"
const order = { id: 1767225600000, card: "4111 1111 1111 1111", email: "buyer@example.com", total: 129.5,
  note: "Leave the parcel at the side door of number 12, and ring twice. ".repeat(14).slice(0, 900) };
export default { tools: { get: { description: "Orders", run: ({ kib }: any) => Array(kib).fill(order) } } }"#;

pub async fn run() {
    let upstream = upstream::start(1);
    let cache = target_folder().join("tmp/compile-cache");
    let start = async || Host::ready(&binary(), &cache, &upstream).await;
    let hosts = Hosts {
        baseline: start().await,
        tested: start().await,
        copy: start().await,
    };
    rules(&hosts).await;
    redact(&hosts.baseline, &hosts.tested).await;
}

/// Each has a condition on the arguments. But for the first few, half are about other tools and half about other groups.
fn rules_with(about_the_call: usize) -> Value {
    let rule = |number: usize| {
        let mut rule = json!({ "name": format!("r{number}"), "effect": "deny", "when": format!("args.name == 'nobody-{number}'") });
        if number < about_the_call {
            rule["tools"] = json!(["rust_*"]);
        } else if number.is_multiple_of(2) {
            rule["tools"] = json!([format!("other{number}_*")]);
        } else {
            rule["who"] = json!({ "groups": [format!("group{number}")] });
        }
        rule
    };
    (0..RULES).map(rule).collect()
}

async fn rules(hosts: &Hosts) {
    let set = async |rules: Value| {
        for host in [&hosts.tested, &hosts.copy] {
            host.admin()
                .put("rules", json!({ "rules": rules }))
                .await
                .expect(200);
        }
    };
    println!(
        "\n| CPU a call | no rules, ms | {RULES} rules, ms | with / without | with / its copy |\n|---|--:|--:|--:|--:|"
    );
    for (name, about_the_call) in [
        ("No rule is about the call", 0),
        ("Two conditions are judged", 2),
    ] {
        set(rules_with(about_the_call)).await;
        let workload = Workload {
            name,
            ..WORKLOADS[0]
        };
        let mut samples = Vec::new();
        for number in 0..ROUNDS {
            samples.push(take_sample(hosts, &workload, number, ROUND).await);
        }
        print_row(&workload, &samples);
    }
    set(json!([])).await;
}

async fn redact(plain: &Host, guarded: &Host) {
    for host in [plain, guarded] {
        host.admin()
            .build_and_activate(ORDERS, json!({ "name": "orders" }))
            .await;
    }
    guarded
        .admin()
        .put("guards/all", json!({ "guard": "redact" }))
        .await
        .expect(201);
    println!(
        "\n| Result, KiB | without `redact`, ms | with, ms | added, ms | added, µs a KiB |\n|--:|--:|--:|--:|--:|"
    );
    for kib in [2, 64, 1024, 15_000] {
        let mut pairs = Vec::new();
        for _ in 0..ROUNDS {
            pairs.push([
                cost(plain, kib, "4111 1111").await,
                cost(guarded, kib, "[card]").await,
            ]);
        }
        let [without, with] = [0, 1].map(|side| median(pairs.iter().map(|pair| pair[side])));
        let added = median(pairs.iter().map(|[without, with]| with - without));
        println!(
            "| {kib} | {without:.3} | {with:.3} | {added:.3} | {:.1} |",
            added * 1000.0 / kib as f64
        );
    }
}

async fn cost(host: &Host, kib: usize, expected: &'static str) -> f64 {
    let work = Arc::new(Work::over_rest(
        &host.member,
        "orders_get",
        &format!(r#"{{"kib":{kib}}}"#),
        expected,
    ));
    let before = host.process().cpu_time();
    let connections = if kib > 64 { 1 } else { 16 };
    let calls = load::run(&work, connections, Duration::from_millis(400))
        .await
        .len();
    milliseconds(host.process().cpu_time() - before) / calls as f64
}
