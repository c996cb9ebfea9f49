//! `toolbay plugin test`

use toolbay_harness::{Api, Author};

/// The command needs no host.
fn nobody() -> Api {
    Api::new("http://127.0.0.1:0", "")
}

#[test]
fn each_test_passes_or_fails_as_it_should() {
    let author = Author::new();
    author.write("p/index.js", include_str!("../guests/scripts/tested.js"));
    author.write(
        "p/tests/all.YML",
        &format!(
            "\u{feff}{}",
            include_str!("../guests/scripts/tested.yaml").replace('\n', "\r\n")
        ),
    );
    author.write(
        "p/toolbay.toml",
        "allow = ['https://api.example.com']\ntools = ['other']\n[secrets]\ntoken = 'NOT_SET'",
    );
    let output = author.command(&nobody(), "p", &["test"]).output().unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    for line in [
        "degrees: 4 -> 3",
        r#"null -> "sunny""#,
        "it sent a request that is not scripted: GET https://api.example.com/other",
        "it never sent GET https://api.example.com/weather",
        "it succeeded, with true",
        "it has no tool `whether`",
        "a host would refuse its request with egress_denied",
        "5 passed, 7 failed",
    ] {
        assert!(
            printed.contains(line),
            "{line:?} is not in {printed}{}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
    assert_eq!(
        printed.matches("ok    all.YML: passes").count(),
        5,
        "{printed}"
    );
    assert_eq!(output.status.code(), Some(1));
}

#[test]
fn the_typescript_starter_passes_its_tests() {
    let author = Author::new();
    author.run(&nobody(), ".", &["new", "hi"]);
    assert!(
        author
            .run(&nobody(), "hi", &["test"])
            .ends_with("2 passed, 0 failed\n")
    );
    assert!(
        author
            .fail(&nobody(), "hi", &["test", "--only", "no such name"])
            .contains("no test to run")
    );
}

#[test]
fn a_test_that_would_check_less_than_it_seems_to_is_refused() {
    let author = Author::new();
    for (steps, cause) in [
        ("[]", "has no step"),
        ("[{call: a, reslut: 1}]", "`result`"),
        ("[{call: a, fails: null}]", "expected a string"),
        ("[{result: 1}]", "exactly one of"),
        ("[{call: a, state: {}}]", "exactly one of"),
        ("[{lists: [], result: 1}]", "only a `call`"),
        ("[{call: a, result: 1, fails: x}]", "only one of"),
        ("[{wait: soon}]", "wait"),
    ] {
        author.write("p/tests/a.yaml", &format!("- {{name: n, steps: {steps}}}"));
        let refusal = author.fail(&nobody(), "p", &["test"]);
        assert!(
            refusal.contains("a.yaml") && refusal.contains(cause),
            "{refusal}"
        );
    }
}

#[test]
fn the_database_and_the_vault_of_the_environment_are_left_alone() {
    let author = Author::new();
    author.write("p/index.js", include_str!("../guests/scripts/tested.js"));
    author.write(
        "p/tests/all.yml",
        include_str!("../guests/scripts/tested.yaml"),
    );
    let mut command = author.command(&nobody(), "p", &["test"]);
    command.envs([
        ("TOOLBAY_DATABASE_URL", "postgres://u@127.0.0.1:0/d"),
        ("TOOLBAY_VAULT_URL", "http://127.0.0.1:0"),
        ("TOOLBAY_VAULT_TOKEN", "a-token-for-vault"),
    ]);
    let output = command.output().unwrap();
    assert!(
        String::from_utf8_lossy(&output.stdout).contains(" passed, "),
        "{output:?}"
    );
}
