//! Webhooks, what they have been told of, and the deliveries that wait for them.

use std::collections::{BTreeMap, BTreeSet};

use toolbay_model::webhook::WebhookEvent;
use toolbay_model::{OrgId, RecordId, Slug, boxed, time};

use super::RegistryDatabase;
use crate::database::{Audience, Statement, sql};
use crate::value::{Json, Row, Rows};
use crate::{Result, handle};

/// For each webhook. Past this, its oldest are dropped.
const MAX_WAITING: usize = 1000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Webhook {
    pub url: String,
    pub events: BTreeSet<WebhookEvent>,
    /// What the key service knows its secret by.
    pub reference: String,
}

impl Webhook {
    pub fn tag(&self) -> toolbay_model::Tag {
        toolbay_model::Tag::of(&(&self.url, &self.events, &self.reference))
    }
}

pub struct DeliveryStatus {
    pub delivered_at_ms: Option<i64>,
    /// Of its latest attempt, if that failed.
    pub last_error: Option<String>,
    pub dropped: i64,
    pub waiting: i64,
}

pub struct NewEvent {
    pub id: RecordId,
    pub kind: WebhookEvent,
    /// JSON text.
    pub body: String,
}

pub struct Delivery {
    pub id: RecordId,
    pub created_at_ms: i64,
    pub due_at_ms: i64,
    pub attempts: usize,
    pub body: String,
}

pub(super) fn select(org: &OrgId) -> Statement {
    sql!(
        "SELECT name, url, events, reference FROM webhooks WHERE org = $1",
        org
    )
}

pub(super) fn read(rows: Vec<Row>) -> Result<BTreeMap<Slug, Webhook>> {
    let read_one = |row: &mut Row| {
        let name = row.take()?;
        Ok((
            name,
            Webhook {
                url: row.take()?,
                events: row.take_json()?,
                reference: row.take()?,
            },
        ))
    };
    Ok(rows.read_all(read_one)?.into_iter().collect())
}

/// What waits is tried at once, as the change may be what mends it.
pub(super) fn write(org: &OrgId, name: &Slug, webhook: &Webhook) -> Vec<Statement> {
    vec![
        sql!(
            "INSERT INTO webhooks (org, name, url, events, reference) VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (org, name) DO UPDATE SET url = $3, events = $4, reference = $5",
            org,
            name,
            webhook.url,
            Json(&webhook.events),
            webhook.reference,
        ),
        sql!(
            "UPDATE deliveries SET due_at = 0, attempts = 0 WHERE org = $1 AND webhook = $2",
            org,
            name
        ),
    ]
}

pub(super) fn delete(org: &OrgId, name: &Slug) -> Vec<Statement> {
    vec![
        sql!(
            "DELETE FROM deliveries WHERE org = $1 AND webhook = $2",
            org,
            name
        ),
        sql!(
            "DELETE FROM webhooks WHERE org = $1 AND name = $2",
            org,
            name
        ),
        sql!(
            "DELETE FROM alerts WHERE org = $1 AND NOT EXISTS (SELECT 1 FROM webhooks WHERE org = $1)",
            org
        ),
    ]
}

handle!(
    /// Webhooks and their deliveries. A webhook itself is written through [`super::OrgStore`].
    WebhookStore,
    RegistryDatabase
);

impl WebhookStore {
    #[boxed]
    pub async fn webhooks(&self, org: &OrgId) -> Result<BTreeMap<Slug, Webhook>> {
        read(self.store.database.lookup(select(org)).await?)
    }

    #[boxed]
    pub async fn statuses(&self, org: &OrgId) -> Result<BTreeMap<Slug, DeliveryStatus>> {
        let text = "SELECT name, delivered_at, last_error, dropped,
                           (SELECT COUNT(*) FROM deliveries d WHERE d.org = w.org AND d.webhook = w.name)
                    FROM webhooks w WHERE org = $1";
        let statuses = self
            .store
            .database
            .scan(sql!(text, org))
            .await?
            .read_all(|row| {
                let name = row.take()?;
                let status = DeliveryStatus {
                    delivered_at_ms: row.take()?,
                    last_error: row.take()?,
                    dropped: row.take()?,
                    waiting: row.take()?,
                };
                Ok((name, status))
            })?;
        Ok(statuses.into_iter().collect())
    }

    #[boxed]
    pub async fn orgs_with_webhooks(&self) -> Result<Vec<OrgId>> {
        let rows = self
            .store
            .database
            .scan(sql!("SELECT DISTINCT org FROM webhooks"))
            .await?;
        rows.read_all(Row::take)
    }

    /// Those whose subject starts with that word.
    #[boxed]
    pub async fn alerts(&self, org: &OrgId, kind: &str) -> Result<BTreeSet<String>> {
        let text = "SELECT subject FROM alerts WHERE org = $1 AND subject > $2 AND subject < $3";
        let rows = self
            .store
            .database
            .scan(sql!(text, org, format!("{kind} "), format!("{kind}!")))
            .await?;
        Ok(rows.read_all(Row::take)?.into_iter().collect())
    }

