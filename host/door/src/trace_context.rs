//! The W3C trace context that a caller sends, in headers or in MCP's `_meta`.

use axum::http::HeaderMap;
use opentelemetry::propagation::Extractor;
use opentelemetry::trace::TraceContextExt;
use opentelemetry::{Context, global};

const PARENT: &str = "traceparent";
const STATE: &str = "tracestate";
const MAX_STATE_BYTES: usize = 512;

pub struct TraceContext<'a> {
    pub parent: Option<&'a str>,
    pub state: Option<&'a str>,
}

impl<'a> TraceContext<'a> {
    pub fn in_headers(headers: &'a HeaderMap) -> Self {
        let text = |name: &str| headers.get(name)?.to_str().ok();
        Self {
            parent: text(PARENT),
            state: text(STATE),
        }
    }

    /// A malformed parent is an absent one, as the specification has it.
    pub fn extract(&self) -> Option<Context> {
        self.parent?;
        let context = global::get_text_map_propagator(|propagator| {
            propagator.extract_with_context(&Context::new(), self)
        });
        context.has_active_span().then_some(context)
    }
}

impl Extractor for TraceContext<'_> {
    fn get(&self, key: &str) -> Option<&str> {
        match key {
            PARENT => self.parent,
            STATE => self.state.filter(|state| fits_a_header(state)),
            _ => None,
        }
    }

    fn keys(&self) -> Vec<&str> {
        vec![PARENT, STATE]
    }
}

/// The state goes on to upstreams, and one from `_meta` may hold any text.
fn fits_a_header(state: &str) -> bool {
    state.len() <= MAX_STATE_BYTES && state.bytes().all(|byte| matches!(byte, b' '..=b'~'))
}

#[cfg(test)]
mod tests {
    use opentelemetry_sdk::propagation::TraceContextPropagator;

    use super::*;

    const GOOD_PARENT: &str = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";

    /// `None` when no trace is taken.
    fn extracted_state(parent: &str, state: &str) -> Option<String> {
        global::set_text_map_propagator(TraceContextPropagator::new());
        let context = TraceContext {
            parent: Some(parent),
            state: Some(state),
        }
        .extract()?;
        Some(context.span().span_context().trace_state().header())
    }

    #[test]
    fn a_good_parent_keeps_its_state() {
        assert_eq!(extracted_state(GOOD_PARENT, "a=1").unwrap(), "a=1");
    }

    #[test]
    fn a_malformed_parent_is_an_absent_one() {
        assert_eq!(extracted_state("00-xyz-00f067aa0ba902b7-01", "a=1"), None);
    }

    #[test]
    fn a_state_with_a_line_break_is_dropped() {
        assert_eq!(extracted_state(GOOD_PARENT, "a=1\n2").unwrap(), "");
    }

    #[test]
    fn a_state_over_the_limit_is_dropped() {
        let value = "v".repeat(200);
        let state = format!("a={value},b={value},c={value}");
        assert_eq!(extracted_state(GOOD_PARENT, &state).unwrap(), "");
    }
}
