//! A data folder or a backup that is incomplete, mixed or in use is refused by the name of the file.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;
use tempfile::TempDir;
use toolbay_harness::{Toolbay, binary, succeed};

const STORES: [&str; 3] = ["tools-registry.db", "tools-catalog.db", "tools-ledger.db"];
const ON_SQLITE: [(&str, &str); 1] = [("DATABASE_URL", "")];

/// It has one record of a call.
async fn used_host() -> Toolbay {
    let host = Toolbay::start_with(&ON_SQLITE);
    host.call("nothing", json!({})).await.expect(404);
    host
}

async fn count_records(host: &Toolbay) -> usize {
    host.records().await.as_array().unwrap().len()
}

fn copy_of(folder: &Path) -> TempDir {
    let copy = TempDir::new().unwrap();
    for entry in fs::read_dir(folder).unwrap() {
        let entry = entry.unwrap();
        fs::copy(entry.path(), copy.path().join(entry.file_name())).unwrap();
    }
    copy
}

/// Replaces a store's file and its log with those in `from`.
fn replace_store(store: &str, from: &Path, folder: &Path) {
    for ending in ["", "-wal", "-shm"] {
        let name = format!("{store}{ending}");
        drop(fs::remove_file(folder.join(&name)));
        if from.join(&name).exists() {
            fs::copy(from.join(&name), folder.join(&name)).unwrap();
        }
    }
}

/// Folders whose stores are missing, empty and no databases.
fn ruined_folders() -> [TempDir; 3] {
    [
        None,
        Some(""),
        Some("This is not a database, although it has the name of one."),
    ]
    .map(|content| {
        let folder = TempDir::new().unwrap();
        if let Some(content) = content {
            for store in STORES {
                fs::write(folder.path().join(store), content).unwrap();
            }
        }
        folder
    })
}

#[track_caller]
fn assert_names_alone(refusal: &str, store: &str) {
    let last_line = refusal.trim().lines().last().unwrap();
    let named: Vec<_> = STORES
        .into_iter()
        .filter(|name| last_line.contains(name))
        .collect();
    assert_eq!(named, [store], "{last_line}");
}

fn refusal_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(!output.status.success(), "{command:?}");
    String::from_utf8(output.stderr).unwrap()
}

fn back_up(host: &Toolbay, name: &str) -> PathBuf {
    let backup = host.data_folder().with_file_name(name);
    succeed(host.command("backup").arg(&backup));
    backup
}

fn restore(backup: &Path, data: &Path) -> Command {
    let mut command = Command::new(binary());
    command.arg("restore").arg(backup).arg("--data").arg(data);
    command
}

#[tokio::test]
async fn a_store_that_is_ruined_or_of_an_earlier_start_stops_the_start_and_a_backup() {
    let mut host = used_host().await;
    let data = host.data_folder();
    host.kill();
    let earlier = copy_of(&data);
    host.restart().unwrap();
    host.call("nothing", json!({})).await.expect(404);
    host.kill();
    let right = copy_of(&data);

    for wrong in ruined_folders().iter().chain([&earlier]) {
        for store in STORES {
            replace_store(store, wrong.path(), &data);
            assert_names_alone(&host.restart().unwrap_err(), store);
            let backup = data.with_file_name("backup");
            assert_names_alone(&refusal_of(host.command("backup").arg(&backup)), store);
            assert!(!backup.exists());
            replace_store(store, right.path(), &data);
        }
    }

    host.restart().unwrap();
    assert_eq!(count_records(&host).await, 2);
}

#[tokio::test]
async fn a_store_that_is_ruined_or_of_another_backup_stops_a_restore() {
    let host = used_host().await;
    let other = back_up(&host, "other");
    let right = back_up(&host, "right");
    let data = TempDir::new().unwrap();
    let ruined = ruined_folders();

    for wrong in ruined.iter().map(TempDir::path).chain([other.as_path()]) {
        for store in STORES {
            let backup = copy_of(&right);
            replace_store(store, wrong, backup.path());
            assert_names_alone(&refusal_of(&mut restore(backup.path(), data.path())), store);
            assert_eq!(fs::read_dir(&data).unwrap().count(), 0);
        }
    }
}

#[tokio::test]
async fn an_operator_can_go_on_without_a_lost_store() {
    let mut host = used_host().await;
    host.activate(&["kept"]).await;
    host.kill();
    replace_store("tools-ledger.db", Path::new("absent"), &host.data_folder());

    for accepts in ["true", "false"] {
        host.set("ACCEPT_MISMATCHED_STORES", accepts);
        host.restart().unwrap();
    }

    assert_eq!(
        host.get("activation").await.expect(200)["enabled"],
        json!(["kept"])
    );
    assert_eq!(count_records(&host).await, 0);
}

#[tokio::test]
async fn the_logs_of_lost_stores_stop_a_start_or_a_restore() {
    let mut host = used_host().await;
    let backup = back_up(&host, "backup");
    host.kill();
    for store in STORES {
        fs::remove_file(host.data_folder().join(store)).unwrap();
    }
    assert!(
        host.refusal_of_a_second_host()
            .contains("is missing or empty")
    );
    let refusal = refusal_of(&mut restore(&backup, &host.data_folder()));
    assert!(refusal.contains(".db-wal"), "{refusal}");
}

