//! What tools cost.

use std::collections::BTreeMap;

use toolbay_model::{Install, OrgId, Price, ProjectId, ToolName, boxed};

use super::{Change, InstallStore, installs, names};
use crate::Result;
use crate::database::{Audience, Statement, Transaction, sql};
use crate::value::{Json, Row, Rows};

impl InstallStore {
    /// No price makes the tool free. `only_project` is the project that the admin's key is bound to.
    pub async fn set_price<E: From<crate::StoreError>>(
        &self,
        install: &Install,
        tool: &ToolName,
        price: Option<&Price>,
        only_project: Option<&ProjectId>,
        check_current: impl FnOnce(Option<&Price>) -> Result<(), E>,
    ) -> Result<(), E> {
        let audience = Audience::of(install);
        let mut transaction = self.store.database.begin(audience).await?;
        let current = sql!(
            "SELECT price FROM prices WHERE install = $1 AND name = $2",
            install.id,
            tool
        );
        check_current(
            transaction
                .query(current)
                .await?
                .read_first(Row::take_json)?
                .as_ref(),
        )?;
        set(&mut *transaction, install, tool, price, only_project).await?;
        Ok(self
            .store
            .commit(transaction, Vec::new(), audience, Change::Listing)
            .await?)
    }

    /// Those on the org's own installs.
    #[boxed]
    pub async fn prices(&self, org: &OrgId) -> Result<BTreeMap<ToolName, Price>> {
        read(self.store.database.scan(select(org)).await?)
    }
}

pub(super) async fn set(
    transaction: &mut dyn Transaction,
    install: &Install,
    tool: &ToolName,
    price: Option<&Price>,
    only_project: Option<&ProjectId>,
) -> Result<()> {
    installs::check_unchanged(transaction, install).await?;
    names::check_only_project(transaction, install, only_project).await?;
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
    transaction.query(change).await.map(drop)
}

pub(super) fn select(org: &OrgId) -> Statement {
    sql!(
        "SELECT p.name, p.price FROM installs i JOIN prices p ON p.install = i.id
         JOIN tools t ON t.install = p.install AND t.name = p.name WHERE i.org = $1 ORDER BY i.id",
        org,
    )
}

pub(super) fn read(rows: Vec<Row>) -> Result<BTreeMap<ToolName, Price>> {
    let prices = rows.read_all(|row| Ok((row.take()?, row.take_json()?)))?;
    Ok(prices.into_iter().collect())
}
