//! What the end-to-end tests and the benchmarks share: the real binary, a client for it, mock
//! upstreams on loopback, and test guests.
#![expect(clippy::unwrap_used, reason = "a failure here is a failed test")]

mod api;
mod author;
pub mod authority;
mod binary;
pub mod browser;
mod cache;
pub mod ciphertext;
pub mod clock;
pub mod desk;
pub mod embeddings;
pub mod facilitator;
pub mod gate;
pub mod greedy;
pub mod guests;
mod host;
mod isolated;
pub mod issuer;
pub mod manual;
pub mod mcp;
pub mod member;
pub mod mock;
pub mod npm;
pub mod npm_servers;
pub mod oci;
mod peer;
pub mod postgres;
mod process;
pub mod provider;
pub mod registry;
pub mod release;
pub mod slot;
pub mod story;
pub mod tls;
pub mod upstream;

use std::path::{Path, PathBuf};
use std::time::Duration;

pub use api::{Answer, Api};
pub use author::{Author, fail, succeed};
pub use binary::binary;
pub use cache::{OwnCache, shared_cache};
pub use host::Toolbay;
pub use isolated::Isolated;
pub use peer::{Peer, peer_command};
pub use process::Process;
use serde_json::Value;

/// A path in the checkout.
pub fn project_path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../..")
        .join(relative)
}

/// Cargo's target folder. A test runs from `<target>/<profile>/deps`.
pub fn target_folder() -> PathBuf {
    std::env::current_exe()
        .unwrap()
        .ancestors()
        .nth(3)
        .unwrap()
        .to_owned()
}

/// Waits until `holds` does. The limit is there to end a failed test, and measures nothing.
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let wait = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(25)).await;
        }
    };
    assert!(
        tokio::time::timeout(Duration::from_secs(90), wait)
            .await
            .is_ok(),
        "it never came true that {what}"
    );
}

/// One text member of each object in an array.
pub fn column(rows: &Value, member: &str) -> Vec<String> {
    rows.as_array()
        .unwrap()
        .iter()
        .map(|row| row[member].as_str().unwrap_or_default().to_owned())
        .collect()
}
