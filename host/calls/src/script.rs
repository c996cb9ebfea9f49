//! What a script has done. The host keeps this account itself, so it is there even after the script has been stopped.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;
use serde_json::value::to_raw_value;
use toolbay_model::script::{ScriptCall, ScriptCallOutcome, ScriptReport};
use toolbay_model::{Called, Caller, Code, Error, Result, boxed, excerpt_of_whole_words};
use toolbay_policy::{GuardKind, Resolved};

use crate::Calls;
use crate::attempt::Attempt;

const MAX_ARGUMENT_CHARACTERS: usize = 400;
const MAX_VALUE_CHARACTERS: usize = 60;
/// A held call has to be made again with the very same arguments.
const MAX_HELD_ARGUMENT_BYTES: usize = 4000;
const MAX_PARSED_BYTES: usize = 32 * 1024;

#[derive(Default)]
pub struct ScriptAccount {
    calls: Mutex<Vec<ScriptCall>>,
    logs: Mutex<Vec<String>>,
    /// Each tool that gave a result, with each guard that the result passed.
    passed_guards: Mutex<BTreeSet<String>>,
}

/// One call's place in the account. Until it is closed, that call's outcome is unknown.
pub struct AccountEntry {
    account: Arc<ScriptAccount>,
    position: usize,
    /// Set when the account has them in short.
    whole_arguments: Option<String>,
}

impl ScriptAccount {
    pub fn open_entry(self: &Arc<Self>, name: &str, arguments: &str) -> AccountEntry {
        let short = in_short(arguments);
        let whole_arguments = (short != arguments && arguments.len() <= MAX_HELD_ARGUMENT_BYTES)
            .then(|| arguments.to_owned());
        let mut calls = self.calls.lock();
        calls.push(ScriptCall {
            name: name.to_owned(),
            outcome: ScriptCallOutcome::Unknown,
            code: None,
            arguments: Some(short),
            approval: None,
            url: None,
        });
        AccountEntry {
            account: Arc::clone(self),
            position: calls.len() - 1,
            whole_arguments,
        }
    }

    /// Its calls, without their arguments.
    pub fn outcomes(&self) -> Vec<ScriptCall> {
        let mut calls = self.calls.lock().clone();
        for call in &mut calls {
            call.arguments = None;
        }
        calls
    }

    pub fn log(&self, line: &str) {
        self.logs.lock().push(line.to_owned());
    }
}

impl AccountEntry {
    pub fn close(&self, ending: &Result<Called>) {
        let call = &mut self.account.calls.lock()[self.position];
        call.outcome = match ending {
            Ok(called) if called.is_error => ScriptCallOutcome::ToolError,
            Ok(_) => ScriptCallOutcome::Ok,
            Err(error) if error.extra.may_have_run => ScriptCallOutcome::Unknown,
            Err(_) => ScriptCallOutcome::NotRun,
        };
        if let Ok(called) = ending {
            let marks = called
                .passed_guards
                .iter()
                .map(|guard| mark_of(&call.name, guard));
            self.account.passed_guards.lock().extend(marks);
        }
        if let Err(error) = ending {
            if error.extra.approval.is_some() && self.whole_arguments.is_some() {
                call.arguments.clone_from(&self.whole_arguments);
            }
            call.code = Some(error.code.as_str().to_owned());
            call.approval.clone_from(&error.extra.approval);
            call.url.clone_from(&error.extra.url);
        }
    }
}

impl Calls {
    /// Whether neither the operator nor a rule refuses this caller every script.
    #[boxed]
    pub async fn may_run_scripts(&self, caller: &Caller) -> Result<bool> {
        let resolver = &self.services.resolver;
        let revisions = resolver.revisions(caller.org()).await?;
        let runner = resolver.script_runner(caller.scope(), revisions).await?;
        Ok(self.check_scripts_are_on().is_ok()
            && runner.rules.forbid_thoroughly(caller).await?.is_none())
    }

    pub(crate) fn check_scripts_are_on(&self) -> Result<()> {
        if self.limits.script_calls == 0 {
            return Err(Code::Forbidden
                .because("the operator has switched scripts off, with --max-script-calls 0"));
        }
        Ok(())
    }

