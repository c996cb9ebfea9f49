//! `toolbay backup` and `toolbay restore`, which work on the stores and need no host.

use std::path::Path;

use anyhow::{Result, ensure};
use toolbay_auth::MasterKey;
use toolbay_server::MasterKeys;
use toolbay_server::settings::{MasterKeySettings, StoreSettings};

pub async fn back_up(store: &StoreSettings, folder: &Path) -> Result<()> {
    toolbay_store::back_up(&store.location()?, folder).await?;
    println!("Backed up to {}.", folder.display());
    if let Some(id) = toolbay_store::master_key_in(folder)? {
        println!(
            "Keep the master key whose id is {} for as long as this backup, which needs it and does not hold it.",
            MasterKey::short_id(&id)
        );
    }
    Ok(())
}

pub async fn restore(store: &StoreSettings, keys: &MasterKeySettings, folder: &Path) -> Result<()> {
    if let Some(id) = toolbay_store::master_key_in(folder)? {
        let needs = format!(
            "{} needs the master key whose id is {}",
            folder.display(),
            MasterKey::short_id(&id)
        );
        let keys = MasterKeys::find(keys, &store.data)?;
        ensure!(
            keys.are_absent() || keys.serve(&id),
            "{needs}, and the key here is another: give that one as TOOLBAY_PREVIOUS_MASTER_KEY, now and at the first start. \
             If it is lost, give --discard-unreadable-secrets to both"
        );
        println!("{needs}. Give that key to the host's first start.");
    }
    store.make_folder()?;
    toolbay_store::restore(folder, &store.location()?, &store.data).await?;
    println!("Restored {}.", folder.display());
    Ok(())
}