    /// Notes what has begun and ended, and queues the events for each webhook that wants them, in one commit.
    #[boxed]
    pub async fn announce(
        &self,
        org: &OrgId,
        begun: &[&String],
        ended: &[&String],
        events: &[NewEvent],
    ) -> Result<()> {
        let mut transaction = self.store.database.begin(Audience::Org(org)).await?;
        let webhooks = read(transaction.query(select(org)).await?)?;
        if webhooks.is_empty() {
            return Ok(());
        }
        let mut statements = Vec::new();
        for subject in begun {
            statements.push(sql!(
                "INSERT INTO alerts (org, subject) VALUES ($1, $2)",
                org,
                subject
            ));
        }
        for subject in ended {
            statements.push(sql!(
                "DELETE FROM alerts WHERE org = $1 AND subject = $2",
                org,
                subject
            ));
        }
        statements.extend(queue(org, &webhooks, events));
        transaction.run(statements).await?;
        transaction.commit().await
    }

    #[boxed]
    pub async fn webhooks_with_deliveries(&self) -> Result<Vec<(OrgId, Slug)>> {
        let text = "SELECT org, name FROM webhooks w WHERE EXISTS (SELECT 1 FROM deliveries d WHERE d.org = w.org AND d.webhook = w.name)";
        let rows = self.store.database.scan(sql!(text)).await?;
        rows.read_all(|row| Ok((row.take()?, row.take()?)))
    }

    #[boxed]
    pub async fn oldest_delivery(&self, org: &OrgId, webhook: &Slug) -> Result<Option<Delivery>> {
        let text = "SELECT id, created_at, due_at, attempts, body FROM deliveries WHERE org = $1 AND webhook = $2 ORDER BY id LIMIT 1";
        self.store
            .database
            .lookup(sql!(text, org, webhook))
            .await?
            .read_first(|row| {
                Ok(Delivery {
                    id: row.take()?,
                    created_at_ms: row.take()?,
                    due_at_ms: row.take()?,
                    attempts: row.take()?,
                    body: row.take()?,
                })
            })
    }

    #[boxed]
    pub async fn delivered(&self, org: &OrgId, webhook: &Slug, id: RecordId) -> Result<()> {
        let note =
            "UPDATE webhooks SET delivered_at = $3, last_error = NULL WHERE org = $1 AND name = $2";
        let statements = vec![
            sql!(note, org, webhook, time::now_ms()),
            delete_delivery(org, webhook, id),
        ];
        self.store.database.write_all(statements).await.map(drop)
    }

    /// With no time to try again, it is dropped.
    #[boxed]
    pub async fn not_delivered(
        &self,
        org: &OrgId,
        webhook: &Slug,
        id: RecordId,
        cause: &str,
        again_at_ms: Option<i64>,
    ) -> Result<()> {
        let note = "UPDATE webhooks SET last_error = $3, dropped = dropped + $4 WHERE org = $1 AND name = $2";
        let put_off = "UPDATE deliveries SET due_at = $4, attempts = attempts + 1 WHERE org = $1 AND webhook = $2 AND id = $3";
        let statements = vec![
            sql!(note, org, webhook, cause, again_at_ms.is_none()),
            match again_at_ms {
                Some(again_at_ms) => sql!(put_off, org, webhook, id, again_at_ms),
                None => delete_delivery(org, webhook, id),
            },
        ];
        self.store.database.write_all(statements).await.map(drop)
    }
}

fn delete_delivery(org: &OrgId, webhook: &Slug, id: RecordId) -> Statement {
    sql!(
        "DELETE FROM deliveries WHERE org = $1 AND webhook = $2 AND id = $3",
        org,
        webhook,
        id
    )
}

pub(super) fn queue(
    org: &OrgId,
    webhooks: &BTreeMap<Slug, Webhook>,
    events: &[NewEvent],
) -> Vec<Statement> {
    let mut statements = Vec::new();
    for (name, webhook) in webhooks {
        for event in events
            .iter()
            .filter(|event| webhook.events.contains(&event.kind))
        {
            let text = "INSERT INTO deliveries (org, webhook, id, created_at, due_at, attempts, body) VALUES ($1, $2, $3, $4, 0, 0, $5)";
            statements.push(sql!(text, org, name, event.id, time::now_ms(), event.body));
        }
        let too_many = "FROM deliveries WHERE org = $1 AND webhook = $2 AND id <=
                (SELECT id FROM deliveries WHERE org = $1 AND webhook = $2 ORDER BY id DESC LIMIT 1 OFFSET $3)";
        let count = format!(
            "UPDATE webhooks SET dropped = dropped + (SELECT COUNT(*) {too_many}) WHERE org = $1 AND name = $2"
        );
        statements.push(sql!(count, org, name, MAX_WAITING));
        statements.push(sql!(format!("DELETE {too_many}"), org, name, MAX_WAITING));
    }
    statements
}
