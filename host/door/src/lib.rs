//! What every request passes, and the two ways in for a call: REST and MCP.
//!
//! The other routes are in `toolbay-server`, which builds on this crate. The two are apart so that a quick build
//! can optimise this one alone. Generic code is compiled in the crate that uses it, which is why the routes
//! that calls take are also made here.

mod abilities;
mod changes;
pub mod connections;
pub mod cookies;
pub mod extract;
mod gateway;
pub mod json;
pub mod mcp;
pub mod metrics;
pub mod operation;
pub mod problem;
pub mod protected_resource;
pub mod public_url;
pub mod reply;
pub mod rest;
pub mod rounds;
pub mod router;
pub mod strict;
mod trace_context;
pub mod x402;

// The tests link to it only if it is named.
#[cfg(test)]
use toolbay_prelinked as _;
