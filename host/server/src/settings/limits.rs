//! How much a request, a call and a build may take.

use anyhow::{Result, ensure};
use clap::Args;
use clap::builder::RangedU64ValueParser;
use toolbay_model::{Limits, MIB};
use toolbay_sandbox::CompileLimits;

use super::machine;
use super::values::{milliseconds, up_to};

#[derive(Args)]
#[command(next_help_heading = "Limits")]
pub struct LimitSettings {
    /// The memory of this host, which its orgs share [default: half of the machine's, or of its container's]
    #[arg(long, env = "TOOLBAY_MAX_MEMORY_MB", value_parser = up_to(1 << 24).range(256..), value_name = "N")]
    max_memory_mb: Option<usize>,
    /// A request's body
    #[arg(
        long,
        env = "TOOLBAY_MAX_BODY_MB",
        default_value = "4",
        value_parser = up_to(1024),
        value_name = "N"
    )]
    max_body_mb: usize,

    /// A component, an install's config, or an upstream's reply while listing
    #[arg(
        long,
        env = "TOOLBAY_MAX_UPLOAD_MB",
        default_value = "32",
        value_parser = up_to(512),
        value_name = "N"
    )]
    max_upload_mb: usize,

    /// A result, or an upstream's reply during a call
    #[arg(
        long,
        env = "TOOLBAY_MAX_RESULT_MB",
        default_value = "16",
        value_parser = up_to(1024),
        value_name = "N"
    )]
    max_result_mb: usize,

    /// How deep JSON may nest
    #[arg(
        long,
        env = "TOOLBAY_MAX_JSON_DEPTH",
        default_value = "128",
        value_parser = up_to(128),
        value_name = "N"
    )]
    max_json_depth: usize,

    /// A call's wall time or, for an MCP server, how long it may go without progress
    #[arg(
        long,
        env = "TOOLBAY_CALL_TIMEOUT_MS",
        default_value = "30000",
        value_parser = up_to(86_400_000),
        value_name = "N"
    )]
    call_timeout_ms: usize,

    /// The wall time of a call to an MCP server that goes on reporting progress
    #[arg(long, env = "TOOLBAY_LONG_CALL_TIMEOUT_MS", default_value = "600000", value_parser = up_to(86_400_000), value_name = "N")]
    long_call_timeout_ms: usize,

    /// The wall time of a call to an agent, and of the model's answer in a build
    #[arg(
        long,
        env = "TOOLBAY_AGENT_TIMEOUT_MS",
        default_value = "300000",
        value_parser = up_to(86_400_000),
        value_name = "N"
    )]
    agent_timeout_ms: usize,

    /// The wall time of a call to an MCP server or an agent that runs as a task
    #[arg(long, env = "TOOLBAY_TASK_TIMEOUT_MS", default_value = "3600000", value_parser = up_to(86_400_000), value_name = "N")]
    task_timeout_ms: usize,

    /// How long a call may wait for its caller's answers, in all
    #[arg(long, env = "TOOLBAY_ANSWER_TIMEOUT_MS", default_value = "600000", value_parser = up_to(3_600_000), value_name = "N")]
    answer_timeout_ms: usize,

    /// A call's memory, summed over its memories and tables
    #[arg(
        long,
        env = "TOOLBAY_CALL_MEMORY_MB",
        default_value = "128",
        value_parser = up_to(4096),
        value_name = "N"
    )]
    call_memory_mb: usize,

    /// A listing's wall time
    #[arg(
        long,
        env = "TOOLBAY_LISTING_TIMEOUT_MS",
        default_value = "30000",
        value_parser = up_to(86_400_000),
        value_name = "N"
    )]
    listing_timeout_ms: usize,

    /// A listing's memory
    #[arg(
        long,
        env = "TOOLBAY_LISTING_MEMORY_MB",
        default_value = "512",
        value_parser = up_to(4096),
        value_name = "N"
    )]
    listing_memory_mb: usize,

    /// The wall time to compile a component
    #[arg(
        long,
        env = "TOOLBAY_COMPILE_TIMEOUT_MS",
        default_value = "120000",
        value_parser = up_to(86_400_000),
        value_name = "N"
    )]
    compile_timeout_ms: usize,

    /// The memory to compile a component
    #[arg(
        long,
        env = "TOOLBAY_COMPILE_MEMORY_MB",
        default_value = "4096",
        value_parser = up_to(1 << 20),
        value_name = "N"
    )]
    compile_memory_mb: usize,

    /// Tools in one install
    #[arg(
        long,
        env = "TOOLBAY_MAX_TOOLS",
        default_value = "10000",
        value_parser = up_to(1 << 20),
        value_name = "N"
    )]
    max_tools: usize,

    /// How deep calls may nest
    #[arg(
        long,
        env = "TOOLBAY_MAX_NESTED_DEPTH",
        default_value = "4",
        value_parser = up_to(16),
        value_name = "N"
    )]
    max_nested_depth: usize,

    /// The nested calls that one call may lead to
    #[arg(
        long,
        env = "TOOLBAY_MAX_NESTED_CALLS",
        default_value = "32",
        value_parser = up_to(1 << 20),
        value_name = "N"
    )]
    max_nested_calls: usize,

    /// The calls that one script may make; 0 switches scripts off
    #[arg(
        long,
        env = "TOOLBAY_MAX_SCRIPT_CALLS",
        default_value = "1000",
        value_parser = RangedU64ValueParser::<usize>::new().range(0..=1 << 16),
        value_name = "N"
    )]
    max_script_calls: usize,

    /// Calls in flight in this host
    #[arg(
        long,
        env = "TOOLBAY_MAX_CALLS", default_value = "1024",
        value_parser = up_to(1 << 16),
        value_name = "N"
    )]
    max_calls: usize,

    /// Calls in flight for one org; less than --max-calls
    #[arg(
        long,
        env = "TOOLBAY_MAX_CALLS_PER_ORG",
        default_value = "128",
        value_parser = up_to(1 << 16),
        value_name = "N"
    )]
    max_calls_per_org: usize,

    /// MCP clients listening for changes to the list; an org may have a quarter of them
    #[arg(
        long,
        env = "TOOLBAY_MAX_LISTENERS",
        default_value = "8192",
        value_parser = up_to(1 << 20),
        value_name = "N"
    )]
    max_listeners: usize,

    /// How long a call waits for a slot before it gets 429
    #[arg(
        long,
        env = "TOOLBAY_QUEUE_WAIT_MS",
        default_value = "2000",
        value_parser = up_to(86_400_000),
        value_name = "N"
    )]
    queue_wait_ms: usize,
    /// How long a client has to send a body, or to take more of a reply
    #[arg(
        long,
        env = "TOOLBAY_CLIENT_TIMEOUT_MS",
        default_value = "60000",
        value_parser = up_to(86_400_000),
        value_name = "N"
    )]
    client_timeout_ms: usize,
    /// Clients' open connections, up to half of the limit on open files. More wait to be accepted
    #[arg(
        long,
        env = "TOOLBAY_MAX_CONNECTIONS",
        default_value = "16384",
        value_parser = up_to(1 << 24),
        value_name = "N"
    )]
    max_connections: usize,
    /// Guests' open HTTP requests, up to a quarter of the limit on open files; an org may have half of them
    #[arg(long, env = "TOOLBAY_MAX_UPSTREAM_REQUESTS", default_value = "4096", value_parser = up_to(1 << 24), value_name = "N")]
    max_upstream_requests: usize,
    /// What one org's guests may log each second
    #[arg(long, env = "TOOLBAY_GUEST_LOG_KB", default_value = "64", value_parser = up_to(1 << 24), value_name = "N")]
    guest_log_kb: usize,
}

