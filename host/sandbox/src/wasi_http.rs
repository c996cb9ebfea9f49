//! Stock `wasi:http`. A request goes to the same [`Host::send`] as one of our own interface does.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use futures_util::{StreamExt, future};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use toolbay_model::Failure;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

use crate::meter::{BYTES_A_REQUEST, Meter};
use crate::operations::MAX_OPEN;
use crate::{Event, Host, Request};

type Background = Box<dyn Future<Output = Result<(), Error>> + Send>;

pub(crate) struct Outgoing {
    host: Arc<dyn Host>,
    meter: Arc<Meter>,
    /// Request bodies are held whole, so together they get no more room than the guest has.
    /// Each open request holds a reference, which also counts them.
    bytes_left: Arc<AtomicUsize>,
    /// The most that have been open at once, which is what the meter has been charged for.
    most_open: usize,
}

impl Outgoing {
    pub fn new(host: Arc<dyn Host>, meter: Arc<Meter>, max_bytes: usize) -> Self {
        Self {
            host,
            meter,
            bytes_left: Arc::new(AtomicUsize::new(max_bytes)),
            most_open: 0,
        }
    }
}

impl WasiHttpHooks for Outgoing {
    fn send_request(
        &mut self,
        request: http::Request<WasiBody>,
        _: Option<RequestOptions>,
        _: Background,
    ) -> Box<dyn Future<Output = Result<(http::Response<WasiBody>, Background), Error>> + Send>
    {
        let open = Arc::strong_count(&self.bytes_left).min(MAX_OPEN);
        let growth = open.saturating_sub(self.most_open) * BYTES_A_REQUEST;
        self.most_open = self.most_open.max(open);
        let host = Arc::clone(&self.host);
        let meter = Arc::clone(&self.meter);
        let bytes_left = Arc::clone(&self.bytes_left);
        Box::new(async move {
            reserve(&meter, growth).await?;
            let response = send(host, request, &meter, bytes_left).await?;
            let no_background: Background = Box::new(future::ok(()));
            Ok((response, no_background))
        })
    }
}

async fn reserve(meter: &Meter, bytes: usize) -> Result<(), Error> {
    let taken = meter.take(bytes).await;
    taken.map_err(|refusal| Error::InternalError(Some(refusal.detail)))
}

async fn send(
    host: Arc<dyn Host>,
    request: http::Request<WasiBody>,
    meter: &Meter,
    bytes_left: Arc<AtomicUsize>,
) -> Result<http::Response<WasiBody>, Error> {
    // One of the references is the instance's own.
    if Arc::strong_count(&bytes_left) > MAX_OPEN + 1 {
        return Err(Error::ConnectionLimitReached);
    }
    let request = collect(request, meter, &bytes_left).await?;
    let mut events = Arc::clone(&host).send(request);
    let head = match events.next().await {
        Some(Event::Head(head)) => head,
        Some(Event::Failed(failure)) => return Err(translate(&*host, failure)),
        _ => return Err(Error::HttpResponseIncomplete),
    };
    let frames = events
        .take_while(|event| future::ready(!matches!(event, Event::Done(_))))
        .map(move |event| {
            // The request counts as open for as long as its body lives.
            let _open = &bytes_left;
            match event {
                Event::Chunk(bytes) => Ok(Frame::data(bytes.into())),
                Event::Failed(failure) => Err(translate(&*host, failure)),
                _ => Err(Error::HttpProtocolError),
            }
        });
    let mut response = http::Response::builder().status(head.status);
    for (name, value) in &head.headers {
        response = response.header(name, value);
    }
    response
        .body(StreamBody::new(frames).boxed_unsync())
        .map_err(|_| Error::HttpProtocolError)
}

async fn collect(
    request: http::Request<WasiBody>,
    meter: &Meter,
    bytes_left: &AtomicUsize,
) -> Result<Request, Error> {
    let (head, mut frames) = request.into_parts();
    let mut body = Vec::new();
    while let Some(frame) = frames.frame().await {
        let data = frame?.into_data().unwrap_or_default();
        bytes_left
            .fetch_update(Relaxed, Relaxed, |left| left.checked_sub(data.len()))
            .map_err(|_| Error::HttpRequestBodySize(None))?;
        reserve(meter, data.len()).await?;
        body.extend_from_slice(&data);
    }
    let headers = head.headers.iter().map(|(name, value)| {
        (
            name.to_string(),
            String::from_utf8_lossy(value.as_bytes()).into_owned(),
        )
    });
    Ok(Request {
        method: head.method.to_string(),
        url: head.uri.to_string(),
        headers: headers.collect(),
        body,
        options: Some(r#"{"followRedirects":false}"#.to_owned()),
    })
}

/// WASI's codes have no room for the reason, so that goes to the log.
fn translate(host: &dyn Host, failure: Failure) -> Error {
    host.log("warn", &failure.message);
    match failure.code.as_str() {
        "egress_denied" | "not_granted" => Error::HttpRequestDenied,
        "unreachable" => Error::DestinationUnavailable,
        "outcome_unknown" => Error::ConnectionTerminated,
        "too_large" => Error::HttpResponseBodySize(None),
        _ => Error::InternalError(Some(failure.message)),
    }
}
