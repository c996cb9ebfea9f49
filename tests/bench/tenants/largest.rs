//! One request of each largest size, alone on a host with 1,024 MiB, beside one of a tenth of that size.

use serde_json::{Value, json};
use toolbay_harness::greedy::{self, MIB, call_body};
use toolbay_harness::{Toolbay, guests};

use super::{MAX_PEAK_BYTES, status_of, usual_host};
use crate::table::{median, milliseconds};

/// A little over ten, for the cache misses and the fresh pages that a large request also pays for.
const MAX_COST_RATIO: f64 = 15.0;
const ROUNDS: usize = 5;

struct Request {
    method: &'static str,
    path: String,
    body: Vec<u8>,
}

/// From a size, and a number that makes each request new.
type Make = fn(usize, usize) -> Request;

const KINDS: [(&str, usize, Make); 10] = [
    ("Arguments, as one string", 4 * MIB - 100, |bytes, _| {
        call("p_count", &greedy::nested_objects(1, bytes))
    }),
    ("Arguments, as small objects", 4 * MIB - 100, |bytes, _| {
        call("typed_check", &greedy::small_objects(bytes / 8))
    }),
    ("Arguments, 120 deep", 4 * MIB - 2000, |bytes, _| {
        call("p_count", &greedy::nested_objects(120, bytes))
    }),
    ("A result", 16 * MIB - 2, |bytes, _| {
        call("p_huge", &json!({ "amount": bytes }).to_string())
    }),
    ("A result, over MCP", 16 * MIB - 2, |bytes, _| {
        let params = json!({ "name": "p_huge", "arguments": { "amount": bytes } });
        request(
            "POST",
            "/v1/mcp",
            &json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params }),
        )
    }),
    ("A guest's memory", 120 * MIB, |bytes, _| {
        call("p_hoard", &json!({ "amount": bytes / MIB }).to_string())
    }),
    ("A component", 32 * MIB - 10_000, |bytes, number| Request {
        method: "PUT",
        path: format!("plugins/authored/c{number}"),
        body: guests::with_padding(&guests::handwritten("", ""), bytes + number),
    }),
    ("A skill", 16 * MIB - 1000, |bytes, number| {
        request(
            "POST",
            "skills",
            &greedy::large_skill(&format!("s{number}"), bytes),
        )
    }),
    ("A listing, in tools", 10_000, |tools, number| {
        request(
            "PUT",
            &format!("installs/probe/t{number}"),
            &greedy::probe_with_tools(tools),
        )
    }),
    ("An org file", 128 * MIB - 10_000, |bytes, number| {
        let mut file = json!({ "toolbay": 1 });
        for part in 0..8 {
            let name = format!("f{number}-{part}");
            let mut config = greedy::large_skill(&name, bytes / 8);
            config.as_object_mut().unwrap().remove("name");
            file["installs"][format!("skill/{name}")] = json!({ "config": config });
        }
        request("POST", "apply", &file)
    }),
];

fn request(method: &'static str, path: &str, body: &Value) -> Request {
    Request {
        method,
        path: path.to_owned(),
        body: body.to_string().into_bytes(),
    }
}

fn call(name: &str, arguments: &str) -> Request {
    Request {
        method: "POST",
        path: "call".to_owned(),
        body: call_body(name, arguments).into_bytes(),
    }
}

pub async fn run() {
    println!(
        "\n| One request | size | CPU for a tenth, ms | for the whole, ms | ratio | peak, MiB |\n|---|--:|--:|--:|--:|--:|"
    );
    let mut faults = Vec::new();
    for (name, size, make) in KINDS {
        let host = usual_host();
        host.mount_probe().await;
        host.install_probe("p", json!({})).await;
        host.install_probe(
            "typed",
            greedy::probe_with_schema(&json!({ "type": "object" })),
        )
        .await;

        let mut tenths = Vec::new();
        let mut wholes = Vec::new();
        for round in 0..ROUNDS {
            tenths.push(cpu_ms_of(&host, make(size / 10, 2 * round)).await);
            wholes.push(cpu_ms_of(&host, make(size, 2 * round + 1)).await);
            for install in host.get("installs").await.expect(200)["installs"]
                .as_array()
                .unwrap()
            {
                let name = install["name"].as_str().unwrap();
                if !["p", "typed"].contains(&name) {
                    host.delete(&format!(
                        "installs/{}/{name}",
                        install["source"].as_str().unwrap()
                    ))
                    .await
                    .expect(204);
                }
            }
        }
        let tenth = median(tenths.into_iter());
        let whole = median(wholes.into_iter());
        let peak = host.process().peak_resident_bytes();
        println!(
            "| {name} | {size} | {tenth:.1} | {whole:.1} | {:.1} | {} |",
            whole / tenth,
            peak / MIB
        );
        if whole / tenth > MAX_COST_RATIO || peak >= MAX_PEAK_BYTES {
            faults.push(name);
        }
    }
    assert!(faults.is_empty(), "{faults:?}");
}

async fn cpu_ms_of(host: &Toolbay, Request { method, path, body }: Request) -> f64 {
    let before = host.process().cpu_time();
    let status = status_of(host.request(method, &path).body(body)).await;
    assert!(matches!(status, 200 | 201), "{path} got {status}");
    milliseconds(host.process().cpu_time() - before)
}
