//! The `prices` of an org file.

use std::collections::BTreeMap;

use serde_json::json;
use toolbay_model::org_file::Plan;
use toolbay_model::{Admin, Price, Result, ToolName, differences};
use toolbay_registry::Prices;
use toolbay_store::{OrgChange, OrgSetup};

pub async fn apply(
    change: &mut OrgChange<'_>,
    prices: &Prices,
    admin: &Admin,
    wanted: &BTreeMap<ToolName, Price>,
    now: &OrgSetup,
    prune: bool,
) -> Result<()> {
    let only_project = admin.identity().project.as_ref();
    for (name, price) in wanted {
        if now.prices.get(name) != Some(price) {
            let install = prices.owner(admin, name, change.candidates(name).await?, Some(price))?;
            change
                .set_price(&install, name, Some(price), only_project)
                .await?;
        }
    }
    for name in now
        .prices
        .keys()
        .filter(|name| prune && !wanted.contains_key(*name))
    {
        let install = prices.owner(admin, name, change.candidates(name).await?, None)?;
        change.set_price(&install, name, None, only_project).await?;
    }
    Ok(())
}

pub fn describe(before: &OrgSetup, after: &OrgSetup, plan: &mut Plan) {
    for (name, price) in &after.prices {
        match before.prices.get(name) {
            Some(old) if old == price => {}
            Some(old) => plan.add(format!("~ price {name}"), differences(old, price)),
            None => plan.add(format!("+ price {name}"), differences(&json!({}), price)),
        }
    }
    for name in before
        .prices
        .keys()
        .filter(|name| !after.prices.contains_key(*name))
    {
        plan.add(format!("- price {name}"), Vec::new());
    }
}
