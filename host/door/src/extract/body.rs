//! Reading a request's body, within the limits on its size, its time and its nesting.

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{FromRef, FromRequest, Request};
use http_body_util::BodyExt;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use toolbay_limits::{Job, briefly, keep};
use toolbay_model::{
    ByteSize, Code, Error, KnownFields, Limits, OrgId, Result, excerpt, json, text,
};

use crate::problem::Problem;

const THE_BODY: &str = "the body";
/// The body, what is read from it, and the copy that goes on to a guest or the store.
const COPIES_OF_A_BODY: usize = 3;
const UPLOADS_IN_AN_ORG_FILE: usize = 4;
const SMALL_BODY_BYTES: usize = 16 * 1024;
const SMALL_BODY_TIMEOUT: Duration = Duration::from_secs(10);
const DISCARD_TIMEOUT: Duration = Duration::from_secs(5);

/// The fields that a body may have. Each route that takes one has them among its request's extensions.
#[derive(Clone)]
pub struct BodyFields {
    known: Arc<KnownFields>,
    /// Set where `org` passes only as a field of a reply that is sent back.
    pub only_org: Option<OrgId>,
}

impl BodyFields {
    pub fn new(fields: KnownFields) -> Self {
        Self {
            known: Arc::new(fields),
            only_org: None,
        }
    }

    fn of(request: &Request) -> Result<Self> {
        let fields = request.extensions().get().cloned();
        fields.ok_or_else(|| Error::internal("a tolerant route reads a body"))
    }

    /// For a route that takes no body. One that says anything, such as `dryRun=true`, would else be ignored.
    pub fn check_unused(&self, body: &[u8], limits: &Limits) -> Result<()> {
        if matches!(body.trim_ascii(), b"" | b"null") {
            return Ok(());
        }
        self.parse(body, limits).map(|IgnoredAny| ())
    }

    fn check_in(&self, part: &str, bytes: &[u8]) -> Result<()> {
        #[derive(Deserialize)]
        struct Owned {
            org: String,
        }

        let json = str::from_utf8(bytes).map_or("", text::without_bom);
        let refusal = |cause: String| Code::InvalidRequest.because(format!("in {part}, {cause}"));
        self.known
            .check(json)
            .map_err(|unknown| refusal(unknown.to_string()))?;
        if let Some(own) = &self.only_org
            && serde_json::from_str(json).is_ok_and(|Owned { org }| org != own.as_str())
        {
            return Err(refusal(format!(
                "`org` cannot pick the org, and this would be written to `{own}`: use a key of the other org"
            )));
        }
        Ok(())
    }

    pub fn parse<T: DeserializeOwned>(&self, body: &[u8], limits: &Limits) -> Result<T> {
        self.parse_in(THE_BODY, body, limits)
    }

    async fn count_and_parse<T: DeserializeOwned>(
        &self,
        body: &[u8],
        limits: &Limits,
    ) -> Result<T> {
        // A list of short names is many times the size of its text.
        keep(json::parsed_bytes(body) / 4).await?;
        self.parse(body, limits)
    }

    /// `part` is what a refusal calls the part of the request that `bytes` came in.
    pub fn parse_in<T: DeserializeOwned>(
        &self,
        part: &str,
        bytes: &[u8],
        limits: &Limits,
    ) -> Result<T> {
        check_depth_in(part, bytes, limits)?;
        // First, because a misspelt field is the cause of a missing one.
        self.check_in(part, bytes)?;
        parse_object(part, bytes)
    }
}

/// A JSON object within the limit on bodies.
pub struct JsonBody<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for JsonBody<T>
where
    Arc<Limits>: FromRef<S>,
{
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        let limits = Arc::<Limits>::from_ref(state);
        let fields = BodyFields::of(&request)?;
        let body = read_body(request.into_body(), &limits).await?;
        Ok(Self(fields.count_and_parse(&body, &limits).await?))
    }
}

/// As [`JsonBody`], and an empty body is the default.
pub struct OptionalJsonBody<T>(pub T);

impl<T: DeserializeOwned + Default, S: Sync> FromRequest<S> for OptionalJsonBody<T>
where
    Arc<Limits>: FromRef<S>,
{
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        let limits = Arc::<Limits>::from_ref(state);
        let fields = BodyFields::of(&request)?;
        let body = read_body(request.into_body(), &limits).await?;
        if body.is_empty() {
            return Ok(Self(T::default()));
        }
        Ok(Self(fields.count_and_parse(&body, &limits).await?))
    }
}

/// A JSON object within the limit on uploads.
pub struct Upload<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for Upload<T>
where
    Arc<Limits>: FromRef<S>,
{
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        let limits = Arc::<Limits>::from_ref(state);
        let fields = BodyFields::of(&request)?;
        let body = read_upload(request.into_body(), &limits).await?;
        // What is left after the parse is small, or stays text.
        let parse = async {
            keep(json::parsed_bytes(&body)).await?;
            fields.parse(&body, &limits)
        };
        Ok(Self(briefly(parse).await?))
    }
}

/// WebAssembly, within the limit on uploads, or else a JSON `T` that says where to pull it from.
pub struct Component<T> {
    pub bytes: Bytes,
    fields: BodyFields,
    limits: Arc<Limits>,
    json: PhantomData<T>,
}

impl<T> Component<T> {
    pub fn is_json(&self) -> bool {
        let start = self
            .bytes
            .strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(&self.bytes);
        start.trim_ascii_start().starts_with(b"{")
    }

    /// Reads some of the fields of `T`.
    pub fn parse<Part: DeserializeOwned>(&self) -> Result<Part> {
        self.fields.parse(&self.bytes, &self.limits)
    }
}

