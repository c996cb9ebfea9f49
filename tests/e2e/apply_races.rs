//! Seeded, random org files, applied at once, with faults among them, and with the host killed meanwhile.

use std::time::{Duration, Instant};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Map, Value, json};
use toolbay_harness::mock::Mock;
use toolbay_harness::{Api, Toolbay};

const ROUNDS: usize = 30;
const INSTALLS: [&str; 4] = ["a", "b", "c", "d"];

/// Every part of it shows its number, so no mix of two files is a third.
#[derive(Clone)]
struct File {
    number: usize,
    sections: Value,
    has_fault: bool,
}

fn random_file(random: &mut StdRng, number: usize, origin: &str) -> File {
    let mut installs = Map::new();
    let mut prices = Map::new();
    let mut activation = json!({ "default": { "enabled": [] }, "blue": { "pinned": [] } });
    let mut add = |project: &str, list: &str, name: String| {
        activation[project][list]
            .as_array_mut()
            .unwrap()
            .push(name.into());
    };
    for name in INSTALLS {
        if name != "a" && random.random_bool(0.4) {
            continue;
        }
        let config = json!({ "number": number, "origins": [origin] });
        let secrets = json!({ "token": format!("token-of-file-{number}") });
        installs.insert(
            format!("probe/{name}"),
            json!({ "config": config, "secrets": secrets }),
        );
        add("default", "enabled", format!("{name}_fetch"));
        add("blue", "pinned", format!("{name}_echo"));
        if random.random_bool(0.5) {
            prices.insert(format!("{name}_sleep"), json!({ "amount": format!("{}", number + 1), "currency": "USD", "recipient": "r", "settle": "upfront" }));
        }
    }
    add("default", "enabled", format!("z_{number}"));
    let mut sections = json!({
        "toolbay": 1,
        "installs": installs,
        "activation": activation,
        "prices": prices,
        "policy": { "budgets": [{ "period": "month", "calls": 1000 + number, "imposed": true }], "rateLimits": [], "pin": false },
    });
    let has_fault = number > 0 && random.random_bool(0.3);
    if has_fault {
        match random.random_range(0..4) {
            0 => sections["prices"]["no_such_tool"] = json!({ "amount": "1", "recipient": "r" }),
            1 => sections["policy"]["budgets"][0]["calls"] = json!(-1),
            2 => sections["installs"]["probe/z"] = json!({ "secrets": { "token": "short" } }),
            _ => sections["activation"]["blue"]["enabled"] = json!(["a_echo"]),
        }
    }
    File {
        number,
        sections,
        has_fault,
    }
}

/// An export has no values of secrets, so those are compared by what a call sends.
fn without_secrets(mut sections: Value) -> Value {
    for install in sections["installs"].as_object_mut().unwrap().values_mut() {
        install["secrets"]["token"] = Value::Null;
    }
    sections
}

/// `None` when the host died first.
async fn try_apply(caller: &Api, file: &File) -> Option<u16> {
    let request = caller
        .request("POST", "apply?prune=true")
        .body(file.sections.to_string());
    Some(request.send().await.ok()?.status().as_u16())
}

async fn assert_matches_one_of(host: &Toolbay, upstream: &Mock, files: Vec<File>) -> File {
    let exported = host.get("export").await.expect(200);
    let shown = without_secrets(exported.clone());
    let file = files
        .into_iter()
        .find(|file| without_secrets(file.sections.clone()) == shown);
    let file = file.unwrap_or_else(|| panic!("the org matches no file that may hold: {exported}"));
    for key in file.sections["installs"].as_object().unwrap().keys() {
        let request = json!({ "url": upstream.url, "headers": { "x-token": "{token}" } });
        host.call(&format!("{}_fetch", &key["probe/".len()..]), request)
            .await
            .expect(200);
        let sent = upstream.seen().pop().unwrap();
        assert_eq!(
            sent.header("x-token"),
            format!("token-of-file-{}", file.number)
        );
    }
    for again in [exported, file.sections.clone()] {
        assert_eq!(
            host.post("apply?prune=true", again).await.expect(200)["changes"],
            json!([])
        );
    }
    file
}

#[tokio::test(flavor = "multi_thread")]
async fn the_org_always_matches_exactly_one_file() {
    let mut random = StdRng::seed_from_u64(1);
    let upstream = Mock::start(async |_| "ok");
    let mut host = Toolbay::start();
    host.mount_probe().await;
    let mut holding = random_file(&mut random, 0, &upstream.url);
    assert_eq!(try_apply(&host, &holding).await, Some(200));
    let mut usual_time = Duration::ZERO;
    let mut cut_short = 0;

    for round in 0..ROUNDS {
        let files: Vec<_> = (0..random.random_range(1..4))
            .map(|index| random_file(&mut random, 1 + 3 * round + index, &upstream.url))
            .collect();
        let caller = Api::clone(&host);
        let started = Instant::now();
        let applying =
            futures_util::future::join_all(files.iter().map(|file| try_apply(&caller, file)));
        let statuses = if round % 3 == 2 {
            let pause = usual_time.mul_f64(random.random_range(0.0..1.0));
            let killing = async {
                tokio::time::sleep(pause).await;
                host.kill();
            };
            let (statuses, ()) = tokio::join!(applying, killing);
            host.restart().unwrap();
            statuses
        } else {
            let statuses = applying.await;
            usual_time = started.elapsed();
            statuses
        };

        cut_short += statuses.iter().filter(|status| status.is_none()).count();
        let mut may_hold = Vec::new();
        if !statuses.contains(&Some(200)) {
            may_hold.push(holding);
        }
        for (file, status) in files.into_iter().zip(statuses) {
            match status {
                Some(status) if file.has_fault => assert!((400..500).contains(&status), "{status}"),
                Some(status) => assert_eq!(status, 200, "{}", file.sections),
                None => {}
            }
            if !file.has_fault {
                may_hold.push(file);
            }
        }
        holding = assert_matches_one_of(&host, &upstream, may_hold).await;
    }
    assert!(cut_short > 0, "no kill came during an apply");
}
