//! `toolbay export`

use anyhow::Result;

use crate::client::Client;
use crate::output::print_data;
use crate::setup::{Setup, on_host};

pub async fn run(client: &Client) -> Result<()> {
    let installs = on_host::installs(client).await?;
    let mut terms = on_host::terms(client).await?;
    // Only a SuperAdmin could apply the rules that the operator has imposed.
    if !on_host::is_super_admin(client).await? {
        terms
            .policy
            .budgets
            .retain(|rule| rule.imposed != Some(true));
        terms
            .policy
            .rate_limits
            .retain(|rule| rule.imposed != Some(true));
    }
    let setup = Setup::new(installs, terms);
    if client.wants_json {
        print_data(serde_json::to_string_pretty(&setup)?)
    } else {
        print_data(setup.to_yaml()?.trim_end())
    }
}
