//! A guest's HTTP requests, sent under its install's grants and with its caller's secrets.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use serde::Deserialize;
use toolbay_egress::{Grant, Placeholders, Reach, Response};
use toolbay_model::{Error, Failure};
use toolbay_sandbox::{Event, Head, Request};

use super::GuestHost;
use crate::credentials::Refusal;
use crate::runnable::reach;
use crate::trace::SpanKind;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Options {
    follow_redirects: Option<bool>,
    keep_method: Option<bool>,
}

impl GuestHost {
    async fn fetch(&self, request: Request) -> Result<Response, Failure> {
        let runnable = self.runnable()?;
        let options: Options = serde_json::from_str(request.options.as_deref().unwrap_or("{}"))
            .map_err(|error| {
                Failure::new(
                    "invalid_request",
                    format!("the request's options are malformed: {error}"),
                )
            })?;
        let request = toolbay_egress::Request {
            method: request.method,
            url: request.url,
            headers: request.headers,
            body: request.body.into(),
            follow_redirects: options.follow_redirects.unwrap_or(true),
            keep_method: options.keep_method.unwrap_or(false),
        };
        self.used_network.store(true, Relaxed);
        self.before_effect().await?;

        let renewed = self
            .renewed
            .get()
            .and_then(|renewed| renewed.as_ref().ok()?.as_ref());
        let spare =
            (self.access.scopes.is_some() && self.renewed.get().is_none()).then(|| request.clone());
        let mut response = self
            .send_with(request, renewed.unwrap_or(&self.placeholders))
            .await?;
        // A request that was turned away for its token has not run. After a redirect, it may have.
        if let Some((request, stale)) = spare.zip(self.access.credential.as_ref())
            && response.status == 401
            && !response.is_redirected
            && stale.origins.contains(&response.origin)
        {
            let renew = async {
                let access = self.plane.renewed_access(runnable, stale.clone()).await?;
                Ok(self
                    .placeholders
                    .for_values_of(Arc::clone(&access.keyring))
                    .filter(|_| access.state_name == self.access.state_name))
            };
            if let Ok(Some(placeholders)) = self.renewed.get_or_init(|| Box::pin(renew)).await {
                response = Box::pin(self.send_with(request, placeholders)).await?;
            }
        }
        if let Some(refusal) = Refusal::of(response.status, &response.headers)
            .filter(|_| runnable.install.api_origins().contains(&response.origin))
        {
            *self.refusal.lock() = Some(refusal);
        }
        Ok(response)
    }

    async fn send_with(
        &self,
        mut request: toolbay_egress::Request,
        placeholders: &Placeholders,
    ) -> Result<Response, Failure> {
        let (runnable, limits) = (self.runnable()?, &self.plane.limits);
        let install = &runnable.install;
        // A hosted agent reaches the model, wherever the operator has put it, and nothing else.
        let model = self.plane.model_lent_to(install);
        let grant = Grant {
            origins: model.map_or(&runnable.origins, |model| &model.origins),
            reach: if model.is_some() {
                Reach::Operator
            } else {
                reach(install)
            },
            placeholders,
            identity: self
                .call()
                .ok()
                .filter(|_| install.shared && install.settings.identity)
                .map(|call| &call.caller),
            max_reply_bytes: if self.call().is_ok() {
                limits.result_bytes
            } else {
                limits.upload_bytes
            },
        };
        let mut trace = self.call().ok().and_then(|call| call.trace.clone());
        let name = || toolbay_model::excerpt(&request.method, 16);
        let span = if trace.is_some() {
            self.plane.tracer.start(&mut trace, SpanKind::Client, name)
        } else {
            None
        };
        trace.inspect(|trace| trace.write_to(&mut request.headers));
        let only_reads = request.method.eq_ignore_ascii_case("GET");
        let response = self
            .plane
            .egress
            .send(request, &grant)
            .await
            .map_err(Failure::from);
        let was_taken = response.as_ref().map_or_else(
            |failure| failure.code == "outcome_unknown",
            |response| response.is_redirected || !matches!(response.status, 401 | 403),
        );
        self.has_acted.fetch_or(was_taken && !only_reads, Relaxed);
        if let Some(mut span) = span {
            if let Ok(response) = &response {
                span.note("toolbay.origin", response.origin.as_str());
                span.note("toolbay.status", &response.status.to_string());
            }
            self.plane.tracer.end(
                span,
                response.as_ref().err().map(|failure| failure.code.as_str()),
            );
        }
        response
    }

    /// What the upstream last asked for, when it turned a request away.
    pub fn challenge(&self) -> Option<toolbay_model::Challenge> {
        self.refusal.lock().as_ref()?.challenge.clone()
    }

    /// The true cause of a run that failed, when that lies with its credential.
    pub fn credential_fault(&self) -> Option<Error> {
        match self.renewed.get() {
            Some(Err(error)) => Some(error.clone()),
            _ => self
                .refusal
                .lock()
                .as_ref()?
                .explain(&self.runnable().ok()?.install, &self.access),
        }
    }
}

/// One request, from unsent to read.
pub(super) struct Exchange {
    host: Arc<GuestHost>,
    request: Option<Request>,
    response: Option<Response>,
}

impl Exchange {
    pub fn new(host: Arc<GuestHost>, request: Request) -> Self {
        host.open_requests.fetch_add(1, Relaxed);
        Self {
            host,
            request: Some(request),
            response: None,
        }
    }

    pub async fn next(&mut self) -> Result<Event, Failure> {
        if let Some(request) = self.request.take() {
            let response = self.response.insert(self.host.fetch(request).await?);
            let (headers, url) = (
                std::mem::take(&mut response.headers),
                std::mem::take(&mut response.url),
            );
            return Ok(Event::Head(Head {
                status: response.status,
                headers,
                url,
            }));
        }
        let Some(response) = &mut self.response else {
            return Ok(Event::Done(None));
        };
        Ok(response
            .chunk()
            .await?
            .map_or(Event::Done(None), Event::Chunk))
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        self.host.open_requests.fetch_sub(1, Relaxed);
        if let Some(response) = &mut self.response {
            response.release();
        }
    }
}
