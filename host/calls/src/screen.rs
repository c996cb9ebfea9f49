//! The stage that checks a guest's reply before anybody sees it: its size, its shape, and what the guards say.

use std::borrow::Cow;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use toolbay_ledger::Part;
use toolbay_limits::keep;
use toolbay_model::{
    ByteSize, Called, Caller, Class, Code, Error, Failure, Giver, Limits, Result, boxed, excerpt,
    json,
};
use toolbay_policy::{GuardKind, Resolved};
use toolbay_runner::Reply;

use crate::Calls;
use crate::attempt::Attempt;

/// A legacy server's word that some pages have to be visited first.
pub const PAGES_REQUIRED: i64 = -32042;
const MAX_TEXT_CHARACTERS: usize = 8192;

/// The result, and the reply that is made of it. Over MCP that has it twice, and is built in two steps.
pub const COPIES_OF_A_RESULT: usize = 4;

#[derive(Deserialize)]
struct Hints {
    format: Option<String>,
}

impl Calls {
    pub(crate) async fn screen(
        &self,
        attempt: &Attempt,
        tool: &Resolved,
        reply: Result<Reply>,
    ) -> Result<Called> {
        let caller = &attempt.call.caller;
        let mut ending = reply.and_then(|reply| read(reply, &self.limits));
        if let Err(error) = &mut ending
            && tool.install.capabilities().answers_in_mcp_form
            && attempt
                .call
                .contact
                .is_some_and(|contact| contact.modes.urls)
        {
            error.extra.asks_for_pages = error
                .extra
                .data
                .as_ref()
                .is_some_and(|data| data["rpcError"]["code"] == PAGES_REQUIRED);
        }
        let voucher = attempt.voucher.lock().take();
        if let Ok(called) = &mut ending
            && called.in_mcp_form
            && tool.install.needs.has_resources
        {
            let name = attempt
                .call
                .voucher()
                .unwrap_or(&tool.tool.listed.name)
                .to_string();
            called.giver = Some(Box::new(Giver {
                name,
                authority: tool.install.authority(),
            }));
        }
        if let Some(voucher) = voucher.filter(|_| !attempt.call.is_incidental_to(tool)) {
            ending = self.pass_guards(caller, &voucher, ending).await;
        }
        if tool.guards.is_empty() && tool.recording.is_none() {
            return ending;
        }
        let ending = self.pass_guards(caller, tool, ending).await;
        if let Some(recording) = tool
            .recording
            .as_ref()
            .filter(|recording| recording.results)
        {
            self.record_ending(attempt, &ending, recording.days).await;
        }
        ending
    }

    #[boxed]
    pub(crate) async fn pass_guards(
        &self,
        caller: &Caller,
        tool: &Resolved,
        ending: Result<Called>,
    ) -> Result<Called> {
        let guards = &self.services.guards;
        let name = &tool.tool.listed.name;
        match ending {
            Ok(mut called) => {
                let unpassed = tool
                    .guards
                    .iter()
                    .filter(|guard| !called.passed_guards.contains(guard.identity()));
                let unpassed: Vec<_> = unpassed.cloned().collect();
                called
                    .passed_guards
                    .extend(unpassed.iter().map(|guard| guard.identity().clone()));
                let state = if !unpassed.is_empty() && called.needs_input() {
                    swap_state(&mut called, None)?
                } else {
                    None
                };
                if let Some(changed) = guards
                    .screen(
                        &unpassed,
                        caller,
                        name,
                        GuardKind::Result,
                        called.value.get(),
                    )
                    .await?
                {
                    keep(
                        changed.len().saturating_sub(called.value.get().len()) * COPIES_OF_A_RESULT,
                    )
                    .await?;
                    called.value = checked_value(changed, called.in_mcp_form, &self.limits)?;
                }
                if state.is_some() {
                    swap_state(&mut called, state)?;
                }
                Ok(called)
            }
            // The host's own refusals have nothing of the tool's in them.
            Err(mut error) if error.code.class() == Class::Source => {
                let said = json!({ "message": error.detail, "code": error.extra.source_code, "data": error.extra.data });
                if let Some(changed) = guards
                    .screen(
                        &tool.guards,
                        caller,
                        name,
                        GuardKind::Error,
                        &said.to_string(),
                    )
                    .await?
                {
                    let Said {
                        message,
                        code,
                        data,
                    } = serde_json::from_str(&changed).map_err(|_| misshapen(GuardKind::Error))?;
                    let data = data.map(|data| data.to_string());
                    let bounded = Error::from(Failure {
                        code: String::new(),
                        message,
                        data,
                    });
                    error.detail = bounded.detail;
                    error.extra.data = bounded.extra.data;
                    error.extra.source_code = code.map(|code| excerpt(&code, 64));
                }
                Err(error)
            }
            Err(refusal) => Err(refusal),
        }
    }

