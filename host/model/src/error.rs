use serde_json::{Map, Value};

use crate::Outcome;

pub type Result<T, E = Error> = std::result::Result<T, E>;

macro_rules! codes {
    ($($variant:ident $word:literal $status:literal,)*) => {
        /// Why a request failed. The words are part of the API.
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
                match word { $($word => Some(Self::$variant),)* _ => None }
            }

            pub fn status(self) -> u16 {
                match self {
                    $(Self::$variant => $status,)*
                }
            }
        }
    };
}

codes! {
    InvalidJson "invalid_json" 400,
    InvalidRequest "invalid_request" 400,
    InvalidName "invalid_name" 400,
    InvalidUrl "invalid_url" 400,
    InvalidConfig "invalid_config" 400,
    InvalidArguments "invalid_arguments" 400,
    AddressRefused "address_refused" 400,
    KeyInSource "key_in_source" 400,
    MissingInput "missing_input" 400,
    InvalidPayment "invalid_payment" 400,
    Unauthenticated "unauthenticated" 401,
    BudgetExceeded "budget_exceeded" 402,
    PaymentRequired "payment_required" 402,
    PaymentFailed "payment_failed" 402,
    NotPayable "not_payable" 402,
    Forbidden "forbidden" 403,
    NotActivated "not_activated" 403,
    DefinitionChanged "definition_changed" 403,
    NeedsCredential "needs_credential" 403,
    NotGranted "not_granted" 403,
    NestingLimit "nesting_limit" 403,
    NotFound "not_found" 404,
    UnknownTool "unknown_tool" 404,
    MethodNotAllowed "method_not_allowed" 405,
    RequestTimeout "request_timeout" 408,
    Conflict "conflict" 409,
    InProgress "in_progress" 409,
    ResultNotKept "result_not_kept" 409,
    TooLarge "too_large" 413,
    NotDispatchable "not_dispatchable" 422,
    NotEnableable "not_enableable" 422,
    InvalidComponent "invalid_component" 422,
    BuildFailed "build_failed" 422,
    IdempotencyKeyReused "idempotency_key_reused" 422,
    ToolFailed "tool_failed" 424,
    Trap "trap" 424,
    Timeout "timeout" 424,
    Cancelled "cancelled" 424,
    MemoryLimit "memory_limit" 424,
    ResultTooLarge "result_too_large" 424,
    InvalidResult "invalid_result" 424,
    EgressDenied "egress_denied" 424,
    Unreachable "unreachable" 424,
    OutcomeUnknown "outcome_unknown" 424,
    UpstreamRefused "upstream_refused" 424,
    UpstreamError "upstream_error" 424,
    TooManyCalls "too_many_calls" 429,
    RateLimited "rate_limited" 429,
    Internal "internal" 500,
    ModelFailed "model_failed" 502,
    RegistryFailed "registry_failed" 502,
    SignInFailed "sign_in_failed" 502,
    StoreUnavailable "store_unavailable" 503,
    SecretUnavailable "secret_unavailable" 503,
    BundlerUnavailable "bundler_unavailable" 503,
    IssuerUnavailable "issuer_unavailable" 503,
    NoModel "no_model" 503,
    RailUnavailable "rail_unavailable" 503,
    PaymentPending "payment_pending" 503,
    Draining "draining" 503,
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
        match self.status() {
            401 | 403 | 429 => Outcome::Denied,
            402 => Outcome::PaymentRequired,
            424 | 500.. => Outcome::Error,
            _ => Outcome::Invalid,
        }
    }
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("{detail}")]
pub struct Error {
    pub code: Code,
    pub detail: String,
    /// More members for the problem body.
    pub extra: Box<Map<String, Value>>,
}

impl Error {
    /// The member that says, in seconds, when to try again.
    pub const RETRY_AFTER: &str = "retryAfter";

    #[must_use]
    pub fn with(mut self, member: &str, value: impl Into<Value>) -> Self {
        self.extra.insert(member.to_owned(), value.into());
        self
    }
}

/// An error as it crosses into or out of a guest.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failure {
    pub code: String,
    pub message: String,
    /// JSON text.
    pub data: Option<String>,
}

impl Failure {
    pub fn new(code: &str, message: impl Into<String>) -> Self {
        Self {
            code: code.to_owned(),
            message: message.into(),
            data: None,
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let data = (!error.extra.is_empty()).then(|| Value::Object(*error.extra).to_string());
        Self {
            code: error.code.as_str().to_owned(),
            message: error.detail,
            data,
        }
    }
}

impl From<Failure> for Error {
    /// Whatever a guest says, it is a 424: a guest cannot pose as one of the host's own refusals.
    fn from(failure: Failure) -> Self {
        const MAX_MESSAGE_CHARACTERS: usize = 4096;
        const MAX_DATA_BYTES: usize = 64 * 1024;
        let code = match failure.code.as_str() {
            "unreachable" => Code::Unreachable,
            "outcome_unknown" => Code::OutcomeUnknown,
            "upstream_refused" => Code::UpstreamRefused,
            "upstream_error" => Code::UpstreamError,
            "egress_denied" => Code::EgressDenied,
            "too_large" => Code::ResultTooLarge,
            "timeout" => Code::Timeout,
            "cancelled" => Code::Cancelled,
            _ => Code::ToolFailed,
        };
        let mut error = code.because(crate::excerpt(&failure.message, MAX_MESSAGE_CHARACTERS));
        if code == Code::ToolFailed {
            error = error.with("sourceCode", crate::excerpt(&failure.code, 64));
        }
        let data = failure.data.filter(|data| data.len() <= MAX_DATA_BYTES);
        match data.and_then(|data| serde_json::from_str::<Value>(&data).ok()) {
            Some(data) => error.with("data", data),
            None => error,
        }
    }
}
