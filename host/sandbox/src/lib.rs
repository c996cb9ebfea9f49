//! The only wasmtime. Compiles components in a child process, keeps the native code on disk, and
//! runs each export in a fresh instance under its [`RunLimits`].
//!
//! Depends on `toolbay-model` and `toolbay-limits`. What a guest asks of the world goes to a [`Host`].

mod cache;
mod clock;
mod compiler;
mod engine;
mod error;
mod guard;
mod host;
mod imports;
mod instance;
mod items;
mod limiter;
mod meter;
mod opaque;
mod operations;
mod outline;
mod output;
mod pause;
mod plain;
mod program;
mod run;
mod snapshot;
mod wasi_http;

use std::path::PathBuf;

pub use clock::Clock;
pub use compiler::{COMPILE_COMMAND, CompileCommand, CompileLimits, Recipe, serve_compile};
pub use error::{RunError, SandboxError};
use futures_util::future::BoxFuture;
pub use guard::{GuardCheck, Verdict};
pub use host::{Condition, Event, Head, Host, Progress, Request, RunUsage, StateEntry};
pub use outline::{DOCS_SECTION, Outline};
use parking_lot::Mutex;
pub use pause::Pauses;
pub use program::{Program, Reply};
pub use run::RunLimits;
pub use snapshot::Script;
use toolbay_model::Digest;
use wasmtime::EngineWeak;
use wasmtime::component::Linker;

use crate::cache::NativeCache;
use crate::compiler::{Compiler, Task};
use crate::instance::Instance;
use crate::opaque::Opaque;

pub struct SandboxSettings {
    pub cache_folder: PathBuf,
    /// The most instances that will ever run at once.
    pub instances: usize,
    /// The host's, of which the pool keeps a small part.
    pub memory_budget: usize,
    pub compile: CompileLimits,
    pub compile_command: CompileCommand,
}

pub struct Sandbox {
    cache_folder: PathBuf,
    instances: usize,
    memory_budget: usize,
    compiler: Compiler,
    runtime: Mutex<Runtime>,
}

/// An engine with its pool of instances, which lives for as long as any program that was loaded into it.
#[derive(Clone)]
struct Runtime {
    linker: Opaque<Linker<Instance>>,
    cache: Opaque<NativeCache>,
    /// The engine that this one replaced.
    earlier: Option<Opaque<EngineWeak>>,
}

impl Runtime {
    fn new(
        cache_folder: PathBuf,
        instances: usize,
        memory_budget: usize,
    ) -> Result<Self, SandboxError> {
        let engine =
            engine::for_running(instances, memory_budget).map_err(SandboxError::internal)?;
        let linker = imports::linker(&engine).map_err(SandboxError::internal)?;
        let cache = NativeCache::open(cache_folder, &engine).map_err(SandboxError::internal)?;
        Ok(Self {
            linker: Opaque::new(linker),
            cache: Opaque::new(cache),
            earlier: None,
        })
    }
}

impl Sandbox {
    pub fn new(settings: SandboxSettings) -> Result<Self, SandboxError> {
        let SandboxSettings {
            cache_folder,
            instances,
            memory_budget,
            compile,
            compile_command,
        } = settings;
        Ok(Self {
            runtime: Mutex::new(Runtime::new(
                cache_folder.clone(),
                instances,
                memory_budget,
            )?),
            compiler: Compiler::new(compile_command, compile, cache_folder.clone()),
            cache_folder,
            instances,
            memory_budget,
        })
    }

    /// The size of its native code, if that is on the disk.
    pub fn compiled_bytes(&self, digest: Digest) -> Option<usize> {
        self.runtime().cache.bytes_of(digest)
    }

