//! Compiling can take any time and memory, so it happens in a child process that is given neither.

mod child;

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::{Output, Stdio};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use toolbay_model::{ByteSize, excerpt};

pub use self::child::serve_compile;
use crate::SandboxError;
use crate::snapshot::Script;

/// The argument that [`CompileCommand::this_binary`] passes.
pub const COMPILE_COMMAND: &str = "compile-component";
const COMPONENT_PREAMBLE: &[u8] = b"\0asm\x0d\0\x01\0";
/// The child's exit codes, with the reason on standard error.
const REFUSED: u8 = 1;
const SCRIPT_FAILED: u8 = 2;

#[derive(Debug, Clone, Copy)]
pub struct CompileLimits {
    pub timeout: Duration,
    pub memory_bytes: usize,
}

/// How to start a process that calls [`serve_compile`]. What it writes is loaded as native code, so
/// it must be trusted, and built from the same source as this crate.
#[derive(Debug, Clone)]
pub struct CompileCommand {
    pub program: PathBuf,
    pub arguments: Vec<OsString>,
}

impl CompileCommand {
    /// The running binary, which must answer [`COMPILE_COMMAND`] with [`serve_compile`].
    pub fn this_binary() -> io::Result<Self> {
        // On Linux this stays the running binary even after an upgrade has replaced the file.
        let program = if cfg!(target_os = "linux") {
            PathBuf::from("/proc/self/exe")
        } else {
            std::env::current_exe()?
        };
        Ok(Self {
            program,
            arguments: vec![COMPILE_COMMAND.into()],
        })
    }
}

/// What a program is made from.
pub enum Recipe {
    Component {
        component: Vec<u8>,
        /// Functions that it has in common with this engine are not compiled again.
        engine: &'static [u8],
    },
    /// The engine, as it is once it has loaded the script.
    Snapshot {
        engine: &'static [u8],
        script: Script,
    },
}

/// The first line of the child's input. A component follows it.
#[derive(Serialize, Deserialize)]
struct Job {
    memory_bytes: usize,
    seconds: u64,
    cache_folder: PathBuf,
    task: Task,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Task {
    /// `functions` is the key of compiled functions to start from.
    Compile {
        functions: Option<String>,
    },
    PrepareEngine,
    /// Gives the snapshot as native code.
    Snapshot(Script),
    /// Gives the snapshot as WebAssembly.
    MakeComponent(Script),
}

pub(crate) struct Compiler {
    command: CompileCommand,
    limits: CompileLimits,
    cache_folder: PathBuf,
}

impl Compiler {
    pub fn new(command: CompileCommand, limits: CompileLimits, cache_folder: PathBuf) -> Self {
        Self {
            command,
            limits,
            cache_folder,
        }
    }

    pub async fn run(&self, task: Task, component: &[u8]) -> Result<Vec<u8>, SandboxError> {
        check_preamble(component)?;
        let timeout = self.limits.timeout;
        let job = Job {
            memory_bytes: self.limits.memory_bytes,
            seconds: timeout.as_secs(),
            cache_folder: self.cache_folder.clone(),
            task,
        };
        let job = serde_json::to_vec(&job).map_err(SandboxError::internal)?;

        match tokio::time::timeout(timeout, self.run_child(&job, component)).await {
            Ok(Ok(output)) => self.native_code_of(output),
            Ok(Err(error)) => Err(SandboxError::internal(error)),
            Err(_) => Err(SandboxError::InvalidComponent(format!(
                "compiling took longer than the limit of {} ms",
                timeout.as_millis()
            ))),
        }
    }

    async fn run_child(&self, job: &[u8], component: &[u8]) -> io::Result<Output> {
        let mut child = Command::new(&self.command.program)
            .args(&self.command.arguments)
            .env_clear()
            // The allocator would map a whole GiB at its start, and all of that counts against the child's limit.
            .env("MIMALLOC_ARENA_RESERVE", "32MiB")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()?;
        if let Some(mut stdin) = child.stdin.take() {
            for part in [job, b"\n", component] {
                // A child that stops reading has died, and its status says why.
                drop(stdin.write_all(part).await);
            }
        }
        child.wait_with_output().await
    }

    fn native_code_of(&self, output: Output) -> Result<Vec<u8>, SandboxError> {
        let exit_code = output
            .status
            .code()
            .and_then(|code| u8::try_from(code).ok());
        match exit_code {
            Some(0) => Ok(output.stdout),
            Some(REFUSED) => {
                let reason = String::from_utf8_lossy(&output.stderr);
                Err(SandboxError::InvalidComponent(excerpt(reason.trim(), 2000)))
            }
            Some(SCRIPT_FAILED) => {
                let diagnostic =
                    serde_json::from_slice(&output.stderr).map_err(SandboxError::internal)?;
                Err(SandboxError::ScriptFailed(diagnostic))
            }
            _ => Err(SandboxError::InvalidComponent(format!(
                "the compiler died ({}); its memory limit is {}",
                output.status,
                ByteSize(self.limits.memory_bytes)
            ))),
        }
    }
}

fn check_preamble(component: &[u8]) -> Result<(), SandboxError> {
    if component.starts_with(COMPONENT_PREAMBLE) {
        return Ok(());
    }
    let what = if component.starts_with(b"\0asm") {
        "a core WebAssembly module"
    } else {
        "not WebAssembly"
    };
    Err(SandboxError::InvalidComponent(format!(
        "this is {what}, and a component is needed: build for wasm32-wasip2"
    )))
}
