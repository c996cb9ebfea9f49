//! What a snapshot holds.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use rquickjs::function::Func;
use rquickjs::{Context, Ctx, Function, Module, Object, Persistent, Promise};
use toolbay_sdk::{Failure, Result};

use crate::runtime::{Runtime, engine_failure};
use crate::{Extension, clock, heap, host_calls, libraries, random, text, web};

const RUNTIME: &str = include_str!(concat!(env!("OUT_DIR"), "/runtime.js"));
/// Less than the component's stack, so that deep recursion is an error that JavaScript can catch.
const STACK_BYTES: usize = 768 * 1024;

thread_local! {
    static LOADED: OnceCell<Loaded> = const { OnceCell::new() };
}

pub struct Bundle {
    pub form: String,
    pub code: String,
    pub places: String,
    pub launch: String,
}

struct Loaded {
    is_server: bool,
    evaluated: Realm,
    /// For a bundle whose top level gives another result each time. Each call evaluates it here, from the start.
    unevaluated: Option<Realm>,
}

/// A QuickJS of its own, with the runtime in it and the bundle compiled.
struct Realm {
    exports: Persistent<Object<'static>>,
    context: Context,
}

pub fn load<E: Extension>(bundle: &Bundle) -> Result<()> {
    let evaluated = Realm::prepare::<E>(bundle)?;
    clock::take_was_read();
    random::take_was_drawn();
    let has_loose_ends = evaluated.with(|runtime| {
        let done: Promise = runtime.invoke("evaluateAhead", ())?;
        runtime.settle::<()>(&done)?;
        runtime.run_jobs()?;
        runtime.invoke("hasLooseEnds", ())
    })?;
    let differs_each_time = clock::take_was_read() || random::take_was_drawn() || has_loose_ends;
    // A server takes too long to start for each call, so the runtime carries its timers and requests over.
    let is_server = bundle.form == "server";
    let unevaluated = if differs_each_time && !is_server {
        Some(Realm::prepare::<E>(bundle)?)
    } else {
        None
    };

    heap::make_ready(&unevaluated.as_ref().unwrap_or(&evaluated).context);
    random::forget_seed();
    let loaded = Loaded {
        is_server,
        evaluated,
        unevaluated,
    };
    LOADED.with(|cell| match cell.set(loaded) {
        Ok(()) => Ok(()),
        Err(_) => Err(Failure::new("loaded", "a bundle is loaded already")),
    })
}

pub fn is_server() -> bool {
    LOADED.with(|cell| cell.get().is_some_and(|loaded| loaded.is_server))
}

/// Listings come from the one evaluation, so that a default that is drawn at random does not change them.
pub fn with_evaluated<T>(work: impl FnOnce(&Runtime) -> Result<T>) -> Result<T> {
    with_loaded(|loaded| loaded.evaluated.with(work))
}

pub fn with_callable<T>(work: impl FnOnce(&Runtime) -> Result<T>) -> Result<T> {
    with_loaded(|loaded| {
        let realm = loaded.unevaluated.as_ref().unwrap_or(&loaded.evaluated);
        realm.with(work)
    })
}

fn with_loaded<T>(work: impl FnOnce(&Loaded) -> Result<T>) -> Result<T> {
    LOADED.with(|cell| match cell.get() {
        Some(loaded) => work(loaded),
        None => Err(Failure::invalid_config("no bundle is loaded")),
    })
}

impl Realm {
    fn prepare<E: Extension>(bundle: &Bundle) -> Result<Self> {
        let engine = rquickjs::Runtime::new().map_err(engine_failure)?;
        engine.set_max_stack_size(STACK_BYTES);
        let context = Context::full(&engine).map_err(engine_failure)?;
        let exports = context.with(|ctx| {
            let exports = start_runtime::<E>(&ctx).map_err(engine_failure)?;
            let runtime = Runtime::new(exports.clone());
            let is_named = word_test(&ctx, &bundle.code).map_err(engine_failure)?;
            let arguments = (
                &bundle.form,
                &bundle.places,
                &bundle.launch,
                &bundle.code,
                is_named,
            );
            runtime.invoke::<_, ()>("prepare", arguments)?;
            Module::declare(ctx.clone(), "bundle.js", bundle.code.as_str())
                .map_err(|error| runtime.explain(error))?;
            runtime.run_jobs()?;
            Ok::<_, Failure>(Persistent::save(&ctx, exports))
        })?;

        let tracking = exports.clone();
        engine.set_host_promise_rejection_tracker(Some(Box::new(
            move |ctx, promise, reason, is_handled| {
                if let Ok(exports) = tracking.clone().restore(&ctx) {
                    let arguments = (promise, reason, is_handled);
                    // It can fail only with the stack full, and the promise's own handlers then fail too.
                    drop(Runtime::new(exports).invoke::<_, ()>("trackRejection", arguments));
                }
            },
        )));
        let realm = Self { exports, context };
        // A realm lives as long as its instance, and QuickJS aborts if it is freed while the tracker holds a value.
        std::mem::forget(engine);
        Ok(realm)
    }

    fn with<T>(&self, work: impl FnOnce(&Runtime) -> Result<T>) -> Result<T> {
        self.context.with(|ctx| {
            let exports = self.exports.clone().restore(&ctx).map_err(engine_failure)?;
            work(&Runtime::new(exports))
        })
    }
}

fn start_runtime<'js, E: Extension>(ctx: &Ctx<'js>) -> rquickjs::Result<Object<'js>> {
    let native = Object::new(ctx.clone())?;
    clock::register(&native)?;
    host_calls::register(&native)?;
    libraries::register(&native, E::LIBRARIES)?;
    random::register(&native)?;
    text::register(&native)?;
    web::register(&native)?;
    native.set("memoryBytes", Func::from(memory_bytes))?;
    E::register(&native)?;
    ctx.globals().set("toolbayNative", native)?;
    let (module, evaluated) = Module::declare(ctx.clone(), "runtime.js", RUNTIME)?.eval()?;
    evaluated.finish::<()>()?;
    module.namespace()
}

fn memory_bytes() -> usize {
    std::arch::wasm32::memory_size(0) << 16
}

/// A function that says whether the code has a word.
fn word_test<'js>(ctx: &Ctx<'js>, code: &str) -> rquickjs::Result<Function<'js>> {
    let words: BTreeSet<&str> = code
        .split(|character: char| !character.is_ascii_alphanumeric())
        .collect();
    let words: BTreeSet<String> = words.into_iter().map(str::to_owned).collect();
    Function::new(ctx.clone(), move |word: String| words.contains(&word))
}