    /// `None` when it has to be compiled.
    pub fn load(&self, digest: Digest) -> BoxFuture<'_, Result<Option<Program>, SandboxError>> {
        Box::pin(self.on_disk(move |runtime| {
            let Some(component) = runtime.cache.load(digest) else {
                return Ok(None);
            };
            let docs = if plain::is_plain(&component) {
                runtime.cache.read(docs_key(digest))
            } else {
                Some(Vec::new())
            };
            docs.map(|docs| Program::link(&runtime.linker, &component, docs))
                .transpose()
        }))
    }

    /// Each compile is a process. How many run at once is for the caller to limit.
    pub fn compile(
        &self,
        digest: Digest,
        recipe: Recipe,
    ) -> BoxFuture<'_, Result<Program, SandboxError>> {
        Box::pin(async move {
            let mut docs = Vec::new();
            let native = match recipe {
                Recipe::Component { component, engine } => {
                    let outline = Outline::of(&component);
                    // A snapshot that was made elsewhere has the engine's functions too.
                    let functions = outline
                        .exports
                        .contains(&snapshot::LOAD_EXPORT)
                        .then(|| snapshot::functions_key(engine).to_string());
                    docs = plain::docs_to_keep(&outline)?;
                    self.compiler
                        .run(Task::Compile { functions }, &component)
                        .await?
                }
                Recipe::Snapshot { engine, script } => {
                    self.compiler.run(Task::Snapshot(script), engine).await?
                }
            };
            self.on_disk(move |runtime| {
                let loaded = runtime
                    .cache
                    .write_and_load(digest, &native)
                    .map_err(SandboxError::internal)?;
                let component = loaded.map_err(|error| {
                    SandboxError::InvalidComponent(format!(
                        "the component does not load: {error:#}"
                    ))
                })?;
                if plain::is_plain(&component) {
                    runtime
                        .cache
                        .write(docs_key(digest), &docs)
                        .map_err(SandboxError::internal)?;
                }
                Program::link(&runtime.linker, &component, docs)
            })
            .await
        })
    }

    /// The engine with the script loaded, as a component that runs anywhere.
    pub fn component_of(
        &self,
        engine: &'static [u8],
        script: Script,
    ) -> BoxFuture<'_, Result<Vec<u8>, SandboxError>> {
        Box::pin(self.compiler.run(Task::MakeComponent(script), engine))
    }

    /// Does ahead of time what the first snapshot of that engine would have to.
    pub fn prepare_engine(&self, engine: &'static [u8]) -> BoxFuture<'_, Result<(), SandboxError>> {
        Box::pin(async move {
            let is_prepared = self
                .on_disk(|runtime| Ok(runtime.cache.has(snapshot::functions_key(engine))))
                .await?;
            if !is_prepared {
                self.compiler.run(Task::PrepareEngine, engine).await?;
            }
            Ok(())
        })
    }

    /// Deletes its native code. A program that is loaded runs on.
    pub fn remove(&self, digest: Digest) -> BoxFuture<'_, Result<(), SandboxError>> {
        Box::pin(self.on_disk(move |runtime| {
            let removed = [digest, docs_key(digest)]
                .into_iter()
                .try_for_each(|key| runtime.cache.remove(key));
            removed.map_err(SandboxError::internal)
        }))
    }

    /// Deletes native code that nothing has loaded for a long time.
    pub fn prune_cache(&self) -> BoxFuture<'_, Result<(), SandboxError>> {
        Box::pin(self.on_disk(|runtime| runtime.cache.prune().map_err(SandboxError::internal)))
    }

    /// What the pool keeps of instances that have ended, for the next ones to use.
    pub fn idle_bytes(&self) -> usize {
        self.runtime()
            .linker
            .engine()
            .pooling_allocator_metrics()
            .map_or(0, |pool| {
                pool.unused_memory_bytes_resident() + pool.unused_table_bytes_resident()
            })
    }

    /// The most that its stacks may hold. They keep their pages, as giving those back would slow every call.
    pub fn most_stack_bytes(&self) -> usize {
        let pool = self.runtime().linker.engine().pooling_allocator_metrics();
        pool.map_or(0, |pool| {
            (pool.stacks() + pool.unused_warm_stacks() as usize) * engine::STACK_BYTES
        })
    }

    /// Starts a new pool, as wasmtime cannot shrink one. The old one goes back to the system with the last program
    /// that was loaded before now. Gives false, and does nothing, while the pool before that is still there.
    pub fn renew(&self) -> BoxFuture<'_, Result<bool, SandboxError>> {
        Box::pin(async move {
            let folder = self.cache_folder.clone();
            let instances = self.instances;
            let memory_budget = self.memory_budget;
            let renewed = self.on_disk(move |current| {
                if current
                    .earlier
                    .as_ref()
                    .is_some_and(|earlier| earlier.upgrade().is_some())
                {
                    return Ok(None);
                }
                let earlier = Some(Opaque::new(current.linker.engine().weak()));
                Ok(Some(Runtime {
                    earlier,
                    ..Runtime::new(folder, instances, memory_budget)?
                }))
            });
            let Some(renewed) = renewed.await? else {
                return Ok(false);
            };
            *self.runtime.lock() = renewed;
            Ok(true)
        })
    }

    fn runtime(&self) -> Runtime {
        self.runtime.lock().clone()
    }

    async fn on_disk<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Runtime) -> Result<T, SandboxError> + Send + 'static,
    ) -> Result<T, SandboxError> {
        let runtime = self.runtime();
        tokio::task::spawn_blocking(move || work(&runtime))
            .await
            .map_err(SandboxError::internal)?
    }
}

/// Native code has no custom sections, so the docs of a plain component are kept beside it.
fn docs_key(component: Digest) -> Digest {
    Digest::of_parts(&[b"docs", component.as_ref()])
}
