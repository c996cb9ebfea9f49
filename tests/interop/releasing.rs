//! The commands of the guide to releasing, as they are written, while two orgs call without a pause.

use std::collections::BTreeSet;

use serde_json::json;
use toolbay_harness::mock::{Mock, Port, Seen};
use toolbay_harness::{Api, Author, binary, peer_command, project_path, shared_cache, succeed};

use crate::packages::{PASSWORD, USERNAME, start_registry};

/// The host is stopped only once the callers have.
const PRELUDE: &str = r#"set -e
PATH="$BINARIES:$PATH"
trap 'touch "$HOME/over" || true; until test -e "$HOME/calm" -o ! -d "$HOME"; do sleep 0.1; done; kill $(jobs -p)' EXIT
"#;
/// So that each state of the rollout is called.
const BETWEEN_BLOCKS: &str = "sleep 0.5\n";

/// Gives the kinds of result that it saw, once it has seen its tool switched on.
async fn call_until_the_end(author: &Author, url: &str, org: &str) -> BTreeSet<bool> {
    let mut have_a_page = BTreeSet::new();
    while !author.path("over").exists() {
        tokio::time::sleep(std::time::Duration::from_millis(5)).await;
        let key = std::fs::read_to_string(author.path(&format!("{org}.key"))).unwrap_or_default();
        if key.is_empty() {
            continue;
        }
        let answer = Api::new(url, key.trim())
            .call("ops_status", json!({}))
            .await;
        if answer.status == 200 || !have_a_page.is_empty() {
            let result = answer.result();
            assert_eq!(result["body"], "/status");
            have_a_page.insert(result.get("page").is_some());
        }
    }
    have_a_page
}

#[tokio::test(flavor = "multi_thread")]
async fn the_guide_leads_to_a_signed_release_with_no_failed_call() {
    let registry = start_registry().await;
    let service = Mock::start(async |request: Seen| request.target);
    let author = Author::new();
    let port = Port::reserve_for_a_program();
    let guide = std::fs::read_to_string(project_path("docs/guides/releasing.md")).unwrap();
    let blocks: Vec<_> = guide
        .split("```sh\n")
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap())
        .collect();
    let script = blocks.join(BETWEEN_BLOCKS);

    let mut shell = peer_command("bash", None);
    shell
        .current_dir(author.path("."))
        .args(["-c", &format!("{PRELUDE}{script}{BETWEEN_BLOCKS}")]);
    shell.envs([
        ("REGISTRY", registry.host()),
        ("SERVICE", &service.url),
        ("REGISTRY_USER", USERNAME),
        ("REGISTRY_PASSWORD", PASSWORD),
        ("COSIGN_PASSWORD", "password-of-the-key"),
        ("TOOLBAY_LISTEN", &format!("127.0.0.1:{}", port.number())),
        ("TOOLBAY_URL", &port.url()),
        ("TOOLBAY_EGRESS_ALLOW", "127.0.0.1/32"),
        ("TOOLBAY_REGISTRY", "http://127.0.0.1:0"),
        ("npm_config_offline", "true"),
        (
            "npm_config_cache",
            succeed(peer_command("npm", None).args(["config", "get", "cache"])).trim(),
        ),
    ]);
    shell
        .env("HOME", author.path("."))
        .env("BINARIES", binary().parent().unwrap());
    shell.env("TOOLBAY_CACHE_DIR", shared_cache());
    let printed = tokio::task::spawn_blocking(move || succeed(&mut shell));

    let url = port.url();
    let (acme, globex) = tokio::join!(
        call_until_the_end(&author, &url, "acme"),
        call_until_the_end(&author, &url, "globex")
    );
    author.write("calm", "");
    let printed = printed.await.unwrap();
    assert_eq!([acme, globex], [[false, true].into(), [false, true].into()]);
    for words in [
        "1 passed",
        "2 passed",
        "signed by sha256:",
        "+ config baseUrl",
        "Org acme now runs version 2",
        "every org runs its version 1",
    ] {
        assert!(printed.contains(words), "{words:?} is not in {printed}");
    }
}
