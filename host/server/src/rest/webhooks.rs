//! An org's webhooks.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::extract::State;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;
use toolbay_door::extract::{Auth, Conditional, JsonBody, Segments};
use toolbay_door::reply::{Json, NoContent, Reply, Stored, no_content};
use toolbay_model::webhook::WebhookEvent;
use toolbay_model::{Admin, Origin, Slug, time};
use toolbay_policy::{WebhookReport, WebhookRequest, Webhooks};

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Webhook {
    name: Slug,
    url: String,
    events: BTreeSet<WebhookEvent>,
    /// Events that it has not yet taken.
    waiting: i64,
    /// Events that it never took, and that are sent no more.
    dropped: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    delivered_at: Option<i64>,
    /// Of the latest attempt, if that failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    last_error: Option<String>,
    /// Shown only when the host has just made it.
    #[serde(skip_serializing_if = "Option::is_none")]
    secret: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Webhooks")]
pub struct WebhookList {
    webhooks: Vec<Webhook>,
}

#[derive(Serialize, JsonSchema)]
pub struct WebhookTest {
    delivered: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<String>,
}

impl From<WebhookReport> for Webhook {
    fn from(report: WebhookReport) -> Self {
        Self {
            name: report.name,
            url: report.webhook.url,
            events: report.webhook.events,
            waiting: report.status.waiting,
            dropped: report.status.dropped,
            delivered_at: report.status.delivered_at_ms.map(time::to_seconds),
            last_error: report.status.last_error,
            secret: None,
        }
    }
}

pub async fn list(
    State(webhooks): State<Arc<Webhooks>>,
    Auth(admin): Auth<Admin>,
) -> Reply<Json<WebhookList>> {
    let reports = webhooks.list(&admin).await?;
    Ok(Json::of(&WebhookList {
        webhooks: reports.into_iter().map(Webhook::from).collect(),
    }))
}

pub async fn get(
    State(webhooks): State<Arc<Webhooks>>,
    Auth(admin): Auth<Admin>,
    Segments(name): Segments<Slug>,
) -> Reply<Json<Webhook>> {
    let report = webhooks.get(&admin, &name).await?;
    let tag = report.webhook.tag();
    Ok(Json::of(&Webhook::from(report)).tagged(tag))
}

pub async fn put(
    State(webhooks): State<Arc<Webhooks>>,
    Conditional(admin): Conditional,
    Segments(name): Segments<Slug>,
    JsonBody(request): JsonBody<WebhookRequest>,
) -> Reply<Stored<Webhook>> {
    let stored = webhooks.put(&admin, &name, request).await?;
    let tag = stored.report.webhook.tag();
    let mut webhook = Webhook::from(stored.report);
    // A receiver's path is often as good as a key.
    let details = json!({ "origin": Origin::parse(&webhook.url)?, "events": webhook.events });
    webhook.secret = stored.secret.map(|secret| secret.expose().to_owned());
    Ok(Json::of(&webhook)
        .tagged(tag)
        .created_if(stored.is_new)
        .audit_details(details))
}

pub async fn delete(
    State(webhooks): State<Arc<Webhooks>>,
    Conditional(admin): Conditional,
    Segments(name): Segments<Slug>,
) -> Reply<NoContent> {
    webhooks.delete(&admin, &name).await?;
    Ok(no_content())
}

pub async fn test(
    State(webhooks): State<Arc<Webhooks>>,
    Auth(admin): Auth<Admin>,
    Segments(name): Segments<Slug>,
) -> Reply<Json<WebhookTest>> {
    let cause = webhooks.test(&admin, &name).await?.err();
    let delivered = cause.is_none();
    Ok(
        Json::of(&WebhookTest { delivered, cause })
            .audit_details(json!({ "delivered": delivered })),
    )
}
