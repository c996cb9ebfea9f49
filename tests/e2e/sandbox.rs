//! Guests that misbehave. Each fails alone, and the next call works.

use std::time::Duration;

use serde_json::{Value, json};
use toolbay_harness::mock::{Mock, in_pieces};
use toolbay_harness::{Toolbay, guests};

use crate::host_with_probe;

#[tokio::test]
async fn each_kind_of_misbehaviour_fails_alone_with_its_own_error() {
    let host = host_with_probe(json!({})).await;
    let stranger = Mock::start(async |_| "reached");
    struct Case {
        tool: &'static str,
        arguments: Value,
        code: &'static str,
        words: &'static str,
    }
    let cases = [
        Case {
            tool: "p_hoard",
            arguments: json!({ "amount": 4000 }),
            code: "memory_limit",
            words: "128 MiB",
        },
        Case {
            tool: "p_trap",
            arguments: json!({}),
            code: "trap",
            words: "the probe gave up",
        },
        Case {
            tool: "p_recurse",
            arguments: json!({}),
            code: "trap",
            words: "recursion",
        },
        Case {
            tool: "p_huge",
            arguments: json!({ "amount": 17 << 20 }),
            code: "result_too_large",
            words: "16 MiB",
        },
        Case {
            tool: "p_garbage",
            arguments: json!({}),
            code: "invalid_result",
            words: "must be JSON",
        },
        Case {
            tool: "p_fetch",
            arguments: json!({ "url": stranger.url }),
            code: "egress_denied",
            words: "was not granted",
        },
        Case {
            tool: "p_fail",
            arguments: json!({ "key": "not_activated" }),
            code: "tool_failed",
            words: "failed on request",
        },
    ];
    for Case {
        tool,
        arguments,
        code,
        words,
    } in cases
    {
        host.call(tool, arguments)
            .await
            .refused_with(424, code, words);
        assert_eq!(
            host.call("p_echo", json!({ "after": tool })).await.result(),
            json!({ "after": tool })
        );
    }
    assert!(stranger.seen().is_empty());
}

#[tokio::test]
async fn every_way_to_stall_times_out_beside_a_healthy_call() {
    let trickle = Mock::start(async |_| {
        in_pieces(
            "text/plain",
            std::iter::repeat(b"x".to_vec()),
            Duration::from_millis(500),
        )
    });
    let host = host_with_probe(json!({})).await;
    host.install_probe(
        "brief",
        json!({ "allow": [trickle.url], "limits": { "timeoutMs": 1000 } }),
    )
    .await;
    let hour = json!({ "amount": 3_600_000 });
    let (spin, sleep, block, fetch, healthy) = tokio::join!(
        host.call("brief_spin", json!({})),
        host.call("brief_sleep", hour.clone()),
        host.call("brief_block", hour),
        host.call("brief_fetch", json!({ "url": trickle.url })),
        host.call("p_echo", json!({ "n": 1 })),
    );
    for reply in [spin, sleep, block, fetch] {
        reply.refused_with(424, "timeout", "1000 ms");
    }
    assert_eq!(healthy.result(), json!({ "n": 1 }));
}

#[tokio::test]
async fn loops_on_every_thread_do_not_stop_other_calls() {
    let host = host_with_probe(json!({ "limits": { "timeoutMs": 3_600_000 } })).await;
    let threads = std::thread::available_parallelism().unwrap().get().min(32);
    let loops =
        futures_util::future::join_all((0..2 * threads).map(|_| host.call("p_spin", json!({}))));
    let others = async {
        for number in 0..5 {
            assert_eq!(
                host.call("p_echo", json!({ "n": number })).await.result()["n"],
                number
            );
        }
    };
    tokio::select! {
        biased;
        replies = loops => panic!("{replies:?}"),
        () = others => {}
    }
}

#[tokio::test]
async fn nothing_survives_in_memory_between_calls() {
    let host = host_with_probe(json!({})).await;
    for _ in 0..3 {
        assert_eq!(host.call("p_count", json!({})).await.result(), 1);
    }
}

