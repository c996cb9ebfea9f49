//! A guest's HTTP requests, sent under its install's grants and with its caller's secrets.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serde::Deserialize;
use toolbay_auth::{PreparedInstall, Rejection, reach};
use toolbay_egress::{EgressError, Grant, HeaderText, Placeholders, Reach, Response};
use toolbay_limits::Slot;
use toolbay_model::{BearerChallenge, Error, Failure, Needs, Origin};
use toolbay_sandbox::{Event, Head, Request};

use super::GuestHost;
use super::request_span::RequestSpan;
use crate::ReplyStart;

const REPLY_START_BYTES: usize = 300;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Options {
    follow_redirects: Option<bool>,
    keep_method: Option<bool>,
    follow_see_other: Option<bool>,
    no_effect: Option<bool>,
    as_fetch: Option<bool>,
    idle_ms: Option<u64>,
}

#[derive(Clone)]
pub struct Outgoing {
    pub request: toolbay_egress::Request,
    /// False on the guest's own word. A guest that lies can have only its own tool run again, as it could by itself.
    may_have_effect: bool,
    pub as_fetch: bool,
    idle_limit: Option<Duration>,
}

pub fn for_egress(request: Request) -> Result<Outgoing, Failure> {
    let options: Options = serde_json::from_str(request.options.as_deref().unwrap_or("{}"))
        .map_err(|error| {
            Failure::new(
                "invalid_request",
                format!("the request's options are malformed: {error}"),
            )
        })?;
    let as_fetch = options.as_fetch == Some(true);
    let request = toolbay_egress::Request {
        method: request.method,
        url: request.url,
        headers: request.headers,
        header_text: if as_fetch {
            HeaderText::Latin1
        } else {
            HeaderText::Utf8
        },
        body: request.body.into(),
        follow_redirects: options.follow_redirects.unwrap_or(true),
        keep_method: options.keep_method.unwrap_or(false),
        follow_see_other: options.follow_see_other.unwrap_or(false),
    };
    Ok(Outgoing {
        request,
        may_have_effect: options.no_effect != Some(true),
        as_fetch,
        idle_limit: options.idle_ms.map(Duration::from_millis),
    })
}

/// What `fetch` needs, and a head has no field for.
fn add_pseudo_headers(response: &mut Response) {
    let reason = response.reason.to_string();
    response.headers.push((":reason".to_owned(), reason));
    if response.is_redirected {
        response
            .headers
            .push((":redirected".to_owned(), String::new()));
    }
}

impl GuestHost {
    async fn fetch(&self, request: Outgoing) -> Result<Response, Failure> {
        let prepared = self.require_install()?;
        self.used_network.store(true, Relaxed);

        let as_fetch = request.as_fetch;
        let mut response = match self.renewed.get() {
            Some(Ok(Some(renewed))) => self.send_with(request, renewed).await?,
            None if self.secrets.scopes.is_some() => {
                Box::pin(self.send_renewing(prepared, request)).await?
            }
            _ => self.send_with(request, &self.placeholders).await?,
        };
        if let Some(rejection) = Rejection::of(response.status, &response.headers)
            && prepared.install.api_origins().contains(&response.origin)
        {
            *self.rejection.lock() = Some(rejection);
        }
        if as_fetch {
            add_pseudo_headers(&mut response);
        }
        Ok(response)
    }

    /// A request that was turned away for its token has not run, and is sent again with a newer one.
    async fn send_renewing(
        &self,
        prepared: &Arc<PreparedInstall>,
        request: Outgoing,
    ) -> Result<Response, Failure> {
        let response = self.send_with(request.clone(), &self.placeholders).await?;
        let Some(stale) = &self.secrets.credential else {
            return Ok(response);
        };
        // Before a redirect, something may have run.
        if response.status != 401
            || response.is_redirected
            || !stale.origins.contains(&response.origin)
        {
            return Ok(response);
        }
        let renew = async || {
            let renewed = self.runner.secrets.renewed(prepared, stale.clone()).await?;
            if renewed.digest != self.secrets.digest {
                return Ok(None);
            }
            Ok(self
                .placeholders
                .for_values_of(Arc::clone(&renewed.keyring)))
        };
        match self.renewed.get_or_init(renew).await {
            Ok(Some(placeholders)) => self.send_with(request, placeholders).await,
            _ => Ok(response),
        }
    }

    async fn send_with(
        &self,
        outgoing: Outgoing,
        placeholders: &Placeholders,
    ) -> Result<Response, Failure> {
        let Outgoing {
            mut request,
            may_have_effect,
            ..
        } = outgoing;
        let mut grant = self.grant(placeholders)?;
        let only_origin = self.private_origin_of(&request.url);
        if let Some(only_origin) = &only_origin {
            // A redirect does not take this reach along to another origin.
            grant.origins = only_origin;
            grant.reach = Reach::Operator;
        }
        let Some(link) = self.link() else {
            let sent = self.runner.egress.send(request, &grant).await;
            return sent.map_err(|error| self.failure_of(error.cause));
        };

        if may_have_effect {
            link.mark_effect().await?;
        } else {
            link.open_record().await?;
        }
        let span = RequestSpan::start(link.trace(), &mut request);
        let sent = self.runner.egress.send(request, &grant).await;
        let was_not_processed = match &sent {
            Ok(response) => {
                !response.is_redirected
                    && Rejection::of(response.status, &response.headers).is_some()
            }
            Err(error) => !error.may_have_arrived,
        };
        if may_have_effect && was_not_processed {
            link.unmark_effect();
        }
        let response = sent.map_err(|error| self.failure_of(error.cause));
        if let Some(span) = span {
            span.end(&response);
        }
        response
    }

