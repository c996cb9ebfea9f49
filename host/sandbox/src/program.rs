//! Runs one export in one fresh instance.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio::time::Instant;
use wasmtime::Store;
use wasmtime::component::{Component, InstancePre, Linker};

use crate::guard::{self, GuardianPre};
pub use crate::imports::exports::toolbay::provider::source::Reply;
use crate::imports::{ProviderPre, toolbay::provider::types};
use crate::instance::Instance;
use crate::opaque::Opaque;
use crate::plain::{self, PlainComponent};
use crate::run::{conclude, within};
use crate::{Host, RunError, RunLimits, RunUsage, SandboxError, engine};

const SOURCE_INTERFACE: &str = "toolbay:provider/source@1.0.0";
const MIGRATION_INTERFACE: &str = "toolbay:provider/migration@1.0.0";
const PAGE_BYTES: usize = 64 * 1024;
const USUAL_GROWTH_BYTES: usize = 512 * 1024;

/// A component, compiled and linked.
#[derive(Clone)]
pub struct Program {
    exports: Exports,
    /// The JavaScript engine has this beside a provider's exports.
    pub(crate) guard: Option<Opaque<GuardianPre<Instance>>>,
    native_bytes: usize,
    initial_memory_bytes: usize,
    /// What its stack is counted as. The host cannot see how much of it a guest has used.
    stack_bytes: usize,
}

#[derive(Clone)]
enum Exports {
    Provider(Opaque<ProviderPre<Instance>>),
    Plain(Opaque<PlainComponent>),
    OnlyGuard(Opaque<GuardianPre<Instance>>),
}

impl Program {
    pub(crate) fn link(
        linker: &Linker<Instance>,
        component: &Component,
        docs: Vec<u8>,
    ) -> Result<Self, SandboxError> {
        let linked = linker.instantiate_pre(component).map_err(|error| {
            SandboxError::InvalidComponent(format!(
                "the component has an import that this host does not offer: {error:#}"
            ))
        })?;
        let guard = GuardianPre::new(linked.clone()).ok().map(Opaque::new);
        let has_source = component.get_export_index(None, SOURCE_INTERFACE).is_some();
        let exports = if plain::is_plain(component) {
            Exports::Plain(Opaque::new(PlainComponent::new(linked, docs)))
        } else if let Some(guard) = guard.clone().filter(|_| !has_source) {
            Exports::OnlyGuard(guard)
        } else {
            Exports::Provider(Opaque::new(ProviderPre::new(linked).map_err(|error| {
                SandboxError::InvalidComponent(format!(
                    "the component must export `toolbay:provider/source@1.0.0`, or functions of its own: {error:#}"
                ))
            })?))
        };
        let image = component.image_range();
        let needs = component.resources_required();
        let initial_pages = needs.map_or(0, |needs| {
            u64::from(needs.num_memories) * needs.max_initial_memory_size.unwrap_or(0)
        });
        Ok(Self {
            exports,
            guard,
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
            let provider = match &self.exports {
                Exports::Provider(provider) => provider,
                Exports::Plain(_) => return Ok(plain::DESCRIPTION.to_owned()),
                Exports::OnlyGuard(_) => return Ok(guard::DESCRIPTION.to_owned()),
            };
            let mut store = self.store(host, limits);
            let run = async {
                let provider = provider.instantiate_async(&mut store).await?;
                provider
                    .toolbay_provider_source()
                    .call_describe(&mut store, config.map(str::to_owned).as_ref())
                    .await
            };
            let ending = within(limits, run).await;
            conclude(&store, limits, ending).and_then(guest_result)
        })
    }

    /// A component that lacks the export keeps every config as it is.
    pub fn migrate<'a>(
        &'a self,
        host: Arc<dyn Host>,
        limits: &'a RunLimits,
        config: &'a str,
    ) -> BoxFuture<'a, Result<String, RunError>> {
        Box::pin(async move {
            let linked = self.linked();
            let component = linked.component();
            let Some(interface) = component.get_export_index(None, MIGRATION_INTERFACE) else {
                return Ok(config.to_owned());
            };
            let mut store = self.store(host, limits);
            let run = async {
                let export = component
                    .get_export_index(Some(&interface), "migrate")
                    .ok_or_else(|| wasmtime::Error::msg("its `migration` has no `migrate`"))?;
                let instance = linked.instantiate_async(&mut store).await?;
                let migrate = instance
                    .get_typed_func::<(&str,), (Result<String, types::Failure>,)>(
                        &mut store, export,
                    )?;
                Ok(migrate.call_async(&mut store, (config,)).await?.0)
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
            let provider = match &self.exports {
                Exports::Provider(provider) => provider,
                Exports::Plain(plain) => return plain.list_tools().map_err(RunError::Failed),
                Exports::OnlyGuard(_) => return Ok(guard::LISTING.to_owned()),
            };
            let mut store = self.store(host, limits);
            let run = async {
                let provider = provider.instantiate_async(&mut store).await?;
                provider
                    .toolbay_provider_source()
                    .call_list_tools(&mut store, &config.to_owned())
                    .await
            };
            let ending = within(limits, run).await;
            conclude(&store, limits, ending).and_then(guest_result)
        })
    }

    pub(crate) fn linked(&self) -> &InstancePre<Instance> {
        match &self.exports {
            Exports::Provider(provider) => provider.instance_pre(),
            Exports::Plain(plain) => &plain.linked,
            Exports::OnlyGuard(guard) => guard.instance_pre(),
        }
    }

    pub(crate) fn store(&self, host: Arc<dyn Host>, limits: &RunLimits) -> Store<Instance> {
        Instance::store(self.linked().engine(), host, limits, self.stack_bytes)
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
        let mut store = self.store(Arc::clone(&host), limits);
        let run = async {
            match &self.exports {
                Exports::Provider(provider) => {
                    let provider = provider.instantiate_async(&mut store).await?;
                    provider
                        .toolbay_provider_source()
                        .call_call(&mut store, tool, &binding, &arguments)
                        .await
                }
                Exports::Plain(plain) => plain.call(&mut store, &binding, &arguments).await,
                Exports::OnlyGuard(_) => Err(wasmtime::Error::msg("a guard has no tools")),
            }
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

pub(crate) fn guest_result<T>(returned: Result<T, types::Failure>) -> Result<T, RunError> {
    returned.map_err(|failure| RunError::Failed(failure.into()))
}
