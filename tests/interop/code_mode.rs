//! A script joins a connector's pages with an MCP server's rows, through the official client.

use serde_json::{Value, json};
use toolbay_harness::mock::{Mock, Seen};
use toolbay_harness::upstream::{Era, Upstream};
use toolbay_harness::{Toolbay, peer_command, succeed};

const PAGES: usize = 20;
const INVOICES_A_PAGE: usize = 50;
const CUSTOMERS: usize = 120;
const REGIONS: [&str; 3] = ["north", "south", "west"];

fn invoice(number: usize) -> Value {
    json!({ "id": number, "customer": number * 7 % CUSTOMERS, "cents": 100 + number * 13, "state": if number.is_multiple_of(4) { "paid" } else { "open" } })
}

fn object(types: &[(&str, Value)]) -> Value {
    json!({ "type": "object", "properties": types.iter().cloned().collect::<Value>() })
}

fn of_type(name: &str) -> Value {
    json!({ "type": name })
}

fn description_of_invoices() -> Value {
    let row = object(&[
        ("id", of_type("integer")),
        ("customer", of_type("integer")),
        ("cents", of_type("integer")),
        ("state", of_type("string")),
    ]);
    let page = object(&[
        ("invoices", json!({ "type": "array", "items": row })),
        ("next", json!({ "type": ["integer", "null"] })),
    ]);
    let operation = json!({
        "operationId": "listInvoices",
        "summary": "Lists invoices, a page at a time",
        "parameters": [{ "name": "page", "in": "query", "schema": of_type("integer") }],
        "responses": { "200": { "description": "A page", "content": { "application/json": { "schema": page } } } },
    });
    json!({ "openapi": "3.1.0", "paths": { "/invoices": { "get": operation } } })
}

fn server_of_customers() -> Upstream {
    let row = object(&[("id", of_type("integer")), ("region", of_type("string"))]);
    let tool = json!({
        "name": "customers",
        "description": "Gives every customer",
        "inputSchema": object(&[]),
        "outputSchema": object(&[("customers", json!({ "type": "array", "items": row }))]),
    });
    let server = Upstream::start(Era::Legacy, &[tool]);
    let rows = json!({ "customers": (0..CUSTOMERS).map(|id| json!({ "id": id, "region": REGIONS[id % 3] })).collect::<Value>() });
    server.always_answer(&json!({ "content": [{ "type": "text", "text": rows.to_string() }], "structuredContent": rows }).to_string());
    server
}

#[tokio::test(flavor = "multi_thread")]
async fn a_script_gives_the_total_that_plain_calls_do() {
    let erp = Mock::start(async |request: Seen| {
        let page: usize = request.parameter("page").parse().unwrap();
        let invoices: Value = ((page - 1) * INVOICES_A_PAGE..page * INVOICES_A_PAGE)
            .map(invoice)
            .collect();
        axum::Json(json!({ "invoices": invoices, "next": (page < PAGES).then_some(page + 1) }))
    });
    let crm = server_of_customers();
    let host = Toolbay::start();
    host.put(
        "installs/connector/erp",
        json!({ "config": { "document": description_of_invoices(), "baseUrl": erp.url } }),
    )
    .await
    .expect(201);
    host.add_server("crm", &crm.url).await;
    host.activate_all().await;
    let counts = |invoice: &Value| {
        invoice["state"] == "open" && invoice["customer"].as_u64().unwrap().is_multiple_of(3)
    };
    let total: u64 = (0..PAGES * INVOICES_A_PAGE)
        .map(invoice)
        .filter(counts)
        .map(|invoice| invoice["cents"].as_u64().unwrap())
        .sum();

    for negotiation in ["auto", "legacy"] {
        let printed =
            succeed(peer_command("node", Some(&host)).args(["code-mode.js", negotiation]));
        println!("{printed}");
        let Value::Object(ways) = serde_json::from_str(&printed).unwrap() else {
            panic!("{printed}")
        };
        assert_eq!(ways["script"]["total"], total);
        assert_eq!(ways["plain"]["total"], total);
        let signatures = ways["script"]["signatures"].as_str().unwrap();
        assert!(
            signatures.contains("cents?: number") && signatures.contains("region?: string"),
            "{signatures}"
        );
    }
}
