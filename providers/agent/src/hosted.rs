//! A hosted agent: the model answers or asks for tools, until it answers or its steps run out.

use toolbay_sdk::tools::{self, PendingCall};
use toolbay_sdk::{Failure, Model, RawValue, Reply, Result, Value, json};

use crate::Config;
use crate::llm::{self, Usage};

pub const DEFAULT_MAX_STEPS: u32 = 10;
const MAX_RESULT_CHARACTERS: usize = 50_000;

pub fn run(config: &Config, input: &str) -> Result<Reply> {
    let model = toolbay_sdk::context()?.model;
    let model = model.ok_or_else(|| {
        Failure::new(
            "no_model",
            "this host has no model for hosted agents: the operator can set TOOLBAY_MODEL_URL",
        )
    })?;
    let name = config.model.as_ref().or(model.name.as_ref());
    let name = name.ok_or_else(|| {
        Failure::new(
            "no_model",
            "no model is named: set `model` in the config, or TOOLBAY_MODEL_NAME",
        )
    })?;
    check_name(&model, name)?;
    let mut messages = vec![
        json!({ "role": "system", "content": instructions(config)? }),
        json!({ "role": "user", "content": input }),
    ];
    let offered = offered_tools(config)?;
    let max_steps = config.max_steps.unwrap_or(DEFAULT_MAX_STEPS);
    let mut usage = Usage::default();
    let mut steps = 0;
    loop {
        steps += 1;
        let completion = llm::complete(&model, name, &messages, &offered, &mut usage)?;
        let tool_calls = completion.message["tool_calls"]
            .as_array()
            .cloned()
            .unwrap_or_default();
        let ending = match completion.shortfall() {
            None if tool_calls.is_empty() => Some("completed"),
            // Tools asked for at the last step are not run, as nothing would read their results.
            None if steps == max_steps => Some("max-steps"),
            shortfall => shortfall,
        };
        if let Some(status) = ending {
            let result = json!({
                "output": completion.refusal().map_or_else(|| completion.text(), str::to_owned),
                "status": status,
                "steps": steps,
                "usage": usage,
            });
            return Ok(Reply::json(&result)?.error_if(status != "completed"));
        }
        let names: Vec<_> = tool_calls
            .iter()
            .filter_map(|tool_call| tool_call["function"]["name"].as_str())
            .collect();
        toolbay_sdk::progress(steps.into(), None, Some(&names.join(", ")));
        messages.push(completion.message);
        messages.extend(run_tools(&tool_calls)?);
    }
}

pub fn check_name(model: &Model, name: &String) -> Result<()> {
    match &model.others {
        Some(others) if model.name.as_ref() != Some(name) && !others.contains(name) => {
            let offered: Vec<_> = model.name.iter().chain(others).collect();
            Err(Failure::invalid_config(format!(
                "the operator does not offer the model {name:?}: name one of {offered:?}"
            )))
        }
        _ => Ok(()),
    }
}

/// Runs the calls side by side, and gives the model one message for each.
fn run_tools(tool_calls: &[Value]) -> Result<Vec<Value>> {
    let pending: Vec<_> = tool_calls
        .iter()
        .map(|tool_call| start(&tool_call["function"]))
        .collect();
    let mut messages = Vec::new();
    for (tool_call, call) in tool_calls.iter().zip(pending) {
        messages.push(json!({
            "role": "tool",
            "tool_call_id": tool_call["id"],
            "content": finish(call)?,
        }));
    }
    Ok(messages)
}

fn instructions(config: &Config) -> Result<String> {
    let pending: Vec<_> = config
        .skill_tools()
        .map(|tool| tools::start(&tool, &json!({})))
        .collect();
    let mut text = config.instructions.clone().unwrap_or_default();
    for (name, call) in config.skills.iter().zip(pending) {
        let loaded = call.and_then(PendingCall::wait).map_err(|failure| {
            Failure::new(
                "skill_unavailable",
                format!("the skill `{name}` did not load: {}", failure.message),
            )
        })?;
        let skill: Value = serde_json::from_str(loaded.result.get())?;
        text += &format!(
            "\n\n# Skill: {name}\n\n{}",
            skill["content"].as_str().unwrap_or(loaded.result.get())
        );
    }
    Ok(text)
}

/// Those that are granted and activated, but for the skills that the instructions hold already.
fn offered_tools(config: &Config) -> Result<Vec<Value>> {
    let mut offered = Vec::new();
    for tool in tools::granted()? {
        if config.skill_tools().any(|skill| skill == tool.name) {
            continue;
        }
        let mut parameters: Value = serde_json::from_str(tool.input_schema.get())?;
        parameters["type"] = "object".into();
        // Some model APIs refuse an object without them.
        if parameters.get("properties").is_none() {
            parameters["properties"] = json!({});
        }
        offered.push(json!({
            "type": "function",
            "function": {
                "name": tool.name,
                "description": tool.description,
                "parameters": parameters,
            },
        }));
    }
    Ok(offered)
}

/// Whether it may run is for the host to say, which also records the attempt.
fn start(function: &Value) -> Result<PendingCall> {
    let text = match &function["arguments"] {
        Value::String(text) if !text.trim().is_empty() => text.clone(),
        object @ Value::Object(_) => object.to_string(),
        _ => "{}".to_owned(),
    };
    let arguments: &RawValue = serde_json::from_str(&text).map_err(|error| {
        Failure::new(
            "invalid_arguments",
            format!("the arguments are not JSON: {error}"),
        )
    })?;
    tools::start(function["name"].as_str().unwrap_or_default(), &arguments)
}

/// A tool's failure is the model's to deal with. Only a cancellation ends the run.
fn finish(call: Result<PendingCall>) -> Result<String> {
    let text = match call.and_then(PendingCall::wait) {
        Ok(called) => called.result.get().to_owned(),
        Err(failure) if failure.code == "cancelled" => return Err(failure),
        Err(failure) => json!({ "error": failure.code, "message": failure.message }).to_string(),
    };
    Ok(match text.char_indices().nth(MAX_RESULT_CHARACTERS) {
        Some((end, _)) => format!(
            "{}\n[cut here, of {} bytes: ask for less]",
            &text[..end],
            text.len()
        ),
        None => text,
    })
}
