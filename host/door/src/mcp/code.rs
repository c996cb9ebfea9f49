//! `?mode=code`: a model finds tools as TypeScript signatures, and calls many of them from one script.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use toolbay_index::SearchMethod;
use toolbay_limits::{keep, off_thread};
use toolbay_model::json::parsed_bytes;
use toolbay_model::script::{RUN_CODE, ScriptCall, ScriptCallOutcome, ScriptReport};
use toolbay_model::{Called, Code, Error, Result, excerpt};
use toolbay_policy::{Decision, ProjectTool, ToolQuery};

use super::envelope::Era;
use super::search::{NOTHING_FOUND, SEARCH_TOOLS, parse_arguments};
use super::sign_in::CODE_ARGUMENT;
use super::signature::Signature;
use super::{Request, list, refusal, result};
use crate::json::to_raw;

pub const INSTRUCTIONS: &str = "This server has more tools than it lists. Find those for a task with search_tools, then call them from one script with run_code.";
const MAX_FOUND_CHARACTERS: usize = 6000;
const DEFAULT_LIMIT: usize = 6;
const MAX_LIMIT: usize = 20;
const FOR_MORE: &str =
    "// … marks what is left out. Give search_tools a `name` to see that tool in full.";
/// For the arguments in the story of a failure.
const MAX_QUOTED_BYTES: usize = 16_000;

pub async fn definitions(request: &Request<'_>) -> Result<Value> {
    let mut tools = vec![json!({
        "name": SEARCH_TOOLS,
        "description": "Find tools for a task. With `query`, it gives short TypeScript signatures, the best match first. \
            With `name`, it gives that one tool in full.",
        "inputSchema": {
            "type": "object",
            "properties": {
                "query": { "type": "string", "description": "The task, in a few words" },
                "limit": { "type": "integer", "minimum": 1, "maximum": MAX_LIMIT, "default": DEFAULT_LIMIT },
                "name": { "type": "string", "description": "A tool's exact name" },
            },
        },
        "annotations": { "readOnlyHint": true, "openWorldHint": false },
    })];
    let endpoint = request.endpoint;
    if endpoint.calls.may_run_scripts(&request.caller).await? {
        let description = format!(
            "Run the body of an async TypeScript function, and get what it returns and logs. `await tools[\"name\"](args)` calls a tool that \
            search_tools found. A call that is refused or fails throws an Error with a `code`. Page, filter and join in the script, and return \
            only what you need. Promise.all is fine. There are no imports and no network, and nothing is kept between scripts. \
            The limits are {} calls and {} ms.",
            endpoint.limits.script_calls,
            endpoint.limits.call_timeout.as_millis(),
        );
        tools.push(json!({
            "name": RUN_CODE,
            "description": description,
            "inputSchema": { "type": "object", "properties": { "code": { "type": "string" } }, "required": ["code"] },
        }));
    }
    Ok(tools.into())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SearchArguments {
    query: Option<String>,
    limit: Option<usize>,
    name: Option<String>,
}

/// Gives the whole tool result.
pub async fn search_tools(request: &Request<'_>, arguments: &str) -> Result<Box<RawValue>> {
    let SearchArguments { query, limit, name } = parse_arguments(arguments)?;
    let text = match (name.filter(|name| !name.is_empty()), query) {
        (Some(name), _) => one_in_full(request, &name).await?,
        (None, Some(query)) => {
            best_matches(
                request,
                query,
                limit.unwrap_or(DEFAULT_LIMIT).clamp(1, MAX_LIMIT),
            )
            .await?
        }
        (None, None) => {
            return Err(Code::InvalidArguments.because("give a `query`, or a tool's `name`"));
        }
    };
    Ok(result::of_text(request.era, &text))
}

async fn one_in_full(request: &Request<'_>, name: &str) -> Result<String> {
    let tools = request.endpoint.lists.of(&request.caller).await?;
    let row = tools.get(name).filter(|row| {
        row.decision == Decision::Callable
            && row.tool.kind == toolbay_model::ItemKind::Tool
            && row.is_for_models
    });
    let row = row.ok_or_else(|| {
        Code::UnknownTool.because(format!(
            "no activated tool is named `{}`",
            excerpt(name, 128)
        ))
    })?;
    let signature = signature_of(request, &row).await?;
    off_thread(move || signature.in_full()).await
}

async fn best_matches(request: &Request<'_>, query: String, limit: usize) -> Result<String> {
    let query = ToolQuery {
        search: Some(query),
        limit: Some(limit),
        ..list::only_callable()
    };
    let tools = request.endpoint.lists.of(&request.caller).await?;
    let page = tools.page(&query).await?;
    let mut text = page
        .method
        .and_then(SearchMethod::notice)
        .map_or_else(String::new, |notice| format!("// {notice}\n\n"));
    if page.items.is_empty() {
        return Ok(text + NOTHING_FOUND);
    }
    let mut signatures = Vec::new();
    for row in &page.items {
        signatures.push(signature_of(request, row).await?);
    }
    off_thread(move || {
        for (position, signature) in signatures.iter().enumerate() {
            // What one leaves unused goes to those after it, and the better matches get a little more.
            let left = MAX_FOUND_CHARACTERS.saturating_sub(text.len() + FOR_MORE.len());
            let after = signatures.len() - position - 1;
            text += &signature.within((left * 3 / (3 + 2 * after)).saturating_sub(2));
            text += "\n\n";
        }
        if text.contains('…') {
            text + FOR_MORE
        } else {
            text.trim_end().to_owned()
        }
    })
    .await
}

async fn signature_of(request: &Request<'_>, row: &ProjectTool<'_>) -> Result<Signature> {
    let definition = &row.tool.definition;
    keep(
        parsed_bytes(
            definition
                .input_schema_text()
                .unwrap_or_default()
                .as_bytes(),
        ) + parsed_bytes(definition.members.get().as_bytes()),
    )
    .await?;
    Ok(Signature {
        tool: row.tool.clone(),
        result_outline: request.endpoint.indexes.result_outline(row.tool).await?,
        answers_in_mcp_form: row.install.source.capabilities.answers_in_mcp_form,
    })
}

/// A model has no use for a line about each call that went well, so those are counted.
pub fn result_of(era: Era, called: &Called) -> Box<RawValue> {
    #[derive(Serialize)]
    struct Summary<'a> {
        result: &'a RawValue,
        #[serde(skip_serializing_if = "<[_]>::is_empty")]
        logs: &'a [String],
        calls: IndexMap<String, usize>,
    }

    // A guard may have changed a replay into anything.
    let Ok(report) = serde_json::from_str::<ScriptReport>(called.value.get()) else {
        return result::of_value(era, &called.value, false);
    };
    let calls = alike(&report.calls)
        .into_iter()
        .map(|(kind, calls)| (kind, calls.len()))
        .collect();
    result::of_value(
        era,
        &to_raw(&Summary {
            result: report.result,
            logs: &report.logs,
            calls,
        }),
        false,
    )
}

