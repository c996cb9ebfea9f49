//! Loads that write to the disk.

use std::time::Instant;

use serde_json::json;
use toolbay_harness::Api;
use toolbay_harness::greedy::{self, call_body};

use super::{LOAD_FOR, Stage, call_status, flood, tally};

pub async fn add_plugin(admin: &Api) {
    admin
        .build_and_activate(greedy::PLUGIN, json!({ "name": "g" }))
        .await;
}

pub async fn logging(stage: Stage) -> String {
    let admin = stage.org(add_plugin).await;
    let got = flood(16, async |_| {
        call_status(&admin, call_body("g_chatter", "{}")).await
    })
    .await;
    let dropped = stage.operator.metric("guest_log_lines_dropped_total").await;
    assert!(dropped > 0 || stage.is_crowded);
    format!("{got}; {dropped} lines dropped")
}

pub async fn refusals(stage: Stage) -> String {
    let admin = stage.org(async |_| {}).await;
    let got = flood(64, async |_| {
        call_status(&admin, call_body("none", "{}")).await
    })
    .await;
    let records = admin.records().await;
    let records = records.as_array().unwrap();
    let counted: u64 = records
        .iter()
        .map(|record| record["count"].as_u64().unwrap_or(1))
        .sum();
    assert!(
        got == format!("{counted} × 404") || stage.is_crowded,
        "{got}, and {counted} were counted"
    );
    format!("{got}, in {} records", records.len())
}

/// Five installs, each of which could keep 60 MB.
pub async fn filling_state(stage: Stage) -> String {
    let add = async |admin: &Api| {
        for number in 0..5 {
            admin
                .build_and_activate(greedy::PLUGIN, json!({ "name": format!("g{number}") }))
                .await;
        }
    };
    let admin = stage.org(add).await;
    let fill = async |number: usize| {
        let mut last = serde_json::Value::Null;
        for batch in 0..10 {
            let arguments = json!({ "prefix": format!("{batch}-"), "count": 100 });
            last = admin
                .call(&format!("g{number}_fill"), arguments)
                .await
                .json();
        }
        last["result"]["cause"].as_str().map(str::to_owned)
    };
    let causes = futures_util::future::join_all((0..5).map(fill)).await;
    let cause = causes.into_iter().flatten().next().unwrap_or_default();
    assert!(
        cause.contains("`stateBytes`") || stage.is_crowded,
        "{cause}"
    );
    let deleted = admin.delete("installs/plugin/g0").await.status;
    assert!(deleted == 204 || stage.is_crowded);
    format!("a refusal that names `stateBytes`; a delete then got {deleted}")
}

pub async fn build_plugin(admin: &Api, number: usize) -> u16 {
    let source = format!(
        r#"import {{ definePlugin }} from "toolbay";
        export default definePlugin({{ tools: {{ run: {{ description: "Gives a number", run: () => {number} }} }} }});"#
    );
    admin
        .post(
            "plugins/build",
            json!({ "name": format!("n{number}"), "source": source }),
        )
        .await
        .status
}

pub async fn churning_plugins(stage: Stage) -> String {
    let admin = stage.org(async |_| {}).await;
    let until = Instant::now() + LOAD_FOR;
    let mut statuses = Vec::new();
    while Instant::now() < until {
        statuses.push(build_plugin(&admin, statuses.len()).await);
        admin
            .delete(&format!("plugins/authored/n{}", statuses.len() - 1))
            .await;
    }
    tally(statuses)
}
