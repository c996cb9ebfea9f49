//! How wasmtime is set up.

use std::time::Duration;

use toolbay_model::MIB;
use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig, Result};

pub(crate) const STACK_BYTES: usize = 4 * MIB;
const TICK: Duration = Duration::from_millis(10);
const MEMORIES_PER_COMPONENT: u32 = 4;
const TABLES_PER_COMPONENT: u32 = 8;
const MODULES_PER_COMPONENT: u32 = 128;

/// Native code loads only into an engine that agrees with its compiler on all of this.
pub(crate) fn config() -> Config {
    let mut config = Config::new();
    config
        .epoch_interruption(true)
        .concurrency_support(false)
        .max_wasm_stack(STACK_BYTES)
        .async_stack_size(STACK_BYTES + MIB)
        .generate_address_map(false);
    config
}

pub(crate) fn for_running(instances: usize, memory_budget: usize) -> Result<Engine> {
    let pool = pool(u32::try_from(instances)?, memory_budget);
    let engine = match Engine::new(config().allocation_strategy(pool)) {
        Ok(engine) => engine,
        Err(error) => {
            tracing::warn!(
                error = %format!("{error:#}"),
                "no address space for the instance pool, so calls will be slower"
            );
            Engine::new(&config())?
        }
    };
    start_ticking(&engine)?;
    Ok(engine)
}

/// A server from npm writes to some megabytes in each call. Where the kernel cannot say which pages those were, all
/// that are kept have to be reset, so few are.
fn bytes_kept_a_slot(memory_budget: usize) -> usize {
    if PoolingAllocationConfig::is_pagemap_scan_available() {
        (memory_budget / 512).clamp(MIB, 8 * MIB)
    } else {
        MIB
    }
}

fn pool(instances: u32, memory_budget: usize) -> PoolingAllocationConfig {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(instances)
        .total_stacks(instances)
        .max_memories_per_component(MEMORIES_PER_COMPONENT)
        .max_memories_per_module(MEMORIES_PER_COMPONENT)
        .total_memories(instances.saturating_mul(MEMORIES_PER_COMPONENT))
        .max_tables_per_component(TABLES_PER_COMPONENT)
        .max_tables_per_module(TABLES_PER_COMPONENT)
        .total_tables(instances.saturating_mul(TABLES_PER_COMPONENT))
        .max_core_instances_per_component(MODULES_PER_COMPONENT)
        .total_core_instances(instances.saturating_mul(MODULES_PER_COMPONENT))
        .table_elements(100_000)
        // A slot that has been used keeps its pages, so few are left idle before one is taken over.
        .max_unused_warm_slots(32)
        // Resetting the pages that a call touched is cheaper than giving them back and faulting them in.
        .linear_memory_keep_resident(bytes_kept_a_slot(memory_budget))
        .table_keep_resident(256 * 1024)
        .pagemap_scan(Enabled::Auto);
    pool
}

pub(crate) fn start_ticking(engine: &Engine) -> Result<()> {
    let weak = engine.weak();
    std::thread::Builder::new()
        .name("epoch".to_owned())
        .spawn(move || {
            while let Some(engine) = weak.upgrade() {
                engine.increment_epoch();
                // The thread must not keep the engine alive while it sleeps.
                drop(engine);
                std::thread::sleep(TICK);
            }
        })?;
    Ok(())
}