impl<T, S: Sync> FromRequest<S> for Component<T>
where
    Arc<Limits>: FromRef<S>,
{
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        let limits = Arc::<Limits>::from_ref(state);
        Ok(Self {
            fields: BodyFields::of(&request)?,
            bytes: read_upload(request.into_body(), &limits).await?,
            limits,
            json: PhantomData,
        })
    }
}

/// A request whose body is to be a `T`, and that the handler reads itself.
pub struct Unread<T> {
    pub request: Request,
    pub fields: BodyFields,
    body: PhantomData<T>,
}

impl<T, S: Sync> FromRequest<S> for Unread<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        Ok(Self {
            fields: BodyFields::of(&request)?,
            request,
            body: PhantomData,
        })
    }
}

pub async fn read_body(body: Body, limits: &Limits) -> Result<Bytes> {
    read_in_time(body, limits.body_bytes, limits.client_timeout).await
}

/// For what a stranger may send.
pub async fn read_small_body(body: Body) -> Result<Bytes> {
    read_in_time(body, SMALL_BODY_BYTES, SMALL_BODY_TIMEOUT).await
}

pub async fn read_upload(body: Body, limits: &Limits) -> Result<Bytes> {
    read_in_time(body, limits.upload_bytes, limits.client_timeout).await
}

/// One holds many uploads.
pub async fn read_org_file(body: Body, limits: &Limits) -> Result<Bytes> {
    read_in_time(
        body,
        UPLOADS_IN_AN_ORG_FILE * limits.upload_bytes,
        limits.client_timeout,
    )
    .await
}

async fn read_in_time(body: Body, max_bytes: usize, timeout: Duration) -> Result<Bytes> {
    match tokio::time::timeout(timeout, read_up_to(body, max_bytes)).await {
        Ok(outcome) => outcome,
        Err(_) => Err(Code::RequestTimeout.because(format!(
            "the body did not arrive within the limit of {} ms",
            timeout.as_millis()
        ))),
    }
}

async fn read_up_to(mut body: Body, max_bytes: usize) -> Result<Bytes> {
    let read = read_counted(&mut body, max_bytes).await;
    if read.is_err() {
        tokio::spawn(discard(body));
    }
    read
}

/// Memory is reserved before the bytes are read: for all of them at once, if their number is announced.
async fn read_counted(body: &mut Body, max_bytes: usize) -> Result<Bytes> {
    if let Some(job) = Job::current() {
        job.count_as_request().await?;
    }
    let mut bytes = Vec::new();
    let mut arrived = Bytes::new();
    loop {
        let announced = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
        let needed = announced.saturating_add(bytes.len() + arrived.len());
        if needed > max_bytes {
            return Err(Code::TooLarge.because(format!(
                "the body is over the limit of {}",
                ByteSize(max_bytes)
            )));
        }
        if needed > bytes.capacity() {
            let capacity = needed.max(2 * bytes.capacity()).min(max_bytes);
            keep(COPIES_OF_A_BODY * (capacity - bytes.capacity())).await?;
            bytes.reserve_exact(capacity - bytes.len());
        }
        bytes.extend_from_slice(&arrived);

        let Some(frame) = body.frame().await else {
            return Ok(bytes.into());
        };
        let frame = frame.map_err(|error| {
            Code::InvalidRequest.because(format!("the body did not arrive whole: {error}"))
        })?;
        arrived = frame.into_data().unwrap_or_default();
    }
}

/// A client that is cut off while it still writes never gets to read the refusal.
async fn discard(mut body: Body) {
    let read_to_end = async { while let Some(Ok(_)) = body.frame().await {} };
    drop(tokio::time::timeout(DISCARD_TIMEOUT, read_to_end).await);
}

pub fn check_depth(body: &[u8], limits: &Limits) -> Result<()> {
    check_depth_in(THE_BODY, body, limits)
}

fn check_depth_in(part: &str, bytes: &[u8], limits: &Limits) -> Result<()> {
    if json::depth(bytes) > limits.json_depth {
        return Err(Code::TooLarge.because(format!(
            "{part} nests past the limit of {} levels",
            limits.json_depth
        )));
    }
    Ok(())
}

/// Skips the fields that `T` lacks, as other parties' protocols ask.
pub fn parse_json<'a, T: Deserialize<'a>>(body: &'a [u8], limits: &Limits) -> Result<T> {
    check_depth(body, limits)?;
    parse_object(THE_BODY, body)
}

fn parse_object<'a, T: Deserialize<'a>>(part: &str, bytes: &'a [u8]) -> Result<T> {
    let object = match str::from_utf8(bytes).map(text::without_bom) {
        Ok(object) if object.trim_ascii_start().starts_with('{') => object,
        _ => {
            return Err(
                Code::InvalidJson.because(format!("{part} must be a JSON object, in UTF-8"))
            );
        }
    };
    match serde_json::from_str(object) {
        Ok(parsed) => Ok(parsed),
        Err(error) if error.is_data() => {
            let cause = locate_error::<T>(object).unwrap_or_else(|| error.to_string());
            Err(Code::InvalidRequest.because(format!("in {part}, {}", excerpt(&cause, 600))))
        }
        Err(error) => Err(Code::InvalidJson.because(format!("{part} is not valid JSON: {error}"))),
    }
}

/// Tracking the path costs time, so it is done only once something is wrong.
fn locate_error<'a, T: Deserialize<'a>>(object: &'a str) -> Option<String> {
    let mut deserializer = serde_json::Deserializer::from_str(object);
    let error = serde_path_to_error::deserialize::<_, T>(&mut deserializer).err()?;
    Some(error.to_string())
}
