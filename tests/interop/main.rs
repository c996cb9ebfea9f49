//! The real binary against real outside programs, which `make interop` installs.

mod upstreams;
