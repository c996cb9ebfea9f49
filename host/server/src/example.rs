//! The plugin that `serve --example` installs, so that a newcomer's first command has something to call.

use std::sync::Arc;

use toolbay_model::Result;
use toolbay_plane::{ActivationChange, BuildRequest, Plane, PluginSettings};

pub const SOURCE: &str = include_str!("../../../guest-sdk/examples/plugin-ts/index.ts");
pub const CALL: &str = r#"{"name": "hello_greet", "arguments": {"name": "world"}}"#;
const TOOL: &str = "hello_greet";

/// The host is of use without it, so a failure is only logged.
pub async fn install(plane: &Arc<Plane>) {
    tracing::info!("building the example plugin");
    if let Err(error) = build_and_activate(plane).await {
        tracing::warn!(%error, "the example plugin was not installed");
    }
}

async fn build_and_activate(plane: &Arc<Plane>) -> Result<()> {
    let admin = plane.first_admin()?;
    let request = BuildRequest {
        name: "hello".to_owned(),
        source: SOURCE.to_owned(),
        ..BuildRequest::default()
    };
    plane
        .build_plugin(&admin, request, PluginSettings::default())
        .await?;
    plane
        .change_activation(
            &admin,
            ActivationChange {
                activate: Some(vec![TOOL.to_owned()]),
                ..ActivationChange::default()
            },
        )
        .await
}

pub async fn is_callable(plane: &Plane) -> bool {
    let Ok(admin) = plane.first_admin() else {
        return false;
    };
    plane
        .enabled_names(&admin)
        .await
        .is_ok_and(|names| names.iter().any(|name| name.as_str() == TOOL))
}
