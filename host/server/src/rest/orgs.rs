//! Every org, for the operator.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolbay_door::extract::{Auth, Query};
use toolbay_door::reply::{Json, Reply};
use toolbay_ledger::Records;
use toolbay_model::{OrgId, SuperAdmin};
use toolbay_policy::OrgQuotas;
use toolbay_store::{Holdings, Tally};

use super::csv;
use super::usage::{Format, Options};

#[derive(Deserialize, JsonSchema)]
pub struct Days {
    /// Unix seconds. The UTC days that hold them are included whole.
    since: Option<i64>,
    until: Option<i64>,
}

/// Its calls, cents and tokens are of the days that were asked for. The rest is as it is now.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Org {
    org: OrgId,
    calls: i64,
    cents: i64,
    tokens: i64,
    installs: i64,
    /// Those whose status is not `ok`.
    unhealthy_installs: i64,
    tools: i64,
    keys: i64,
    /// Of its code, its configs and its tools' definitions.
    stored_bytes: i64,
}

#[derive(Serialize, JsonSchema)]
#[schemars(extend("x-or-media-type" = "text/csv"))]
pub struct Orgs {
    orgs: Vec<Org>,
}

pub async fn list(
    State(quotas): State<Arc<OrgQuotas>>,
    State(records): State<Arc<Records>>,
    Auth(operator): Auth<SuperAdmin>,
    Query(days): Query<Days>,
    Query(options): Query<Options>,
) -> Reply<Json<Orgs>> {
    operator.check_is_bound_to_no_project()?;
    let mut found = BTreeMap::<OrgId, (Holdings, Tally)>::new();
    found.insert(operator.org().clone(), Default::default());
    for (org, holdings) in quotas.holdings_of_orgs(&operator).await? {
        found.entry(org).or_default().0 = holdings;
    }
    for (org, used) in records
        .usage_of_orgs(&operator, days.since, days.until)
        .await?
    {
        found.entry(org).or_default().1 = used;
    }
    let orgs = found.into_iter().map(|(org, (holdings, used))| Org {
        org,
        calls: used.calls,
        cents: used.cents,
        tokens: used.tokens,
        installs: holdings.installs,
        unhealthy_installs: holdings.unhealthy_installs,
        tools: holdings.tools,
        keys: holdings.keys,
        stored_bytes: holdings.stored_bytes,
    });
    Ok(match options.format {
        Format::Json => Json::of(&Orgs {
            orgs: orgs.collect(),
        }),
        Format::Csv => Json::of_response(csv::reply("orgs.csv", to_csv(orgs))?),
    })
}

fn to_csv(orgs: impl Iterator<Item = Org>) -> anyhow::Result<Vec<u8>> {
    let mut table = csv::writer();
    table.write_record(["org", "calls", "cents", "tokens", "installs", "storedBytes"])?;
    for org in orgs {
        let name = csv::text_cell(org.org.as_str());
        table.serialize((
            name,
            org.calls,
            org.cents,
            org.tokens,
            org.installs,
            org.stored_bytes,
        ))?;
    }
    Ok(table.into_inner()?)
}
