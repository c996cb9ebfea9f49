//! The audit record, which is also the metered unit.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{InstallId, Scope, Slug, UserId};

/// Any other action is a change.
pub const CALL_ACTION: &str = "tools.call";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Ok,
    ToolError,
    Denied,
    Invalid,
    PaymentRequired,
    Error,
    Unknown,
}

impl Outcome {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::ToolError => "tool_error",
            Self::Denied => "denied",
            Self::Invalid => "invalid",
            Self::PaymentRequired => "payment_required",
            Self::Error => "error",
            Self::Unknown => "unknown",
        }
    }
}

/// Microseconds since 2025, above 12 bits that are kept for a replica's number. So ids sort by time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct RecordId(pub i64);

impl RecordId {
    const EPOCH_MICROSECONDS: i64 = 1_735_689_600_000_000;
    pub const REPLICAS: i64 = 1 << 12;

    /// The first id of that microsecond since the Unix epoch.
    pub fn at(microseconds: i64) -> Self {
        Self(
            microseconds
                .saturating_sub(Self::EPOCH_MICROSECONDS)
                .saturating_mul(Self::REPLICAS),
        )
    }

    pub fn parse(text: &str) -> Option<Self> {
        i64::from_str_radix(text, 16).ok().map(Self)
    }
}

impl fmt::Display for RecordId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:016x}", self.0)
    }
}

/// Makes this host's ids, for records and for lines of guests' logs.
#[derive(Debug, Default)]
pub struct RecordIds {
    latest: AtomicI64,
    replica: AtomicI64,
}

impl RecordIds {
    pub fn continue_after(&self, id: RecordId) {
        self.latest.fetch_max(id.0, Relaxed);
    }

    pub fn replica(&self) -> i64 {
        self.replica.load(Relaxed)
    }

    pub fn set_replica(&self, number: i64) {
        self.replica.store(number, Relaxed);
    }

    /// A later id than any before, even if the clock stood still or went back.
    pub fn next(&self, since_epoch: Duration) -> RecordId {
        let microseconds = i64::try_from(since_epoch.as_micros()).unwrap_or(i64::MAX);
        let earliest = RecordId::at(microseconds).0;
        let replica = self.replica();
        let after = |latest: i64| earliest.max((latest | (RecordId::REPLICAS - 1)) + 1) + replica;
        RecordId(after(self.latest.update(Relaxed, Relaxed, after)))
    }
}

/// One version of an install, by the names that people know it by.
#[derive(Debug, Clone)]
pub struct NamedVersion {
    pub source: Slug,
    pub install: Slug,
    pub number: i64,
}

/// Arguments and results are never in it.
#[derive(Debug, Clone)]
pub struct Record {
    pub id: RecordId,
    pub time_ms: i64,
    pub scope: Scope,
    pub actor: UserId,
    pub auth: Arc<str>,
    pub action: Arc<str>,
    pub resource: String,
    pub request_id: Arc<str>,
    pub parent: Option<RecordId>,
    /// The install that the name resolved to.
    pub install: Option<InstallId>,
    pub version: Option<NamedVersion>,
    pub outcome: Outcome,
    /// The HTTP status, or 0 when there was no answer.
    pub status: u16,
    pub code: Option<String>,
    /// Why it failed, with no value of its arguments.
    pub cause: Option<String>,
    pub duration_ms: i64,
    /// One unit of kind `call`: the guest started, and the host saw the end.
    pub metered: bool,
    /// The platform's fee for that unit.
    pub cents: i64,
    /// Set when it stands for that many refusals, of which it describes the first.
    pub count: Option<i64>,
    /// What a change was, or which payment or earlier call this one rests on.
    pub details: Map<String, Value>,
}

impl Record {
    /// The detail that counts the tokens which the call used of the deployment's model.
    pub const TOKENS: &str = "tokens";

    pub fn tokens(&self) -> i64 {
        self.details
            .get(Self::TOKENS)
            .and_then(Value::as_i64)
            .unwrap_or(0)
    }
}
