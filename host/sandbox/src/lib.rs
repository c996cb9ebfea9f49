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

use std::path::PathBuf;

pub use compiler::{COMPILE_COMMAND, CompileLimits, serve_compile};
pub use host::{Condition, Entry, Event, Head, Host, Progress, Request};
pub use program::{Budget, Program, Reply};
use toolbay_model::{Code, Digest, Error, Result};
use wasmtime::Engine;
use wasmtime::component::{Component, Linker};

use crate::cache::NativeCache;
use crate::compiler::Compiler;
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
    engine: Engine,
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
            cache: NativeCache::open(settings.cache_folder, &engine).map_err(internal)?,
            compiler: Compiler::new(settings.compile),
            loaded: quick_cache::sync::Cache::new(PROGRAMS_KEPT_LOADED),
            engine,
        })
    }

    /// The component with that digest, ready to run. `fetch` is awaited only when it has to be
    /// compiled, and callers that ask at the same time share one compile.
    pub async fn program(&self, digest: Digest, fetch: impl Future<Output = Result<Vec<u8>>>) -> Result<Program> {
        let load = async {
            let component = match self.cache.load(&self.engine, digest).await {
                Some(component) => component,
                None => self.compile(digest, fetch.await?).await?,
            };
            Program::link(&self.linker, &component)
        };
        self.loaded.get_or_insert_async(&digest, Box::pin(load)).await
    }

    /// As [`Self::program`], when that would have nothing to wait for.
    pub fn loaded_program(&self, digest: Digest) -> Option<Program> {
        self.loaded.get(&digest)
    }

    async fn compile(&self, digest: Digest, component: Vec<u8>) -> Result<Component> {
        let native = self.compiler.compile(component).await?;
        self.cache.store(&self.engine, digest, native).await
    }

    /// Deletes native code that nothing has loaded for a long time.
    pub async fn prune_cache(&self) {
        self.cache.prune().await;
    }
}

fn internal(error: impl std::fmt::Display) -> Error {
    Code::Internal.because(format!("the sandbox failed: {error:#}"))
}
