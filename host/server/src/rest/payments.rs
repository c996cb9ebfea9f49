use std::collections::BTreeMap;

use serde_json::json;
use toolbay_model::{
    Admin, Caller, OrgId, PaymentState, Price, ProjectId, Slug, SuperAdmin, ToolName, UserId, time,
};
use toolbay_plane::{PaymentQuery, Resolution, Window};

use crate::changes::Noting;
use crate::extract::{Auth, JsonBody, Query, Segments};
use crate::reply::{Reply, Shown, no_content, show, view};
use crate::routes::AppState;

view! {
    Payment {
        id: String, state: PaymentState, created_at: i64, updated_at: i64, org: OrgId, project: ProjectId,
        actor: UserId, tool: ToolName, record: String, #[serde(flatten)] price: Price, units: String,
        network: String, asset: String, payer: String, nonce: String,
    } optional { reason: String, transaction: String, refund_transaction: String }
}

view! { Payments { payments: Vec<Payment> } optional { next_cursor: String } }
view! { PricedTool { #[serde(flatten)] price: Price, tool: ToolName, source: Slug, install: Slug } }
view! { Prices { prices: BTreeMap<ToolName, Price> } }

fn shown(payment: toolbay_model::Payment) -> Payment {
    let toolbay_model::Authorization {
        network,
        asset,
        payer,
        nonce,
    } = payment.authorization;
    Payment {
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
        network,
        asset,
        payer,
        nonce,
        transaction: payment.transaction,
        refund_transaction: payment.refund_transaction,
    }
}

pub async fn prices(app: AppState, Auth(caller): Auth<Caller>) -> Reply<Shown<Prices>> {
    show(&Prices {
        prices: app.plane.prices(&caller).await?.into_iter().collect(),
    })
}

pub async fn put_price(
    app: AppState,
    Auth(admin): Auth<Admin>,
    Segments(tool): Segments<ToolName>,
    JsonBody(price): JsonBody<Price>,
) -> Reply<Shown<PricedTool>> {
    let install = app.plane.set_price(&admin, &tool, Some(&price)).await?;
    let priced = PricedTool {
        price,
        tool,
        source: install.source.name,
        install: install.name,
    };
    show(&priced).noting(json!(priced))
}

pub async fn delete_price(
    app: AppState,
    Auth(admin): Auth<Admin>,
    Segments(tool): Segments<ToolName>,
) -> Reply<Shown<(), 204>> {
    app.plane.set_price(&admin, &tool, None).await?;
    no_content()
}

pub async fn list(
    app: AppState,
    Auth(admin): Auth<Admin>,
    Query(query): Query<PaymentQuery>,
    Query(window): Query<Window>,
) -> Reply<Shown<Payments>> {
    let page = app.plane.payments(&admin, query, &window).await?;
    show(&Payments {
        payments: page.items.into_iter().map(shown).collect(),
        next_cursor: page.next_cursor,
    })
}

pub async fn resolve(
    app: AppState,
    Auth(operator): Auth<SuperAdmin>,
    Segments(id): Segments<String>,
    JsonBody(resolution): JsonBody<Resolution>,
) -> Reply<Shown<Payment>> {
    let payment = shown(
        app.plane
            .resolve_payment(&operator, &id, resolution)
            .await?,
    );
    show(&payment).noting(json!({ "state": payment.state, "org": payment.org }))
}
