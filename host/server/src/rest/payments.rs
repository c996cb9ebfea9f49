//! Tools' prices, and the payments made for them.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::State;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;
use toolbay_door::extract::{Auth, Conditional, JsonBody, Query, Segments};
use toolbay_door::reply::{Json, NoContent, Reply, no_content};
use toolbay_ledger::{PaymentQuery, Payments, Resolution, Window};
use toolbay_model::{
    Admin, Caller, Code, OrgId, PaymentState, Price, ProjectId, Slug, SuperAdmin, Tag, ToolName,
    UserId, time,
};
use toolbay_policy::ToolLists;
use toolbay_registry::Prices;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Payment {
    id: String,
    state: PaymentState,
    created_at: i64,
    updated_at: i64,
    org: OrgId,
    project: ProjectId,
    actor: UserId,
    tool: ToolName,
    record: String,
    #[serde(flatten)]
    price: Price,
    units: String,
    network: String,
    asset: String,
    payer: String,
    nonce: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    transaction: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    refund_transaction: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Payments")]
pub struct PaymentList {
    payments: Vec<Payment>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct PricedTool {
    #[serde(flatten)]
    price: Price,
    tool: ToolName,
    source: Slug,
    install: Slug,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Prices")]
pub struct PriceList {
    prices: BTreeMap<ToolName, Price>,
}

impl From<toolbay_model::Payment> for Payment {
    fn from(payment: toolbay_model::Payment) -> Self {
        Self {
            id: payment.id.to_string(),
            state: payment.state,
            reason: payment.reason,
            created_at: time::to_seconds(payment.created_at_ms),
            updated_at: time::to_seconds(payment.updated_at_ms),
            org: payment.scope.org,
            project: payment.scope.project,
            actor: payment.actor,
            tool: payment.tool,
            record: payment.record.to_string(),
            price: payment.price,
            units: payment.units,
            network: payment.authorization.network,
            asset: payment.authorization.asset,
            payer: payment.authorization.payer,
            nonce: payment.authorization.nonce,
            transaction: payment.transaction,
            refund_transaction: payment.refund_transaction,
        }
    }
}

pub async fn prices(
    State(prices): State<Arc<Prices>>,
    State(lists): State<Arc<ToolLists>>,
    Auth(caller): Auth<Caller>,
) -> Reply<Json<PriceList>> {
    let mut prices = prices.list(&caller).await?;
    let tools = lists.of(&caller).await?;
    prices.retain(|name, _| !tools.hides(name));
    Ok(Json::of(&PriceList { prices }))
}

pub async fn price(
    State(prices): State<Arc<Prices>>,
    State(lists): State<Arc<ToolLists>>,
    Auth(caller): Auth<Caller>,
    Segments(tool): Segments<ToolName>,
) -> Reply<Json<Price>> {
    let is_hidden = lists.of(&caller).await?.hides(&tool);
    let price = prices
        .list(&caller)
        .await?
        .remove(&tool)
        .filter(|_| !is_hidden);
    let price = price
        .ok_or_else(|| Code::NotFound.because(format!("your org has put no price on `{tool}`")))?;
    Ok(Json::of(&price).tagged(Tag::of(&price)))
}

pub async fn put_price(
    State(prices): State<Arc<Prices>>,
    Conditional(admin): Conditional,
    Segments(tool): Segments<ToolName>,
    JsonBody(price): JsonBody<Price>,
) -> Reply<Json<PricedTool>> {
    let install = prices.set(&admin, &tool, Some(&price)).await?;
    let priced = PricedTool {
        price,
        tool,
        source: install.source.name,
        install: install.name,
    };
    Ok(Json::of(&priced)
        .tagged(Tag::of(&priced.price))
        .audit_details(&priced))
}

pub async fn delete_price(
    State(prices): State<Arc<Prices>>,
    Conditional(admin): Conditional,
    Segments(tool): Segments<ToolName>,
) -> Reply<NoContent> {
    prices.set(&admin, &tool, None).await?;
    Ok(no_content())
}

pub async fn list(
    State(payments): State<Arc<Payments>>,
    Auth(admin): Auth<Admin>,
    Query(query): Query<PaymentQuery>,
    Query(window): Query<Window>,
) -> Reply<Json<PaymentList>> {
    let page = payments.list(&admin, query, &window).await?;
    Ok(Json::of(&PaymentList {
        payments: page.items.into_iter().map(Payment::from).collect(),
        next_cursor: page.next_cursor,
    }))
}

pub async fn resolve(
    State(payments): State<Arc<Payments>>,
    Auth(operator): Auth<SuperAdmin>,
    Segments(id): Segments<String>,
    JsonBody(resolution): JsonBody<Resolution>,
) -> Reply<Json<Payment>> {
    let payment = Payment::from(payments.resolve(&operator, &id, resolution).await?);
    let details = json!({ "state": payment.state, "org": payment.org });
    Ok(Json::of(&payment).audit_details(details))
}
