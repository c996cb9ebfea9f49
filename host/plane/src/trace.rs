//! W3C trace context from caller to upstream, and spans over OTLP. A span is lost before a call is slowed.

use std::time::Duration;

use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue, any_value};
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1 as otlp;
pub(crate) use otlp::span::SpanKind;
use parking_lot::Mutex;
use prost::Message;
use toolbay_egress::{Egress, Keyring, Request};
use toolbay_model::{Code, Result, time};

const MAX_WAITING: usize = 16_384;
const SENT_AT_ONCE: usize = 1024;
const MAX_STATE_BYTES: usize = 512;

/// A place in a trace.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Trace {
    id: [u8; 16],
    span: [u8; 8],
    is_sampled: bool,
    state: Option<String>,
}

impl Trace {
    /// A malformed parent is an absent one, as the specification has it.
    pub fn parse(parent: &str, state: Option<&str>) -> Option<Self> {
        fn field<const N: usize>(text: Option<&str>) -> Option<[u8; N]> {
            let (mut bytes, text) = (
                [0; N],
                text.filter(|text| !text.contains(char::is_uppercase))?,
            );
            hex::decode_to_slice(text, &mut bytes).ok().map(|()| bytes)
        }
        let mut fields = parent.split('-');
        let ([version], id, span, [flags]) = (
            field(fields.next())?,
            field(fields.next())?,
            field(fields.next())?,
            field(fields.next())?,
        );
        let is_valid = version != 0xff
            && (version > 0 || fields.next().is_none())
            && id != [0; 16]
            && span != [0; 8];
        let state = state.filter(|state| {
            state.len() <= MAX_STATE_BYTES && state.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        });
        is_valid.then(|| Self {
            id,
            span,
            is_sampled: flags & 1 == 1,
            state: state.map(str::to_owned),
        })
    }

    pub(crate) fn write_to(&self, headers: &mut Vec<(String, String)>) {
        headers.retain(|(name, _)| {
            !name.eq_ignore_ascii_case("traceparent") && !name.eq_ignore_ascii_case("tracestate")
        });
        let parent = format!(
            "00-{}-{}-{:02x}",
            hex::encode(self.id),
            hex::encode(self.span),
            u8::from(self.is_sampled)
        );
        headers.push(("traceparent".to_owned(), parent));
        headers.extend(
            self.state
                .clone()
                .map(|state| ("tracestate".to_owned(), state)),
        );
    }
}

pub struct Collector {
    /// The whole URL that spans are posted to.
    pub url: String,
    pub headers: Vec<(String, String)>,
    /// The share that is traced of the calls that bring no trace.
    pub sample_ratio: f64,
}

pub(crate) struct Tracer {
    collector: Option<Collector>,
    waiting: Mutex<Vec<otlp::Span>>,
}

pub(crate) struct Span(Box<otlp::Span>);

fn attribute(key: &str, text: &str) -> KeyValue {
    let value = Some(AnyValue {
        value: Some(any_value::Value::StringValue(text.to_owned())),
    });
    KeyValue {
        key: key.to_owned(),
        value,
        ..KeyValue::default()
    }
}

fn now() -> u64 {
    time::since_epoch().as_nanos() as u64
}

impl Span {
    pub fn note(&mut self, key: &str, text: &str) {
        self.0.attributes.push(attribute(key, text));
    }
}

impl Tracer {
    pub fn new(collector: Option<Collector>) -> Self {
        Self {
            collector,
            waiting: Mutex::default(),
        }
    }

    /// Moves `trace` on to the new span. With no collector there is none, and a caller's trace goes on as it came.
    pub fn start(
        &self,
        trace: &mut Option<Trace>,
        kind: SpanKind,
        name: impl FnOnce() -> String,
    ) -> Option<Span> {
        let ratio = self.collector.as_ref()?.sample_ratio;
        let parent_span_id = trace
            .as_ref()
            .map_or_else(Vec::new, |parent| parent.span.to_vec());
        let trace = trace.get_or_insert_with(|| Trace {
            id: rand::random(),
            span: rand::random(),
            is_sampled: rand::random_bool(ratio),
            state: None,
        });
        trace.is_sampled.then(|| {
            trace.span = rand::random();
            Span(Box::new(otlp::Span {
                trace_id: trace.id.to_vec(),
                span_id: trace.span.to_vec(),
                parent_span_id,
                name: name(),
                kind: kind.into(),
                start_time_unix_nano: now(),
                ..otlp::Span::default()
            }))
        })
    }

    pub fn end(&self, Span(mut span): Span, error: Option<&str>) {
        span.end_time_unix_nano = now();
        span.status = error.map(|_| otlp::Status {
            code: otlp::status::StatusCode::Error.into(),
            ..otlp::Status::default()
        });
        span.attributes
            .extend(error.map(|code| attribute("error.type", code)));
        let mut waiting = self.waiting.lock();
        if waiting.len() < MAX_WAITING {
            waiting.push(*span);
        }
    }

    pub async fn export(&self, egress: &Egress) -> Result<()> {
        let Some(collector) = &self.collector else {
            return Ok(());
        };
        let mut waiting = std::mem::take(&mut *self.waiting.lock());
        while !waiting.is_empty() {
            let scope = otlp::ScopeSpans {
                spans: waiting.split_off(waiting.len().saturating_sub(SENT_AT_ONCE)),
                ..otlp::ScopeSpans::default()
            };
            let attributes = vec![
                attribute("service.name", "toolbay"),
                attribute("service.version", env!("CARGO_PKG_VERSION")),
            ];
            let spans = otlp::ResourceSpans {
                resource: Some(Resource {
                    attributes,
                    ..Resource::default()
                }),
                scope_spans: vec![scope],
                ..otlp::ResourceSpans::default()
            };
            let body = ExportTraceServiceRequest {
                resource_spans: vec![spans],
            }
            .encode_to_vec()
            .into();
            let headers = collector
                .headers
                .iter()
                .cloned()
                .chain([(
                    "content-type".to_owned(),
                    "application/x-protobuf".to_owned(),
                )])
                .collect();
            let request = Request {
                method: "POST".to_owned(),
                url: collector.url.clone(),
                headers,
                body,
                follow_redirects: false,
                keep_method: true,
            };
            let lost =
                |cause: String| Code::Unreachable.because(format!("spans were lost: {cause}"));
            let answer = egress
                .exchange(request, Keyring::default(), 1 << 20, Duration::from_secs(5))
                .await
                .map_err(|error| lost(error.to_string()))?;
            if answer.status >= 300 {
                return Err(lost(format!(
                    "the collector answered HTTP {}",
                    answer.status
                )));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn a_good_parent_goes_on_as_it_came_and_no_other_is_read(parent in "00-a[0-9a-f]{31}-b[0-9a-f]{15}-0[01]", at in 0..55usize, damage in "|G|A|--|é") {
            let mut headers = vec![("TraceParent".to_owned(), "the guest's".to_owned())];
            Trace::parse(&parent, Some("a\nb")).expect("it is valid").write_to(&mut headers);
            prop_assert_eq!(headers, [("traceparent".to_owned(), parent.clone())]);
            prop_assert_eq!(Trace::parse(&[&parent[..at], &damage, &parent[at + 1..]].concat(), None), None);
        }
    }
}
