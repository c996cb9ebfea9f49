//! `toolbay backup` and `toolbay restore`, which work on the stores and need no host.

use std::path::Path;

use anyhow::Result;
use toolbay_server::settings::StoreSettings;

pub async fn back_up(store: &StoreSettings, folder: &Path) -> Result<()> {
    toolbay_store::back_up(&store.location(), folder).await?;
    println!(
        "Backed up to {}. It does not hold the master key, without which its secrets cannot be read.",
        folder.display()
    );
    Ok(())
}

pub async fn restore(store: &StoreSettings, folder: &Path) -> Result<()> {
    store.make_folder()?;
    toolbay_store::restore(folder, &store.location(), &store.data).await?;
    println!(
        "Restored {}. Start the host with the master key that it had.",
        folder.display()
    );
    Ok(())
}
