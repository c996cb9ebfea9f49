//! QuickJS, for TypeScript plugins and functions. The crates `plain` and `intl` each make a component of it.
//!
//! The host calls `load` once with a bundle, and takes a snapshot of the memory. That snapshot is a
//! component like any other, whose every instance starts with the author's code already evaluated.
//! The web's globals and the handler's `ctx` are in `guest-sdk/typescript/runtime`.
#![cfg(target_arch = "wasm32")]

mod clock;
mod events;
mod heap;
mod host_calls;
mod libraries;
mod loading;
mod random;
mod runtime;
mod text;
mod web;

use std::marker::PhantomData;

pub use libraries::Library;
use rquickjs::Object;
use rquickjs::convert::List;
use toolbay_sdk::Result;
#[doc(hidden)]
pub use toolbay_sdk::bindings as provider_bindings;
use toolbay_sdk::bindings::exports::toolbay::provider::source;

#[doc(hidden)]
pub use toolbay_sdk::guardian;
use toolbay_sdk::guardian::exports::toolbay::provider::guard::{self, Verdict};
#[doc(hidden)]
pub use toolbay_sdk::migrator;
use toolbay_sdk::migrator::exports::toolbay::provider::migration;
use toolbay_sdk::prompter::exports::toolbay::provider::prompts;
use toolbay_sdk::reader::exports::toolbay::provider::resources;
#[doc(hidden)]
pub use toolbay_sdk::{prompter, reader};

#[doc(hidden)]
#[allow(
    clippy::too_many_arguments,
    reason = "each string of `load` is lowered to two"
)]
pub mod bindings {
    wit_bindgen::generate!({
        inline: "
            package toolbay:script;

            world engine {
                /// `form` is `plugin`, `function`, `script` or `server`, and only a server has a `launch`. The error is a diagnostic, as JSON.
                export load: func(form: string, code: string, places: string, launch: string) -> result<_, string>;
            }
        ",
        pub_export_macro: true,
        export_macro_name: "export_engine",
    });
}

/// What one component adds to the engine.
pub trait Extension: 'static {
    const LIBRARIES: &[Library] = &[];

    /// Adds functions to the object that `runtime/native.ts` declares.
    fn register(_native: &Object) -> rquickjs::Result<()> {
        Ok(())
    }
}

/// Makes the engine, with an [`Extension`], the component's export.
#[macro_export]
macro_rules! export {
    ($extension:ty) => {
        type Exported = $crate::Script<$extension>;
        $crate::bindings::export_engine!(Exported with_types_in $crate::bindings);
        $crate::provider_bindings::export_source!(Exported with_types_in $crate::provider_bindings);
        $crate::migrator::export_migration!(Exported with_types_in $crate::migrator);
        $crate::prompter::export_prompter!(Exported with_types_in $crate::prompter);
        $crate::reader::export_reader!(Exported with_types_in $crate::reader);
        $crate::guardian::export_guardian!(Exported with_types_in $crate::guardian);
    };
}

#[doc(hidden)]
pub struct Script<E>(PhantomData<E>);

impl<E: Extension> bindings::Guest for Script<E> {
    fn load(form: String, code: String, places: String, launch: String) -> Result<(), String> {
        let bundle = loading::Bundle {
            form,
            code,
            places,
            launch,
        };
        loading::load::<E>(&bundle).map_err(|failure| match failure.data {
            Some(diagnostic) => diagnostic,
            None => toolbay_sdk::json!({ "message": failure.message }).to_string(),
        })
    }
}

impl<E> source::Guest for Script<E> {
    fn describe(config: Option<String>) -> Result<String> {
        loading::with_evaluated(|runtime| runtime.invoke("describe", (config,)))
    }

    fn list_tools(config: String) -> Result<String> {
        loading::with_evaluated(|runtime| {
            if loading::is_server() {
                runtime.settle(&runtime.invoke("listServer", ())?)
            } else {
                runtime.invoke("listTools", (config,))
            }
        })
    }

    fn call(tool: String, _: String, arguments: String) -> Result<source::Reply> {
        loading::with_callable(|runtime| {
            if loading::is_server() {
                runtime.call_server(tool, arguments)
            } else {
                runtime.call(tool, arguments)
            }
        })
    }
}

/// `kind` is one of `ItemRequest` in `runtime/items.ts`.
fn serve_item(kind: &str, name: String, binding: String, input: String) -> Result<String> {
    loading::with_callable(|runtime| runtime.serve_item(kind, name, binding, input))
}

impl<E> prompts::Guest for Script<E> {
    fn get(name: String, binding: String, arguments: String) -> Result<String> {
        serve_item("get", name, binding, arguments)
    }

    fn complete(name: String, binding: String, request: String) -> Result<String> {
        serve_item("completePrompt", name, binding, request)
    }
}

impl<E> resources::Guest for Script<E> {
    fn read(name: String, binding: String, uri: String) -> Result<String> {
        serve_item("read", name, binding, uri)
    }

    fn complete(name: String, binding: String, request: String) -> Result<String> {
        serve_item("completeTemplate", name, binding, request)
    }
}

impl<E> migration::Guest for Script<E> {
    fn migrate(config: String) -> Result<String> {
        loading::with_evaluated(|runtime| runtime.invoke("migrate", (config,)))
    }
}

impl<E> guard::Guest for Script<E> {
    fn configure(config: String) -> Result<Vec<String>> {
        loading::with_evaluated(|runtime| runtime.invoke("configureGuard", (config,)))
    }

    fn check(config: String, kind: String, tool: String, value: String) -> Result<Verdict> {
        let List((word, text)): List<(String, String)> = loading::with_callable(|runtime| {
            runtime.settle(&runtime.invoke("checkGuard", (config, kind, tool, value))?)
        })?;
        Ok(match word.as_str() {
            "pass" => Verdict::Pass,
            "change" => Verdict::Change(text),
            _ => Verdict::Refuse(text),
        })
    }
}
