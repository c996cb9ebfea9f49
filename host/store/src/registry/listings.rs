//! The stored listings, and when each is due again.

use std::collections::HashMap;
use std::time::Duration;

use toolbay_model::quota::Quota;
use toolbay_model::{
    Activation, Definition, Digest, Install, InstallId, ItemKind, ListedTool, Needs, OrgId, Status,
    Tool, ToolName, Withheld, boxed, time,
};

use super::installs::{self, select_installs};
use super::names::WonNames;
use super::{Change, InstallStore};
use crate::database::{Audience, Statement, sql};
use crate::value::{Json, Row, Rows};
use crate::{Result, migration};

#[derive(Debug)]
pub struct Listing {
    /// Of the provider's whole answer, to tell an unchanged one without reading it.
    pub digest: Digest,
    /// With its prompts, resources and templates.
    pub tools: Vec<Tool>,
    pub withheld: Vec<Withheld>,
    /// JSON text, by tool.
    pub result_outlines: HashMap<ToolName, String>,
}

/// What one attempt at listing does to the stored tools.
#[derive(Debug)]
pub enum ListingChange {
    Replace(Listing),
    /// The answer had this digest, as the stored listing had when they were compared.
    Same(Digest),
    /// The attempt failed, so the last good listing stays.
    Keep,
}

/// Orders the listings of one install by when they began.
#[derive(Debug, Clone, Copy)]
pub struct ListingNumber(i64);

