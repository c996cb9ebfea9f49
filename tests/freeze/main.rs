//! `make freeze`: fills each kind of store through a released binary's API, and keeps what it stored.
//! `tests/releases/README.md` describes the result.
#![expect(clippy::unwrap_used, reason = "a failure here is a failed test")]

mod activation;
mod calls;
mod catalog;
mod credentials;
mod installs;
mod keys;
mod payments;
mod state;
mod stores;
mod views;

use std::fs;

use toolbay_harness::release::{Deployment, archive, releases_folder};

#[tokio::test(flavor = "multi_thread")]
async fn freeze_the_release() {
    let name = std::env::var("RELEASE").expect("run `make freeze`, which sets RELEASE");
    let destination = releases_folder().join(name);
    assert!(
        !destination.exists(),
        "{} exists, and a release is frozen only once",
        destination.display()
    );

    // The release's folder appears only when every fixture has been made.
    let staging = archive::scratch_folder();
    stores::freeze_sqlite(staging.path()).await;
    stores::freeze_postgres(staging.path()).await;
    fs::create_dir(&destination).unwrap();
    for entry in fs::read_dir(&staging).unwrap() {
        let entry = entry.unwrap();
        fs::copy(entry.path(), destination.join(entry.file_name())).unwrap();
    }
}

/// Leaves every kind of row in the store.
async fn fill(deployment: &mut Deployment) {
    keys::create(deployment).await;
    catalog::fill(deployment).await;
    installs::create(deployment).await;
    credentials::store(deployment).await;
    activation::activate(deployment).await;
    activation::set_policies(deployment).await;
    state::write(deployment).await;
    payments::make(deployment).await;
    calls::make(deployment).await;
    keys::end_some(deployment).await;
    activation::pin(deployment).await;
}
