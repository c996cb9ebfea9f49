//! toolbay over HTTP: the REST API and the console, with the settings, the telemetry and the wiring
//! that make a host out of the services. Calls themselves come in through `toolbay-door`.
//!
//! A handler parses, calls one service, and shapes the reply. It is given only the services that it uses.
//! Depends on every service crate, and not on `toolbay-assets`, whose bytes the caller passes in.

mod console;
mod example;
mod files;
mod key_files;
mod login;
mod metrics;
mod openapi;
mod rest;
mod rotation;
mod routes;
mod serve;
pub mod settings;
mod state;
mod telemetry;
mod tls;
mod upkeep;
mod wiring;
mod written_objects;

pub use console::ConsoleFiles;
pub use files::read_text_file;
pub use key_files::MasterKeys;
pub use login::{AUTHORIZE_PATH, METADATA_PATH, REVOKE_PATH, TOKEN_PATH};
pub use openapi::document as api_description;
pub use rest::plugins::PLUGIN_SETTINGS_HEADER;
pub use routes::{Route, all_routes};
pub use serve::{serve, stop_on_signal};
pub use toolbay_door::extract::PROJECT_HEADER;
pub use wiring::{Assets, Services};
