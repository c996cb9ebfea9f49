//! The only outbound HTTP. Every request is checked against its grants and the address policy, on
//! every hop, and secrets are put in and taken out here, so no guest ever holds one.
//!
//! Depends on `toolbay-model` alone.

mod address;
mod client;
mod headers;
mod keyring;
mod own;
mod redaction;

pub use address::{AddressPolicy, Reach, Refusal};
pub use client::{Egress, Grant, Request, Response};
pub use headers::is_stripped;
pub use keyring::{BoundSecret, Keyring, Placeholders};
pub use own::Answer;
use toolbay_model::{ByteSize, Failure, Origin};

#[derive(Debug, thiserror::Error)]
pub enum EgressError {
    #[error("{0}")]
    Invalid(String),
    #[error("this install was not granted {0}: an admin can add it to the install's `allow`")]
    NotGranted(Origin),
    #[error("{0} is refused: {1}")]
    Address(Origin, Refusal),
    #[error("the secret `{0}` was not stored for {1}: supply it again to use it there")]
    SecretNotBound(String, Origin),
    #[error("the secret `{0}` can go only in a header, a query or Basic credentials")]
    SecretMisplaced(String),
    #[error("a redirect from {0} would have carried a secret to another origin")]
    RedirectLeaksSecret(Origin),
    #[error("cannot reach {0}: {1}")]
    Unreachable(Origin, String),
    #[error(
        "the connection to {0} broke ({1}), so the outcome is unknown: it may have run, and it was not retried"
    )]
    Interrupted(Origin, String),
    #[error("{0} redirected more than {max} times", max = client::MAX_REDIRECTS)]
    TooManyRedirects(Origin),
    #[error("the reply from {origin} is over the limit of {limit}", origin = .0, limit = ByteSize(*.1))]
    TooLarge(Origin, usize),
}

impl From<EgressError> for Failure {
    fn from(error: EgressError) -> Self {
        let code = match error {
            EgressError::Invalid(_) | EgressError::SecretMisplaced(_) => "invalid_request",
            EgressError::NotGranted(_)
            | EgressError::Address(..)
            | EgressError::SecretNotBound(..)
            | EgressError::RedirectLeaksSecret(_) => "egress_denied",
            EgressError::Unreachable(..) => "unreachable",
            EgressError::Interrupted(..) => "outcome_unknown",
            EgressError::TooManyRedirects(_) => "upstream_error",
            EgressError::TooLarge(..) => "too_large",
        };
        Self::new(code, error.to_string())
    }
}

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..Default::default()
    }
}
