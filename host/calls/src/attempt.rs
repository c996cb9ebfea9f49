//! One call while it is under way.

use std::future::poll_fn;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use futures_util::FutureExt;
use opentelemetry::trace::{SpanKind, TraceContextExt, Tracer};
use opentelemetry::{KeyValue, global};
use parking_lot::Mutex;
use toolbay_ledger::{CallRecord, IdempotencyHold, OpenTask, PaymentHold, Records};
use toolbay_limits::{Job, Slot};
use toolbay_model::{CALL_ACTION, Called, Error, Result, excerpt};
use toolbay_policy::{ApprovalHold, Resolved};

use crate::effect::EffectMarks;
use crate::{Call, Calls};

pub struct Attempt {
    pub call: Call,
    pub record: Arc<CallRecord>,
    pub effects: Arc<EffectMarks>,
    /// What has let a read go ahead, as it was last checked.
    pub voucher: Mutex<Option<Arc<Resolved>>>,
    /// Set once the call can be reached from any host.
    pub task: Mutex<Option<OpenTask>>,
    has_waited: AtomicBool,
}

/// What a call keeps until its last stage. Its `Effect` decides the fate of the key, the approval and the payment.
#[derive(Default)]
pub struct Holds {
    pub key: Option<IdempotencyHold>,
    pub approval: Option<ApprovalHold>,
    pub payment: Option<PaymentHold>,
    /// Kept until the record is written. A short guest is over at once, so a flood of them shows only in that wait.
    pub slot: Option<Slot>,
    /// Canonical, and empty until a tenant's code could quote them. Their values are kept out of the record.
    pub arguments: String,
}

impl Attempt {
    pub fn begin(mut call: Call, records: &Arc<Records>) -> Self {
        start_span(&mut call);
        let parent = call.parent.as_ref().map(|tree| Arc::clone(&tree.record));
        let parent_effects = call.parent.as_ref().map(|tree| Arc::clone(&tree.effects));
        Self {
            record: Arc::new(records.begin(
                &call.caller,
                CALL_ACTION,
                &call.name,
                Arc::clone(&call.request_id),
                parent,
            )),
            effects: Arc::new(EffectMarks::below(parent_effects)),
            call,
            voucher: Mutex::default(),
            task: Mutex::default(),
            has_waited: AtomicBool::new(false),
        }
    }

    /// Runs the stages, noting each time that they wait, and makes an error of a panic.
    pub async fn watch(&self, stages: impl Future<Output = Result<Called>>) -> Result<Called> {
        let mut stages = pin!(AssertUnwindSafe(stages).catch_unwind());
        let watched = poll_fn(|context| {
            let progress = stages.as_mut().poll(context);
            if progress.is_pending() {
                self.has_waited.store(true, Relaxed);
            }
            progress
        });
        watched
            .await
            .unwrap_or_else(|_| Err(Error::internal("a call panicked")))
    }

    /// Whether any step has waited since the revisions were last read. A wait is seen where it
    /// happens, so a stage that is added later cannot forget to report its own.
    pub fn has_waited(&self) -> bool {
        self.has_waited.load(Relaxed)
    }

    pub fn revisions_were_read(&self) {
        self.has_waited.store(false, Relaxed);
    }
}

/// With no collector this makes no span, and the caller's trace goes on as it came.
fn start_span(call: &mut Call) {
    let tracer = global::tracer("toolbay");
    let span = tracer
        .span_builder("tools/call")
        .with_kind(SpanKind::Server)
        .start_with_context(&tracer, &call.trace);
    call.trace = call.trace.with_span(span);
    let span = call.trace.span();
    if span.is_recording() {
        span.update_name(format!("tools/call {}", excerpt(&call.name, 128)));
        span.set_attribute(KeyValue::new("toolbay.org", call.caller.org().to_string()));
        span.set_attribute(KeyValue::new(
            "toolbay.request_id",
            Arc::clone(&call.request_id),
        ));
    }
}

impl Calls {
    /// What counts the call's memory. Its task runs as this job.
    pub(crate) fn job_of(&self, attempt: &Attempt) -> Arc<Job> {
        self.services.jobs.job_for(attempt.call.caller.org())
    }
}
