//! Carries a call's trace on to its upstream.

use opentelemetry::propagation::Injector;
use opentelemetry::trace::{SpanKind, Status, TraceContextExt, Tracer};
use opentelemetry::{Context, KeyValue, global};
use toolbay_egress::{Request, Response};
use toolbay_model::{Failure, excerpt};

/// The span of one request. It ends when this is dropped.
pub struct RequestSpan(Context);

impl RequestSpan {
    /// Also writes the trace's headers, in place of any that the guest set. `None` for a call that is in no trace.
    pub fn start(call: &Context, request: &mut Request) -> Option<Self> {
        if !call.span().span_context().is_valid() {
            return None;
        }
        let tracer = global::tracer("toolbay");
        let span = tracer
            .span_builder(excerpt(&request.method, 16))
            .with_kind(SpanKind::Client)
            .start_with_context(&tracer, call);
        let context = call.with_span(span);
        global::get_text_map_propagator(|propagator| {
            let is_trace_header = |name: &str| {
                propagator
                    .fields()
                    .any(|field| field.eq_ignore_ascii_case(name))
            };
            request.headers.retain(|(name, _)| !is_trace_header(name));
            propagator.inject_context(&context, &mut Headers(&mut request.headers));
        });
        Some(Self(context))
    }

    pub fn end(self, response: &Result<Response, Failure>) {
        let span = self.0.span();
        match response {
            Ok(response) => {
                span.set_attribute(KeyValue::new("toolbay.origin", response.origin.to_string()));
                span.set_attribute(KeyValue::new("toolbay.status", response.status.to_string()));
            }
            Err(failure) => {
                span.set_attribute(KeyValue::new("error.type", failure.code.clone()));
                span.set_status(Status::error(""));
            }
        }
    }
}

struct Headers<'a>(&'a mut Vec<(String, String)>);

impl Injector for Headers<'_> {
    fn set(&mut self, name: &str, value: String) {
        // The propagator writes `tracestate` even when there is none.
        if !value.is_empty() {
            self.0.push((name.to_owned(), value));
        }
    }
}
