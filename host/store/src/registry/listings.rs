//! The stored listings, and when each is due again.

use toolbay_model::Definition;
use toolbay_model::{
    Digest, Install, InstallId, Needs, Offer, OrgId, Status, Tool, ToolName, Withheld, time,
};

use super::installs::{self, select_installs};
use super::{Change, Registry, audience, bump};
use crate::Result;
use crate::database::{Statement, sql};
use crate::value::{Json, Row, Rows};

#[derive(Debug)]
pub struct Listing {
    /// Of the provider's whole answer, to tell an unchanged one without reading it.
    pub digest: Digest,
    pub tools: Vec<Tool>,
    pub withheld: Vec<Withheld>,
}

/// How one attempt at listing went.
#[derive(Debug)]
pub struct ListingUpdate {
    /// `None` keeps the last good listing.
    pub listing: Option<Listing>,
    pub needs: Needs,
    pub status: Status,
    pub reason: Option<String>,
    pub failures: u32,
    pub refresh_at_ms: Option<i64>,
}

/// An install's claim to a name.
#[derive(Debug)]
pub struct Claim {
    pub install: Install,
    pub tool: Tool,
}

fn read_offer(row: &mut Row) -> Result<Offer> {
    Ok(Offer {
        install: row.take()?,
        name: row.take()?,
        dispatchable: row.take()?,
        fingerprint: row.take()?,
        definition: Definition {
            members: row.take()?,
            input_schema: row.take()?,
        },
        price: row.take::<Option<Json<_>>>()?.map(|Json(price)| price),
    })
}

pub(super) fn apply(install: &Install, update: &ListingUpdate) -> Vec<Statement> {
    let mut statements = vec![sql!(
        "UPDATE installs SET needs = $2, status = $3, reason = $4, failures = $5, refresh_at = $6,
                             listed_at = COALESCE($7, listed_at)
         WHERE id = $1",
        install.id,
        Json(&update.needs),
        update.status,
        update.reason,
        update.failures,
        update.refresh_at_ms,
        (update.status == Status::Ok).then(time::now_ms),
    )];
    let Some(listing) = &update.listing else {
        return statements;
    };
    statements.push(sql!("DELETE FROM tools WHERE install = $1", install.id));
    statements.extend(listing.tools.iter().map(|Tool { offer, original, binding }| {
        sql!(
            "INSERT INTO tools (install, name, audience, dispatchable, fingerprint, original, members, input_schema, binding)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
            install.id,
            offer.name,
            audience(install),
            offer.dispatchable,
            offer.fingerprint,
            original,
            offer.definition.members,
            offer.definition.input_schema,
            binding,
        )
    }));
    statements.push(sql!(
        "UPDATE installs SET tool_count = $2, listing_digest = $3, withheld = $4 WHERE id = $1",
        install.id,
        listing.tools.len(),
        listing.digest,
        Json(&listing.withheld),
    ));
    statements
}

impl Registry {
    /// Every install that offers this name to the org, in no order.
    pub async fn claims(&self, org: &OrgId, name: &ToolName) -> Result<Vec<Claim>> {
        let text = select_installs!(
            "t.install, t.name, t.dispatchable, t.fingerprint, t.members, t.input_schema, p.price, t.original, t.binding", ;
            "JOIN tools t ON t.install = i.id LEFT JOIN prices p ON p.install = t.install AND p.name = t.name
               WHERE t.audience IN ($1, '') AND t.name = $2"
        );
        self.database
            .lookup(sql!(text, org, name))
            .await?
            .read_all(|row| {
                let install = installs::read(row)?;
                Ok(Claim {
                    install,
                    tool: Tool {
                        offer: read_offer(row)?,
                        original: row.take()?,
                        binding: row.take()?,
                    },
                })
            })
    }

    /// Every tool offered to the org, shadowed ones too, in no order.
    pub async fn offers(&self, org: &OrgId) -> Result<Vec<Offer>> {
        let statement = sql!(
            "SELECT t.install, t.name, t.dispatchable, t.fingerprint, t.members, t.input_schema, p.price
             FROM tools t LEFT JOIN prices p ON p.install = t.install AND p.name = t.name WHERE t.audience IN ($1, '')",
            org
        );
        self.database.scan(statement).await?.read_all(read_offer)
    }

    pub async fn tool_names(&self, install: &InstallId) -> Result<Vec<ToolName>> {
        self.database
            .scan(sql!(
                "SELECT name FROM tools WHERE install = $1 ORDER BY name",
                install
            ))
            .await?
            .read_all(Row::take)
    }

    pub async fn withheld(&self, install: &InstallId) -> Result<Vec<Withheld>> {
        let rows = self
            .database
            .lookup(sql!("SELECT withheld FROM installs WHERE id = $1", install))
            .await?;
        Ok(rows.read_first(Row::take_json)?.unwrap_or_default())
    }

    pub async fn listing_digest(&self, install: &InstallId) -> Result<Option<Digest>> {
        let rows = self
            .database
            .lookup(sql!(
                "SELECT listing_digest FROM installs WHERE id = $1",
                install
            ))
            .await?;
        Ok(rows.read_first(Row::take)?.flatten())
    }

    /// Does nothing when the install or its source has been replaced or deleted since it was read.
    pub async fn save_listing(&self, install: &Install, update: &ListingUpdate) -> Result<()> {
        let mut transaction = self.database.begin().await?;
        let rows = transaction
            .run(vec![sql!(
                select_installs!(; "WHERE i.id = $1"),
                install.id
            )])
            .await?;
        let Some(current) = rows
            .read_first(installs::read)?
            .filter(|current| current.runs_as(install))
        else {
            return Ok(());
        };
        let mut statements = apply(&current, update);
        if update.listing.is_some()
            || update.status != current.health.status
            || update.needs != current.needs
        {
            statements.push(bump(audience(&current), Change::Listing));
        }
        self.commit(transaction, statements).await
    }

    /// Takes up to `limit` installs that are due. Nobody else gets them before `lease_until_ms`.
    pub async fn lease_due_installs(
        &self,
        limit: usize,
        lease_until_ms: i64,
    ) -> Result<Vec<InstallId>> {
        let now = time::now_ms();
        if self
            .database
            .lookup(sql!(
                "SELECT 1 FROM installs WHERE refresh_at <= $1 LIMIT 1",
                now
            ))
            .await?
            .is_empty()
        {
            return Ok(Vec::new());
        }
        let statement = sql!(
            "UPDATE installs SET refresh_at = $3
             WHERE refresh_at <= $1 AND id IN (SELECT id FROM installs WHERE refresh_at <= $1 ORDER BY refresh_at LIMIT $2)
             RETURNING id",
            now,
            limit,
            lease_until_ms,
        );
        self.database.write(statement).await?.read_all(Row::take)
    }

    /// Makes an install due now, if its listing comes from an upstream.
    pub async fn hasten_refresh(&self, install: &InstallId) -> Result<()> {
        let statement = sql!(
            "UPDATE installs SET refresh_at = $2 WHERE id = $1 AND refresh_at > $2",
            install,
            time::now_ms()
        );
        self.database.write(statement).await.map(drop)
    }
}
