//! The causes of refusals. Their words and statuses are part of the API.

use crate::{Error, Outcome};

/// Whose fault a failure is. Control flow reads this or the code, and never the HTTP status.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// The request cannot be done as it stands.
    Invalid,
    /// The caller may not do it, or not now.
    Denied,
    Payment,
    /// The source, or its upstream, failed.
    Source,
    /// The host failed, or a service that it asked gave a bad answer.
    Host,
    /// Something that the host needs is away, and may come back.
    Outage,
}

macro_rules! codes {
    ($($variant:ident $word:literal $class:ident $status:literal,)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum Code {
            $($variant,)*
        }

        impl Code {
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)*
                }
            }

            pub fn parse(word: &str) -> Option<Self> {
                match word {
                    $($word => Some(Self::$variant),)*
                    _ => None,
                }
            }

            pub fn class(self) -> Class {
                match self {
                    $(Self::$variant => Class::$class,)*
                }
            }

            /// The HTTP status, for replies and records.
            pub fn status(self) -> u16 {
                match self {
                    $(Self::$variant => $status,)*
                }
            }
        }
    };
}

codes! {
    InvalidJson "invalid_json" Invalid 400,
    InvalidRequest "invalid_request" Invalid 400,
    InvalidName "invalid_name" Invalid 400,
    InvalidUrl "invalid_url" Invalid 400,
    InvalidConfig "invalid_config" Invalid 400,
    InvalidArguments "invalid_arguments" Invalid 400,
    AddressRefused "address_refused" Invalid 400,
    KeyInSource "key_in_source" Invalid 400,
    MissingInput "missing_input" Invalid 400,
    InvalidPayment "invalid_payment" Invalid 400,
    Unauthenticated "unauthenticated" Denied 401,
    BudgetExceeded "budget_exceeded" Payment 402,
    PaymentRequired "payment_required" Payment 402,
    PaymentFailed "payment_failed" Payment 402,
    NotPayable "not_payable" Payment 402,
    Forbidden "forbidden" Denied 403,
    NotActivated "not_activated" Denied 403,
    DefinitionChanged "definition_changed" Denied 403,
    NeedsCredential "needs_credential" Denied 403,
    NotGranted "not_granted" Denied 403,
    NestingLimit "nesting_limit" Denied 403,
    NotSigned "not_signed" Denied 403,
    DeniedByRule "denied_by_rule" Denied 403,
    ApprovalRequired "approval_required" Denied 403,
    ApprovalRejected "approval_rejected" Denied 403,
    BlockedByGuard "blocked_by_guard" Denied 403,
    QuotaExceeded "quota_exceeded" Denied 403,
    NotFound "not_found" Invalid 404,
    UnknownTool "unknown_tool" Invalid 404,
    MethodNotAllowed "method_not_allowed" Invalid 405,
    RequestTimeout "request_timeout" Invalid 408,
    Conflict "conflict" Invalid 409,
    WouldBreak "would_break" Invalid 409,
    InProgress "in_progress" Invalid 409,
    ResultNotKept "result_not_kept" Invalid 409,
    Outdated "outdated" Invalid 412,
    TooLarge "too_large" Invalid 413,
    NotDispatchable "not_dispatchable" Invalid 422,
    NotEnableable "not_enableable" Invalid 422,
    InvalidComponent "invalid_component" Invalid 422,
    BuildFailed "build_failed" Invalid 422,
    IdempotencyKeyReused "idempotency_key_reused" Invalid 422,
    ToolFailed "tool_failed" Source 424,
    Trap "trap" Source 424,
    Timeout "timeout" Source 424,
    Cancelled "cancelled" Source 424,
    MemoryLimit "memory_limit" Source 424,
    ResultTooLarge "result_too_large" Source 424,
    InvalidResult "invalid_result" Source 424,
    EgressDenied "egress_denied" Source 424,
    Unreachable "unreachable" Source 424,
    OutcomeUnknown "outcome_unknown" Source 424,
    UpstreamRefused "upstream_refused" Source 424,
    UpstreamError "upstream_error" Source 424,
    TooManyCalls "too_many_calls" Denied 429,
    RateLimited "rate_limited" Denied 429,
    Internal "internal" Host 500,
    ModelFailed "model_failed" Host 502,
    RegistryFailed "registry_failed" Host 502,
    SignInFailed "sign_in_failed" Host 502,
    StoreUnavailable "store_unavailable" Outage 503,
    SecretUnavailable "secret_unavailable" Outage 503,
    BundlerUnavailable "bundler_unavailable" Outage 503,
    IssuerUnavailable "issuer_unavailable" Outage 503,
    NoModel "no_model" Outage 503,
    RailUnavailable "rail_unavailable" Outage 503,
    PaymentPending "payment_pending" Outage 503,
    Draining "draining" Outage 503,
    DiskFull "disk_full" Host 507,
}

impl Code {
    /// `detail` reaches the caller, so it gives the cause and the fix, and nothing private.
    pub fn because(self, detail: impl Into<String>) -> Error {
        Error {
            code: self,
            detail: detail.into(),
            extra: Box::default(),
        }
    }

    /// How a call that ended this way is recorded.
    pub fn outcome(self) -> Outcome {
        match self.class() {
            Class::Invalid => Outcome::Invalid,
            Class::Denied => Outcome::Denied,
            Class::Payment => Outcome::PaymentRequired,
            Class::Source | Class::Host | Class::Outage => Outcome::Error,
        }
    }
}
