//! Compiles and runs components with no server, through the `toolbay-compiler` binary.
#![cfg(test)]

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use tempfile::TempDir;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use toolbay_model::{Digest, Failure, MIB};
use toolbay_sandbox::{
    CompileCommand, CompileLimits, Condition, Event, Host, Program, Progress, Recipe, Reply,
    Request, RunError, RunLimits, RunUsage, Sandbox, SandboxError, SandboxSettings, StateEntry,
};

const MINIMAL: &str = include_str!("../../../tests/guests/minimal.wat");
const TIMEOUT: Duration = Duration::from_secs(60);

/// The host of a component that imports nothing.
struct UnusedHost;

#[async_trait]
impl Host for UnusedHost {
    fn config(&self) -> String {
        unreachable!()
    }

    fn context(&self) -> String {
        unreachable!()
    }

    fn send(self: Arc<Self>, _: Request) -> BoxStream<'static, Event> {
        unreachable!()
    }

    fn call_tool(
        self: Arc<Self>,
        _: &str,
        _: String,
    ) -> Result<BoxFuture<'static, Event>, Failure> {
        unreachable!()
    }

    async fn granted_tools(&self) -> Result<String, Failure> {
        unreachable!()
    }

    async fn get_state(&self, _: &str) -> Result<Option<StateEntry>, Failure> {
        unreachable!()
    }

    async fn put_state(
        &self,
        _: &str,
        _: Vec<u8>,
        _: Option<u64>,
        _: Condition,
    ) -> Result<Option<u64>, Failure> {
        unreachable!()
    }

    async fn delete_state(&self, _: &str, _: Option<u64>) -> Result<bool, Failure> {
        unreachable!()
    }

    fn progress(&self, _: Progress) {}

    fn log(&self, _: &str, _: &str) {}

    fn finished(&self, _: RunUsage) {}
}

async fn compile(text: &str) -> Result<Program, SandboxError> {
    let cache = TempDir::new().unwrap();
    let sandbox = Sandbox::new(SandboxSettings {
        memory_budget: 1 << 30,
        cache_folder: cache.path().to_owned(),
        instances: 1,
        compile: CompileLimits {
            timeout: TIMEOUT,
            memory_bytes: 1024 * MIB,
        },
        compile_command: CompileCommand {
            program: env!("CARGO_BIN_EXE_toolbay-compiler").into(),
            arguments: Vec::new(),
        },
    })?;
    let component = wat::parse_str(text).unwrap();
    let digest = Digest::of(&component);
    sandbox
        .compile(
            digest,
            Recipe::Component {
                component,
                engine: &[],
            },
        )
        .await
}

async fn call(program: &Program, memory_bytes: usize) -> Result<Reply, RunError> {
    let limits = RunLimits {
        deadline: Instant::now() + TIMEOUT,
        timeout: TIMEOUT,
        memory_bytes,
        held: None,
        cancel: CancellationToken::new(),
        pauses: None,
    };
    let binding = "null".to_owned();
    let arguments = "{}".to_owned();
    program
        .call(Arc::new(UnusedHost), &limits, "run", binding, arguments)
        .await
}

#[tokio::test]
async fn a_compiled_component_answers_a_call() {
    let program = compile(MINIMAL).await.unwrap();
    let reply = call(&program, MIB).await.unwrap();
    assert_eq!(reply.value, "true");
    assert!(!reply.is_error);
}

#[tokio::test]
async fn a_run_is_stopped_at_its_memory_limit() {
    let program = compile(MINIMAL).await.unwrap();
    let error = call(&program, 1024).await.unwrap_err();
    assert!(matches!(error, RunError::MemoryLimit { limit_bytes: 1024 }));
}

#[tokio::test]
async fn a_component_that_is_no_provider_is_invalid() {
    let Err(SandboxError::InvalidComponent(detail)) = compile("(component)").await else {
        panic!("the component should be invalid");
    };
    assert!(detail.starts_with("the component must export"), "{detail}");
}
