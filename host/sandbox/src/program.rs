//! Runs one export in one fresh instance.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;
use toolbay_model::{ByteSize, Code, Error, Failure, Result, excerpt};
use wasmtime::component::{Component, Linker};
use wasmtime::{Store, Trap};

pub use crate::imports::exports::toolbay::provider::source::Reply;
use crate::imports::{ProviderPre, toolbay::provider::types};
use crate::instance::Instance;
use crate::{Host, Usage};

/// How long a cancelled guest has to tell its upstream.
const GRACE: Duration = Duration::from_secs(1);
const GRACE_AT_DEADLINE: Duration = Duration::from_millis(150);

/// What one run may spend.
#[derive(Debug, Clone)]
pub struct Budget {
    pub deadline: Instant,
    /// The limit that `deadline` came from, for the error to name.
    pub timeout: Duration,
    pub memory_bytes: usize,
    /// The run's own: it is cancelled at the deadline too.
    pub cancel: CancellationToken,
}

/// A component, compiled and linked.
#[derive(Clone)]
pub struct Program(Arc<ProviderPre<Instance>>);

type Answer<T> = wasmtime::Result<Result<T, types::Failure>>;

impl Program {
    pub(crate) fn link(linker: &Linker<Instance>, component: &Component) -> Result<Self> {
        let refuse = |what: &str, error: wasmtime::Error| {
            Code::InvalidComponent.because(format!("{what}: {error:#}"))
        };
        let linked = linker.instantiate_pre(component).map_err(|error| {
            refuse(
                "the component has an import that this host does not offer",
                error,
            )
        })?;
        let provider = ProviderPre::new(linked).map_err(|error| {
            refuse(
                "the component must export `toolbay:provider/source@1.0.0`",
                error,
            )
        })?;
        Ok(Self(Arc::new(provider)))
    }

    pub async fn describe(
        &self,
        host: Arc<dyn Host>,
        budget: &Budget,
        config: Option<&str>,
    ) -> Result<String> {
        let mut store = Instance::store(self.0.engine(), host, budget);
        let run = async {
            let provider = self.0.instantiate_async(&mut store).await?;
            provider
                .toolbay_provider_source()
                .call_describe(&mut store, config.map(str::to_owned).as_ref())
                .await
        };
        let answer = within(budget, run).await;
        conclude(&store, budget, answer)
    }

    pub async fn list_tools(
        &self,
        host: Arc<dyn Host>,
        budget: &Budget,
        config: &str,
    ) -> Result<String> {
        let mut store = Instance::store(self.0.engine(), host, budget);
        let run = async {
            let provider = self.0.instantiate_async(&mut store).await?;
            provider
                .toolbay_provider_source()
                .call_list_tools(&mut store, &config.to_owned())
                .await
        };
        let answer = within(budget, run).await;
        conclude(&store, budget, answer)
    }

    pub async fn call(
        &self,
        host: Arc<dyn Host>,
        budget: &Budget,
        tool: &str,
        binding: String,
        arguments: String,
    ) -> Result<Reply> {
        let started = Instant::now();
        let mut store = Instance::store(self.0.engine(), Arc::clone(&host), budget);
        let run = async {
            let provider = self.0.instantiate_async(&mut store).await?;
            provider
                .toolbay_provider_source()
                .call_call(&mut store, tool, &binding, &arguments)
                .await
        };
        let answer = within(budget, run).await;
        let (reply, memory_bytes) = (
            conclude(&store, budget, answer),
            store.data().limiter.used(),
        );
        drop(store);
        host.finished(Usage {
            time: started.elapsed(),
            time_limit: budget.timeout,
            memory_bytes,
            memory_limit_bytes: budget.memory_bytes,
        });
        reply
    }
}

/// A guest yields at each epoch tick and in each host call, and is then stopped by being dropped.
pub(crate) async fn within<T>(budget: &Budget, run: impl Future<Output = T>) -> Result<T> {
    let mut run = std::pin::pin!(run);
    let (grace, stopped) = tokio::select! {
        biased;
        answer = &mut run => return Ok(answer),
        () = sleep_until(budget.deadline) => {
            let limit = budget.timeout.as_millis();
            (GRACE_AT_DEADLINE, Code::Timeout.because(format!("it was stopped at the time limit of {limit} ms; what it had sent by then may have taken effect")))
        }
        () = budget.cancel.cancelled() => (GRACE, Code::Cancelled.because("the caller cancelled the call")),
    };
    budget.cancel.cancel();
    match timeout(grace, run).await {
        Ok(answer) if stopped.code == Code::Cancelled => Ok(answer),
        _ => Err(stopped),
    }
}

pub(crate) fn conclude<T>(
    store: &Store<Instance>,
    budget: &Budget,
    answer: Result<Answer<T>>,
) -> Result<T> {
    let instance = store.data();
    let output = instance.output.text();
    if !output.is_empty() {
        instance.host.log("info", &output);
    }
    match answer? {
        Ok(result) => result.map_err(|failure| Failure::from(failure).into()),
        Err(_) if instance.limiter.exceeded() => Err(Code::MemoryLimit.because(format!(
            "it was stopped at the memory limit of {}",
            ByteSize(budget.memory_bytes)
        ))),
        Err(error) => Err(explain_trap(&error, &output)),
    }
}

fn explain_trap(error: &wasmtime::Error, output: &str) -> Error {
    let cause = match error.downcast_ref::<Trap>() {
        Some(Trap::StackOverflow) => {
            "its stack overflowed, from recursion that went too deep".to_owned()
        }
        // Compiled languages keep a second stack in their memory, which ends this way.
        Some(Trap::MemoryOutOfBounds) => {
            "it went outside its memory, from a bad pointer or deep recursion".to_owned()
        }
        _ => error.root_cause().to_string(),
    };
    let mut last_lines: Vec<_> = output
        .lines()
        .rev()
        .filter(|line| !line.starts_with("note: run with"))
        .take(3)
        .collect();
    last_lines.reverse();
    let last_words = if last_lines.is_empty() {
        String::new()
    } else {
        format!(". It wrote: {}", last_lines.join(" "))
    };
    Code::Trap.because(excerpt(
        &format!("the component trapped: {cause}{last_words}"),
        2000,
    ))
}
