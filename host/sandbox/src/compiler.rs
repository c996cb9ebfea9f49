//! Compiling can take any time and memory, so it happens in a child process that is given neither.

use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::{ExitCode, Output, Stdio};
use std::time::Duration;

use rustix::process::{Resource, Rlimit, setrlimit};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::Semaphore;
use toolbay_model::{ByteSize, Code, Result, excerpt};
use wasmtime::Engine;

use crate::{engine, internal};

/// The binary must answer `<this> <memory bytes> <seconds>` with [`serve_compile`].
pub const COMPILE_COMMAND: &str = "compile-component";
const COMPILES_AT_ONCE: usize = 2;
const COMPONENT_PREAMBLE: &[u8] = b"\0asm\x0d\0\x01\0";

#[derive(Debug, Clone, Copy)]
pub struct CompileLimits {
    pub timeout: Duration,
    pub memory_bytes: usize,
}

pub(crate) struct Compiler {
    limits: CompileLimits,
    turns: Semaphore,
}

impl Compiler {
    pub fn new(limits: CompileLimits) -> Self {
        Self { limits, turns: Semaphore::new(COMPILES_AT_ONCE) }
    }

    pub async fn compile(&self, component: Vec<u8>) -> Result<Vec<u8>> {
        let refuse = |cause: String| Err(Code::InvalidComponent.because(cause));
        if !component.starts_with(COMPONENT_PREAMBLE) {
            let what = if component.starts_with(b"\0asm") { "a core WebAssembly module" } else { "not WebAssembly" };
            return refuse(format!("this is {what}, and a component is needed: build for wasm32-wasip2"));
        }
        let CompileLimits { timeout, memory_bytes } = self.limits;
        let _turn = self.turns.acquire().await.map_err(internal)?;
        let Ok(output) = tokio::time::timeout(timeout, self.run_child(&component)).await else {
            return refuse(format!("compiling took longer than the limit of {} ms", timeout.as_millis()));
        };
        let output = output.map_err(internal)?;
        match output.status.code() {
            Some(0) => Ok(output.stdout),
            Some(1) => refuse(excerpt(String::from_utf8_lossy(&output.stderr).trim(), 2000)),
            _ => {
                refuse(format!("the compiler died ({}); its memory limit is {}", output.status, ByteSize(memory_bytes)))
            }
        }
    }

    async fn run_child(&self, input: &[u8]) -> std::io::Result<Output> {
        let mut child = Command::new(this_binary()?)
            .args([COMPILE_COMMAND, &self.limits.memory_bytes.to_string(), &self.limits.timeout.as_secs().to_string()])
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()?;
        if let Some(mut stdin) = child.stdin.take() {
            // A child that stops reading has died, and its status says why.
            drop(stdin.write_all(input).await);
        }
        child.wait_with_output().await
    }
}

/// On Linux this stays the running binary even after an upgrade has replaced the file.
fn this_binary() -> std::io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}

/// The child's side: a component on standard input, its native code on standard output.
pub fn serve_compile(limits: CompileLimits) -> ExitCode {
    let work = || -> wasmtime::Result<()> {
        confine(limits)?;
        let mut component = Vec::new();
        std::io::stdin().read_to_end(&mut component)?;
        let native = Engine::new(&engine::config())?.precompile_component(&component)?;
        Ok(std::io::stdout().write_all(&native)?)
    };
    work().map_or_else(
        |error| {
            eprintln!("the component does not compile: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn confine(limits: CompileLimits) -> std::io::Result<()> {
    let limit = |resource, amount| setrlimit(resource, Rlimit { current: Some(amount), maximum: Some(amount) });
    limit(Resource::Data, limits.memory_bytes as u64)?;
    limit(Resource::Core, 0)?;
    // The parent keeps the clock. This ends a child whose parent was killed.
    let cores = std::thread::available_parallelism()?.get() as u64;
    Ok(limit(Resource::Cpu, (limits.timeout.as_secs() + 2) * cores)?)
}
