//! The official conformance suite: all that each revision requires. What toolbay leaves out
//! is in `tests/peers/expected-failures`, with the reason. A listed scenario that passes fails too.

use toolbay_harness::{Peer, Toolbay, peer_command};

fn run_suite(host: &Toolbay, revision: &str, arguments: &[&str]) {
    let mut suite = peer_command("node_modules/.bin/conformance", Some(host));
    suite.args(arguments).args([
        "--requirements",
        revision,
        "--expected-failures",
        &format!("expected-failures/{revision}.yml"),
    ]);
    let output = suite.output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    println!(
        "{}",
        report
            .rfind("SUMMARY")
            .map_or(&*report, |start| &report[start..])
    );
    assert!(
        output.status.success(),
        "{report}{}",
        String::from_utf8_lossy(&output.stderr)
    );
}

fn the_endpoint(revision: &str) {
    let host = Toolbay::start();
    let proxy = Peer::start(peer_command("node", Some(&host)).arg("conformance-server.js"));
    run_suite(&host, revision, &["server", "--url", &proxy.url]);
}

fn the_provider(revision: &str) {
    let host = Toolbay::start_with(&[
        ("EGRESS_ALLOW", "127.0.0.1,::1"),
        // What the suite expects a client to be called. Nothing fetches it.
        (
            "OAUTH_CLIENT_ID_URL",
            "https://conformance-test.local/client-metadata.json",
        ),
    ]);
    run_suite(
        &host,
        revision,
        &[
            "client",
            "--command",
            "node conformance-client.js",
            "--timeout",
            "120000",
        ],
    );
}

/// One after another, with no other test beside it, since some of the suite's checks are on a clock.
#[test]
fn both_sides_conform_in_both_revisions() {
    for revision in ["2025-11-25", "2026-07-28"] {
        the_endpoint(revision);
        the_provider(revision);
    }
}
