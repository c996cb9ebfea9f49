//! Who calls, and with which upstream credential: API keys, the issuer's tokens, the key service,
//! users' credentials and OAuth. Guests get only placeholders for what is unsealed here.
//!
//! Depends on `toolbay-store` and `toolbay-egress`.

mod continuation;
mod credentials;
mod keys;
mod kms;
mod llm;
mod oauth;
mod oidc;
mod prepared;
mod rejection;
mod secrets;

pub use continuation::{Continuations, Link, Round, RoundState};
pub use credentials::{
    CredentialRequest, Credentials, ListingImpact, Serving, check_fits_a_header, check_secret,
    check_secret_count,
};
pub use keys::{Keys, NewKey, first_admin};
pub use kms::{Kms, KmsSettings, MasterKey, Vault, VaultToken};
pub use llm::Llm;
pub use oauth::{
    Browser, CLIENT_SECRET, Callback, DeletedToken, OAuth, PublicUrls, ServerMetadata, SignInFlow,
    SignInIntent, WayBack, add_listing_hint, check_client_secret,
};
pub use oidc::{Issuer, OidcSettings};
pub use prepared::{
    CONFIG_SECRET_PREFIX, PreparedInstall, credential_names, is_part_of_config, reach, reach_at,
};
pub use rejection::Rejection;
pub use secrets::{CallSecrets, Secrets};