impl LimitSettings {
    pub fn checked(&self) -> Result<Limits> {
        ensure!(
            self.max_calls_per_org < self.max_calls,
            "--max-calls-per-org ({}) must be less than --max-calls ({}), or one org could take every slot",
            self.max_calls_per_org,
            self.max_calls,
        );
        let memory_bytes = match self.max_memory_mb {
            Some(megabytes) => megabytes * MIB,
            // The rest is left for the compiler's processes, and for the system's cache of the stores.
            None => (machine::memory_bytes()? / 2 / MIB).max(256) * MIB,
        };
        // The last quarter is kept back, for the stores, the loaded programs and connections that are idle.
        let descriptors = machine::descriptors();
        let connections = self.max_connections.min(descriptors / 2);
        Ok(Limits {
            memory_bytes,
            connections,
            upstream_requests: self.max_upstream_requests.min(descriptors / 4),
            guest_log_bytes: self.guest_log_kb * 1024,
            body_bytes: self.max_body_mb * MIB,
            upload_bytes: self.max_upload_mb * MIB,
            result_bytes: self.max_result_mb * MIB,
            json_depth: self.max_json_depth,
            call_timeout: milliseconds(self.call_timeout_ms),
            long_call_timeout: milliseconds(self.long_call_timeout_ms),
            agent_timeout: milliseconds(self.agent_timeout_ms),
            task_timeout: milliseconds(self.task_timeout_ms),
            answer_timeout: milliseconds(self.answer_timeout_ms),
            call_memory_bytes: self.call_memory_mb * MIB,
            listing_timeout: milliseconds(self.listing_timeout_ms),
            listing_memory_bytes: self.listing_memory_mb * MIB,
            tools_per_install: self.max_tools,
            nested_depth: self.max_nested_depth,
            nested_calls: self.max_nested_calls,
            script_calls: self.max_script_calls,
            calls: self.max_calls,
            calls_per_org: self.max_calls_per_org,
            listeners: self.max_listeners.min(connections.div_ceil(2)),
            queue_wait: milliseconds(self.queue_wait_ms),
            client_timeout: milliseconds(self.client_timeout_ms),
        })
    }

    pub fn for_compiling(&self) -> CompileLimits {
        CompileLimits {
            timeout: milliseconds(self.compile_timeout_ms),
            memory_bytes: self.compile_memory_mb * MIB,
        }
    }
}
