//! The terms on which tools are called: their prices, and each org's policy.

use toolbay_model::policy::Policy;
use toolbay_model::{Install, OrgId, Price, ToolName};

use super::{Change, Registry, audience, bump};
use crate::Result;
use crate::database::{Statement, sql};
use crate::value::{Json, Row, Rows};

fn select_policy(org: &OrgId) -> Statement {
    sql!("SELECT policy FROM policies WHERE org = $1", org)
}

impl Registry {
    /// `None` makes it free.
    pub async fn set_price(
        &self,
        install: &Install,
        tool: &ToolName,
        price: Option<&Price>,
    ) -> Result<()> {
        let change = match price {
            Some(price) => sql!(
                "INSERT INTO prices (install, name, price) SELECT id, $2, $3 FROM installs WHERE id = $1
                 ON CONFLICT (install, name) DO UPDATE SET price = $3",
                install.id,
                tool,
                Json(price),
            ),
            None => sql!("DELETE FROM prices WHERE install = $1 AND name = $2", install.id, tool),
        };
        self.commit(
            self.database.begin().await?,
            vec![change, bump(audience(install), Change::Listing)],
        )
        .await
    }

    /// Those on the org's own installs, by name.
    pub async fn prices(&self, org: &OrgId) -> Result<Vec<(ToolName, Price)>> {
        let text = "SELECT p.name, p.price FROM installs i JOIN prices p ON p.install = i.id
            JOIN tools t ON t.install = p.install AND t.name = p.name WHERE i.org = $1 ORDER BY p.name";
        self.database
            .scan(sql!(text, org))
            .await?
            .read_all(|row| Ok((row.take()?, row.take_json()?)))
    }

    pub async fn policy(&self, org: &OrgId) -> Result<Policy> {
        Ok(self
            .database
            .lookup(select_policy(org))
            .await?
            .read_first(Row::take_json)?
            .unwrap_or_default())
    }

    /// Nobody else changes it between the reading and the writing. Nothing is written when `change` refuses.
    pub async fn change_policy<E>(
        &self,
        org: &OrgId,
        change: impl FnOnce(&Policy) -> Result<Policy, E>,
    ) -> Result<Result<Policy, E>> {
        let mut transaction = self.database.begin().await?;
        let changed = change(
            &transaction
                .run(vec![select_policy(org)])
                .await?
                .read_first(Row::take_json)?
                .unwrap_or_default(),
        );
        if let Ok(policy) = &changed {
            let text = "INSERT INTO policies (org, policy) VALUES ($1, $2) ON CONFLICT (org) DO UPDATE SET policy = $2";
            self.commit(
                transaction,
                vec![
                    sql!(text, org, Json(policy)),
                    bump(org.as_str(), Change::Activation),
                ],
            )
            .await?;
        }
        Ok(changed)
    }
}
