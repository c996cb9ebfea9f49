//! The `script` provider, without the megabytes of locale data that most bundles never use.
#![cfg(target_arch = "wasm32")]

struct Plain;

impl script_engine::Extension for Plain {}

script_engine::export!(Plain);
