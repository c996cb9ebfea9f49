//! `make bench` and `make soak`: the release binary under load on loopback. `BENCH=a,b` runs some parts.
#![expect(clippy::unwrap_used, reason = "a failure here is a failed benchmark")]

mod catalog;
mod connectors;
mod console;
mod load;
mod npm;
mod peers;
mod plugins;
mod release;
mod rivals;
mod scale;
mod scripts;
mod search;
mod soak;
mod table;
mod tenants;
mod upstream;
mod usage;

fn main() {
    if std::env::args().any(|argument| argument == rivals::BE_AN_ECHO) {
        return rivals::serve_echo();
    }
    // One thread makes the load and plays the upstream, so the host has the rest of the machine.
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap()
        .block_on(run());
}

async fn run() {
    let only = std::env::var("BENCH").unwrap_or_default();
    let named = |name: &str| only.split(',').any(|asked| asked == name);
    let wanted = |name: &str| {
        let is_wanted = only.is_empty() || named(name);
        if is_wanted {
            println!("\n## {name}");
        }
        is_wanted
    };
    if wanted("peers") {
        peers::run().await;
    }
    if wanted("postgres") {
        peers::on_postgres().await;
    }
    if wanted("scale") {
        scale::run().await;
    }
    if wanted("plugins") {
        plugins::run().await;
    }
    if let Some(corpus) = std::env::var_os("CORPUS")
        && !corpus.is_empty()
        && wanted("connectors")
    {
        connectors::run(corpus.as_ref()).await;
    }
    if wanted("npm") {
        npm::run().await;
    }
    if wanted("catalog") {
        catalog::run().await;
    }
    if wanted("scripts") {
        scripts::run().await;
    }
    if wanted("search") {
        search::run().await;
    }
    if wanted("usage") {
        usage::run().await;
    }
    if wanted("console") {
        console::run().await;
    }
    if let Some(baseline) = std::env::var_os("BASELINE").filter(|baseline| !baseline.is_empty()) {
        if wanted("release") {
            release::run(baseline.as_ref()).await;
        }
        if wanted("rates") {
            release::rates::run(baseline.as_ref()).await;
        }
    } else {
        assert!(
            !named("release") && !named("rates"),
            "BASELINE must name another binary"
        );
    }
    if wanted("controls") {
        release::controls::run().await;
    }
    if named("fairness") {
        soak::fairness().await;
    }
    if named("tenants") {
        tenants::run().await;
    }
    if named("largest") {
        tenants::largest::run().await;
    }
    if named("kills") {
        soak::kills().await;
    }
    if named("leaks") {
        soak::leaks().await;
    }
}
