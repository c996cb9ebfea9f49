//! The WIT's imports, as JavaScript functions. `runtime/native.ts` declares them.

use rquickjs::convert::List;
use rquickjs::function::{Func, Opt};
use rquickjs::{Ctx, Exception, Object, Result, TypedArray, Value};
use toolbay_sdk::Failure;
use toolbay_sdk::bindings::toolbay::provider::state::Condition;
use toolbay_sdk::bindings::toolbay::provider::{
    events, http, invocation, log, progress, questions, state, tools,
};

use crate::clock;
use crate::web::bytes_of;

/// How each placeholder starts. Looking for it first spares most calls the reading of their context.
const PLACEHOLDER_START: &str = "toolbaysecret";

pub fn register(native: &Object) -> Result<()> {
    native.set("config", Func::from(invocation::config))?;
    native.set("context", Func::from(invocation::context))?;
    native.set("cancel", Func::from(events::cancel))?;
    native.set("startTimer", Func::from(start_timer))?;
    native.set("startRequest", Func::from(start_request))?;
    native.set("startCall", Func::from(start_call))?;
    native.set("startQuestions", Func::from(start_questions))?;
    native.set("grantedTools", Func::from(granted_tools))?;
    native.set("getState", Func::from(get_state))?;
    native.set("putState", Func::from(put_state))?;
    native.set("deleteState", Func::from(delete_state))?;
    native.set("progress", Func::from(report_progress))?;
    native.set("secretIn", Func::from(secret_in))?;
    native.set("log", Func::from(write_log))
}

pub fn to_error<'js>(ctx: &Ctx<'js>, failure: Failure) -> Result<Value<'js>> {
    let error = Exception::from_message(ctx.clone(), &failure.message)?;
    error.set("code", failure.code)?;
    Ok(error.into_value())
}

fn or_throw<T>(ctx: &Ctx, outcome: toolbay_sdk::Result<T>) -> Result<T> {
    match outcome {
        Ok(value) => Ok(value),
        Err(failure) => Err(ctx.throw(to_error(ctx, failure)?)),
    }
}

fn start_timer(ctx: Ctx, milliseconds: f64) -> Result<u32> {
    or_throw(&ctx, events::start_timer(milliseconds as u64))
}

fn start_request(
    ctx: Ctx,
    method: String,
    url: String,
    headers: Vec<List<(String, String)>>,
    body: TypedArray<u8>,
    follow: bool,
) -> Result<u32> {
    let options = toolbay_sdk::json!({ "asFetch": true, "followRedirects": follow });
    let request = http::Request {
        method,
        url,
        headers: headers.into_iter().map(|List(header)| header).collect(),
        body: bytes_of(&body).to_vec(),
        options: Some(options.to_string()),
    };
    or_throw(&ctx, clock::catch_up())?;
    or_throw(&ctx, http::start(&request))
}

fn start_call(ctx: Ctx, name: String, arguments: String) -> Result<u32> {
    or_throw(&ctx, clock::catch_up())?;
    or_throw(&ctx, tools::start(&name, &arguments))
}

fn start_questions(ctx: Ctx, requests: String) -> Result<u32> {
    or_throw(&ctx, clock::catch_up())?;
    or_throw(&ctx, questions::ask(&requests, false))
}

fn granted_tools(ctx: Ctx) -> Result<String> {
    or_throw(&ctx, tools::granted())
}

/// A version has at most 53 bits, so a number holds it exactly.
fn get_state(ctx: Ctx, key: String) -> Result<Option<List<(String, f64)>>> {
    or_throw(&ctx, clock::catch_up())?;
    let entry = or_throw(&ctx, state::get(&key))?;
    Ok(entry.map(|entry| {
        List((
            String::from_utf8_lossy(&entry.value).into_owned(),
            entry.version as f64,
        ))
    }))
}

fn put_state(
    ctx: Ctx,
    key: String,
    value: String,
    ttl_ms: Option<f64>,
    if_absent: bool,
    if_version: Opt<Option<f64>>,
) -> Result<bool> {
    let condition = match if_version.0.flatten() {
        Some(version) => Condition::Version(version as u64),
        None if if_absent => Condition::Absent,
        None => Condition::Always,
    };
    let ttl_ms = ttl_ms.map(|ttl| ttl as u64);
    or_throw(&ctx, clock::catch_up())?;
    let version = or_throw(&ctx, state::put(&key, value.as_bytes(), ttl_ms, condition))?;
    Ok(version.is_some())
}

fn delete_state(ctx: Ctx, key: String) -> Result<bool> {
    or_throw(&ctx, clock::catch_up())?;
    or_throw(&ctx, state::delete(&key, None))
}

fn report_progress(done: f64, total: Option<f64>, message: Option<String>) {
    // A heartbeat that runs ahead of its time has nothing to tell.
    if clock::lead().is_zero() {
        progress::report(done, total, message.as_deref());
    }
}

fn secret_in(bytes: TypedArray<u8>) -> Option<String> {
    let text = String::from_utf8_lossy(bytes_of(&bytes));
    if !text.contains(PLACEHOLDER_START) {
        return None;
    }
    let mut secrets = toolbay_sdk::context().ok()?.secrets.into_iter();
    let (name, _) = secrets.find(|(_, placeholder)| text.contains(placeholder))?;
    Some(name)
}

fn write_log(level: String, message: String) {
    log::write(&level, &message);
}
