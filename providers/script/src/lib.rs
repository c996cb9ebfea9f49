//! The `script` provider: QuickJS, for TypeScript plugins and functions.
//!
//! The host calls `load` once with a bundle, and takes a snapshot of the memory. That snapshot is a
//! component like any other, whose every instance starts with the author's code already evaluated.
//! The web's globals and the handler's `ctx` are in `guest-sdk/typescript/runtime`.
#![cfg(target_arch = "wasm32")]

mod engine;
mod host_calls;
mod web;

use rquickjs::Promise;
use rquickjs::convert::List;
use toolbay_sdk::Result;
use toolbay_sdk::bindings::exports::toolbay::provider::source;

wit_bindgen::generate!({
    inline: "
        package toolbay:script;

        world engine {
            /// `form` is `plugin` or `function`. The error is a diagnostic, as JSON.
            export load: func(form: string, code: string, places: string) -> result<_, string>;
        }
    ",
});

struct Script;

impl Guest for Script {
    fn load(form: String, code: String, places: String) -> Result<(), String> {
        engine::load(&form, code, &places).map_err(|failure| match failure.data {
            Some(diagnostic) => diagnostic,
            None => toolbay_sdk::json!({ "message": failure.message }).to_string(),
        })
    }
}

impl source::Guest for Script {
    fn describe(_: Option<String>) -> Result<String> {
        engine::with(|runtime| runtime.invoke("describe", ()))
    }

    fn list_tools(config: String) -> Result<String> {
        engine::with(|runtime| runtime.invoke("listTools", (config,)))
    }

    fn call(tool: String, _: String, arguments: String) -> Result<source::Reply> {
        engine::with(|runtime| {
            let reply: Promise = runtime.invoke("call", (tool, arguments))?;
            let List((value, is_error)) = runtime.settle(&reply)?;
            Ok(source::Reply {
                value,
                is_error,
                hints: None,
            })
        })
    }
}

export!(Script);
toolbay_sdk::bindings::export_source!(Script with_types_in toolbay_sdk::bindings);
