//! The REST handlers, a file for each noun.

pub mod audit;
pub mod health;
pub mod installs;
pub mod keys;
pub mod plugins;
pub mod servers;
pub mod skills;
pub mod sources;
pub mod tools;
