//! What takes a REST request into the call path.

pub mod call;

use std::sync::Arc;
use std::time::Duration;

use axum::http::HeaderMap;
use axum::http::request::Parts;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use tokio_util::sync::CancellationToken;
use toolbay_auth::Continuations;
use toolbay_calls::{Call, Calls, Step, TaskWish};
use toolbay_model::{Called, Caller, Code, Error, Limits, Result};
use toolbay_policy::Approvals;

use crate::abilities::Abilities;
use crate::extract::{Authenticator, Unread, enter_project, read_body};
use crate::public_url::PublicUrl;
use crate::rounds::{Client, Conversation};
use crate::trace_context::TraceContext;
use crate::x402;

const MAX_WAIT: Duration = Duration::from_mins(5);

pub struct Door {
    pub calls: Arc<Calls>,
    pub continuations: Arc<Continuations>,
    pub authenticator: Arc<Authenticator>,
    pub limits: Arc<Limits>,
    pub approvals: Arc<Approvals>,
    pub public_url: PublicUrl,
    pub stopping: CancellationToken,
}

/// A request, with the members by which its caller takes part in rounds of questions.
pub struct Asked<'a> {
    pub caller: Caller,
    pub headers: &'a HeaderMap,
    pub name: &'a str,
    pub arguments: Option<&'a RawValue>,
    pub client_capabilities: Option<&'a RawValue>,
    pub input_responses: Option<&'a RawValue>,
    pub request_state: Option<&'a str>,
}

impl<'a> Asked<'a> {
    pub fn new(
        caller: Caller,
        head: &'a Parts,
        name: &'a str,
        arguments: Option<&'a RawValue>,
    ) -> Self {
        Self {
            caller,
            headers: &head.headers,
            name,
            arguments,
            client_capabilities: None,
            input_responses: None,
            request_state: None,
        }
    }

    pub fn as_call(&self, request_id: &Arc<str>) -> Call {
        Call::new(
            self.caller.clone(),
            Arc::clone(request_id),
            self.name.to_owned(),
            self.arguments.map(RawValue::to_owned),
        )
    }
}

impl Door {
    /// Reads the request by hand: once the caller is known, even a refusal has to be recorded.
    pub async fn read<T: DeserializeOwned>(
        &self,
        unread: Unread<T>,
        request_id: &Arc<str>,
        name_of: fn(Option<&T>) -> &str,
    ) -> Result<(Caller, Parts, T)> {
        let (head, body) = unread.request.into_parts();
        let mut caller = self.authenticator.authenticate(&head.headers).await?;
        let entered = enter_project(&mut caller, &head.headers);
        let request = read_body(body, &self.limits)
            .await
            .and_then(|body| unread.fields.parse(&body, &self.limits));
        let (refusal, request) = match (entered, request) {
            (Ok(()), Ok(request)) => return Ok((caller, head, request)),
            (Ok(()), Err(unreadable)) => (unreadable, None),
            (Err(refusal), request) => (refusal, request.ok()),
        };
        let refused = self.calls.refuse(
            &caller,
            Arc::clone(request_id),
            name_of(request.as_ref()),
            refusal,
        );
        Err(refused.await)
    }

    pub async fn send(&self, asked: &Asked<'_>, new_call: impl Fn() -> Call) -> Result<Called> {
        let attempt = || async {
            match self.begin(asked, new_call(), TaskWish::Never).await? {
                Step::Ended(ending) => ending,
                _ => Err(Error::internal("a call has become a task unasked")),
            }
        };
        match preferred_wait(asked.headers) {
            None => attempt().await,
            Some(limit) => Box::pin(repeat_once_decided(attempt, self, &asked.caller, limit)).await,
        }
    }

    /// Gives a task, or else the end of this round.
    pub async fn begin(&self, asked: &Asked<'_>, mut call: Call, task: TaskWish) -> Result<Step> {
        call.trace = TraceContext::in_headers(asked.headers)
            .extract()
            .unwrap_or_default();
        call.idempotency_key = idempotency_key(asked.headers);
        call.payment = x402::payment_payload(asked.headers);
        let conversation = Conversation {
            calls: Arc::clone(&self.calls),
            continuations: Arc::clone(&self.continuations),
            caller: asked.caller.clone(),
            name: asked.name.into(),
            arguments: asked.arguments.map_or("{}", RawValue::get).into(),
        };
        let abilities = Abilities::declared_in(asked.client_capabilities);
        let client = Client {
            abilities: &abilities,
            takes_rounds: true,
            is_modern: false,
            task,
            input_responses: asked.input_responses,
            request_state: asked.request_state,
        };
        let mut course = conversation.begin(call, &client).await?;
        Ok(match conversation.next(&mut course).await {
            Step::Asked { id, questions } => {
                Step::Ended(conversation.round_of_questions(id, questions))
            }
            Step::Ended(ending) => Step::Ended(conversation.round_of_ending(ending)),
            task @ Step::Task(_) => task,
        })
    }
}

/// RFC 7240's `Prefer: wait=N`. A preference that is not understood is to be ignored.
fn preferred_wait(headers: &HeaderMap) -> Option<Duration> {
    let values = headers
        .get_all("prefer")
        .iter()
        .filter_map(|value| value.to_str().ok());
    let mut preferences = values
        .flat_map(|value| value.split([',', ';']))
        .filter_map(|preference| preference.split_once('='));
    let (_, seconds) = preferences.find(|(name, _)| name.trim().eq_ignore_ascii_case("wait"))?;
    Some(Duration::from_secs(seconds.trim().trim_matches('"').parse().ok()?).min(MAX_WAIT))
}

/// Between its two attempts the call holds nothing. One that has had an effect is not repeated unasked.
async fn repeat_once_decided<Attempt: Future<Output = Result<Called>>>(
    attempt: impl Fn() -> Attempt,
    Door {
        approvals,
        stopping,
        ..
    }: &Door,
    caller: &Caller,
    limit: Duration,
) -> Result<Called> {
    let first = attempt().await;
    if let Err(held) = &first
        && let (Code::ApprovalRequired, false, Some(link)) =
            (held.code, held.extra.may_have_run, &held.extra.approval)
        && let Some(Ok(true)) = stopping
            .run_until_cancelled(approvals.wait_for(caller, &link.id, limit))
            .await
    {
        return attempt().await;
    }
    first
}

/// Each byte is read as one character, so that a key which is not UTF-8 is never taken for none.
fn idempotency_key(headers: &HeaderMap) -> Option<String> {
    let key = headers.get("idempotency-key")?;
    Some(key.as_bytes().iter().copied().map(char::from).collect())
}
