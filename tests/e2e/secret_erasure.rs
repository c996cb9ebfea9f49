//! A secret that is deleted or replaced leaves no ciphertext in the store.

use std::time::Duration;

use rusqlite::{Connection, OpenFlags};
use serde_json::{Value, json};
use toolbay_harness::ciphertext::Ciphertext;
use toolbay_harness::member::Member;
use toolbay_harness::{Toolbay, eventually};

const INSTALL: &str = "installs/skill/style";
const CREDENTIAL: &str = "installs/skill/style/credential";
const NOWHERE: [&str; 0] = [];
/// Under the 5 s for which SQLite would wait for a reader, and far over what a write needs.
const WRITE_LIMIT: Duration = Duration::from_secs(4);

async fn put_secrets(host: &Toolbay, secrets: Value) {
    let install = json!({ "config": { "content": "Be brief" }, "secrets": secrets });
    let answer = host.put(INSTALL, install).await;
    assert!(matches!(answer.status, 200 | 201), "{}", answer.text);
}

async fn store_org_secret(host: &Toolbay) -> Ciphertext {
    put_secrets(host, json!({ "token": "secret-to-be-erased" })).await;
    Ciphertext::stored_by(host)
}

async fn store_credential(host: &Toolbay, member: &Member) -> Ciphertext {
    put_secrets(host, json!({})).await;
    member
        .put(CREDENTIAL, json!({ "secret": "secret-to-be-erased" }))
        .await
        .expect(200);
    Ciphertext::stored_by(host)
}

#[tokio::test]
async fn deleting_an_install_destroys_its_secret() {
    let host = Toolbay::start();
    let ciphertext = store_org_secret(&host).await;
    host.delete(INSTALL).await.expect(204);
    assert_eq!(ciphertext.places(&host), NOWHERE);
}

#[tokio::test]
async fn deleting_a_secret_destroys_it() {
    let host = Toolbay::start();
    let ciphertext = store_org_secret(&host).await;
    put_secrets(&host, json!({ "token": null })).await;
    assert_eq!(ciphertext.places(&host), NOWHERE);
}

#[tokio::test]
async fn replacing_a_secret_destroys_the_old_one() {
    let host = Toolbay::start();
    let ciphertext = store_org_secret(&host).await;
    put_secrets(&host, json!({ "token": "another-secret" })).await;
    assert_eq!(ciphertext.places(&host), NOWHERE);
}

#[tokio::test]
async fn deleting_a_credential_destroys_it() {
    let host = Toolbay::start();
    let member = Member::of(&host).await;
    let ciphertext = store_credential(&host, &member).await;
    member.delete(CREDENTIAL).await.expect(204);
    assert_eq!(ciphertext.places(&host), NOWHERE);
}

#[tokio::test]
async fn revoking_a_key_destroys_its_credential() {
    let host = Toolbay::start();
    let member = Member::of(&host).await;
    let ciphertext = store_credential(&host, &member).await;
    member.revoke().await;
    assert_eq!(ciphertext.places(&host), NOWHERE);
}

fn host_on_sqlite() -> Toolbay {
    Toolbay::start_with(&[("DATABASE_URL", "")])
}

/// Holds a snapshot of the registry until it is dropped, as a backup does. It is read-only, so that
/// closing it cannot do the host's erasing.
fn start_reading(host: &Toolbay) -> Connection {
    let path = host.data_folder().join("tools-registry.db");
    let reader = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY).unwrap();
    reader.execute_batch("BEGIN").unwrap();
    let secrets: i64 = reader
        .query_row("SELECT COUNT(*) FROM sealed", [], |row| row.get(0))
        .unwrap();
    assert_eq!(secrets, 1);
    reader
}

async fn until_erased(host: &Toolbay, ciphertext: &Ciphertext) {
    eventually("the ciphertext is in no file", async || {
        ciphertext.places(host).is_empty()
    })
    .await;
}

#[tokio::test]
async fn deleting_a_secret_during_a_backup_holds_up_no_write() {
    let host = host_on_sqlite();
    store_org_secret(&host).await;
    let _reader = start_reading(&host);

    let writes = async {
        eventually("the secret's row is deleted", async || {
            host.run_sql("registry", "SELECT reference FROM sealed")
                .is_empty()
        })
        .await;
        for name in ["first", "second", "third"] {
            let names = [name];
            let write = tokio::time::timeout(WRITE_LIMIT, host.activate(&names)).await;
            assert!(write.is_ok(), "a write waited for the reader");
        }
    };
    let (deletion, ()) = tokio::join!(host.delete(INSTALL), writes);

    deletion.expect(204);
}

#[tokio::test]
async fn a_secret_deleted_during_a_backup_is_erased_once_the_backup_ends() {
    let host = host_on_sqlite();
    let ciphertext = store_org_secret(&host).await;
    let reader = start_reading(&host);
    host.delete(INSTALL).await.expect(204);

    drop(reader);

    until_erased(&host, &ciphertext).await;
}

#[tokio::test]
async fn an_erasure_that_a_backup_put_off_outlasts_a_crash() {
    let mut host = host_on_sqlite();
    let ciphertext = store_org_secret(&host).await;
    let reader = start_reading(&host);
    host.delete(INSTALL).await.expect(204);

    host.kill();
    drop(reader);
    host.restart().unwrap();

    until_erased(&host, &ciphertext).await;
}