#[tokio::test]
async fn a_guest_has_no_files_sockets_or_variables() {
    let host = host_with_probe(json!({})).await;
    let listening = Mock::start(async |_| "reached");
    let found = host
        .call(
            "p_escape",
            json!({ "url": listening.url.trim_start_matches("http://") }),
        )
        .await
        .result();
    assert_eq!(
        found,
        json!({ "variables": 0, "file": false, "socket": false })
    );
}

#[tokio::test]
async fn memory_is_summed_over_all_of_a_component_s_memories() {
    let host = Toolbay::start();
    host.send(
        "PUT",
        "sources/two",
        guests::handwritten("", "(memory 192) (memory 192)"),
    )
    .await
    .expect(201);
    host.put(
        "installs/two/tight",
        json!({ "limits": { "memoryMb": 16 } }),
    )
    .await
    .expect(201);
    host.put(
        "installs/two/roomy",
        json!({ "limits": { "memoryMb": 32 } }),
    )
    .await
    .expect(201);
    host.activate_all().await;
    host.call("tight_run", json!({}))
        .await
        .refused_with(424, "memory_limit", "16 MiB");
    assert_eq!(host.call("roomy_run", json!({})).await.result(), true);
}

fn importing(name: &str) -> Vec<u8> {
    let import =
        format!(r#"(import "{name}" (instance (export "get-random-u64" (func (result u64)))))"#);
    guests::handwritten(&import, "")
}

#[tokio::test]
async fn an_import_of_the_oldest_wasi_runs() {
    let host = Toolbay::start();
    host.send("PUT", "sources/old", importing("wasi:random/random@0.2.0"))
        .await
        .expect(201);
    host.put("installs/old/old", json!({})).await.expect(201);
    host.activate_all().await;
    assert_eq!(host.call("old_run", json!({})).await.result(), true);
}

#[tokio::test]
async fn an_import_that_the_host_lacks_is_refused_by_name() {
    let host = Toolbay::start();

    let refusal = host
        .send("PUT", "sources/needy", importing("example:dice/roll@1.0.0"))
        .await;
    refusal.refused_with(422, "invalid_component", "example:dice/roll");
    host.put("installs/needy/x", json!({}))
        .await
        .refused(404, "not_found");
}

#[tokio::test]
async fn what_is_no_provider_is_refused_with_the_reason() {
    let host = Toolbay::start();
    let cases: [(&[u8], &str); 4] = [
        (b"hello", "not WebAssembly"),
        (b"\0asm\x01\0\0\0", "core WebAssembly module"),
        (b"\0asm\x0d\0\x01\0", "must export"),
        (&guests::probe()[..5000], "does not compile"),
    ];
    for (bytes, words) in cases {
        host.send("PUT", "sources/bad", bytes)
            .await
            .refused_with(422, "invalid_component", words);
    }
}

/// The probe is shared, and has remembered 1 under `k` for the default org.
async fn host_that_remembers() -> Toolbay {
    let host = host_with_probe(json!({ "shared": true })).await;
    assert_eq!(
        host.call("p_remember", json!({ "key": "k", "value": 1 }))
            .await
            .result(),
        true
    );
    host
}

#[tokio::test]
async fn state_keeps_the_first_of_two_writes_across_a_restart() {
    let mut host = host_that_remembers().await;
    assert_eq!(
        host.call("p_remember", json!({ "key": "k", "value": 2 }))
            .await
            .result(),
        false
    );
    host.restart().unwrap();
    assert_eq!(
        host.call("p_recall", json!({ "key": "k" })).await.result(),
        1
    );
}

#[tokio::test]
async fn state_is_kept_apart_by_org() {
    let host = host_that_remembers().await;
    let acme = host.key_for("acme", "admin").await;
    acme.activate_all().await;
    assert_eq!(
        acme.call("p_recall", json!({ "key": "k" })).await.result(),
        json!(null)
    );
}

#[tokio::test]
async fn a_value_of_state_is_limited_in_size() {
    let host = host_with_probe(json!({ "shared": true })).await;
    host.call(
        "p_remember",
        json!({ "key": "big", "value": "x".repeat(70_000) }),
    )
    .await
    .refused_with(424, "tool_failed", "64 KiB");
}
