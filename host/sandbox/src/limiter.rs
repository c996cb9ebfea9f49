//! One allowance for all of an instance's memories and tables. Wasmtime's own limit is for each.

use std::sync::Arc;

use async_trait::async_trait;
use wasmtime::{ResourceLimiterAsync, Result, bail};

use crate::meter::Meter;

pub(crate) struct Limiter {
    allowed: usize,
    used: usize,
    exceeded: bool,
    meter: Arc<Meter>,
}

impl Limiter {
    pub fn new(allowed: usize, meter: Arc<Meter>) -> Self {
        Self {
            allowed,
            used: 0,
            exceeded: false,
            meter,
        }
    }

    pub fn used(&self) -> usize {
        self.used
    }

    pub fn exceeded(&self) -> bool {
        self.exceeded
    }

    /// Traps, so that a guest cannot turn the refusal into some stranger failure.
    async fn take(&mut self, bytes: usize) -> Result<bool> {
        if bytes > self.allowed - self.used {
            self.exceeded = true;
            bail!("over the memory limit");
        }
        self.meter.take(bytes).await?;
        self.used += bytes;
        Ok(true)
    }
}

#[async_trait]
impl ResourceLimiterAsync for Limiter {
    async fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        _maximum: Option<usize>,
    ) -> Result<bool> {
        self.take(desired.saturating_sub(current)).await
    }

    async fn table_growing(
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
        .await
    }
}
