//! `toolbay export`

use anyhow::Result;
use toolbay_model::org_file::OrgFile;

use crate::client::Client;
use crate::org_file;
use crate::output::print_data;

pub async fn run(client: &Client) -> Result<()> {
    let file: OrgFile = client.parse(&client.get_text("/export").await?)?;
    if client.wants_json {
        print_data(serde_json::to_string_pretty(&file)?)
    } else {
        print_data(org_file::to_yaml(&file)?.trim_end())
    }
}
