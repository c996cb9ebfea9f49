//! Runs one export in one fresh instance.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio::time::Instant;
use wasmtime::component::{Component, Linker};

pub use crate::imports::exports::toolbay::provider::source::Reply;
use crate::imports::{ProviderPre, toolbay::provider::types};
use crate::instance::Instance;
use crate::opaque::Opaque;
use crate::run::{conclude, within};
use crate::{Host, RunError, RunLimits, RunUsage, SandboxError, engine};

const PAGE_BYTES: usize = 64 * 1024;
const USUAL_GROWTH_BYTES: usize = 512 * 1024;

/// A component, compiled and linked.
#[derive(Clone)]
pub struct Program {
    provider: Opaque<ProviderPre<Instance>>,
    native_bytes: usize,
    initial_memory_bytes: usize,
    /// What its stack is counted as. The host cannot see how much of it a guest has used.
    stack_bytes: usize,
}

impl Program {
    pub(crate) fn link(
        linker: &Linker<Instance>,
        component: &Component,
    ) -> Result<Self, SandboxError> {
        let linked = linker.instantiate_pre(component).map_err(|error| {
            SandboxError::InvalidComponent(format!(
                "the component has an import that this host does not offer: {error:#}"
            ))
        })?;
        let provider = ProviderPre::new(linked).map_err(|error| {
            SandboxError::InvalidComponent(format!(
                "the component must export `toolbay:provider/source@1.0.0`: {error:#}"
            ))
        })?;
        let image = component.image_range();
        let needs = component.resources_required();
        let initial_pages = needs.map_or(0, |needs| {
            u64::from(needs.num_memories) * needs.max_initial_memory_size.unwrap_or(0)
        });
        Ok(Self {
            provider: Opaque::new(provider),
            native_bytes: image.end.addr() - image.start.addr(),
            initial_memory_bytes: (initial_pages as usize).saturating_mul(PAGE_BYTES),
            stack_bytes: engine::STACK_BYTES,
        })
    }

    /// For our own code, which is known not to recurse far.
    #[must_use]
    pub fn with_shallow_stack(self) -> Self {
        Self {
            stack_bytes: 0,
            ..self
        }
    }

    pub fn native_bytes(&self) -> usize {
        self.native_bytes
    }

    /// What to reserve before a run. Most runs need no more.
    pub fn bytes_at_start(&self, memory_limit: usize) -> usize {
        self.initial_memory_bytes.min(memory_limit) + self.stack_bytes + USUAL_GROWTH_BYTES
    }

    pub fn describe<'a>(
        &'a self,
        host: Arc<dyn Host>,
        limits: &'a RunLimits,
        config: Option<&'a str>,
    ) -> BoxFuture<'a, Result<String, RunError>> {
        Box::pin(async move {
            let mut store = Instance::store(self.provider.engine(), host, limits, self.stack_bytes);
            let run = async {
                let provider = self.provider.instantiate_async(&mut store).await?;
                provider
                    .toolbay_provider_source()
                    .call_describe(&mut store, config.map(str::to_owned).as_ref())
                    .await
            };
            let ending = within(limits, run).await;
            conclude(&store, limits, ending).and_then(guest_result)
        })
    }

    pub fn list_tools<'a>(
        &'a self,
        host: Arc<dyn Host>,
        limits: &'a RunLimits,
        config: &'a str,
    ) -> BoxFuture<'a, Result<String, RunError>> {
        Box::pin(async move {
            let mut store = Instance::store(self.provider.engine(), host, limits, self.stack_bytes);
            let run = async {
                let provider = self.provider.instantiate_async(&mut store).await?;
                provider
                    .toolbay_provider_source()
                    .call_list_tools(&mut store, &config.to_owned())
                    .await
            };
            let ending = within(limits, run).await;
            conclude(&store, limits, ending).and_then(guest_result)
        })
    }

    pub async fn call(
        &self,
        host: Arc<dyn Host>,
        limits: &RunLimits,
        tool: &str,
        binding: String,
        arguments: String,
    ) -> Result<Reply, RunError> {
        let started = Instant::now();
        let mut store = Instance::store(
            self.provider.engine(),
            Arc::clone(&host),
            limits,
            self.stack_bytes,
        );
        let run = async {
            let provider = self.provider.instantiate_async(&mut store).await?;
            provider
                .toolbay_provider_source()
                .call_call(&mut store, tool, &binding, &arguments)
                .await
        };
        let ending = within(limits, run).await;
        let reply = conclude(&store, limits, ending).and_then(guest_result);
        let memory_bytes = store.data().limiter.used();
        drop(store);
        host.finished(RunUsage {
            time: started.elapsed(),
            time_limit: limits.timeout,
            memory_bytes,
            memory_limit_bytes: limits.memory_bytes,
        });
        reply
    }
}

fn guest_result<T>(returned: Result<T, types::Failure>) -> Result<T, RunError> {
    returned.map_err(|failure| RunError::Failed(failure.into()))
}
