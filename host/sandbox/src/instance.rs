//! Everything that one instance owns in the host. It is made for a call, and dropped with it.

use std::sync::Arc;

use toolbay_model::MIB;
use wasmtime::component::ResourceTable;
use wasmtime::{Engine, Store, UpdateDeadline};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use crate::clock::WasiClock;
use crate::limiter::Limiter;
use crate::meter::Meter;
use crate::operations::Operations;
use crate::output::Output;
use crate::wasi_http::Outgoing;
use crate::{Host, Pauses, RunLimits};

/// Streams, pollables and the like, which live in the host's memory.
const MAX_HANDLES: usize = 1024;

pub(crate) struct Instance {
    pub host: Arc<dyn Host>,
    pub operations: Operations,
    pub limiter: Limiter,
    pub meter: Arc<Meter>,
    pub output: Output,
    pub pauses: Option<Arc<Pauses>>,
    /// Made on first use, as most calls never touch WASI.
    wasi: Option<Box<WasiCtx>>,
    wasi_http: Option<WasiHttp>,
    pub memory_bytes: usize,
    handles: ResourceTable,
}

struct WasiHttp {
    context: WasiHttpCtx,
    hooks: Outgoing,
}

impl Instance {
    pub fn store(
        engine: &Engine,
        host: Arc<dyn Host>,
        limits: &RunLimits,
        stack_bytes: usize,
    ) -> Store<Self> {
        let meter = Meter::new(limits, stack_bytes);
        let mut handles = ResourceTable::new();
        handles.set_max_capacity(MAX_HANDLES);
        let instance = Self {
            host,
            operations: Operations::new(limits.cancel.clone(), limits.memory_bytes),
            limiter: Limiter::new(limits.memory_bytes, Arc::clone(&meter)),
            meter,
            output: Output::default(),
            pauses: limits.pauses.clone(),
            wasi: None,
            wasi_http: None,
            memory_bytes: limits.memory_bytes,
            handles,
        };
        let mut store = Store::new(engine, instance);
        store.limiter_async(|instance| &mut instance.limiter);
        store.set_hostcall_fuel(limits.memory_bytes);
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
            if let Some(clock) = self.host.clock() {
                wasi.wall_clock(WasiClock(Arc::clone(&clock)))
                    .monotonic_clock(WasiClock(clock));
            }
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
        let http = self.wasi_http.get_or_insert_with(|| WasiHttp {
            context: WasiHttpCtx::new(),
            hooks: Outgoing::new(
                Arc::clone(&self.host),
                Arc::clone(&self.meter),
                self.memory_bytes,
            ),
        });
        WasiHttpCtxView {
            ctx: &mut http.context,
            hooks: &mut http.hooks,
            table: &mut self.handles,
        }
    }
}
