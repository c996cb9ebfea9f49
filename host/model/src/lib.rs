//! The words that every other crate speaks: names, callers, installs, precedence and errors.
//!
//! It does no I/O, and depends on no service.

pub mod approval;
mod call;
mod caller;
pub mod catalog;
mod check;
mod code;
pub mod controls;
mod diagnostic;
mod difference;
mod digest;
mod error;
pub mod grant;
mod install;
mod item;
pub mod json;
mod known_fields;
mod limits;
mod name;
pub mod npm;
mod oauth;
pub mod org_file;
mod origin;
pub mod package;
mod page;
mod payment;
pub mod policy;
mod precedence;
mod precondition;
mod price;
pub mod quota;
mod record;
mod reference;
pub mod script;
mod secret;
pub mod secret_use;
mod source;
mod source_history;
pub mod text;
pub mod time;
mod tool;
pub mod uri_template;
pub mod webhook;

pub use call::{Called, Effect};
pub use caller::{Admin, Caller, Identity, Role, Scope, SuperAdmin, is_key_id};
pub use check::{Check, CheckStep, CheckedStep};
pub use code::{Class, Code};
pub use diagnostic::Diagnostic;
pub use difference::differences;
pub use digest::{Digest, random_hex};
pub use error::{Error, Extras, Failure, Result, SchemaFault};
pub use install::{
    AUTH_LABEL, Health, Install, InstallLimits, InstallSettings, Needs, Status, Withheld,
};
pub use item::{Giver, ItemKind, RequestKind};
pub use known_fields::{KnownFields, UnknownName};
pub use limits::{ByteSize, Limits, MIB};
pub use name::{
    Glob, Group, InstallId, OrgId, ProjectId, SecretName, Slug, ToolName, UserId, excerpt,
    excerpt_of_whole_words,
};
pub use oauth::{BearerChallenge, GrantType, OAuthSettings};
pub use origin::{Origin, parse_url};
pub use page::{Page, bad_cursor};
pub use payment::{Authorization, Payment, PaymentState};
pub use precedence::{Precedence, Rank, take_winner};
pub use precondition::{Precondition, Tag};
pub use price::{Amount, Price, Settle, ToolPrice};
pub use record::{CALL_ACTION, NamedVersion, Outcome, Record, RecordId, RecordIds};
pub use reference::{Reference, RegistryHost};
pub use secret::Secret;
pub use source::{Naming, Runs, Source, SourceCapabilities};
pub use source_history::{SourceHistory, SourceVersion};
pub use tool::{Activation, Definition, ListedTool, Tool, fingerprint_of};
pub use toolbay_boxed::boxed;

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..Default::default()
    }
}
