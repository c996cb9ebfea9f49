//! `make bench`: the release binary under load on loopback. `BENCH=name` runs one part.
#![expect(clippy::unwrap_used, reason = "a failure here is a failed benchmark")]

mod catalog;
mod connectors;
mod forwarding;
mod load;
mod plugins;
mod search;
mod table;
mod usage;

/// One thread makes the load and plays the upstream, so the host has the rest of the machine.
#[tokio::main(flavor = "current_thread")]
async fn main() {
    let only = std::env::var("BENCH").unwrap_or_default();
    let wanted = |name: &str| (only.is_empty() || only == name).then(|| println!("\n## {name}")).is_some();
    if wanted("forwarding") {
        forwarding::run().await;
    }
    if wanted("plugins") {
        plugins::run().await;
    }
    if let Some(corpus) = std::env::var_os("CORPUS").filter(|corpus| !corpus.is_empty() && wanted("connectors")) {
        connectors::run(corpus.as_ref()).await;
    }
    if wanted("catalog") {
        catalog::run().await;
    }
    if wanted("usage") {
        usage::run().await;
    }
    if wanted("search") {
        search::run().await;
    }
}
