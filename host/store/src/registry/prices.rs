//! What tools cost.

use std::collections::BTreeMap;

use toolbay_model::{Install, OrgId, Price, ProjectId, ToolName, boxed};

use super::{Change, InstallStore, installs, names};
use crate::Result;
use crate::database::{Audience, sql};
use crate::value::{Json, Rows};

impl InstallStore {
    /// No price makes the tool free. `only_project` is the project that the admin's key is bound to.
    #[boxed]
    pub async fn set_price(
        &self,
        install: &Install,
        tool: &ToolName,
        price: Option<&Price>,
        only_project: Option<&ProjectId>,
    ) -> Result<()> {
        let audience = Audience::of(install);
        let mut transaction = self.store.database.begin(audience).await?;
        installs::check_unchanged(&mut *transaction, install).await?;
        names::check_only_project(&mut *transaction, install, only_project).await?;
        let change = match price {
            Some(price) => sql!(
                "INSERT INTO prices (install, name, price) VALUES ($1, $2, $3)
                 ON CONFLICT (install, name) DO UPDATE SET price = $3",
                install.id,
                tool,
                Json(price),
            ),
            None => sql!(
                "DELETE FROM prices WHERE install = $1 AND name = $2",
                install.id,
                tool
            ),
        };
        self.store
            .commit(transaction, vec![change], audience, Change::Listing)
            .await
    }

    /// Those on the org's own installs.
    #[boxed]
    pub async fn prices(&self, org: &OrgId) -> Result<BTreeMap<ToolName, Price>> {
        let statement = sql!(
            "SELECT p.name, p.price FROM installs i JOIN prices p ON p.install = i.id
             JOIN tools t ON t.install = p.install AND t.name = p.name WHERE i.org = $1",
            org,
        );
        let rows = self.store.database.scan(statement).await?;
        Ok(rows
            .read_all(|row| Ok((row.take()?, row.take_json()?)))?
            .into_iter()
            .collect())
    }
}
