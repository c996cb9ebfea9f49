//! Write a toolbay source or plugin: implement [`Provider`], name it in [`export!`], and build for
//! `wasm32-wasip2`. On any other target the host is [`testing::FakeHost`], so `cargo test` works.
//!
//! ```
//! use toolbay_sdk::{Call, Listing, NoConfig, Provider, Reply, Result, Tool, json};
//!
//! struct Greeter;
//!
//! impl Provider for Greeter {
//!     type Config = NoConfig;
//!
//!     fn list_tools(_: NoConfig) -> Result<Listing> {
//!         Ok([Tool::new("hello", "Say hello")].into_iter().collect())
//!     }
//!
//!     fn call(_: Call) -> Result<Reply> {
//!         Reply::json(&json!({ "greeting": "hello" }))
//!     }
//! }
//!
//! toolbay_sdk::export!(Greeter);
//! # fn main() {}
//! ```

mod failure;
pub mod guard;
mod host;
pub mod http;
mod invocation;
mod items;
mod operation;
mod provider;
pub mod questions;
pub mod sse;
pub mod state;
pub mod template;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;
pub mod time;
pub mod tools;

pub use failure::{Failure, Result};
pub use invocation::{
    Caller, Context, Level, Model, config, context, log, progress, random_u64, report_tokens,
};
pub use items::{Completion, Item, Prompts, Resources};
pub use operation::{Pending, first_with_news};
pub use provider::{Call, Listing, Needs, NoConfig, Provider, Reply, Tool};
pub use serde_json::{Value, json, value::RawValue};

/// The raw WIT bindings, for a guest that runs its own event loop.
pub mod bindings {
    wit_bindgen::generate!({
        world: "provider",
        path: "wit",
        pub_export_macro: true,
        export_macro_name: "export_source",
        default_bindings_module: "toolbay_sdk::bindings",
        additional_derives: [PartialEq],
        with: { "toolbay:provider/types@1.0.0/failure": crate::Failure },
    });
}

/// The raw WIT bindings of the export that migrates configs.
pub mod migrator {
    wit_bindgen::generate!({
        world: "migrator",
        path: "wit",
        pub_export_macro: true,
        export_macro_name: "export_migration",
        default_bindings_module: "toolbay_sdk::migrator",
        with: { "toolbay:provider/types@1.0.0/failure": crate::Failure },
    });
}

/// The raw WIT bindings of the export for prompts.
pub mod prompter {
    wit_bindgen::generate!({
        world: "prompter",
        path: "wit",
        pub_export_macro: true,
        export_macro_name: "export_prompter",
        default_bindings_module: "toolbay_sdk::prompter",
        with: { "toolbay:provider/types@1.0.0/failure": crate::Failure },
    });
}

/// The raw WIT bindings of the export for resources.
pub mod reader {
    wit_bindgen::generate!({
        world: "reader",
        path: "wit",
        pub_export_macro: true,
        export_macro_name: "export_reader",
        default_bindings_module: "toolbay_sdk::reader",
        with: { "toolbay:provider/types@1.0.0/failure": crate::Failure },
    });
}

/// The raw WIT bindings of a guard's export.
pub mod guardian {
    wit_bindgen::generate!({
        world: "guardian",
        path: "wit",
        pub_export_macro: true,
        export_macro_name: "export_guardian",
        default_bindings_module: "toolbay_sdk::guardian",
        additional_derives: [PartialEq],
        with: { "toolbay:provider/types@1.0.0/failure": crate::Failure },
    });
}

#[doc(hidden)]
pub use provider::Exported;

/// Makes a [`Provider`] the component's export.
#[macro_export]
macro_rules! export {
    ($provider:ty) => {
        #[doc(hidden)]
        #[allow(private_interfaces)]
        pub type ToolbayExport = $crate::Exported<$provider>;
        #[cfg(target_arch = "wasm32")]
        $crate::bindings::export_source!(ToolbayExport with_types_in $crate::bindings);
        #[cfg(target_arch = "wasm32")]
        $crate::migrator::export_migration!(ToolbayExport with_types_in $crate::migrator);
        #[cfg(not(target_arch = "wasm32"))]
        const _: fn() -> ToolbayExport = <ToolbayExport as ::core::default::Default>::default;
    };
}

/// Exports the [`Prompts`] of the provider that [`export!`] has named.
#[macro_export]
macro_rules! export_prompts {
    () => {
        #[cfg(target_arch = "wasm32")]
        $crate::prompter::export_prompter!(ToolbayExport with_types_in $crate::prompter);
    };
}

/// Exports the [`Resources`] of the provider that [`export!`] has named.
#[macro_export]
macro_rules! export_resources {
    () => {
        #[cfg(target_arch = "wasm32")]
        $crate::reader::export_reader!(ToolbayExport with_types_in $crate::reader);
    };
}

/// Makes a [`guard::Guard`] the component's export.
#[macro_export]
macro_rules! export_guard {
    ($guard:ty) => {
        #[doc(hidden)]
        #[allow(private_interfaces)]
        pub type ToolbayGuard = $crate::guard::Exported<$guard>;
        #[cfg(target_arch = "wasm32")]
        $crate::guardian::export_guardian!(ToolbayGuard with_types_in $crate::guardian);
        #[cfg(not(target_arch = "wasm32"))]
        const _: fn() -> ToolbayGuard = <ToolbayGuard as ::core::default::Default>::default;
    };
}
