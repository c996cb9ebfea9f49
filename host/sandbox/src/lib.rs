//! The only wasmtime. Compiles components in a child process, keeps the native code on disk, and
//! runs each export in a fresh instance under a [`Budget`].
//!
//! Depends on `toolbay-model` alone. What a guest asks of the world goes to a [`Host`].

mod cache;
mod compiler;
mod engine;
mod host;
mod imports;
mod instance;
mod limiter;
mod operations;
mod output;
mod program;
mod snapshot;
mod wasi_http;

use std::path::PathBuf;

pub use compiler::{COMPILE_COMMAND, CompileLimits, Recipe, serve_compile};
pub use host::{Condition, Entry, Event, Head, Host, Progress, Request, Usage};
pub use program::{Budget, Program, Reply};
pub use snapshot::Script;
use toolbay_model::{Code, Digest, Error, Result};
use wasmtime::component::{Component, Linker};

use crate::cache::NativeCache;
use crate::compiler::{Compiler, Task};
use crate::instance::Instance;

/// Each loaded program holds a file descriptor and a mapping.
const PROGRAMS_KEPT_LOADED: usize = 256;

pub struct SandboxSettings {
    pub cache_folder: PathBuf,
    /// The most instances that will ever run at once.
    pub instances: usize,
    pub compile: CompileLimits,
}

pub struct Sandbox {
    linker: Linker<Instance>,
    cache: NativeCache,
    compiler: Compiler,
    loaded: quick_cache::sync::Cache<Digest, Program>,
}

impl Sandbox {
    pub fn new(settings: SandboxSettings) -> Result<Self> {
        let engine = engine::for_running(settings.instances).map_err(internal)?;
        Ok(Self {
            linker: imports::linker(&engine).map_err(internal)?,
            cache: NativeCache::open(settings.cache_folder.clone(), &engine).map_err(internal)?,
            compiler: Compiler::new(settings.compile, settings.cache_folder),
            loaded: quick_cache::sync::Cache::new(PROGRAMS_KEPT_LOADED),
        })
    }

    /// The program that `digest` stands for, ready to run. `fetch` is awaited only when it has to be
    /// compiled, and callers that ask at the same time share one compile.
    pub async fn program(
        &self,
        digest: Digest,
        fetch: impl Future<Output = Result<Recipe>>,
    ) -> Result<Program> {
        let load = async {
            let component = match self.on_disk(move |cache| cache.load(digest)).await? {
                Some(component) => component,
                None => self.compile(digest, fetch.await?).await?,
            };
            Program::link(&self.linker, &component)
        };
        self.loaded
            .get_or_insert_async(&digest, Box::pin(load))
            .await
    }

    /// As [`Self::program`], when that would have nothing to wait for.
    pub fn loaded_program(&self, digest: Digest) -> Option<Program> {
        self.loaded.get(&digest)
    }

    async fn compile(&self, digest: Digest, recipe: Recipe) -> Result<Component> {
        let native = match recipe {
            Recipe::Component(component) => self.compiler.run(Task::Compile, &component).await?,
            Recipe::Snapshot { engine, script } => {
                self.compiler.run(Task::Snapshot(script), engine).await?
            }
        };
        let loaded = self
            .on_disk(move |cache| cache.write_and_load(digest, &native))
            .await?
            .map_err(internal)?;
        loaded.map_err(|error| {
            Code::InvalidComponent.because(format!("the component does not load: {error:#}"))
        })
    }

    /// Does ahead of time what the first snapshot of that engine would have to.
    pub async fn prepare_engine(&self, engine: &'static [u8]) -> Result<()> {
        if !self
            .on_disk(|cache| cache.has(snapshot::functions_key(engine)))
            .await?
        {
            self.compiler.run(Task::PrepareEngine, engine).await?;
        }
        Ok(())
    }

    /// Deletes native code that nothing has loaded for a long time.
    pub async fn prune_cache(&self) -> Result<()> {
        self.on_disk(NativeCache::prune).await?.map_err(internal)
    }

    async fn on_disk<T: Send + 'static>(
        &self,
        work: impl FnOnce(&NativeCache) -> T + Send + 'static,
    ) -> Result<T> {
        let cache = self.cache.clone();
        tokio::task::spawn_blocking(move || work(&cache))
            .await
            .map_err(internal)
    }
}

fn internal(error: impl std::fmt::Display) -> Error {
    Code::Internal.because(format!("the sandbox failed: {error:#}"))
}
