//! The only wasmtime. Compiles components in a child process, keeps the native code on disk, and
//! runs each export in a fresh instance under its [`RunLimits`].
//!
//! Depends on `toolbay-model` alone. What a guest asks of the world goes to a [`Host`].

mod cache;
mod compiler;
mod engine;
mod error;
mod host;
mod imports;
mod instance;
mod limiter;
mod opaque;
mod operations;
mod output;
mod program;
mod run;
mod snapshot;
mod wasi_http;

use std::path::PathBuf;

pub use compiler::{COMPILE_COMMAND, CompileCommand, CompileLimits, Recipe, serve_compile};
pub use error::{RunError, SandboxError};
use futures_util::future::BoxFuture;
pub use host::{Condition, Event, Head, Host, Progress, Request, RunUsage, StateEntry};
pub use program::{Program, Reply};
pub use run::RunLimits;
pub use snapshot::Script;
use toolbay_model::Digest;
use wasmtime::component::Linker;

use crate::cache::NativeCache;
use crate::compiler::{Compiler, Task};
use crate::instance::Instance;
use crate::opaque::Opaque;

/// Each loaded program holds a file descriptor and a mapping.
const PROGRAMS_KEPT_LOADED: usize = 256;

pub struct SandboxSettings {
    pub cache_folder: PathBuf,
    /// The most instances that will ever run at once.
    pub instances: usize,
    pub compile: CompileLimits,
    pub compile_command: CompileCommand,
}

pub struct Sandbox {
    linker: Opaque<Linker<Instance>>,
    cache: Opaque<NativeCache>,
    compiler: Compiler,
    loaded: quick_cache::sync::Cache<Digest, Program>,
}

impl Sandbox {
    pub fn new(settings: SandboxSettings) -> Result<Self, SandboxError> {
        let engine = engine::for_running(settings.instances).map_err(SandboxError::internal)?;
        let linker = imports::linker(&engine).map_err(SandboxError::internal)?;
        let cache = NativeCache::open(settings.cache_folder.clone(), &engine)
            .map_err(SandboxError::internal)?;
        Ok(Self {
            linker: Opaque::new(linker),
            cache: Opaque::new(cache),
            compiler: Compiler::new(
                settings.compile_command,
                settings.compile,
                settings.cache_folder,
            ),
            loaded: quick_cache::sync::Cache::new(PROGRAMS_KEPT_LOADED),
        })
    }

    /// The program that `digest` stands for, ready to run. `fetch` is awaited only when it has to be
    /// compiled, and callers that ask at the same time share one compile.
    pub async fn program<E: From<SandboxError>>(
        &self,
        digest: Digest,
        fetch: impl Future<Output = Result<Recipe, E>>,
    ) -> Result<Program, E> {
        let load = async {
            if let Some(program) = self.load_from_disk(digest).await? {
                return Ok(program);
            }
            let recipe = fetch.await?;
            Ok(self.compile(digest, recipe).await?)
        };
        self.loaded
            .get_or_insert_async(&digest, Box::pin(load))
            .await
    }

    /// As [`Self::program`], when that would have nothing to wait for.
    pub fn loaded_program(&self, digest: Digest) -> Option<Program> {
        self.loaded.get(&digest)
    }

    /// Does ahead of time what the first snapshot of that engine would have to.
    pub fn prepare_engine(&self, engine: &'static [u8]) -> BoxFuture<'_, Result<(), SandboxError>> {
        Box::pin(async move {
            let is_prepared = self
                .on_disk(|cache| cache.has(snapshot::functions_key(engine)))
                .await?;
            if !is_prepared {
                self.compiler.run(Task::PrepareEngine, engine).await?;
            }
            Ok(())
        })
    }

    /// Deletes native code that nothing has loaded for a long time.
    pub fn prune_cache(&self) -> BoxFuture<'_, Result<(), SandboxError>> {
        Box::pin(async move {
            let pruned = self.on_disk(NativeCache::prune).await?;
            pruned.map_err(SandboxError::internal)
        })
    }

    fn load_from_disk(
        &self,
        digest: Digest,
    ) -> BoxFuture<'_, Result<Option<Program>, SandboxError>> {
        Box::pin(async move {
            match self.on_disk(move |cache| cache.load(digest)).await? {
                Some(component) => Ok(Some(Program::link(&self.linker, &component)?)),
                None => Ok(None),
            }
        })
    }

    fn compile(
        &self,
        digest: Digest,
        recipe: Recipe,
    ) -> BoxFuture<'_, Result<Program, SandboxError>> {
        Box::pin(async move {
            let native = match recipe {
                Recipe::Component(component) => {
                    self.compiler.run(Task::Compile, &component).await?
                }
                Recipe::Snapshot { engine, script } => {
                    self.compiler.run(Task::Snapshot(script), engine).await?
                }
            };
            let loaded = self
                .on_disk(move |cache| cache.write_and_load(digest, &native))
                .await?
                .map_err(SandboxError::internal)?;
            let component = loaded.map_err(|error| {
                SandboxError::InvalidComponent(format!("the component does not load: {error:#}"))
            })?;
            Program::link(&self.linker, &component)
        })
    }

    async fn on_disk<T: Send + 'static>(
        &self,
        work: impl FnOnce(&NativeCache) -> T + Send + 'static,
    ) -> Result<T, SandboxError> {
        let cache = self.cache.clone();
        tokio::task::spawn_blocking(move || work(&cache))
            .await
            .map_err(SandboxError::internal)
    }
}
