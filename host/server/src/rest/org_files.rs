//! An org as one file.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::State;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use toolbay_door::extract::{Auth, Conditional, Flag, Query, Unread, parse_json, read_org_file};
use toolbay_door::reply::{Json, Reply};
use toolbay_limits::{keep, off_thread};
use toolbay_model::org_file::{OrgFile, Plan};
use toolbay_model::text::without_bom;
use toolbay_model::{Admin, Code, Limits, json};
use toolbay_policy::{Applied, ApplyOptions, OrgFiles};

use super::installs::powers_of;

/// Its two parts are parsed apart, as an error inside a flattened struct loses its path.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "it only describes the body")]
pub struct ApplyRequest {
    #[schemars(flatten)]
    file: OrgFile,
    #[schemars(flatten)]
    options: Options<bool>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Options<T: Default> {
    /// Also delete what the file's sections leave out.
    prune: T,
    /// Run every check, and change nothing.
    dry_run: T,
}

pub async fn export(
    State(files): State<Arc<OrgFiles>>,
    Auth(admin): Auth<Admin>,
) -> Reply<Json<OrgFile>> {
    Ok(Json::of(&files.export(&admin).await?))
}

pub async fn apply(
    State(files): State<Arc<OrgFiles>>,
    State(limits): State<Arc<Limits>>,
    Conditional(admin): Conditional,
    Query(in_query): Query<Options<Flag>>,
    body: Unread<ApplyRequest>,
) -> Reply<Json<Plan>> {
    let bytes = read_org_file(body.request.into_body(), &limits).await?;
    // Its configs are parsed. The text itself is counted already.
    keep(json::parsed_bytes(&bytes) - bytes.len()).await?;
    let file = body.fields.parse(&bytes, &limits)?;
    let body_text = bytes.clone();
    let repeated = off_thread(move || {
        json::canonical(without_bom(&String::from_utf8_lossy(&body_text))).map(drop)
    })
    .await?;
    repeated
        .map_err(|repeated| Code::InvalidRequest.because(format!("in the body, {repeated}")))?;
    let in_body: Options<bool> = parse_json(&bytes, &limits)?;
    let options = ApplyOptions {
        prune: in_body.prune || in_query.prune.0,
        dry_run: in_body.dry_run || in_query.dry_run.0,
    };
    let applied = files.apply(&admin, file, options).await?;
    let details = audit_details(&applied, options);
    Ok(Json::of(&applied.plan)
        .tagged(applied.plan.tag())
        .audit_resource(admin.org())
        .audit_details(details))
}

/// An install's differences can quote its config and its code, so its powers stand in their place.
fn audit_details(applied: &Applied, options: ApplyOptions) -> Value {
    if options.dry_run {
        return json!({ "dryRun": true });
    }
    let mut changes = BTreeMap::new();
    for change in &applied.plan.changes {
        let powers = applied.versions.iter().find_map(|(install, secret_names)| {
            let key = format!(" install {}/{}", install.source.name, install.name);
            change
                .summary
                .ends_with(&key)
                .then(|| powers_of(install, secret_names))
        });
        changes.insert(
            &change.summary,
            powers.unwrap_or_else(|| json!(change.details)),
        );
    }
    json!({ "prune": options.prune, "changes": changes })
}
