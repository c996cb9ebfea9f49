//! The real binary against real outside programs, which `make interop` installs.
#![expect(clippy::unwrap_used, reason = "a failure here is a failed test")]

mod authors;
mod beyond_tools;
mod clients;
mod code_mode;
mod company;
mod conformance;
mod console;
mod databases;
mod description;
mod frameworks;
mod governing;
mod graphql;
mod hanzo_client;
mod logins;
mod manual;
mod nginx;
mod npm;
mod packages;
mod payments;
mod pieces;
mod plain_components;
mod readme;
mod releasing;
mod remote_agents;
mod replicas;
mod runtime;
mod sign_in;
mod upstreams;
mod vault;
