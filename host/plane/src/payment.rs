//! Prices and payment. Dispatch sees only [`Tollgate`], and so neither an amount nor a signature.

mod books;
mod flow;
mod rail;
mod signed;

use std::time::Duration;

use async_trait::async_trait;
pub use books::{PaymentQuery, Resolution};
pub(crate) use flow::{Toll, X402};
pub use rail::{Asset, Facilitator};
use toolbay_model::{Caller, Offer, Price, Result};

use crate::Called;
use crate::dispatch::Run;
use crate::entry::Entry;

/// The member of a refusal that holds x402's `PaymentRequired`.
pub const CHALLENGE: &str = "paymentRequired";
/// The member of a refusal that holds x402's `SettleResponse`.
pub const RECEIPT: &str = "paymentResponse";

/// A call that has passed every other check.
pub(crate) struct Passage<'a> {
    pub caller: &'a Caller,
    pub offer: &'a Offer,
    pub arguments: &'a str,
    /// What the caller sent to pay with.
    pub tender: Option<&'a [u8]>,
    pub is_nested: bool,
    /// How long the tool may run.
    pub timeout: Duration,
    pub entry: &'a Entry,
}

#[async_trait]
pub(crate) trait Tollgate: Send + Sync {
    /// Whether a price could ever be paid.
    fn vet(&self, price: &Price) -> Result<()>;

    /// Every call comes here before it runs. `None` is a free tool.
    async fn admit(&self, passage: Passage<'_>) -> Result<Option<Toll>>;

    /// Gives what the caller gets of a call that was admitted with that toll.
    async fn conclude(&self, toll: Toll, run: Run, ending: Result<Called>) -> Result<Called>;
}
