//! Compiling can take any time and memory, so it happens in a child process that is given neither.

use std::io::{BufRead, Read, Write};
use std::path::PathBuf;
use std::process::{ExitCode, Output, Stdio};
use std::time::Duration;

use rustix::process::{Resource, Rlimit, setrlimit};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::Semaphore;
use toolbay_model::{ByteSize, Code, Diagnostic, Error, Result, excerpt};
use wasmtime::Engine;

use crate::snapshot::{self, Script};
use crate::{engine, internal};

/// The binary must answer this one argument with [`serve_compile`].
pub const COMPILE_COMMAND: &str = "compile-component";
const COMPILES_AT_ONCE: usize = 2;
const COMPONENT_PREAMBLE: &[u8] = b"\0asm\x0d\0\x01\0";
/// The child's exit codes, with the reason on standard error.
const REFUSED: u8 = 1;
const SCRIPT_FAILED: u8 = 2;

#[derive(Debug, Clone, Copy)]
pub struct CompileLimits {
    pub timeout: Duration,
    pub memory_bytes: usize,
}

/// What a program is made from.
pub enum Recipe {
    Component(Vec<u8>),
    /// The engine, as it is once it has loaded the script.
    Snapshot {
        engine: &'static [u8],
        script: Script,
    },
}

/// The first line of the child's input. A component follows it.
#[derive(Serialize, Deserialize)]
struct Order {
    memory_bytes: usize,
    seconds: u64,
    cache_folder: PathBuf,
    task: Task,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Task {
    Compile,
    PrepareEngine,
    Snapshot(Script),
}

pub(crate) struct Compiler {
    limits: CompileLimits,
    cache_folder: PathBuf,
    turns: Semaphore,
}

impl Compiler {
    pub fn new(limits: CompileLimits, cache_folder: PathBuf) -> Self {
        Self {
            limits,
            cache_folder,
            turns: Semaphore::new(COMPILES_AT_ONCE),
        }
    }

    pub async fn run(&self, task: Task, component: &[u8]) -> Result<Vec<u8>> {
        let refuse = |cause: String| Err(Code::InvalidComponent.because(cause));
        if !component.starts_with(COMPONENT_PREAMBLE) {
            let what = if component.starts_with(b"\0asm") {
                "a core WebAssembly module"
            } else {
                "not WebAssembly"
            };
            return refuse(format!(
                "this is {what}, and a component is needed: build for wasm32-wasip2"
            ));
        }
        let CompileLimits {
            timeout,
            memory_bytes,
        } = self.limits;
        let order = Order {
            memory_bytes,
            seconds: timeout.as_secs(),
            cache_folder: self.cache_folder.clone(),
            task,
        };
        let order = serde_json::to_vec(&order).map_err(internal)?;
        let _turn = self.turns.acquire().await.map_err(internal)?;
        let Ok(output) =
            tokio::time::timeout(timeout, run_child(&[&order, b"\n", component])).await
        else {
            return refuse(format!(
                "compiling took longer than the limit of {} ms",
                timeout.as_millis()
            ));
        };
        let output = output.map_err(internal)?;
        match output
            .status
            .code()
            .and_then(|code| u8::try_from(code).ok())
        {
            Some(0) => Ok(output.stdout),
            Some(REFUSED) => refuse(excerpt(
                String::from_utf8_lossy(&output.stderr).trim(),
                2000,
            )),
            Some(SCRIPT_FAILED) => Err(Error::of_build(vec![
                serde_json::from_slice(&output.stderr).map_err(internal)?,
            ])),
            _ => refuse(format!(
                "the compiler died ({}); its memory limit is {}",
                output.status,
                ByteSize(memory_bytes)
            )),
        }
    }
}

async fn run_child(input: &[&[u8]]) -> std::io::Result<Output> {
    let mut child = Command::new(this_binary()?)
        .arg(COMPILE_COMMAND)
        .env_clear()
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()?;
    if let Some(mut stdin) = child.stdin.take() {
        for part in input {
            // A child that stops reading has died, and its status says why.
            drop(stdin.write_all(part).await);
        }
    }
    child.wait_with_output().await
}

/// On Linux this stays the running binary even after an upgrade has replaced the file.
fn this_binary() -> std::io::Result<PathBuf> {
    if cfg!(target_os = "linux") {
        Ok("/proc/self/exe".into())
    } else {
        std::env::current_exe()
    }
}

/// The child's side: an order and a component on standard input, native code on standard output.
pub fn serve_compile() -> ExitCode {
    match work().map(|outcome| outcome.map_err(|diagnostic| serde_json::json!(diagnostic))) {
        Ok(Ok(())) => ExitCode::SUCCESS,
        Ok(Err(diagnostic)) => {
            eprintln!("{diagnostic}");
            SCRIPT_FAILED.into()
        }
        Err(error) => {
            eprintln!("the component does not compile: {error:#}");
            REFUSED.into()
        }
    }
}

fn work() -> wasmtime::Result<Result<(), Diagnostic>> {
    let (mut input, mut line, mut component) = (std::io::stdin().lock(), String::new(), Vec::new());
    input.read_line(&mut line)?;
    input.read_to_end(&mut component)?;
    let order: Order = serde_json::from_str(&line)?;
    confine(&order)?;
    let native = match order.task {
        Task::Compile => Ok(Engine::new(&engine::config())?.precompile_component(&component)?),
        Task::PrepareEngine => {
            snapshot::prepare(order.cache_folder, &component).map(|()| Ok(Vec::new()))?
        }
        Task::Snapshot(script) => snapshot::compile(order.cache_folder, &component, &script)?,
    };
    Ok(match native {
        Ok(native) => Ok(std::io::stdout().write_all(&native)?),
        Err(diagnostic) => Err(diagnostic),
    })
}

fn confine(order: &Order) -> std::io::Result<()> {
    let limit = |resource, amount| {
        setrlimit(
            resource,
            Rlimit {
                current: Some(amount),
                maximum: Some(amount),
            },
        )
    };
    limit(Resource::Data, order.memory_bytes as u64)?;
    limit(Resource::Core, 0)?;
    // Calls come first.
    rustix::process::nice(10)?;
    // The parent keeps the clock. This ends a child whose parent was killed.
    let cores = std::thread::available_parallelism()?.get() as u64;
    Ok(limit(Resource::Cpu, (order.seconds + 2) * cores)?)
}
