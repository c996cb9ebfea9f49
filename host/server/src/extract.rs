//! What handlers take from a request. Each refusal is a problem body that names its cause.

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use http_body_util::BodyExt;
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};
use toolbay_model::{Admin, ByteSize, Caller, Code, Limits, Result, SuperAdmin, excerpt, json};
use toolbay_plane::{Plane, Trace};

use crate::gateway;
use crate::reply::Problem;
use crate::routes::App;

#[derive(Clone)]
pub struct RequestId(pub Arc<str>);

pub fn credential(headers: &HeaderMap) -> Result<&str> {
    let credentials = headers
        .get(AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.split_once(' '));
    let Some((_, key)) = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
    else {
        return Err(Code::Unauthenticated
            .because("send an API key or a token, as `Authorization: Bearer <key>`"));
    };
    Ok(key.trim())
}

/// The caller, in the project of their key or else the default one.
pub async fn authenticate(plane: &Plane, headers: &HeaderMap) -> Result<Caller> {
    if gateway::vouches(headers) {
        gateway::check_site(headers, &plane.face().url)?;
        return Ok(gateway::identity(headers)?.at_home());
    }
    Ok(plane.authenticate(credential(headers)?).await?.at_home())
}

pub fn enter_project(caller: &mut Caller, headers: &HeaderMap) -> Result<()> {
    headers.get("x-project-id").map_or(Ok(()), |project| {
        caller.enter(&String::from_utf8_lossy(project.as_bytes()))
    })
}

pub fn idempotency_key(headers: &HeaderMap) -> Option<String> {
    headers
        .get("idempotency-key")
        .map(|key| key.as_bytes().iter().copied().map(char::from).collect())
}

pub fn trace(headers: &HeaderMap) -> Option<Trace> {
    Trace::parse(
        headers.get("traceparent")?.to_str().ok()?,
        headers
            .get("tracestate")
            .and_then(|state| state.to_str().ok()),
    )
}

/// A caller in the role that `T` stands for.
pub struct Auth<T>(pub T);

pub trait Role: Sized {
    const NAME: &str;

    fn prove(caller: Caller) -> Result<Self>;
}

impl Role for Caller {
    const NAME: &str = "member";

    fn prove(caller: Caller) -> Result<Self> {
        Ok(caller)
    }
}

impl Role for Admin {
    const NAME: &str = "admin";

    fn prove(caller: Caller) -> Result<Self> {
        caller.into_admin()
    }
}

impl Role for SuperAdmin {
    const NAME: &str = "superadmin";

    fn prove(caller: Caller) -> Result<Self> {
        caller.into_super_admin()
    }
}

impl<T: Role> FromRequestParts<Arc<App>> for Auth<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Problem> {
        let mut caller = authenticate(&app.plane, &parts.headers).await?;
        enter_project(&mut caller, &parts.headers)?;
        Ok(Self(T::prove(caller)?))
    }
}

/// The path's variables.
pub struct Segments<T>(pub T);

impl<T: DeserializeOwned + Send> FromRequestParts<Arc<App>> for Segments<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Problem> {
        let path = Path::from_request_parts(parts, app)
            .await
            .map_err(|refusal| Code::InvalidName.because(refusal.body_text()))?;
        Ok(Self(path.0))
    }
}

/// The query, in which an empty value is an absent one.
pub struct Query<T>(pub T);

impl<T: DeserializeOwned> FromRequestParts<Arc<App>> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &Arc<App>) -> Result<Self, Problem> {
        let pairs = parts.uri.query().unwrap_or_default().split('&');
        let given = pairs
            .filter(|pair| {
                pair.split_once('=')
                    .is_some_and(|(_, value)| !value.is_empty())
            })
            .collect::<Vec<_>>()
            .join("&");
        let parsed = serde_path_to_error::deserialize(serde_urlencoded::Deserializer::new(
            url::form_urlencoded::parse(given.as_bytes()),
        ));
        Ok(Self(parsed.map_err(|error| {
            Code::InvalidRequest.because(format!(
                "in the query, {}",
                excerpt(&error.to_string(), 400)
            ))
        })?))
    }
}

/// `true` or `false` in any letter case, `1` or `0`.
#[derive(Debug, Default, Clone, Copy, schemars::JsonSchema)]
#[schemars(inline)]
pub struct Flag(pub bool);

