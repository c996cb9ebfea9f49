//! The WIT's imports, each handed on to the instance's [`crate::Host`].

use std::sync::Arc;
use std::time::Duration;

use futures_util::{FutureExt, StreamExt};
use toolbay::provider::types::Failure;
use toolbay::provider::{events, http, invocation, log, progress, questions, state, tools, types};
use wasmtime::Engine;
use wasmtime::component::{HasSelf, Linker};

use crate::instance::Instance;
use crate::{Event, Pauses, Progress};

wasmtime::component::bindgen!({
    world: "provider",
    path: "../../wit",
    imports: {
        "toolbay:provider/events.wait": async,
        "toolbay:provider/http.start": async | trappable,
        "toolbay:provider/tools.start": async | trappable,
        "toolbay:provider/tools.granted": async,
        "toolbay:provider/state": async,
    },
    exports: { default: async },
});

pub(crate) fn linker(engine: &Engine) -> wasmtime::Result<Linker<Instance>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
    Provider::add_to_linker::<_, HasSelf<_>>(&mut linker, |instance| instance)?;
    Ok(linker)
}

impl From<toolbay_model::Failure> for Failure {
    fn from(failure: toolbay_model::Failure) -> Self {
        Self {
            code: failure.code,
            message: failure.message,
            data: failure.data,
        }
    }
}

impl From<Failure> for toolbay_model::Failure {
    fn from(failure: Failure) -> Self {
        Self {
            code: failure.code,
            message: failure.message,
            data: failure.data,
        }
    }
}

impl types::Host for Instance {}

impl invocation::Host for Instance {
    fn config(&mut self) -> String {
        self.host.config()
    }

    fn context(&mut self) -> String {
        self.host.context()
    }
}

impl events::Host for Instance {
    async fn wait(&mut self) -> Option<(u32, events::Event)> {
        let _pause = self
            .pauses
            .as_ref()
            .filter(|_| self.operations.has_a_question())
            .map(Pauses::begin);
        let (operation, event) = self.operations.next().await?;
        let event = match event {
            Event::Head(head) => events::Event::Head(head),
            Event::Chunk(bytes) => events::Event::Chunk(bytes),
            Event::Done(value) => events::Event::Done(value),
            Event::Failed(failure) => events::Event::Failed(failure.into()),
        };
        Some((operation, event))
    }

    fn start_timer(&mut self, milliseconds: u64) -> Result<u32, Failure> {
        let duration = Duration::from_millis(milliseconds);
        let timer = match self.host.clock() {
            Some(clock) => clock.sleep(duration),
            None => tokio::time::sleep(duration).boxed(),
        };
        let timer = timer.map(|()| Event::Done(None));
        Ok(self
            .operations
            .start(0, || Ok(timer.into_stream().boxed()))?)
    }

    fn cancel(&mut self, operation: u32) {
        self.operations.cancel(operation);
    }
}

impl http::Host for Instance {
    async fn start(&mut self, request: http::Request) -> wasmtime::Result<Result<u32, Failure>> {
        let header_bytes: usize = request
            .headers
            .iter()
            .map(|(name, value)| size_of::<(String, String)>() + name.len() + value.len())
            .sum();
        let other_bytes = request.method.len()
            + request.url.len()
            + request.options.as_ref().map_or(0, String::len);
        let bytes = header_bytes + other_bytes + request.body.len();
        let started = self
            .operations
            .start(bytes, || Ok(Arc::clone(&self.host).send(request)));
        self.meter.take(self.operations.growth()).await?;
        Ok(started.map_err(Failure::from))
    }
}

impl tools::Host for Instance {
    async fn start(
        &mut self,
        name: String,
        arguments: String,
    ) -> wasmtime::Result<Result<u32, Failure>> {
        let bytes = arguments.len();
        let open = || {
            Ok(Arc::clone(&self.host)
                .call_tool(&name, arguments)?
                .into_stream()
                .boxed())
        };
        let started = self.operations.start(bytes, open);
        self.meter.take(self.operations.growth()).await?;
        Ok(started.map_err(Failure::from))
    }

    async fn granted(&mut self) -> Result<String, Failure> {
        Ok(self.host.granted_tools().await?)
    }
}

impl questions::Host for Instance {
    fn ask(&mut self, requests: String, or_reply: bool) -> Result<u32, Failure> {
        let open = || {
            Ok(Arc::clone(&self.host)
                .ask(&requests, or_reply)?
                .into_stream()
                .boxed())
        };
        let number = self.operations.start(requests.len(), open)?;
        self.operations.mark_as_a_question();
        Ok(number)
    }
}

impl state::Host for Instance {
    async fn get(&mut self, key: String) -> Result<Option<state::Entry>, Failure> {
        Ok(self.host.get_state(&key).await?)
    }

    async fn put(
        &mut self,
        key: String,
        value: Vec<u8>,
        ttl_ms: Option<u64>,
        only_if: state::Condition,
    ) -> Result<Option<u64>, Failure> {
        Ok(self.host.put_state(&key, value, ttl_ms, only_if).await?)
    }

    async fn delete(&mut self, key: String, only_version: Option<u64>) -> Result<bool, Failure> {
        Ok(self.host.delete_state(&key, only_version).await?)
    }
}

impl progress::Host for Instance {
    fn report(&mut self, progress: f64, total: Option<f64>, message: Option<String>) {
        self.host.progress(Progress {
            progress,
            total,
            message,
        });
    }
}

impl log::Host for Instance {
    fn write(&mut self, level: String, message: String) {
        self.host.log(&level, &message);
    }
}