    /// Adds the script's calls and logs to its result or to its error, which the guards have already seen.
    #[boxed]
    pub(crate) async fn add_account(
        &self,
        attempt: &Attempt,
        runner: &Resolved,
        account: &ScriptAccount,
        ending: Result<Called>,
    ) -> Result<Called> {
        let logs = std::mem::take(&mut *account.logs.lock());
        match ending {
            Ok(mut called) => {
                called
                    .passed_guards
                    .extend(std::mem::take(&mut *account.passed_guards.lock()));
                let report = ScriptReport {
                    result: &called.value,
                    logs,
                    calls: account.outcomes(),
                };
                let value = to_raw_value(&report).map_err(Error::internal)?;
                Ok(Called { value, ..called })
            }
            Err(mut error) => {
                let mut calls = account.calls.lock().clone();
                if !runner.guards.is_empty() {
                    self.screen_arguments(attempt, runner, &mut calls).await;
                }
                if error.code == Code::ToolFailed {
                    error.extra.line = error
                        .extra
                        .data
                        .as_ref()
                        .and_then(|data| data["line"].as_u64())
                        .map(|line| line as usize);
                    error.detail = format!("{}: {}", failure_of_script(&error), error.detail);
                }
                error.extra.calls = Some(calls);
                error.extra.logs = Some(logs);
                Err(error)
            }
        }
    }

    /// A replay gives what the script's calls gave, so the caller must still be allowed each, and no guard may have missed one.
    #[boxed]
    pub(crate) async fn check_replayed_calls(
        &self,
        attempt: &Attempt,
        replay: &Result<Called>,
    ) -> Result<()> {
        let calls = match replay {
            Ok(called) => serde_json::from_str::<ScriptReport>(called.value.get())
                .map(|report| report.calls)
                .unwrap_or_default(),
            Err(error) => error.extra.calls.clone().unwrap_or_default(),
        };
        let ran = calls.iter().filter(|call| {
            matches!(
                call.outcome,
                ScriptCallOutcome::Ok | ScriptCallOutcome::ToolError
            )
        });
        let passed = replay
            .as_ref()
            .map_or(&[][..], |called| &called.passed_guards);
        for name in ran.map(|call| &call.name).collect::<BTreeSet<_>>() {
            let tool = self
                .check_may_call(&attempt.call.caller, name)
                .await
                .map_err(Error::after_a_run)?;
            if replay.is_ok()
                && !tool
                    .guards
                    .iter()
                    .all(|guard| passed.contains(&mark_of(name, guard.identity())))
            {
                return Err(Code::ResultNotKept.because(format!(
                    "the first script with this idempotency key ran, and `{name}` has since got a guard that its result has not passed"
                )));
            }
        }
        Ok(())
    }

    /// They go through the guards as one text, with a line for each call. What does not come back so is left out.
    async fn screen_arguments(
        &self,
        attempt: &Attempt,
        runner: &Resolved,
        calls: &mut [ScriptCall],
    ) {
        let lines: Vec<_> = calls
            .iter_mut()
            .filter_map(|call| call.arguments.take())
            .collect();
        let passed = self
            .pass_text(attempt, runner, GuardKind::Log, &lines.join("\n"))
            .await;
        if let Some(passed) = passed
            .ok()
            .filter(|passed| passed.lines().count() == calls.len())
        {
            for (call, line) in calls.iter_mut().zip(passed.lines()) {
                call.arguments = Some(line.to_owned());
            }
        }
    }
}

/// It has none of the script's own words, which may quote a result.
pub fn failure_of_script(error: &Error) -> String {
    match error.extra.line {
        Some(line) => format!("the script failed at line {line}"),
        None => "the script failed".to_owned(),
    }
}

fn mark_of(tool: &str, guard: &str) -> String {
    format!("{tool} {guard}")
}

/// Long texts are cut first, as the ids beside them are what tells one call from another.
fn in_short(arguments: &str) -> String {
    fn shorten(value: &mut Value) {
        match value {
            Value::String(text) => *text = excerpt_of_whole_words(text, MAX_VALUE_CHARACTERS),
            Value::Array(items) => items.iter_mut().for_each(shorten),
            Value::Object(members) => members.values_mut().for_each(shorten),
            _ => {}
        }
    }
    if (MAX_ARGUMENT_CHARACTERS..MAX_PARSED_BYTES).contains(&arguments.len())
        && let Ok(mut value) = serde_json::from_str::<Value>(arguments)
    {
        shorten(&mut value);
        return excerpt_of_whole_words(&value.to_string(), MAX_ARGUMENT_CHARACTERS);
    }
    excerpt_of_whole_words(arguments, MAX_ARGUMENT_CHARACTERS)
}
