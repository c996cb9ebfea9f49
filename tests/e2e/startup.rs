//! Settings, and the starts that must fail.

use std::fs;
use std::process::Command;

use serde_json::json;
use toolbay_harness::{Toolbay, binary, succeed};

fn refusal_to_start(settings_file: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("toolbay.toml"), settings_file).unwrap();
    let arguments = [
        "serve",
        "--listen",
        "127.0.0.1:0",
        "--config",
        "toolbay.toml",
    ];
    let output = Command::new(binary())
        .args(arguments)
        .current_dir(&folder)
        .output()
        .unwrap();
    assert!(!output.status.success());
    String::from_utf8(output.stderr).unwrap()
}

#[tokio::test]
async fn a_variable_beats_the_settings_file_however_that_was_saved() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(
        &file,
        "\u{feff}MAX_JSON_DEPTH = 3\r\nmax-body-mb = 9\r\negress_allow = [\"127.0.0.1\"]\r\n",
    )
    .unwrap();
    let host = Toolbay::start_with(&[
        ("CONFIG", file.path().to_str().unwrap()),
        ("MAX_BODY_MB", "1"),
        ("ADMIN_KEY", "given"),
    ]);
    host.put("activation", json!({ "a": [[[]]] }))
        .await
        .refused_with(413, "too_large", "3 levels");
    host.send("PUT", "activation", " ".repeat(2 << 20))
        .await
        .refused_with(413, "too_large", "1 MiB");
    assert!(!host.data_folder().join("admin.key").exists());
}

#[test]
fn a_bad_setting_stops_the_start_with_its_name() {
    let cases = [
        ("lissten = 1", "unknown setting \"lissten\""),
        ("\nadmin-key = tb_unquoted", "line 2"),
        ("max-calls = 0", "--max-calls"),
        ("fee-cents = \"0.5\"", "whole number of cents"),
        (
            "x402-facilitator = \"http://127.0.0.1:0\"",
            "TOOLBAY_X402_NETWORK",
        ),
        ("x402-key = \"tb_unquoted\"", "TOOLBAY_X402_FACILITATOR"),
        ("model-key = \"tb_unquoted\"", "TOOLBAY_MODEL_URL"),
        ("log = \"inof\"", "none of the levels"),
        ("max-calls = 100", "--max-calls-per-org"),
        ("egress-allow = \"10.0.0.0/33\"", "10.0.0.0/33"),
        ("master-key = \"c2hvcnQ=\"", "32 bytes"),
    ];
    for (file, words) in cases {
        let message = refusal_to_start(file);
        assert!(message.contains(words), "{message}");
        assert!(!message.contains("tb_unquoted"), "{message}");
    }
}

#[tokio::test]
async fn a_second_host_on_one_folder_is_refused() {
    let host = Toolbay::start_with(&[("DATABASE_URL", "")]);
    assert!(
        host.refusal_of_a_second_host()
            .contains("another toolbay is using")
    );
}

#[tokio::test]
async fn a_store_from_a_newer_version_is_refused_untouched() {
    let mut host = Toolbay::start();
    host.run_sql(
        "ledger",
        "UPDATE formats SET version = 999 WHERE store = 'ledger'",
    );
    assert!(host.restart().unwrap_err().contains("format 999"));
    assert_eq!(
        host.run_sql(
            "ledger",
            "SELECT CAST(version AS TEXT) FROM formats WHERE store = 'ledger'"
        ),
        "999"
    );
}

#[tokio::test]
async fn a_fraction_and_a_home_folder_in_the_settings_file_are_read_as_meant() {
    let home = tempfile::tempdir().unwrap();
    let file = home.path().join("toolbay.toml");
    fs::write(&file, "trace-ratio = 0.1\ndata = \"~/tb\"").unwrap();
    let host = Toolbay::start_with(&[("CONFIG", file.to_str().unwrap())]);
    let backup = home.path().join("backup");
    succeed(host.command("backup").arg(&backup));

    let mut restore = Command::new(binary());
    restore.args(["restore", "backup", "--config", "toolbay.toml"]);
    succeed(restore.current_dir(&home).env("HOME", home.path()));

    assert!(home.path().join("tb/tools-ledger.db").exists());
}

#[tokio::test]
async fn the_log_level_warning_logs_warnings() {
    let host = Toolbay::start_with(&[("LOG", "Warning"), ("DISCARD_UNREADABLE_SECRETS", "true")]);
    let log = host.log();
    assert!(log.contains("WARN") && !log.contains("INFO"), "{log}");
}

#[test]
fn a_vault_token_without_its_url_stops_the_start() {
    let refusal = refusal_to_start("vault-token = 'a-token-for-vault'");
    assert!(refusal.contains("without TOOLBAY_VAULT_URL"), "{refusal}");
}
