use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde::Deserialize;
use serde_json::{Value, json};
use toolbay_harness::registry::{OFFICIAL, PAGE, Registry};

use crate::entries;

#[derive(Debug, PartialEq, Deserialize)]
struct Counts {
    added: usize,
    updated: usize,
    skipped: usize,
    total: usize,
}
fn is_latest(row: &Value) -> bool {
    row["_meta"][OFFICIAL]["isLatest"] == true
}

#[tokio::test]
async fn syncs_of_a_real_registry_converge_on_its_latest_rows() {
    for path in entries("registry") {
        let dump: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        let rows = dump["servers"].as_array().unwrap();
        let latest_in = |rows: &[Value]| rows.iter().filter(|row| is_latest(row)).count();
        let registry = Registry::start(rows.clone());
        let host = registry.host();
        let sync = async || {
            let report = host.post("catalog/sync", json!({})).await.expect(200);
            serde_json::from_value::<Counts>(report).unwrap()
        };

        registry.intercept(|number| (number == 5).then(|| StatusCode::NOT_FOUND.into_response()));
        host.post("catalog/sync", json!({}))
            .await
            .refused(502, "registry_failed");
        let kept = latest_in(&rows[..5 * PAGE]);
        let all = latest_in(rows);
        assert_eq!(host.get("catalog").await.expect(200)["total"], kept);
        registry.intercept(|_| None);
        assert_eq!(
            sync().await,
            Counts {
                added: all - kept,
                updated: 0,
                skipped: 0,
                total: all
            }
        );
        assert_eq!(
            sync().await,
            Counts {
                added: 0,
                updated: 0,
                skipped: 0,
                total: all
            }
        );

        let path_of = |row: &Value| {
            format!(
                "catalog/{}",
                row["server"]["name"].as_str().unwrap().replace('/', "_")
            )
        };
        for row in rows.iter().filter(|row| is_latest(row)) {
            let listing = host.get(&path_of(row)).await.expect(200);
            for member in ["name", "version", "description"] {
                assert_eq!(listing[member], row["server"][member]);
            }
            for member in ["packages", "remotes"] {
                let count = |of: &Value| of[member].as_array().map_or(0, Vec::len);
                assert_eq!(count(&listing), count(&row["server"]), "{row}");
            }
        }

        let last = rows.iter().rposition(is_latest).unwrap();
        host.patch(&path_of(&rows[last]), json!({ "featured": true }))
            .await
            .expect(200);
        registry.edit(|rows| rows[last]["server"]["description"] = "Edited".into());
        assert_eq!(
            sync().await,
            Counts {
                added: 0,
                updated: 1,
                skipped: 0,
                total: all
            }
        );
        assert_eq!(
            host.get("catalog?limit=1").await.expect(200)["catalog"][0]["description"],
            "Edited"
        );
        println!(
            "{} rows, {all} listings, {} official",
            rows.len(),
            host.get("catalog?official=1").await.expect(200)["total"]
        );
    }
}
