use std::fmt;
use std::time::Duration;

use crate::Source;

pub const MIB: usize = 1 << 20;

/// The deployment's limits. Their defaults are with the server's settings.
#[derive(Debug, Clone)]
pub struct Limits {
    /// Of the whole host.
    pub memory_bytes: usize,
    pub body_bytes: usize,
    /// A component or a document.
    pub upload_bytes: usize,
    /// A result, or one upstream reply.
    pub result_bytes: usize,
    pub json_depth: usize,
    pub call_timeout: Duration,
    pub agent_timeout: Duration,
    /// For a call whose upstream goes on reporting progress.
    pub long_call_timeout: Duration,
    /// For an MCP server's or an agent's call that runs as a task.
    pub task_timeout: Duration,
    /// How long one call may wait for its caller's answers, in all.
    pub answer_timeout: Duration,
    pub call_memory_bytes: usize,
    pub listing_timeout: Duration,
    pub listing_memory_bytes: usize,
    pub tools_per_install: usize,
    pub nested_depth: usize,
    pub nested_calls: usize,
    /// The calls that one script may make. With none, scripts are switched off.
    pub script_calls: usize,
    /// Calls in flight in the whole host.
    pub calls: usize,
    pub calls_per_org: usize,
    /// Open streams of list-changed notices in the whole host. An org may have a quarter.
    pub listeners: usize,
    /// Clients' open connections.
    pub connections: usize,
    /// Guests' open HTTP requests in the whole host. An org may have half.
    pub upstream_requests: usize,
    /// What one org's guests may log each second.
    pub guest_log_bytes: usize,
    /// How long a call waits for a slot.
    pub queue_wait: Duration,
    /// How long a client has to send a body.
    pub client_timeout: Duration,
}

impl Limits {
    /// A listing can be larger than the document that it is made from.
    pub fn listing_bytes(&self) -> usize {
        2 * self.upload_bytes
    }

    /// The time that a call to that source has, unless its install says otherwise.
    pub fn default_timeout(&self, source: &Source) -> Duration {
        if source.capabilities.is_agent {
            self.agent_timeout
        } else {
            self.call_timeout
        }
    }
}

/// A size, as a message gives it.
pub struct ByteSize(pub usize);

impl fmt::Display for ByteSize {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            bytes if bytes >= MIB && bytes % MIB == 0 => {
                write!(formatter, "{} MiB ({bytes} bytes)", bytes / MIB)
            }
            bytes if bytes >= 1024 && bytes % 1024 == 0 => {
                write!(formatter, "{} KiB ({bytes} bytes)", bytes / 1024)
            }
            bytes => write!(formatter, "{bytes} bytes"),
        }
    }
}
