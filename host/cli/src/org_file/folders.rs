//! A plugin that an org file gives by its folder. It is built here, as `plugin push` would build it.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::commands::plugin;

/// Replaces each `folder` with the code that it holds. `base` is the folder of the org file.
pub async fn build(file: &mut Value, base: &Path) -> Result<()> {
    let installs = file.get_mut("installs").and_then(Value::as_object_mut);
    for (key, entry) in installs.into_iter().flatten() {
        build_one(key, entry, base)
            .await
            .with_context(|| format!("in the install {key}"))?;
    }
    Ok(())
}

async fn build_one(key: &str, entry: &mut Value, base: &Path) -> Result<()> {
    let Some(entry) = entry.as_object_mut() else {
        return Ok(());
    };
    let folder = match entry.shift_remove("folder") {
        Some(Value::String(folder)) => base.join(folder),
        Some(_) => bail!("`folder` must be a path"),
        None => return Ok(()),
    };
    ensure!(
        key.starts_with("plugin/"),
        "only a plugin is given by its `folder`"
    );
    ensure!(
        !["files", "component", "oci"]
            .iter()
            .any(|code| entry.contains_key(*code)),
        "give only one of `folder`, `files`, `component` and `oci`"
    );
    for (field, value) in plugin::as_org_file_entry(&folder).await? {
        match (entry.get_mut(&field), value) {
            // The folder's `provider` is one of them.
            (Some(Value::Object(labels)), Value::Object(of_folder)) if field == "labels" => {
                for (name, label) in of_folder {
                    labels.entry(name).or_insert(label);
                }
            }
            (Some(_), _) => {}
            (None, value) => drop(entry.insert(field, value)),
        }
    }
    Ok(())
}
