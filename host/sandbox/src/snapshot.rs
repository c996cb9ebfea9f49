//! Makes a script a component: runs the engine until it has loaded the script, and compiles the engine
//! with that memory. This runs in the compiler's child process.

mod function_cache;
mod no_host;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use toolbay_model::{Diagnostic, Digest, MIB};
use wasmtime::component::{self, Component, Lift, WasmList};
use wasmtime::{Engine, Result, Store};
use wasmtime_wizer::{ComponentInstanceState, Wizer};

use self::function_cache::FunctionCache;
use crate::cache::NativeCache;
use crate::instance::Instance;
use crate::{RunLimits, engine, imports, run};

pub(crate) const LOAD_EXPORT: &str = "load";

/// The arguments of the engine's `load`, and what that may spend.
#[derive(Serialize, Deserialize)]
pub struct Script {
    pub form: String,
    pub code: String,
    pub places: String,
    pub launch: String,
    pub timeout: Duration,
    pub memory_bytes: usize,
}

pub(crate) enum BuildError {
    /// The script is at fault.
    Script(Diagnostic),
    Compiler(wasmtime::Error),
}

impl From<wasmtime::Error> for BuildError {
    fn from(error: wasmtime::Error) -> Self {
        Self::Compiler(error)
    }
}

impl From<io::Error> for BuildError {
    fn from(error: io::Error) -> Self {
        Self::Compiler(error.into())
    }
}

/// What the cache knows the engine's compiled functions by.
pub(crate) fn functions_key(engine: &[u8]) -> Digest {
    Digest::of_parts(&[b"functions", engine])
}

/// An engine that shows its memory, with a compiler that already knows each of its functions.
struct InstrumentedEngine {
    compiler: Engine,
    component: Component,
}

impl InstrumentedEngine {
    fn open(cache_folder: PathBuf, engine: &[u8], instrumented: &[u8]) -> Result<Self> {
        let functions = Arc::new(FunctionCache::default());
        let mut config = engine::config();
        // Without an image, each instance would be filled by copying.
        config
            .memory_guaranteed_dense_image_size(256 * MIB as u64)
            .enable_incremental_compilation(Arc::clone(&functions) as _)?;
        let compiler = Engine::new(&config)?;
        let cache = NativeCache::open(cache_folder, &compiler)?;
        let functions_key = functions_key(engine);
        let component_key = Digest::of(instrumented);
        let _lock = cache.lock()?;
        if let Some(component) = cache.load(component_key)
            && let Some(saved) = cache.read(functions_key)
        {
            functions.restore(&saved)?;
            return Ok(Self {
                compiler,
                component,
            });
        }
        let native = compiler.precompile_component(instrumented)?;
        let component = cache.write_and_load(component_key, &native)??;
        // No script has run yet, so the cache never holds anything of a tenant's.
        cache.write(functions_key, &functions.save()?)?;
        Ok(Self {
            compiler,
            component,
        })
    }

    async fn load(&self, script: &Script) -> Result<Loaded, BuildError> {
        let limits = RunLimits {
            deadline: Instant::now() + script.timeout,
            timeout: script.timeout,
            memory_bytes: script.memory_bytes,
            held: None,
            cancel: CancellationToken::new(),
            pauses: None,
        };
        let mut store = Instance::store(&self.compiler, Arc::new(no_host::NoHost), &limits, 0);
        let instance = imports::linker(&self.compiler)?
            .instantiate_async(&mut store, &self.component)
            .await?;
        let export = instance.get_typed_func::<(&str, &str, &str, &str), (Result<(), String>,)>(
            &mut store,
            LOAD_EXPORT,
        )?;
        let arguments = (
            script.form.as_str(),
            script.code.as_str(),
            script.places.as_str(),
            script.launch.as_str(),
        );
        let ending = run::within(&limits, export.call_async(&mut store, arguments)).await;
        let (returned,) = run::conclude(&store, &limits, ending).map_err(|stopped| {
            BuildError::Script(format!("while its top level ran, {stopped}").into())
        })?;
        if let Err(diagnostic) = returned {
            let diagnostic = serde_json::from_str(&diagnostic).map_err(wasmtime::Error::from)?;
            return Err(BuildError::Script(diagnostic));
        }
        store.set_hostcall_fuel(usize::MAX);
        Ok(Loaded { store, instance })
    }
}

/// Does once what every later snapshot of this engine would otherwise do.
pub(crate) fn prepare(cache_folder: PathBuf, engine: &[u8]) -> Result<()> {
    let (_, instrumented) = Wizer::new().instrument_component(engine)?;
    InstrumentedEngine::open(cache_folder, engine, &instrumented)?;
    Ok(())
}

/// What it compiles is not added to the cache.
pub(crate) fn compiler_with_functions(cache_folder: PathBuf, key: Digest) -> Result<Engine> {
    let functions = Arc::new(FunctionCache::default());
    let compiler =
        Engine::new(engine::config().enable_incremental_compilation(Arc::clone(&functions) as _)?)?;
    if let Some(saved) = NativeCache::open(cache_folder, &compiler)?.read(key) {
        functions.restore(&saved)?;
    }
    Ok(compiler)
}

/// Gives the engine with the script loaded, and a compiler that knows its functions.
pub(crate) fn take(
    cache_folder: PathBuf,
    engine: &[u8],
    script: &Script,
) -> Result<(Engine, Vec<u8>), BuildError> {
    let wizer = Wizer::new();
    let (context, instrumented) = wizer.instrument_component(engine)?;
    let instrumented = InstrumentedEngine::open(cache_folder, engine, &instrumented)?;
    engine::start_ticking(&instrumented.compiler)?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()?;
    runtime.block_on(async {
        let mut loaded = instrumented.load(script).await?;
        let snapshot = wizer.snapshot_component(&context, &mut loaded).await?;
        Ok((instrumented.compiler.clone(), snapshot))
    })
}

struct Loaded {
    store: Store<Instance>,
    instance: component::Instance,
}

impl Loaded {
    async fn read<T: Lift + 'static>(&mut self, interface: &str, name: &str) -> T {
        let interface = self
            .instance
            .get_export_index(&mut self.store, None, interface);
        let export = self
            .instance
            .get_export_index(&mut self.store, interface.as_ref(), name)
            .expect("wizer added this export");
        let accessor = self
            .instance
            .get_typed_func::<(), (T,)>(&mut self.store, export)
            .expect("wizer chose this type");
        let (value,) = accessor
            .call_async(&mut self.store, ())
            .await
            .expect("an accessor cannot trap");
        value
    }
}

impl ComponentInstanceState for Loaded {
    async fn call_func_ret_list_u8(
        &mut self,
        interface: &str,
        name: &str,
        contents: impl FnOnce(&[u8]) + Send,
    ) {
        let memory: WasmList<u8> = self.read(interface, name).await;
        contents(memory.as_le_slice(&self.store));
    }

    async fn call_func_ret_s32(&mut self, interface: &str, name: &str) -> i32 {
        self.read(interface, name).await
    }

    async fn call_func_ret_s64(&mut self, interface: &str, name: &str) -> i64 {
        self.read(interface, name).await
    }

    async fn call_func_ret_f32(&mut self, interface: &str, name: &str) -> u32 {
        self.read::<f32>(interface, name).await.to_bits()
    }

    async fn call_func_ret_f64(&mut self, interface: &str, name: &str) -> u64 {
        self.read::<f64>(interface, name).await.to_bits()
    }
}
