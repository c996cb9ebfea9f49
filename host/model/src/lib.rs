//! The words that every other crate speaks: names, callers, installs, precedence and errors.
//!
//! No I/O, and no dependency on another toolbay crate.

mod caller;
pub mod catalog;
mod diagnostic;
mod digest;
mod error;
mod install;
pub mod json;
mod limits;
mod name;
mod oauth;
mod origin;
mod payment;
pub mod policy;
mod precedence;
mod price;
mod record;
mod secret;
pub mod time;
mod tool;

pub use caller::{Admin, Caller, Identity, Role, Scope, SuperAdmin};
pub use diagnostic::Diagnostic;
pub use digest::{Digest, random_hex};
pub use error::{Code, Error, Failure, Result};
pub use install::{
    Health, Install, InstallLimits, InstallSettings, Needs, Source, Status, Withheld,
};
pub use limits::{ByteSize, Limits, MIB};
pub use name::{InstallId, OrgId, ProjectId, SecretName, Slug, ToolName, UserId, excerpt};
pub use oauth::{Challenge, GrantType, OAuthSettings};
pub use origin::{Origin, parse_url};
pub use payment::{Authorization, Payment, PaymentState};
pub use precedence::{Precedence, Rank, take_winner};
pub use price::{Amount, Price, Settle};
pub use record::{CALL_ACTION, Outcome, Record, RecordId};
pub use secret::Secret;
pub use tool::{Activation, Definition, Offer, Tool};

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..Default::default()
    }
}
