//! The one place that chooses between the real host and the fake one.

#[cfg(not(target_arch = "wasm32"))]
pub(crate) mod fake;

#[cfg(not(target_arch = "wasm32"))]
pub(crate) use fake::*;

#[cfg(target_arch = "wasm32")]
pub(crate) use real::*;

#[cfg(target_arch = "wasm32")]
mod real {
    pub(crate) use wasip2::random::random::get_random_u64 as random_u64;

    pub(crate) use crate::bindings::toolbay::provider::{
        events::{cancel, start_timer, wait},
        http::start as start_request,
        invocation::{config, context},
        log::write,
        progress::report,
        questions::ask,
        state::{delete, get, put},
        tools::{granted, start as start_call},
    };

    pub(crate) fn since_epoch() -> std::time::Duration {
        let now = wasip2::clocks::wall_clock::now();
        std::time::Duration::new(now.seconds, now.nanoseconds)
    }
}
