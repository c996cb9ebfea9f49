//! One payment for one call, and the states that it passes through.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Digest, InstallId, Price, RecordId, Scope, ToolName, UserId};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PaymentState {
    /// Verified and set aside for one call. No money has moved.
    Reserved,
    /// The facilitator is being asked to move it.
    Settling,
    /// The facilitator was asked, and what it did is not known.
    Pending,
    /// Paid, and the tool is running.
    Running,
    /// Paid, and the tool has not run: the same caller may use it.
    Unspent,
    /// Paid, and the caller got a completed run.
    Settled,
    /// Paid, and the caller got no completed run.
    RefundDue,
    Refunded,
    /// The facilitator refused to move it.
    Failed,
    /// Never sent to be settled.
    Void,
}

/// What a signature can be spent as only once.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Authorization {
    pub network: String,
    pub asset: String,
    pub payer: String,
    pub nonce: String,
}

#[derive(Debug, Clone)]
pub struct Payment {
    /// That of the call which first presented it.
    pub id: RecordId,
    /// The call that last used it.
    pub record: RecordId,
    pub created_at_ms: i64,
    pub updated_at_ms: i64,
    pub scope: Scope,
    pub actor: UserId,
    /// Who presented it, and for which install's tool.
    pub buyer: Digest,
    /// The same, with the arguments.
    pub request: Digest,
    pub install: InstallId,
    pub tool: ToolName,
    pub price: Price,
    /// The price in the asset's smallest units.
    pub units: String,
    pub authorization: Authorization,
    pub state: PaymentState,
    pub transaction: Option<String>,
    pub refund_transaction: Option<String>,
    pub reason: Option<String>,
    /// It buys no other run, even if no money has moved.
    pub may_have_run: bool,
    pub was_cancelled: bool,
}