/// How one attempt at listing went.
#[derive(Debug)]
pub struct ListingUpdate {
    pub tools: ListingChange,
    pub needs: Needs,
    pub status: Status,
    pub reason: Option<String>,
    pub failures: u32,
    pub refresh_at_ms: Option<i64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ListingFate {
    Stored,
    /// The install or its source has changed, or a later listing is stored.
    Superseded,
    /// It was the same as the stored listing, and an earlier attempt has replaced that one since.
    MustListAgain,
}

/// A tool, and the install that offers it under a name.
#[derive(Debug)]
pub struct Candidate {
    pub install: Install,
    pub tool: Tool,
}

fn read_listed(row: &mut Row) -> Result<ListedTool> {
    Ok(ListedTool {
        install: row.take()?,
        name: row.take()?,
        dispatchable: row.take()?,
        fingerprint: row.take()?,
        definition: Definition {
            members: row.take()?,
            input_schema: row.take()?,
        },
        price: row.take::<Option<Json<_>>>()?.map(|Json(price)| price),
        keywords: row.take()?,
        kind: row.take()?,
    })
}

pub(super) fn select_candidates(org: &OrgId, name: &ToolName) -> Statement {
    let text = select_installs!(
        "t.install, t.name, t.dispatchable, t.fingerprint, t.members, t.input_schema, p.price, t.keywords, t.kind, t.original, t.binding", ;
        "JOIN tools t ON t.install = i.id LEFT JOIN prices p ON p.install = t.install AND p.name = t.name
           WHERE t.audience IN ($1, '') AND t.name = $2"
    );
    sql!(text, org, name)
}

pub(super) fn read_candidate(row: &mut Row) -> Result<Candidate> {
    Ok(Candidate {
        install: installs::read(row)?,
        tool: Tool {
            listed: read_listed(row)?,
            original: row.take()?,
            binding: row.take()?,
        },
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
    let ListingChange::Replace(listing) = &update.tools else {
        return statements;
    };
    statements.push(sql!("DELETE FROM tools WHERE install = $1", install.id));
    statements.extend(listing.tools.iter().map(
        |Tool {
             listed,
             original,
             binding,
         }| {
            sql!(
                "INSERT INTO tools (install, name, audience, dispatchable, fingerprint, original, members, input_schema, binding, keywords, result_outline, kind)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)",
                install.id,
                listed.name,
                Audience::of(install),
                listed.dispatchable,
                listed.fingerprint,
                original,
                listed.definition.members,
                listed.definition.input_schema,
                binding,
                listed.keywords,
                listing.result_outlines.get(&listed.name).cloned(),
                listed.kind,
            )
        },
    ));
    let bytes = listing
        .tools
        .iter()
        .map(|tool| {
            tool.listed.definition.text_bytes()
                + tool.original.len()
                + tool.binding.len()
                + tool.listed.keywords.len()
        })
        .chain(listing.result_outlines.values().map(String::len));
    statements.push(sql!(
        "UPDATE installs SET tool_count = $2, listing_digest = $3, withheld = $4, tool_bytes = $5 WHERE id = $1",
        install.id,
        listing
            .tools
            .iter()
            .filter(|tool| tool.listed.kind == ItemKind::Tool)
            .count(),
        listing.digest,
        Json(&listing.withheld),
        bytes.sum::<usize>(),
    ));
    statements.push(sql!(
        "UPDATE installs SET tool_bytes = tool_bytes + OCTET_LENGTH(withheld) WHERE id = $1",
        install.id
    ));
    statements
}

impl InstallStore {
    /// Every install that offers this name to the org, in no order.
    #[boxed]
    pub async fn candidates(&self, org: &OrgId, name: &ToolName) -> Result<Vec<Candidate>> {
        let rows = self
            .store
            .database
            .lookup(select_candidates(org, name))
            .await?;
        rows.read_all(read_candidate)
    }

    /// Every tool offered to the org, shadowed ones too, in no order.
    #[boxed]
    pub async fn listed_tools(&self, org: &OrgId) -> Result<Vec<ListedTool>> {
        let statement = sql!(
            "SELECT t.install, t.name, t.dispatchable, t.fingerprint, t.members, t.input_schema, p.price, t.keywords, t.kind
             FROM tools t LEFT JOIN prices p ON p.install = t.install AND p.name = t.name WHERE t.audience IN ($1, '')",
            org
        );
        self.store
            .database
            .scan(statement)
            .await?
            .read_all(read_listed)
    }

    /// In no order.
    #[boxed]
    pub async fn tools_of(&self, install: &InstallId) -> Result<Vec<ListedTool>> {
        let statement = sql!(
            "SELECT t.install, t.name, t.dispatchable, t.fingerprint, t.members, t.input_schema, p.price, t.keywords, t.kind
             FROM tools t LEFT JOIN prices p ON p.install = t.install AND p.name = t.name WHERE t.install = $1",
            install
        );
        self.store
            .database
            .scan(statement)
            .await?
            .read_all(read_listed)
    }

    /// JSON text.
    #[boxed]
    pub async fn result_outline(&self, tool: &ListedTool) -> Result<Option<String>> {
        let statement = sql!(
            "SELECT result_outline FROM tools WHERE install = $1 AND name = $2",
            tool.install,
            tool.name
        );
        Ok(self
            .store
            .database
            .lookup(statement)
            .await?
            .read_first(Row::take)?
            .flatten())
    }

    /// Each way in which some project has one of the install's names switched on.
    #[boxed]
    pub async fn activations_of(&self, install: &InstallId) -> Result<Vec<(ToolName, Activation)>> {
        let statement = sql!(
            "SELECT DISTINCT a.name, a.pin FROM tools t
             JOIN activations a ON a.name = t.name AND t.audience IN (a.org, '') WHERE t.install = $1",
            install
        );
        let rows = self.store.database.scan(statement).await?;
        rows.read_all(|row| Ok((row.take()?, Activation { pin: row.take()? })))
    }

    #[boxed]
    pub async fn tool_names(&self, install: &InstallId) -> Result<Vec<ToolName>> {
        self.store
            .database
            .scan(sql!(
                "SELECT name FROM tools WHERE install = $1 AND kind = 'tool' ORDER BY name",
                install
            ))
            .await?
            .read_all(Row::take)
    }

    #[boxed]
    pub async fn withheld(&self, install: &InstallId) -> Result<Vec<Withheld>> {
        let rows = self
            .store
            .database
            .scan(sql!("SELECT withheld FROM installs WHERE id = $1", install))
            .await?;
        Ok(rows.read_first(Row::take_json)?.unwrap_or_default())
    }

    #[boxed]
    pub async fn listing_digest(&self, install: &InstallId) -> Result<Option<Digest>> {
        let rows = self
            .store
            .database
            .lookup(sql!(
                "SELECT listing_digest FROM installs WHERE id = $1",
                install
            ))
            .await?;
        Ok(rows.read_first(Row::take)?.flatten())
    }

    /// Comes before the upstream is asked. `None` when the install is gone.
    #[boxed]
    pub async fn begin_listing(&self, install: &InstallId) -> Result<Option<ListingNumber>> {
        let text = "UPDATE installs SET listings_begun = listings_begun + 1 WHERE id = $1 RETURNING listings_begun";
        let rows = self.store.database.write(sql!(text, install)).await?;
        rows.read_first(|row| row.take().map(ListingNumber))
    }

    /// The newest wins.
    #[boxed]
    pub async fn save_listing(
        &self,
        install: &Install,
        number: ListingNumber,
        update: &ListingUpdate,
    ) -> Result<ListingFate> {
        let before = match update.tools {
            ListingChange::Replace(_) => Some(
                self.store
                    .use_before(&install.org, &[Quota::Tools, Quota::ToolBytes])
                    .await?,
            ),
            _ => None,
        };
        let audience = Audience::of(install);
        let mut transaction = self.store.database.begin(audience).await?;
        let text =
            select_installs!("i.listing_digest", ; "WHERE i.id = $1 AND i.listing_stored < $2");
        let Some(mut row) = transaction
            .query(sql!(text, install.id, number.0))
            .await?
            .pop()
        else {
            return Ok(ListingFate::Superseded);
        };
        let current = installs::read(&mut row)?;
        let stored_digest: Option<Digest> = row.take()?;
        if !current.runs_as(install) {
            return Ok(ListingFate::Superseded);
        }

        let mut statements = apply(&current, update);
        statements.push(sql!(
            "UPDATE installs SET listing_stored = $2 WHERE id = $1",
            install.id,
            number.0
        ));
        match &update.tools {
            ListingChange::Same(digest) if stored_digest != Some(*digest) => {
                return Ok(ListingFate::MustListAgain);
            }
            ListingChange::Replace(listing) => {
                migration::carry_pins(&mut *transaction, &current, &listing.tools).await?;
                let won_before = WonNames::read(&mut *transaction, &install.id).await?;
                transaction.run(statements).await?;
                if let Some(before) = &before {
                    self.store.check_quotas(&mut *transaction, before).await?;
                }
                migration::complete_pins(&mut *transaction, install.id.as_str()).await?;

                statements = WonNames::read(&mut *transaction, &install.id)
                    .await?
                    .after_refresh(&won_before);
            }
            _ if update.status == current.health.status && update.needs == current.needs => {
                transaction.run(statements).await?;
                transaction.commit().await?;
                return Ok(ListingFate::Stored);
            }
            _ => {}
        }
        self.store
            .commit(transaction, statements, audience, Change::Listing)
            .await?;
        Ok(ListingFate::Stored)
    }

    /// Takes up to `limit` installs that are due, from each org in turn. Nobody else gets them during `lease`.
    ///
    /// No refresh is planned more than `longest_wait` ahead. One that is was planned by a wrong clock, and is due.
    #[boxed]
    pub async fn lease_due_installs(
        &self,
        limit: usize,
        lease: Duration,
        longest_wait: Duration,
    ) -> Result<Vec<InstallId>> {
        let now = time::now_ms();
        let latest = time::latest_believable_ms(lease.max(longest_wait));
        let any = sql!(
            "SELECT 1 FROM installs WHERE refresh_at <= $1 OR refresh_at > $2 LIMIT 1",
            now,
            latest
        );
        if self.store.database.lookup(any).await?.is_empty() {
            return Ok(Vec::new());
        }
        let statement = sql!(
            "UPDATE installs SET refresh_at = $4 WHERE (refresh_at <= $1 OR refresh_at > $2) AND id IN (
                 SELECT id FROM (
                     SELECT id, ROW_NUMBER() OVER (PARTITION BY org ORDER BY failures > 0, refresh_at) AS turn
                     FROM installs WHERE refresh_at <= $1 OR refresh_at > $2
                 ) due ORDER BY turn LIMIT $3
             ) RETURNING id",
            now,
            latest,
            limit,
            time::ms_from_now(lease),
        );
        self.store
            .database
            .write(statement)
            .await?
            .read_all(Row::take)
    }

    /// Makes an install due now, if its listing comes from an upstream.
    #[boxed]
    pub async fn refresh_now(&self, install: &InstallId) -> Result<()> {
        let statement = sql!(
            "UPDATE installs SET refresh_at = $2 WHERE id = $1 AND refresh_at > $2",
            install,
            time::now_ms()
        );
        self.store.database.write(statement).await.map(drop)
    }
}
