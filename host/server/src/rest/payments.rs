use serde_json::{Value, json};
use toolbay_model::{Admin, Payment, Price, SuperAdmin, ToolName, time};
use toolbay_plane::{PaymentQuery, Resolution, Window};

use crate::changes::Noting;
use crate::extract::{Auth, JsonBody, Query, Segments};
use crate::reply::{Reply, no_content, ok, without_nulls};
use crate::routes::AppState;

fn shown(payment: Payment) -> Value {
    without_nulls(json!({
        "id": payment.id.to_string(),
        "state": payment.state,
        "reason": payment.reason,
        "createdAt": time::to_seconds(payment.created_at_ms),
        "updatedAt": time::to_seconds(payment.updated_at_ms),
        "org": payment.scope.org,
        "project": payment.scope.project,
        "actor": payment.actor,
        "tool": payment.tool,
        "record": payment.record.to_string(),
        "amount": payment.price.amount,
        "currency": payment.price.currency,
        "recipient": payment.price.recipient,
        "settle": payment.price.settle,
        "units": payment.units,
        "network": payment.authorization.network,
        "asset": payment.authorization.asset,
        "payer": payment.authorization.payer,
        "nonce": payment.authorization.nonce,
        "transaction": payment.transaction,
        "refundTransaction": payment.refund_transaction,
    }))
}

pub async fn put_price(
    app: AppState,
    Auth(admin): Auth<Admin>,
    Segments(tool): Segments<ToolName>,
    JsonBody(price): JsonBody<Price>,
) -> Reply {
    let install = app.plane.set_price(&admin, &tool, Some(&price)).await?;
    let mut body = json!(price);
    (body["tool"], body["source"], body["install"]) = (json!(tool), json!(install.source.name), json!(install.name));
    ok(&body).noting(body)
}

pub async fn delete_price(app: AppState, Auth(admin): Auth<Admin>, Segments(tool): Segments<ToolName>) -> Reply {
    app.plane.set_price(&admin, &tool, None).await?;
    no_content()
}

pub async fn list(
    app: AppState,
    Auth(admin): Auth<Admin>,
    Query(query): Query<PaymentQuery>,
    Query(window): Query<Window>,
) -> Reply {
    let page = app.plane.payments(&admin, query, &window).await?;
    ok(&without_nulls(
        json!({ "payments": page.items.into_iter().map(shown).collect::<Value>(), "nextCursor": page.next_cursor }),
    ))
}

pub async fn resolve(
    app: AppState,
    Auth(operator): Auth<SuperAdmin>,
    Segments(id): Segments<String>,
    JsonBody(resolution): JsonBody<Resolution>,
) -> Reply {
    let payment = shown(app.plane.resolve_payment(&operator, &id, resolution).await?);
    ok(&payment).noting(json!({ "state": payment["state"], "org": payment["org"] }))
}
