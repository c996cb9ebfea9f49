//! The README's commands, as they are written but for their ports.

use std::os::unix::fs::symlink;

use toolbay_harness::mock::Port;
use toolbay_harness::{binary, peer_command, project_path, shared_cache, succeed};

/// `make run` is its recipe's last line, on the binary under test, and gives way to the second terminal once it listens.
const PRELUDE: &str = r#"set -e
trap 'kill $(jobs -p); pkill -f "$PWD/node_modules" || true' EXIT
make() {
  eval "exec $(command make --dry-run --no-print-directory --directory "$PROJECT" "$1" | tail -n 1)" >welcome &
  until grep -q curl welcome; do kill -0 $!; sleep 0.2; done
  eval "$(grep curl welcome) -s"
}
"#;

#[test]
fn the_first_screen_leads_to_a_result() {
    let folder = tempfile::tempdir().unwrap();
    let readme = std::fs::read_to_string(project_path("README.md")).unwrap();
    std::fs::create_dir(folder.path().join("target")).unwrap();
    symlink(
        binary().parent().unwrap(),
        folder.path().join("target/quick"),
    )
    .unwrap();
    for installed in ["node_modules", "package.json"] {
        symlink(
            project_path("tests/peers").join(installed),
            folder.path().join(installed),
        )
        .unwrap();
    }
    let host_port = Port::reserve_for_a_program();
    let server_port = Port::reserve_for_a_program();
    let host = format!("127.0.0.1:{}", host_port.number());
    let server = format!("127.0.0.1:{}", server_port.number());
    let blocks = readme
        .split("```sh\n")
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap());
    let script = blocks
        .collect::<String>()
        .replace("127.0.0.1:3001", &server);

    let mut shell = peer_command("bash", None);
    shell
        .current_dir(&folder)
        .args(["-c", &format!("{PRELUDE}{script}")]);
    shell
        .env("PROJECT", project_path("."))
        .env("TOOLBAY_LISTEN", &host)
        .env("TOOLBAY_URL", format!("http://{host}"));
    shell
        .env("TOOLBAY_CACHE_DIR", shared_cache())
        .env("npm_config_offline", "true");
    let printed = succeed(
        shell
            .env("PORT", server_port.number().to_string())
            .env_remove("MAKEFLAGS"),
    );
    for words in [
        "Hello, world!",
        "mcp/demo: ok",
        "The sum of 2 and 3 is 5.",
        "tools.call",
    ] {
        assert!(printed.contains(words), "{words:?} is not in {printed}");
    }
}
