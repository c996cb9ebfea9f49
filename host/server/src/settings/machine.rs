//! What the machine, or the container, gives this process.

use anyhow::{Context, Result};
use rustix::process::{Resource, getrlimit, setrlimit};
use sysinfo::{ProcessesToUpdate, System};

/// The lesser of the machine's memory and the limit of this process's control group.
pub fn memory_bytes() -> Result<usize> {
    let mut system =
        System::new().context("cannot tell how much memory there is: give --max-memory-mb")?;
    system.refresh_memory();
    let of_group = sysinfo::get_current_pid().ok().and_then(|own| {
        system.refresh_processes(ProcessesToUpdate::Some(&[own]), false);
        system.process(own)?.cgroup_limits()
    });
    let total = system.total_memory();
    Ok(of_group.map_or(total, |group| group.total_memory.min(total)) as usize)
}

/// Raises the limit on open files as far as it goes, and gives it. The usual 1,024 is fewer than a busy host needs.
pub fn descriptors() -> usize {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    if let Err(error) = setrlimit(Resource::Nofile, limit) {
        tracing::debug!(%error, "cannot raise the limit on open files");
    }
    getrlimit(Resource::Nofile)
        .current
        .map_or(usize::MAX, |limit| limit as usize)
}
