//! The JavaScript runtime's exports, and the event loop that drives them.

use rquickjs::convert::List;
use rquickjs::function::IntoArgs;
use rquickjs::{FromJs, Function, IntoJs, Object, Promise, TypedArray, Value, qjs};
use toolbay_sdk::bindings::exports::toolbay::provider::source::Reply;
use toolbay_sdk::bindings::toolbay::provider::events::Event;
use toolbay_sdk::{Failure, Result};

use crate::{events, host_calls, loading};

pub struct Runtime<'js>(Object<'js>);

/// Why JavaScript stopped short.
enum Stop<'js> {
    Threw(Value<'js>),
    Failed(Failure),
}

pub fn engine_failure(error: rquickjs::Error) -> Failure {
    Failure::new(
        "exception",
        format!("the JavaScript engine failed: {error}"),
    )
}

impl<'js> Runtime<'js> {
    pub fn new(exports: Object<'js>) -> Self {
        Self(exports)
    }

    pub fn invoke<A: IntoArgs<'js>, R: FromJs<'js>>(
        &self,
        export: &str,
        arguments: A,
    ) -> Result<R> {
        self.try_invoke(export, arguments)
            .map_err(|stop| self.failure_of(stop))
    }

    pub fn settle<T: FromJs<'js>>(&self, promise: &Promise<'js>) -> Result<T> {
        self.try_settle(promise)
            .map_err(|stop| self.failure_of(stop))
    }

    pub fn explain(&self, error: rquickjs::Error) -> Failure {
        self.failure_of(self.stop_of(error))
    }

    pub fn run_jobs(&self) -> Result<()> {
        self.try_run_jobs().map_err(|stop| self.failure_of(stop))
    }

    pub fn call(&self, tool: String, arguments: String) -> Result<Reply> {
        let reply = |value, is_error| Reply {
            value,
            is_error,
            hints: None,
        };
        match self.run_to_the_end("call", (tool, arguments)) {
            Ok(value) => Ok(reply(value, false)),
            Err(Stop::Failed(failure)) => Err(failure),
            Err(Stop::Threw(error)) => match self.invoke("replyToError", (error.clone(),))? {
                Some(value) => Ok(reply(value, true)),
                None => Err(self.failure_of(Stop::Threw(error))),
            },
        }
    }

    pub fn call_server(&self, tool: String, arguments: String) -> Result<Reply> {
        let List((value, is_error)) =
            self.settle(&self.invoke("callServer", (tool, arguments))?)?;
        Ok(Reply {
            value,
            is_error,
            hints: Some(r#"{"format":"mcp"}"#.to_owned()),
        })
    }

    pub fn serve_item(
        &self,
        kind: &str,
        name: String,
        binding: String,
        input: String,
    ) -> Result<String> {
        let arguments = (kind, name, binding, input);
        if loading::is_server() {
            return self.settle(&self.invoke("serveItem", arguments)?);
        }
        self.run_to_the_end("serveItem", arguments)
            .map_err(|stop| self.failure_of(stop))
    }

    fn run_to_the_end(
        &self,
        export: &str,
        arguments: impl IntoArgs<'js>,
    ) -> Result<String, Stop<'js>> {
        let promise: Promise = self.try_invoke(export, arguments)?;
        let returned = self.try_settle(&promise);
        let wound_down = self.wind_down(returned.is_err());
        let value = returned?;
        wound_down?;
        Ok(value)
    }

    /// Finishes what the handler has left behind.
    fn wind_down(&self, has_failed: bool) -> Result<(), Stop<'js>> {
        loop {
            self.try_run_jobs()?;
            let step: String = self.try_invoke("nextStep", (has_failed,))?;
            match step.as_str() {
                "wait" => self.deliver_next_event()?,
                "run" => {}
                _ => return Ok(()),
            }
        }
    }

    /// rquickjs runs a context's jobs only on the way to a promise's value, so it is given one that has none.
    fn try_run_jobs(&self) -> Result<(), Stop<'js>> {
        if !self.has_jobs() {
            return Ok(());
        }
        match Promise::new(self.0.ctx()).and_then(|(never, ..)| never.finish::<()>()) {
            Ok(()) | Err(rquickjs::Error::WouldBlock) => Ok(()),
            Err(error) => Err(self.stop_of(error)),
        }
    }

    fn has_jobs(&self) -> bool {
        // SAFETY: the context keeps its engine alive, and both functions only read.
        unsafe { qjs::JS_IsJobPending(qjs::JS_GetRuntime(self.0.ctx().as_raw().as_ptr())) }
    }

    /// Runs jobs, and waits on the host, until the promise has settled.
    fn try_settle<T: FromJs<'js>>(&self, promise: &Promise<'js>) -> Result<T, Stop<'js>> {
        loop {
            match promise.finish() {
                Err(rquickjs::Error::WouldBlock) => self.deliver_next_event()?,
                settled => return settled.map_err(|error| self.stop_of(error)),
            }
        }
    }

    fn deliver_next_event(&self) -> Result<(), Stop<'js>> {
        let Some((operation, event)) = events::next() else {
            self.try_invoke::<_, ()>("throwCauseOfStall", ())?;
            return Err(Stop::Failed(Failure::new(
                "never_settles",
                "it awaits a promise that never settles: no request, timer or call is open",
            )));
        };
        let (kind, payload) = self.payload(event).map_err(|error| self.stop_of(error))?;
        self.try_invoke("deliver", (operation, kind, payload))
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
                TypedArray::<u8>::new_copy(ctx.clone(), bytes)?.into_value(),
            ),
            Event::Done(value) => ("done", value.into_js(ctx)?),
            Event::Failed(failure) => ("failed", host_calls::to_error(ctx, failure)?),
        })
    }

    fn try_invoke<A: IntoArgs<'js>, R: FromJs<'js>>(
        &self,
        export: &str,
        arguments: A,
    ) -> Result<R, Stop<'js>> {
        self.0
            .get::<_, Function>(export)
            .and_then(|function| function.call(arguments))
            .map_err(|error| self.stop_of(error))
    }

    fn stop_of(&self, error: rquickjs::Error) -> Stop<'js> {
        if error.is_exception() {
            Stop::Threw(self.0.ctx().catch())
        } else {
            Stop::Failed(engine_failure(error))
        }
    }

    fn failure_of(&self, stop: Stop<'js>) -> Failure {
        let thrown = match stop {
            Stop::Threw(thrown) => thrown,
            Stop::Failed(failure) => return failure,
        };
        match self.try_invoke("explain", (thrown,)) {
            Ok(List((code, message, data))) => Failure {
                code,
                message,
                data: Some(data),
            },
            Err(_) => Failure::new("exception", "it threw something that cannot be shown"),
        }
    }
}
