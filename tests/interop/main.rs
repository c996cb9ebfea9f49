//! The real binary against real outside programs, which `make interop` installs.
#![expect(clippy::unwrap_used, reason = "a failure here is a failed test")]

mod authors;
mod clients;
mod company;
mod conformance;
mod console;
mod databases;
mod description;
mod frameworks;
mod hanzo_client;
mod nginx;
mod payments;
mod pieces;
mod readme;
mod remote_agents;
mod replicas;
mod runtime;
mod sign_in;
mod upstreams;
mod vault;
