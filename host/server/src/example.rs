//! The plugin that `serve --example` installs, so that a newcomer's first command has something to call.

use toolbay_auth::first_admin;
use toolbay_model::{Precondition, Result};
use toolbay_policy::{ActivationChange, Activations};
use toolbay_registry::{BuildRequest, PluginSettings, Plugins};

pub const CALL: &str = r#"{"name": "hello_greet", "arguments": {"name": "world"}}"#;
const TOOL: &str = "hello_greet";

/// The host is of use without it, so a failure is only logged.
pub async fn install(plugins: &Plugins, activations: &Activations, source: &str) {
    tracing::info!("building the example plugin");
    if let Err(error) = build_and_activate(plugins, activations, source).await {
        tracing::warn!(%error, "the example plugin was not installed");
    }
}

async fn build_and_activate(
    plugins: &Plugins,
    activations: &Activations,
    source: &str,
) -> Result<()> {
    let mut admin = first_admin()?;
    // An empty data folder may belong to a new replica, whose database is in use.
    admin.expects = Precondition::Nothing;
    let request = BuildRequest {
        name: "hello".to_owned(),
        source: source.to_owned(),
        ..BuildRequest::default()
    };
    plugins
        .build(&admin, request, PluginSettings::default())
        .await?;
    let change = ActivationChange {
        activate: Some(vec![TOOL.to_owned()]),
        ..ActivationChange::default()
    };
    activations.change(&admin, change).await
}

pub async fn is_callable(activations: &Activations) -> bool {
    let Ok(admin) = first_admin() else {
        return false;
    };
    let enabled = activations.enabled_names(&admin).await.unwrap_or_default();
    enabled.iter().any(|name| name.as_str() == TOOL)
}