#[tokio::test]
async fn a_folder_that_is_being_served_is_neither_copied_nor_served_again() {
    let host = used_host().await;
    fs::remove_file(host.data_folder().join("lock")).unwrap();
    let target = TempDir::new().unwrap();

    let copy_refusal = refusal_of(&mut restore(&host.data_folder(), target.path()));

    for refusal in [copy_refusal, host.refusal_of_a_second_host()] {
        assert!(refusal.contains("another toolbay is using"), "{refusal}");
    }
}

#[tokio::test]
async fn a_start_without_the_master_key_makes_no_new_one() {
    let mut host = Toolbay::start();
    let file = host.data_folder().join("master.key");
    let key = fs::read_to_string(&file).unwrap();
    fs::remove_file(&file).unwrap();

    assert!(
        host.restart()
            .unwrap_err()
            .contains("master.key is missing")
    );
    assert!(!file.exists());

    host.set("PREVIOUS_MASTER_KEY", &key);
    host.restart().unwrap();
    assert_ne!(fs::read_to_string(&file).unwrap(), key);
}

#[tokio::test]
async fn a_restore_after_a_rotation_names_the_key_that_it_needs() {
    let mut host = used_host().await;
    let backup = back_up(&host, "backup");
    let file = host.data_folder().join("master.key");
    let old_key = fs::read_to_string(&file).unwrap();
    fs::remove_file(&file).unwrap();
    host.set("PREVIOUS_MASTER_KEY", &old_key);
    host.restart().unwrap();
    let data = TempDir::new().unwrap();
    fs::copy(&file, data.path().join("master.key")).unwrap();

    let refusal = refusal_of(&mut restore(&backup, data.path()));
    assert!(refusal.contains("TOOLBAY_PREVIOUS_MASTER_KEY"), "{refusal}");
    assert_eq!(fs::read_dir(&data).unwrap().count(), 1);

    let new_key = fs::read_to_string(&file).unwrap();
    let both = [
        ("MASTER_KEY", new_key.as_str()),
        ("PREVIOUS_MASTER_KEY", &old_key),
    ];
    assert_eq!(
        count_records(&Toolbay::restored_from(&backup, &both)).await,
        1
    );
}

#[tokio::test]
async fn only_their_owner_reads_the_stores_in_a_folder_that_anybody_can_enter() {
    let open_to_all = |data: &Path| {
        fs::create_dir(data).unwrap();
        fs::set_permissions(data, Permissions::from_mode(0o755)).unwrap();
    };
    let mut host = Toolbay::start_prepared(open_to_all, &ON_SQLITE);
    let data = host.data_folder();
    let files = || {
        STORES
            .iter()
            .flat_map(|store| [data.join(store), data.join(format!("{store}-wal"))])
    };
    let assert_private = || {
        for file in files() {
            assert_eq!(
                file.metadata().unwrap().permissions().mode() & 0o777,
                0o600,
                "{file:?}"
            );
        }
    };
    assert_private();

    for file in files() {
        fs::set_permissions(file, Permissions::from_mode(0o644)).unwrap();
    }
    host.restart().unwrap();
    assert_private();
}

#[tokio::test]
async fn a_store_that_has_lost_its_log_after_a_crash_stops_the_start() {
    let mut host = used_host().await;
    host.key_for("default", "member").await;
    host.kill();
    for store in ["tools-registry.db", "tools-ledger.db"] {
        let log = host.data_folder().join(format!("{store}-wal"));
        let whole = fs::read(&log).unwrap();
        fs::write(&log, "").unwrap();
        assert_names_alone(&host.restart().unwrap_err(), store);
        drop(fs::remove_file(&log));
        assert!(
            host.restart()
                .unwrap_err()
                .contains(&format!("{store}-wal"))
        );
        fs::write(&log, whole).unwrap();
    }
    host.restart().unwrap();
    assert_eq!(count_records(&host).await, 1);
}

#[tokio::test]
async fn the_stores_alone_are_whole_only_after_a_clean_stop() {
    let mut host = used_host().await;
    let remove = |host: &Toolbay, endings: &[&str]| {
        for ending in endings {
            drop(fs::remove_file(
                host.data_folder().join(format!("tools-ledger.db{ending}")),
            ));
        }
    };
    host.send_sigterm();
    host.exit_status().await;
    remove(&host, &["-wal", "-shm", "-count"]);
    host.restart().unwrap();
    assert_eq!(count_records(&host).await, 1);

    host.kill();
    remove(&host, &["-wal", "-shm", "-count"]);
    assert_names_alone(&host.restart().unwrap_err(), "tools-ledger.db");
}

#[tokio::test]
async fn a_folder_that_has_lost_every_store_is_not_taken_for_a_new_one() {
    let mut host = used_host().await;
    host.send_sigterm();
    host.exit_status().await;
    for store in STORES {
        fs::remove_file(host.data_folder().join(store)).unwrap();
    }
    assert!(host.restart().unwrap_err().contains("is missing or empty"));
}