    /// The URL's origin, if it is granted and the operator has opened it to the org.
    fn private_origin_of(&self, url: &str) -> Option<BTreeSet<Origin>> {
        let prepared = self
            .install()
            .filter(|prepared| !prepared.private_origins.is_empty())?;
        let origin = Origin::parse(url).ok()?;
        (prepared.private_origins.contains(&origin) && prepared.origins.contains(&origin))
            .then(|| [origin].into())
    }

    fn failure_of(&self, error: EgressError) -> Failure {
        if let EgressError::NotGranted(origin) = &error
            && self
                .install()
                .is_some_and(|prepared| prepared.install.runs_package())
        {
            let mut refused = self.refused_origins.lock();
            if refused.len() < Needs::MAX_REFUSED_ORIGINS {
                refused.insert(origin.clone());
            }
        }
        error.into()
    }

    fn grant<'a>(&'a self, placeholders: &'a Placeholders) -> Result<Grant<'a>, Failure> {
        let prepared = self.require_install()?;
        let install = &prepared.install;
        let limits = &self.runner.limits;
        let mut grant = Grant {
            origins: &prepared.origins,
            reach: reach(install),
            placeholders,
            allows_secret_in_path: install.capabilities().config_is_endpoint,
            identity: None,
            max_reply_bytes: limits.upload_bytes,
        };
        if let Some(link) = self.link() {
            grant.max_reply_bytes = limits.result_bytes;
            if install.shared && install.settings.identity {
                grant.identity = Some(link.caller());
            }
        }
        // A hosted agent reaches the model, wherever the operator has put it, and nothing else.
        if let Some(llm) = self.runner.secrets.llm_lent_to(install) {
            grant.origins = &llm.origins;
            grant.reach = Reach::Operator;
        }
        Ok(grant)
    }

    /// What the upstream last asked for, when it turned a request away.
    pub fn challenge(&self) -> Option<BearerChallenge> {
        self.rejection.lock().as_ref()?.challenge.clone()
    }

    /// The true cause of a run that failed, when that lies with its credential.
    pub fn credential_fault(&self) -> Option<Error> {
        if let Some(Err(error)) = self.renewed.get() {
            return Some(error.clone());
        }
        self.rejection
            .lock()
            .as_ref()?
            .explain(&self.install()?.install, &self.secrets)
    }
}

/// One request, from unsent to read.
pub(super) struct Exchange {
    host: Arc<GuestHost>,
    request: Option<Request>,
    response: Option<Response>,
    idle_limit: Option<Duration>,
    /// It opens a stream that has no end. Until that is closed, the server sends there what the next listener should get.
    is_a_subscription: bool,
    slot: Option<Slot>,
}

impl Exchange {
    pub fn new(host: Arc<GuestHost>, request: Request) -> Self {
        host.open_requests.fetch_add(1, Relaxed);
        Self {
            host,
            request: Some(request),
            response: None,
            idle_limit: None,
            is_a_subscription: false,
            slot: None,
        }
    }

    pub async fn next(&mut self) -> Result<Event, Failure> {
        if let Some(request) = self.request.take() {
            let request = for_egress(request)?;
            self.idle_limit = request.idle_limit;
            let toolbay_egress::Request {
                method, headers, ..
            } = &request.request;
            self.is_a_subscription = method == "GET"
                && headers.iter().any(|(name, value)| {
                    name.eq_ignore_ascii_case("accept") && value == "text/event-stream"
                });
            if let Some(org) = self.host.org() {
                let slot = self.host.runner.upstream_requests.take(org).await;
                self.slot = Some(slot.map_err(|_| {
                    Failure::new(
                        "too_many_operations",
                        "too many requests to upstreams are in flight, so this one was not sent",
                    )
                })?);
            }
            let response = self
                .response
                .insert(within(self.idle_limit, self.host.fetch(request)).await?);
            if self.host.link().is_none() {
                *self.host.last_reply.lock() = Some(ReplyStart {
                    status: response.status,
                    start: Vec::new(),
                });
            }
            let headers = std::mem::take(&mut response.headers);
            let url = std::mem::take(&mut response.url);
            return Ok(Event::Head(Head {
                status: response.status,
                headers,
                url,
            }));
        }
        let Some(response) = &mut self.response else {
            return Ok(Event::Done(None));
        };
        let Some(chunk) = within(self.idle_limit, async { Ok(response.chunk().await?) }).await?
        else {
            return Ok(Event::Done(None));
        };
        if let Some(ReplyStart { start, .. }) = &mut *self.host.last_reply.lock() {
            start.extend(chunk.iter().take(REPLY_START_BYTES - start.len()));
        }
        Ok(Event::Chunk(chunk))
    }
}

async fn within<T>(
    idle_limit: Option<Duration>,
    work: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    let silence = tokio::time::sleep(idle_limit.unwrap_or_default());
    tokio::select! {
        biased;
        outcome = work => outcome,
        () = silence, if idle_limit.is_some() => Err(Failure::new("outcome_unknown", "the upstream fell silent, so the outcome is unknown")),
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        self.host.open_requests.fetch_sub(1, Relaxed);
        if let Some(response) = &mut self.response
            && !self.is_a_subscription
        {
            response.release();
        }
    }
}
