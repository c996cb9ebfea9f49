//! The one QuickJS context, and the event loop that drives it.

use std::cell::OnceCell;

use rquickjs::convert::List;
use rquickjs::function::IntoArgs;
use rquickjs::{
    Context, Ctx, FromJs, Function, IntoJs, Module, Object, Persistent, Promise, TypedArray, Value,
};
use toolbay_sdk::bindings::toolbay::provider::events::{self, Event};
use toolbay_sdk::{Failure, Result};

use crate::{host_calls, web};

const RUNTIME: &str = include_str!(concat!(env!("OUT_DIR"), "/runtime.js"));
/// Less than the component's stack, so that deep recursion is an error that JavaScript can catch.
const STACK_BYTES: usize = 768 * 1024;
/// A collection writes to every object, and so makes the instance copy the whole snapshot. Most calls end first.
const BYTES_BEFORE_COLLECTING: usize = 4 << 20;

thread_local! {
    static LOADED: OnceCell<Loaded> = const { OnceCell::new() };
}

struct Loaded {
    context: Context,
    exports: Persistent<Object<'static>>,
}

/// The exports of the JavaScript runtime.
pub struct Runtime<'js>(Object<'js>);

pub fn load(form: &str, code: String, places: &str) -> Result<()> {
    let engine = rquickjs::Runtime::new().map_err(engine_failure)?;
    engine.set_max_stack_size(STACK_BYTES);
    let context = Context::full(&engine).map_err(engine_failure)?;
    let exports = context.with(|ctx| {
        let runtime = start_runtime(&ctx).map_err(engine_failure)?;
        runtime.invoke::<_, ()>("usePlaces", (places,))?;
        let (module, evaluated) = Module::declare(ctx.clone(), "bundle.js", code)
            .and_then(Module::eval)
            .map_err(|error| runtime.explain(error))?;
        runtime.settle::<()>(&evaluated)?;
        let bundle_exports = module.namespace().map_err(engine_failure)?;
        let adopted = runtime.invoke("adopt", (bundle_exports, form))?;
        runtime.settle::<()>(&adopted)?;
        Ok::<_, Failure>(Persistent::save(&ctx, runtime.0))
    })?;
    engine.run_gc();
    let allocated = usize::try_from(engine.memory_usage().malloc_size).unwrap_or(0);
    engine.set_gc_threshold(allocated + BYTES_BEFORE_COLLECTING);
    web::forget_seed();
    LOADED
        .with(|loaded| loaded.set(Loaded { context, exports }))
        .map_err(|_| Failure::new("loaded", "a bundle is loaded already"))
}

fn start_runtime<'js>(ctx: &Ctx<'js>) -> rquickjs::Result<Runtime<'js>> {
    let native = Object::new(ctx.clone())?;
    host_calls::register(&native)?;
    web::register(&native)?;
    ctx.globals().set("toolbayNative", native)?;
    let (module, evaluated) = Module::declare(ctx.clone(), "runtime.js", RUNTIME)?.eval()?;
    evaluated.finish::<()>()?;
    Ok(Runtime(module.namespace()?))
}

pub fn with<T>(work: impl FnOnce(&Runtime) -> Result<T>) -> Result<T> {
    LOADED.with(|loaded| {
        let loaded = loaded
            .get()
            .ok_or_else(|| Failure::invalid_config("no bundle is loaded"))?;
        loaded.context.with(|ctx| {
            let exports = loaded
                .exports
                .clone()
                .restore(&ctx)
                .map_err(engine_failure)?;
            work(&Runtime(exports))
        })
    })
}

fn engine_failure(error: rquickjs::Error) -> Failure {
    Failure::new(
        "exception",
        format!("the JavaScript engine failed: {error}"),
    )
}

impl<'js> Runtime<'js> {
    pub fn invoke<A: IntoArgs<'js>, R: FromJs<'js>>(
        &self,
        export: &str,
        arguments: A,
    ) -> Result<R> {
        self.0
            .get::<_, Function>(export)
            .and_then(|function| function.call(arguments))
            .map_err(|error| self.explain(error))
    }

    /// Runs jobs, and waits on the host, until the promise has settled.
    pub fn settle<T: FromJs<'js>>(&self, promise: &Promise<'js>) -> Result<T> {
        loop {
            match promise.finish() {
                Err(rquickjs::Error::WouldBlock) => {}
                settled => return settled.map_err(|error| self.explain(error)),
            }
            let Some((operation, event)) = events::wait() else {
                return Err(Failure::new(
                    "never_settles",
                    "it awaits a promise that never settles: no request, timer or call is open",
                ));
            };
            let (kind, payload) = self.payload(event).map_err(engine_failure)?;
            self.invoke::<_, ()>("deliver", (operation, kind, payload))?;
        }
    }

    fn payload(&self, event: Event) -> rquickjs::Result<(&'static str, Value<'js>)> {
        let ctx = self.0.ctx();
        Ok(match event {
            Event::Head(head) => {
                let object = Object::new(ctx.clone())?;
                object.set("status", head.status)?;
                object.set("url", head.url)?;
                object.set(
                    "headers",
                    head.headers.into_iter().map(List).collect::<Vec<_>>(),
                )?;
                ("head", object.into_value())
            }
            Event::Chunk(bytes) => (
                "chunk",
                TypedArray::<u8>::new(ctx.clone(), bytes)?.into_value(),
            ),
            Event::Done(value) => ("done", value.into_js(ctx)?),
            Event::Failed(failure) => ("failed", host_calls::to_error(ctx, failure)?),
        })
    }

    fn explain(&self, error: rquickjs::Error) -> Failure {
        if !error.is_exception() {
            return engine_failure(error);
        }
        let thrown = self.0.ctx().catch();
        let explained = self
            .0
            .get::<_, Function>("explain")
            .and_then(|explain| explain.call((thrown,)));
        match explained {
            Ok(List((code, message, data))) => Failure {
                code,
                message,
                data: Some(data),
            },
            Err(_) => Failure::new("exception", "it threw something that cannot be shown"),
        }
    }
}
