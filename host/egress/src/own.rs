//! The host's own requests.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use toolbay_model::Origin;

use crate::{AddressPolicy, Egress, EgressError, Grant, Keyring, Placeholders, Reach, Request};

/// A whole reply.
pub struct Answer {
    pub status: u16,
    /// The wait that `Retry-After` asks for.
    pub retry_after: Option<Duration>,
    pub body: Vec<u8>,
}

impl Request {
    pub fn get(url: String) -> Self {
        let headers = vec![("accept".to_owned(), "application/json".to_owned())];
        let body = bytes::Bytes::new();
        Self {
            method: "GET".to_owned(),
            url,
            headers,
            body,
            follow_redirects: true,
            keep_method: true, follow_see_other: false,
        }
    }

    pub fn post_json(url: String, body: String) -> Self {
        let mut request = Self {
            method: "POST".to_owned(),
            body: body.into(),
            ..Self::get(url)
        };
        request
            .headers
            .push(("content-type".to_owned(), "application/json".to_owned()));
        request
    }
}

impl Egress {
    /// For the command line, which has no listener to keep away from.
    pub fn for_user() -> Self {
        let mut egress = Self::new(AddressPolicy {
            allowed: Vec::new(),
            listener: ([127, 0, 0, 1], 0).into(),
        });
        egress.keeps_identity_headers = true;
        egress
    }

    /// Stays on the URL's origin. A secret in `bearer` is sent as a bearer token, and kept out of the reply.
    pub async fn exchange(
        &self,
        request: Request,
        bearer: Keyring,
        max_reply_bytes: usize,
        timeout: Duration,
    ) -> Result<Answer, EgressError> {
        self.exchange_within(Reach::Operator, request, bearer, max_reply_bytes, timeout)
            .await
    }

    /// As [`Self::exchange`], for a URL that a tenant or an upstream may have chosen.
    pub async fn exchange_within(
        &self,
        reach: Reach,
        mut request: Request,
        bearer: Keyring,
        max_reply_bytes: usize,
        timeout: Duration,
    ) -> Result<Answer, EgressError> {
        let origin =
            Origin::parse(&request.url).map_err(|error| EgressError::Invalid(error.detail))?;
        let (origins, placeholders) =
            ([origin.clone()].into(), Placeholders::new(Arc::new(bearer)));
        request.headers.extend(
            placeholders
                .by_name()
                .map(|(_, key)| ("authorization".to_owned(), format!("Bearer {key}"))),
        );
        let grant = Grant {
            origins: &origins,
            reach,
            placeholders: &placeholders,
            identity: None,
            max_reply_bytes,
        };
        let exchange = async {
            let mut response = self.send(request, &grant).await?;
            let asked = response
                .headers
                .iter()
                .find(|(name, _)| name == "retry-after");
            let retry_after = asked.and_then(|(_, when)| wait_until(when));
            Ok(Answer {
                status: response.status,
                retry_after,
                body: response.bytes().await?,
            })
        };
        let late = |_| {
            EgressError::Interrupted(
                origin,
                format!("no answer within {} ms", timeout.as_millis()),
            )
        };
        tokio::time::timeout(timeout, exchange)
            .await
            .map_err(late)?
    }
}

fn wait_until(when: &str) -> Option<Duration> {
    let at_date = || {
        Some(
            httpdate::parse_http_date(when)
                .ok()?
                .duration_since(SystemTime::now())
                .unwrap_or_default(),
        )
    };
    when.parse().ok().map(Duration::from_secs).or_else(at_date)
}
