//! Which file of a package is its server.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use serde_json::Value;
use toolbay_model::npm::NpmPackage;
use toolbay_model::{Result, excerpt, text};

use crate::unusable;

/// As `npx` chooses. `bin` names one of the package's commands, or else a file in it.
pub fn find(folder: &Path, wanted: &NpmPackage) -> Result<PathBuf> {
    let name = &wanted.name;
    let bytes = std::fs::read(folder.join("package.json")).unwrap_or_default();
    let manifest: Value = text::decode(&bytes)
        .ok()
        .and_then(|json| serde_json::from_str(&json).ok())
        .unwrap_or_default();
    let own_command = name.rsplit('/').next().unwrap_or(name);
    let commands: BTreeMap<&str, &str> = match &manifest["bin"] {
        Value::String(file) => [(own_command, file.as_str())].into(),
        bin => bin
            .as_object()
            .into_iter()
            .flatten()
            .filter_map(|(command, file)| Some((command.as_str(), file.as_str()?)))
            .collect(),
    };
    let names = excerpt(&format!("{:?}", Vec::from_iter(commands.keys())), 300);
    let only_file = commands
        .values()
        .next()
        .filter(|_| BTreeSet::from_iter(commands.values()).len() == 1);
    let file = match wanted.bin.as_deref() {
        Some(bin) => commands.get(bin).copied().unwrap_or(bin),
        None => only_file.or(commands.get(own_command)).ok_or_else(|| {
            unusable(format!(
                "`{name}` has the commands {names}: name one of them, or a file of the package, in `bin`"
            ))
        })?,
    };

    let shown = excerpt(file, 200);
    if !Path::new(file)
        .components()
        .all(|step| matches!(step, Component::Normal(_) | Component::CurDir))
    {
        return Err(unusable(format!(
            "the command {shown:?} of `{name}` leaves its package"
        )));
    }
    let path = folder.join(file);
    if !path.is_file() {
        return Err(unusable(format!(
            "`{name}` has no file {shown:?}. Its commands are {names}"
        )));
    }
    Ok(path)
}
