//! The host's own requests, each answered with a whole reply.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures_util::future::BoxFuture;
use toolbay_model::{Origin, excerpt};

use crate::{Egress, EgressError, Grant, Keyring, Placeholders, Reach, Request, Response};

/// A whole reply.
pub struct Answer {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    /// The wait that `Retry-After` asks for.
    pub retry_after: Option<Duration>,
    pub body: Vec<u8>,
}

impl Egress {
    /// Stays on the URL's origin. A secret in `bearer` is sent as a bearer token, and kept out of the reply.
    pub fn exchange(
        &self,
        request: Request,
        bearer: Keyring,
        max_reply_bytes: usize,
        timeout: Duration,
    ) -> BoxFuture<'_, Result<Answer, EgressError>> {
        self.exchange_within(Reach::Operator, request, bearer, max_reply_bytes, timeout)
    }

    /// As [`Self::exchange`], for a URL that a tenant or an upstream may have chosen.
    pub fn exchange_within(
        &self,
        reach: Reach,
        mut request: Request,
        bearer: Keyring,
        max_reply_bytes: usize,
        timeout: Duration,
    ) -> BoxFuture<'_, Result<Answer, EgressError>> {
        Box::pin(async move {
            let origin = Origin::parse(&request.url)
                .map_err(|error| EgressError::Invalid(error.to_string()))?;
            let origins = BTreeSet::from([origin.clone()]);
            let placeholders = Placeholders::new(Arc::new(bearer));
            for (_, placeholder) in placeholders.by_name() {
                let value = format!("Bearer {placeholder}");
                request.headers.push(("authorization".to_owned(), value));
            }
            let grant = Grant {
                origins: &origins,
                reach,
                placeholders: &placeholders,
                allows_secret_in_path: false,
                identity: None,
                max_reply_bytes,
            };
            match tokio::time::timeout(timeout, self.read_answer(request, &origin, &grant)).await {
                Ok(answer) => answer,
                Err(_) => {
                    let cause = format!("no answer within {} ms", timeout.as_millis());
                    Err(EgressError::Interrupted(origin, cause))
                }
            }
        })
    }

    async fn read_answer(
        &self,
        request: Request,
        origin: &Origin,
        grant: &Grant<'_>,
    ) -> Result<Answer, EgressError> {
        let sent = self.send(request, grant).await;
        let mut response = sent.map_err(|error| match error.cause {
            EgressError::NotGranted(other) => EgressError::Moved(origin.clone(), other.to_string()),
            cause => cause,
        })?;
        // A 303 says that the request was carried out.
        if matches!(response.status, 301 | 302 | 307 | 308)
            && let Some((_, location)) =
                response.headers.iter().find(|(name, _)| name == "location")
        {
            return Err(EgressError::Moved(origin.clone(), excerpt(location, 300)));
        }
        Ok(Answer {
            status: response.status,
            retry_after: retry_after(&response),
            headers: response.headers.clone(),
            body: response.bytes().await?,
        })
    }
}

/// The header holds either a number of seconds or a date.
fn retry_after(response: &Response) -> Option<Duration> {
    let (_, value) = response
        .headers
        .iter()
        .find(|(name, _)| name == "retry-after")?;
    if let Ok(seconds) = value.parse() {
        return Some(Duration::from_secs(seconds));
    }
    let date = httpdate::parse_http_date(value).ok()?;
    Some(date.duration_since(SystemTime::now()).unwrap_or_default())
}
