use std::collections::BTreeMap;

use toolbay_model::{Activation, OrgId, ProjectId, Scope, ToolName};

use super::{Change, Registry, bump};
use crate::Result;
use crate::database::sql;
use crate::value::{Row, Rows};

/// A name to switch on.
pub struct Approval {
    pub name: ToolName,
    pub activation: Activation,
    /// JSON text of what a pin approves.
    pub approved: Option<String>,
}

impl Registry {
    /// JSON text of what the name's pin approved.
    pub async fn approved(&self, scope: &Scope, name: &ToolName) -> Result<Option<String>> {
        let text = "SELECT approved FROM activations WHERE org = $1 AND project = $2 AND name = $3";
        Ok(self
            .database
            .lookup(sql!(text, scope.org, scope.project, name))
            .await?
            .read_first(Row::take)?
            .flatten())
    }

    pub async fn activation(&self, scope: &Scope, name: &ToolName) -> Result<Option<Activation>> {
        let statement = sql!(
            "SELECT pin FROM activations WHERE org = $1 AND project = $2 AND name = $3",
            scope.org,
            scope.project,
            name
        );
        self.database
            .lookup(statement)
            .await?
            .read_first(|row| Ok(Activation { pin: row.take()? }))
    }

    pub async fn activations(&self, scope: &Scope) -> Result<BTreeMap<ToolName, Activation>> {
        let statement = sql!(
            "SELECT name, pin FROM activations WHERE org = $1 AND project = $2",
            scope.org,
            scope.project
        );
        let rows = self
            .database
            .scan(statement)
            .await?
            .read_all(|row| Ok((row.take()?, Activation { pin: row.take()? })))?;
        Ok(rows.into_iter().collect())
    }

    /// Each project's names, and whether they are pinned.
    pub async fn activations_of_org(
        &self,
        org: &OrgId,
    ) -> Result<Vec<(ProjectId, ToolName, bool)>> {
        let statement = sql!(
            "SELECT project, name, pin FROM activations WHERE org = $1 ORDER BY project, name",
            org
        );
        self.database.scan(statement).await?.read_all(|row| {
            Ok((
                row.take()?,
                row.take()?,
                row.take::<Option<String>>()?.is_some(),
            ))
        })
    }

    /// All or nothing, `activate` first.
    pub async fn change_activation(
        &self,
        scope: &Scope,
        activate: &[Approval],
        deactivate: &[ToolName],
    ) -> Result<()> {
        let Scope { org, project } = scope;
        let switch_on = activate.iter().map(|Approval { name, activation, approved }| {
            sql!(
                "INSERT INTO activations (org, project, name, pin, approved) VALUES ($1, $2, $3, $4, $5)
                 ON CONFLICT (org, project, name) DO UPDATE SET pin = $4, approved = $5",
                org,
                project,
                name,
                activation.pin,
                approved,
            )
        });
        let switch_off = deactivate.iter().map(|name| {
            sql!(
                "DELETE FROM activations WHERE org = $1 AND project = $2 AND name = $3",
                org,
                project,
                name
            )
        });
        let statements = switch_on
            .chain(switch_off)
            .chain([bump(org.as_str(), Change::Activation)])
            .collect();
        self.commit(self.database.begin().await?, statements).await
    }
}