/// By tool and outcome, each under a few words that name both.
fn alike(calls: &[ScriptCall]) -> IndexMap<String, Vec<&ScriptCall>> {
    let mut groups = IndexMap::<_, Vec<_>>::new();
    for call in calls {
        let code = call
            .code
            .as_ref()
            .map_or_else(String::new, |code| format!(": {code}"));
        let kind = match call.outcome {
            ScriptCallOutcome::Ok => call.name.clone(),
            ScriptCallOutcome::ToolError => format!("{} (ran, and reported an error)", call.name),
            ScriptCallOutcome::NotRun => format!("{} (did not run{code})", call.name),
            ScriptCallOutcome::Unknown => format!("{} (may have run{code})", call.name),
        };
        groups.entry(kind).or_default().push(call);
    }
    groups
}

/// What a model needs in order to go on from where the script stopped.
pub fn story_of_failure(error: &Error) -> String {
    let calls = error.extra.calls.as_deref().unwrap_or_default();
    let mut lines = vec![error.detail.clone(), String::new()];
    lines.push(
        if calls.is_empty() {
            "It had made no call."
        } else {
            "It had made these calls, in this order, and started no other. Do not repeat one that ran:"
        }
        .to_owned(),
    );
    let groups = alike(calls);
    for (kind, calls) in &groups {
        let (held, others): (Vec<&ScriptCall>, _) =
            calls.iter().partition(|call| call.approval.is_some());
        lines.push(format!(
            "- {} × {kind}{}",
            calls.len(),
            arguments_of(&others, MAX_QUOTED_BYTES / groups.len())
        ));
        lines.extend(held.iter().filter_map(|call| {
            Some(format!(
                "  With {}, it can be approved at {}",
                call.arguments.as_deref().unwrap_or("its arguments"),
                call.approval.as_ref()?.url
            ))
        }));
    }
    if let Some(logs) = error.extra.logs.as_ref().filter(|logs| !logs.is_empty()) {
        lines.push(format!("\nIt had logged:\n{}", logs.join("\n")));
    }
    lines.push(format!("\n{}", next_step(error, calls)));
    lines.join("\n")
}

/// Where there are too many, the first and the last say how far the script got.
fn arguments_of(calls: &[&ScriptCall], max_bytes: usize) -> String {
    let all: Vec<_> = calls
        .iter()
        .filter_map(|call| call.arguments.as_deref())
        .collect();
    let Some(longest) = all.iter().map(|arguments| arguments.len() + 1).max() else {
        return String::new();
    };
    let at_each_end = (max_bytes / longest / 2).max(1);
    if all.len() <= 2 * at_each_end {
        return format!(", with {}", all.join(" "));
    }
    let between = all.len() - 2 * at_each_end;
    format!(
        ", with {}, then {between} more, then {}",
        all[..at_each_end].join(" "),
        all[at_each_end + between..].join(" ")
    )
}

fn next_step(error: &Error, calls: &[ScriptCall]) -> String {
    let last_refusal = error
        .extra
        .data
        .as_ref()
        .and_then(|data| Code::parse(data["code"].as_str()?));
    let code = last_refusal
        .filter(|_| error.code == Code::ToolFailed)
        .unwrap_or(error.code);
    if let (Code::NeedsCredential, Some(call)) =
        (code, calls.iter().rfind(|call| call.url.is_some()))
    {
        return format!(
            "Show the link to the user, unchanged, and ask for the code if its last page shows one. Confirm that code by calling \
             {RUN_CODE} with {{\"code\": \"\", \"tool\": \"{}\", \"{CODE_ARGUMENT}\": \"…\"}}. Then run a script for what is left.",
            call.name
        );
    }
    match code {
        Code::ApprovalRequired => "Show each link to the user, unchanged. Once a call is approved, run a script for what is left, which makes that call with exactly the same arguments.",
        Code::ToolFailed | Code::Trap => {
            "If the fault is in the script, correct it and run it for what is left. Otherwise tell the user."
        }
        Code::Timeout | Code::NestingLimit => "Do what is left in several smaller scripts.",
        Code::NotPayable => "A script cannot pay. Tell the user.",
        other => refusal::usual_next_step(other),
    }
    .to_owned()
}
