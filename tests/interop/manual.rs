//! Runs the commands of the tutorial and the guides as they are written, but for their addresses.
//!
//! A `text` block says what the `sh` block before it prints. A block may fail only if that has an error in it.

use std::os::unix::fs::symlink;

use toolbay_harness::manual::{self, Step};
use toolbay_harness::mock::Port;
use toolbay_harness::{Peer, Toolbay, binary, peer_command, shared_cache, story, succeed};

const PRELUDE: &str = r#"exec 2>&1
PATH="$BINARIES:$PATH"
trap 'echo "@@failed"' ERR
trap 'kill $(jobs -p) 2>/dev/null || true' EXIT
"#;
const BETWEEN_STEPS: &str = "@@step";
const FAILURE: &str = "@@failed";

/// The releasing guide starts a host of its own, so `releasing.rs` runs it.
const RUN_ELSEWHERE: &str = "releasing.md";

fn check_output(step: &Step, printed: &str) {
    let context = format!("{}\nprinted:\n{printed}", step.commands);
    let is_to_fail = step.prints.lines().any(|line| line.starts_with("error: "));
    assert_eq!(printed.contains(FAILURE), is_to_fail, "{context}");
    for expected in step.prints.lines() {
        let has_it = |line: &str| {
            expected
                .split("...")
                .try_fold(line, |rest, part| Some(rest.split_once(part)?.1))
                .is_some()
        };
        assert!(
            printed.lines().any(has_it),
            "{expected:?} is missing from {context}"
        );
    }
}

fn follow(page: &str) {
    let host = Toolbay::start_with(&[("EXAMPLE", "true")]);
    let demo = Peer::node("everything.js");
    let erp = story::erp();
    let second_port = Port::reserve_for_a_program();
    let folder = tempfile::tempdir().unwrap();
    symlink(host.data_folder(), folder.path().join("data")).unwrap();

    let steps = manual::steps_of(page);
    let commands: Vec<_> = steps.iter().map(|step| step.commands.as_str()).collect();
    let script = commands
        .join(&format!("echo {BETWEEN_STEPS}\n"))
        .replace("7701", &second_port.number().to_string())
        .replace("http://127.0.0.1:7700", &host.url)
        .replace("http://127.0.0.1:3001/mcp", &demo.url)
        .replace(story::ERP_URL, &erp.url);
    let printed = succeed(
        peer_command("bash", Some(&host))
            .current_dir(&folder)
            .env("BINARIES", binary().parent().unwrap())
            .env("TOOLBAY_CACHE_DIR", shared_cache())
            .env("CLOUD_TOOLS_REGISTRY", "http://127.0.0.1:0")
            .args(["-c", &format!("{PRELUDE}{script}true")]),
    );
    let outputs: Vec<_> = printed.split(BETWEEN_STEPS).collect();
    assert_eq!(outputs.len(), steps.len(), "{page}: {printed}");
    for (step, output) in steps.iter().zip(outputs) {
        check_output(step, output);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_tutorial_does_what_it_says() {
    follow("docs/tutorial.md");
}

#[tokio::test(flavor = "multi_thread")]
async fn each_guide_does_what_it_says() {
    let pages = manual::pages();
    let guides: Vec<_> = pages
        .iter()
        .filter(|page| page.starts_with("docs/guides/") && !page.ends_with(RUN_ELSEWHERE))
        .collect();
    assert!(guides.len() > 1);
    for guide in guides {
        follow(guide);
    }
}
