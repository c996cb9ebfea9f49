//! Everything that one instance owns in the host. It is made for a call, and dropped with it.

use std::sync::Arc;

use toolbay_model::MIB;
use wasmtime::component::ResourceTable;
use wasmtime::{Engine, Store, UpdateDeadline};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use crate::limiter::Limiter;
use crate::operations::Operations;
use crate::output::Output;
use crate::wasi_http::Outgoing;
use crate::{Budget, Host};

/// Streams, pollables and the like, which live in the host's memory.
const MAX_HANDLES: usize = 1024;

pub(crate) struct Instance {
    pub host: Arc<dyn Host>,
    pub operations: Operations,
    pub limiter: Limiter,
    pub output: Output,
    /// Made on first use, as most calls never touch WASI.
    wasi: Option<Box<WasiCtx>>,
    wasi_http: Option<(WasiHttpCtx, Outgoing)>,
    memory_bytes: usize,
    handles: ResourceTable,
}

impl Instance {
    pub fn store(engine: &Engine, host: Arc<dyn Host>, budget: &Budget) -> Store<Self> {
        let mut handles = ResourceTable::new();
        handles.set_max_capacity(MAX_HANDLES);
        let instance = Self {
            host,
            operations: Operations::new(budget.cancel.clone(), budget.memory_bytes),
            limiter: Limiter::new(budget.memory_bytes),
            output: Output::default(),
            wasi: None,
            wasi_http: None,
            memory_bytes: budget.memory_bytes,
            handles,
        };
        let mut store = Store::new(engine, instance);
        store.limiter(|instance| &mut instance.limiter);
        store.set_hostcall_fuel(budget.memory_bytes);
        store.set_max_component_handles(64 * MAX_HANDLES);
        store.set_epoch_deadline(1);
        // Tokio's own yield lets it poll sockets and timers before a spinning guest goes on.
        store.epoch_deadline_callback(|_| {
            Ok(UpdateDeadline::YieldCustom(
                1,
                Box::pin(tokio::task::yield_now()),
            ))
        });
        store
    }
}

impl WasiView for Instance {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let ctx = self.wasi.get_or_insert_with(|| {
            let mut wasi = WasiCtx::builder();
            wasi.allow_tcp(false)
                .allow_udp(false)
                .allow_ip_name_lookup(false)
                .max_random_size(MIB as u64);
            Box::new(
                wasi.stdout(self.output.clone())
                    .stderr(self.output.clone())
                    .build(),
            )
        });
        WasiCtxView {
            ctx,
            table: &mut self.handles,
        }
    }
}

impl WasiHttpView for Instance {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        let make = || {
            (
                WasiHttpCtx::new(),
                Outgoing::new(Arc::clone(&self.host), self.memory_bytes),
            )
        };
        let (ctx, hooks) = self.wasi_http.get_or_insert_with(make);
        WasiHttpCtxView {
            ctx,
            hooks,
            table: &mut self.handles,
        }
    }
}
