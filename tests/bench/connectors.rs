//! Installing real API descriptions, and calling a large one beside a small one. Needs `CORPUS`.

use std::path::Path;

use std::time::Instant;

use axum::Router;
use serde_json::json;
use toolbay_harness::Toolbay;
use toolbay_harness::mock::Port;

use crate::load::Work;
use crate::table;

pub async fn run(corpus: &Path) {
    let host = Toolbay::start();
    let port = Port::reserve();
    let api = port.url();
    port.serve(Router::new().fallback(async || axum::Json(json!({ "found": true }))));
    let mut rows = Vec::new();
    println!("\n| Document | MB | tools | install, s |\n|---|--:|--:|--:|");
    let documents = [
        ("petstore", "petstore.yaml", "getUserByName", "username"),
        (
            "stripe",
            "stripe-2023.yaml",
            "GetCustomersCustomer",
            "customer",
        ),
    ];
    for (name, file, operation, parameter) in documents {
        let text = std::fs::read_to_string(corpus.join("openapi").join(file)).unwrap();
        let started = Instant::now();
        let answer = host
            .put(
                &format!("installs/connector/{name}"),
                json!({ "config": { "document": text, "baseUrl": api } }),
            )
            .await;
        let seconds = started.elapsed().as_secs_f64();
        println!(
            "| {name} | {:.2} | {} | {seconds:.2} |",
            text.len() as f64 / 1e6,
            answer.expect(201)["toolCount"]
        );
        let tool = format!("{name}_{operation}");
        let arguments = json!({ parameter: "a" }).to_string();
        rows.push(table::row(
            name,
            host.process(),
            Work::over_rest(
                &host.key_for("default", "member").await,
                &tool,
                &arguments,
                "found",
            ),
        ));
    }
    host.activate_all().await;
    table::compare("A connector", 64, &rows).await;
}
