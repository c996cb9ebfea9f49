//! toolbay over HTTP: the REST API, the MCP endpoint and the console, with the settings, the telemetry
//! and the wiring that make a host out of the services.
//!
//! A handler parses, calls one service, and shapes the reply. It is given only the services that it uses.
//! Depends on every service crate, and not on `toolbay-assets`, whose bytes the caller passes in.

mod abilities;
mod changes;
mod connections;
mod console;
mod cookies;
mod example;
mod extract;
mod files;
mod gateway;
mod heaps;
mod json;
mod key_files;
mod login;
mod mcp;
mod metrics;
mod openapi;
mod problem;
mod public_url;
mod reply;
mod rest;
mod rotation;
mod rounds;
mod routes;
mod serve;
pub mod settings;
mod state;
mod strict;
mod telemetry;
mod tls;
mod upkeep;
mod wiring;
mod x402;

pub use console::ConsoleFiles;
pub use extract::PROJECT_HEADER;
pub use files::read_text_file;
pub use key_files::MasterKeys;
pub use login::{AUTHORIZE_PATH, METADATA_PATH, REVOKE_PATH, TOKEN_PATH};
pub use openapi::document as api_description;
pub use rest::plugins::PLUGIN_SETTINGS_HEADER;
pub use routes::{Route, all_routes};
pub use serve::{serve, stop_on_signal};
pub use wiring::{Assets, Services};