    /// For one message of progress, or one line of a log.
    pub(crate) async fn pass_text(
        &self,
        attempt: &Attempt,
        tool: &Resolved,
        kind: GuardKind,
        text: &str,
    ) -> Result<String> {
        let caller = &attempt.call.caller;
        let name = &tool.tool.listed.name;
        match self
            .services
            .guards
            .screen(&tool.guards, caller, name, kind, &json!(text).to_string())
            .await?
        {
            Some(changed) => Ok(excerpt(
                &serde_json::from_str::<String>(&changed).map_err(|_| misshapen(kind))?,
                MAX_TEXT_CHARACTERS,
            )),
            None => Ok(text.to_owned()),
        }
    }

    /// The call has run, so a failure here does not take its result from the caller.
    #[boxed]
    async fn record_ending(&self, attempt: &Attempt, ending: &Result<Called>, days: u16) {
        let text = match ending {
            Ok(called) => Cow::from(called.value.get()),
            Err(error) => json!({ "code": error.code.as_str(), "detail": error.detail })
                .to_string()
                .into(),
        };
        let record = &attempt.record;
        if let Err(error) = self
            .services
            .recordings
            .record(attempt.call.caller.org(), record, Part::Result, &text, days)
            .await
        {
            record.note("notRecorded", error.detail);
        }
    }
}

/// A failure, as a guard gives it back.
#[derive(Deserialize)]
struct Said {
    message: String,
    code: Option<String>,
    data: Option<Value>,
}

fn misshapen(kind: GuardKind) -> Error {
    Code::BlockedByGuard.because(format!(
        "a guard has changed the {} into a value of another shape",
        kind.as_str()
    ))
}

fn checked_value(text: String, in_mcp_form: bool, limits: &Limits) -> Result<Box<RawValue>> {
    check_size(&text, "the result", limits.result_bytes, limits)?;
    // It is put into other JSON as it is, so it has to be exactly one value.
    let value = RawValue::from_string(text).map_err(|error| {
        Code::InvalidResult.because(format!("the result must be JSON: {error}"))
    })?;
    if in_mcp_form && !value.get().starts_with('{') {
        return Err(Code::InvalidResult
            .because("the result is said to be in MCP's form, and is not an object"));
    }
    Ok(value)
}

fn read(reply: Reply, limits: &Limits) -> Result<Called> {
    let hints = reply
        .hints
        .and_then(|hints| serde_json::from_str::<Hints>(&hints).ok());
    let in_mcp_form = hints.is_some_and(|hints| hints.format.as_deref() == Some("mcp"));
    Ok(Called {
        is_error: reply.is_error,
        ..Called::new(
            checked_value(reply.value, in_mcp_form, limits)?,
            in_mcp_form,
        )
    })
}

/// A source's state goes back to it whole, and a caller sees it only sealed, so the guards are not shown it.
fn swap_state(called: &mut Called, state: Option<Box<RawValue>>) -> Result<Option<Box<RawValue>>> {
    const STATE: &str = "requestState";
    let mut members: IndexMap<String, Box<RawValue>> =
        serde_json::from_str(called.value.get()).map_err(Error::internal)?;
    let before = members.shift_remove(STATE);
    members.extend(state.map(|state| (STATE.to_owned(), state)));
    called.value = serde_json::value::to_raw_value(&members).map_err(Error::internal)?;
    Ok(before)
}

/// The length and the nesting of JSON text. `what` names it in a refusal.
pub fn check_size(text: &str, what: &str, max_bytes: usize, limits: &Limits) -> Result<()> {
    if text.len() > max_bytes {
        return Err(Code::ResultTooLarge.because(format!(
            "at {} bytes, {what} went over the limit of {}",
            text.len(),
            ByteSize(max_bytes)
        )));
    }
    if json::depth(text.as_bytes()) > limits.json_depth {
        return Err(Code::ResultTooLarge.because(format!(
            "{what} nested past the limit of {} levels",
            limits.json_depth
        )));
    }
    Ok(())
}
