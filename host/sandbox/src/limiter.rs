//! One allowance for all of an instance's memories and tables. Wasmtime's own limit is for each.

use wasmtime::{ResourceLimiter, Result, bail};

pub(crate) struct Limiter {
    allowed: usize,
    used: usize,
    exceeded: bool,
}

impl Limiter {
    pub fn new(allowed: usize) -> Self {
        Self {
            allowed,
            used: 0,
            exceeded: false,
        }
    }

    pub fn used(&self) -> usize {
        self.used
    }

    pub fn exceeded(&self) -> bool {
        self.exceeded
    }

    /// Traps, so that a guest cannot turn the refusal into some stranger failure.
    fn take(&mut self, bytes: usize) -> Result<bool> {
        if bytes > self.allowed - self.used {
            self.exceeded = true;
            bail!("over the memory limit");
        }
        self.used += bytes;
        Ok(true)
    }
}

impl ResourceLimiter for Limiter {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        _maximum: Option<usize>,
    ) -> Result<bool> {
        self.take(desired.saturating_sub(current))
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        _maximum: Option<usize>,
    ) -> Result<bool> {
        self.take(
            desired
                .saturating_sub(current)
                .saturating_mul(size_of::<usize>()),
        )
    }
}
