//! Makes a script a component: runs the engine until it has loaded the script, and compiles the engine
//! with that memory. This runs in the compiler's child process.

mod function_cache;
mod no_host;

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
use crate::{Budget, engine, imports, program};

/// The arguments of the engine's `load`, and what that may spend.
#[derive(Serialize, Deserialize)]
pub struct Script {
    pub form: String,
    pub code: String,
    pub places: String,
    pub timeout: Duration,
    pub memory_bytes: usize,
}

/// What the cache knows the engine's compiled functions by.
pub(crate) fn functions_key(engine: &[u8]) -> Digest {
    Digest::of_parts(&[b"functions", engine])
}

/// An engine that shows its memory, with a compiler that already knows each of its functions.
struct Workshop {
    compiler: Engine,
    instrumented: Component,
}

impl Workshop {
    fn open(cache_folder: PathBuf, engine: &[u8], instrumented: &[u8]) -> Result<Self> {
        let functions = Arc::new(FunctionCache::default());
        let mut config = engine::config();
        // Without an image, each instance would be filled by copying.
        config
            .memory_guaranteed_dense_image_size(256 * MIB as u64)
            .enable_incremental_compilation(Arc::clone(&functions) as _)?;
        let compiler = Engine::new(&config)?;
        let (cache, functions_key, component_key) = (
            NativeCache::open(cache_folder, &compiler)?,
            functions_key(engine),
            Digest::of(instrumented),
        );
        let _only_builder = cache.lock()?;
        if let Some((component, known)) = cache.load(component_key).zip(cache.read(functions_key)) {
            functions.restore(&known)?;
            return Ok(Self {
                compiler,
                instrumented: component,
            });
        }
        let component = cache
            .write_and_load(component_key, &compiler.precompile_component(instrumented)?)??;
        // No script has run yet, so the cache never holds anything of a tenant's.
        cache.write(functions_key, &functions.save()?)?;
        Ok(Self {
            compiler,
            instrumented: component,
        })
    }
}

/// Does once what every later snapshot of this engine would otherwise do.
pub(crate) fn prepare(cache_folder: PathBuf, engine: &[u8]) -> Result<()> {
    Workshop::open(
        cache_folder,
        engine,
        &Wizer::new().instrument_component(engine)?.1,
    )
    .map(drop)
}

/// Gives native code, or what is wrong with the script.
pub(crate) fn compile(
    cache_folder: PathBuf,
    engine: &[u8],
    script: &Script,
) -> Result<Result<Vec<u8>, Diagnostic>> {
    let wizer = Wizer::new();
    let (context, instrumented) = wizer.instrument_component(engine)?;
    let workshop = Workshop::open(cache_folder, engine, &instrumented)?;
    engine::start_ticking(&workshop.compiler)?;
    tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()?
        .block_on(async {
            Ok(match load(&workshop, script).await? {
                Ok(mut loaded) => Ok(workshop.compiler.precompile_component(
                    &wizer.snapshot_component(&context, &mut loaded).await?,
                )?),
                Err(diagnostic) => Err(diagnostic),
            })
        })
}

async fn load(workshop: &Workshop, script: &Script) -> Result<Result<Loaded, Diagnostic>> {
    let Script {
        form,
        code,
        places,
        timeout,
        memory_bytes,
    } = script;
    let budget = Budget {
        deadline: Instant::now() + *timeout,
        timeout: *timeout,
        memory_bytes: *memory_bytes,
        cancel: CancellationToken::new(),
    };
    let mut store = Instance::store(&workshop.compiler, Arc::new(no_host::NoHost), &budget);
    let instance = imports::linker(&workshop.compiler)?
        .instantiate_async(&mut store, &workshop.instrumented)
        .await?;
    let export =
        instance.get_typed_func::<(&str, &str, &str), (Result<(), String>,)>(&mut store, "load")?;
    let answer =
        program::within(&budget, export.call_async(&mut store, (form, code, places))).await;
    Ok(
        match program::conclude(&store, &budget, answer.map(|answer| answer.map(Ok))) {
            Ok((Ok(()),)) => {
                store.set_hostcall_fuel(usize::MAX);
                Ok(Loaded { store, instance })
            }
            Ok((Err(diagnostic),)) => Err(serde_json::from_str(&diagnostic)?),
            Err(stopped) => Err(Diagnostic::from(format!(
                "while its top level ran, {stopped}"
            ))),
        },
    )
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
        accessor
            .call_async(&mut self.store, ())
            .await
            .expect("an accessor cannot trap")
            .0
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