impl<'de> Deserialize<'de> for Flag {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match String::deserialize(deserializer)?
            .to_ascii_lowercase()
            .as_str()
        {
            "true" | "1" => Ok(Self(true)),
            "false" | "0" => Ok(Self(false)),
            _ => Err(D::Error::custom("use true, false, 1 or 0")),
        }
    }
}

/// A JSON object within the limit on bodies.
pub struct JsonBody<T>(pub T);

impl<T: DeserializeOwned> FromRequest<Arc<App>> for JsonBody<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self, Problem> {
        let limits = app.plane.limits();
        Ok(Self(parse_json(
            &read_body(request.into_body(), limits).await?,
            limits,
        )?))
    }
}

/// As [`JsonBody`], within the limit on uploads.
pub struct Upload<T>(pub T);

impl<T: DeserializeOwned> FromRequest<Arc<App>> for Upload<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self, Problem> {
        let limits = app.plane.limits();
        Ok(Self(parse_json(
            &read_upload(request.into_body(), limits).await?,
            limits,
        )?))
    }
}

/// WebAssembly, within the limit on uploads.
pub struct Component(pub Bytes);

impl FromRequest<Arc<App>> for Component {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self, Problem> {
        Ok(Self(
            read_upload(request.into_body(), app.plane.limits()).await?,
        ))
    }
}

/// A request whose body is to be a `T`, and that the handler reads itself.
pub struct Unread<T>(pub Request, pub PhantomData<T>);

impl<T> FromRequest<Arc<App>> for Unread<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &Arc<App>) -> Result<Self, Problem> {
        Ok(Self(request, PhantomData))
    }
}

pub async fn read_body(body: Body, limits: &Limits) -> Result<Bytes> {
    read_in_time(body, limits.body_bytes, limits.client_timeout).await
}

pub async fn read_upload(body: Body, limits: &Limits) -> Result<Bytes> {
    read_in_time(body, limits.upload_bytes, limits.client_timeout).await
}

async fn read_in_time(body: Body, max_bytes: usize, timeout: Duration) -> Result<Bytes> {
    let late = |_| {
        Code::RequestTimeout.because(format!(
            "the body did not arrive within the limit of {} ms",
            timeout.as_millis()
        ))
    };
    tokio::time::timeout(timeout, read_up_to(body, max_bytes))
        .await
        .map_err(late)?
}

async fn read_up_to(mut body: Body, max_bytes: usize) -> Result<Bytes> {
    let mut bytes = Vec::new();
    while body.size_hint().lower() <= max_bytes.saturating_sub(bytes.len()) as u64
        && bytes.len() <= max_bytes
    {
        let Some(frame) = body.frame().await else {
            return Ok(bytes.into());
        };
        let frame = frame.map_err(|error| {
            Code::InvalidRequest.because(format!("the body did not arrive whole: {error}"))
        })?;
        bytes.extend_from_slice(frame.data_ref().map_or(&[], |data| data));
    }
    tokio::spawn(discard(body));
    Err(Code::TooLarge.because(format!(
        "the body is over the limit of {}",
        ByteSize(max_bytes)
    )))
}

/// A client that is cut off while it still writes never gets to read the refusal.
async fn discard(mut body: Body) {
    let read_to_end = async { while let Some(Ok(_)) = body.frame().await {} };
    drop(tokio::time::timeout(Duration::from_secs(5), read_to_end).await);
}

pub fn check_depth(body: &[u8], limits: &Limits) -> Result<()> {
    if json::shape(body).depth > limits.json_depth {
        return Err(Code::TooLarge.because(format!(
            "the body nests past the limit of {} levels",
            limits.json_depth
        )));
    }
    Ok(())
}

pub fn parse_json<'a, T: Deserialize<'a>>(body: &'a [u8], limits: &Limits) -> Result<T> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    check_depth(body, limits)?;
    if !body.trim_ascii_start().starts_with(b"{") {
        return Err(Code::InvalidJson.because("the body must be a JSON object, in UTF-8"));
    }
    serde_json::from_slice(body).map_err(|error| {
        if !error.is_data() {
            return Code::InvalidJson.because(format!("the body is not valid JSON: {error}"));
        }
        // Tracking the path costs time, so it is done only once something is wrong.
        let located = serde_path_to_error::deserialize::<_, T>(
            &mut serde_json::Deserializer::from_slice(body),
        );
        let cause = located
            .err()
            .map_or_else(|| error.to_string(), |located| located.to_string());
        Code::InvalidRequest.because(format!("in the body, {}", excerpt(&cause, 600)))
    })
}
