//! What a guest may ask its caller, and what it may be told in return. Both pass the call's guards.

use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use toolbay_ledger::{Answers, Questions};
use toolbay_model::{ByteSize, Code, Digest, Failure, Result, boxed, parse_url};
use toolbay_policy::{GuardKind, Resolved};

use crate::attempt::Attempt;
use crate::{Calls, Modes};

const MAX_BYTES: usize = 64 * 1024;
const ELICITATION: &str = "elicitation/create";

#[derive(Deserialize)]
struct Question<'a> {
    method: String,
    #[serde(borrow)]
    params: Option<Params<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Params<'a> {
    mode: Option<String>,
    message: Option<String>,
    url: Option<String>,
    #[serde(borrow)]
    requested_schema: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Answer<'a> {
    action: Action,
    #[serde(borrow)]
    content: Option<&'a RawValue>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Action {
    Accept,
    Decline,
    Cancel,
}

fn invalid(cause: impl std::fmt::Display) -> Failure {
    Failure::new(
        "invalid_question",
        format!("the question cannot be asked: {cause}"),
    )
}

pub fn cannot_ask(what: &str) -> Failure {
    Failure::new(
        "cannot_ask",
        format!("it has to ask its caller something, and this caller takes no {what}"),
    )
}

pub fn parse(requests: &str) -> Result<Questions, Failure> {
    if requests.len() > MAX_BYTES {
        return Err(invalid(format!("it is over {}", ByteSize(MAX_BYTES))));
    }
    serde_json::from_str(requests).map_err(invalid)
}

pub fn check_can_be_asked(questions: &Questions, modes: Modes) -> Result<(), Failure> {
    for question in questions.values() {
        let Question { method, params } = serde_json::from_str(question.get()).map_err(invalid)?;
        if method != ELICITATION {
            return Err(cannot_ask("such request"));
        }
        let params = params
            .filter(|params| params.message.is_some())
            .ok_or_else(|| invalid("it has no `message`"))?;
        match params.mode.as_deref() {
            None | Some("form") if !modes.forms => return Err(cannot_ask("forms")),
            None | Some("form")
                if params
                    .requested_schema
                    .is_some_and(|schema| schema.get().starts_with('{')) => {}
            Some("url") if !modes.urls => return Err(cannot_ask("questions by URL")),
            Some("url") if params.url.is_some_and(|url| parse_url(&url).is_ok()) => {}
            _ => return Err(invalid("it needs a form's schema, or an http(s) URL")),
        }
    }
    Ok(())
}

/// For what a caller sends, before it is stored.
pub fn check_answer(answer: &RawValue) -> Result<()> {
    let is_well_formed =
        answer.get().starts_with('{') && serde_json::from_str::<Answer>(answer.get()).is_ok();
    if !is_well_formed || answer.get().len() > MAX_BYTES {
        return Err(Code::InvalidRequest.because(format!(
            "an answer must be an object of at most {}, whose `action` is accept, decline or cancel",
            ByteSize(MAX_BYTES)
        )));
    }
    Ok(())
}

impl Calls {
    /// The guards see `{member: value}` as a value of that kind.
    #[boxed]
    pub(crate) async fn pass_round(
        &self,
        attempt: &Attempt,
        tool: &Resolved,
        kind: GuardKind,
        member: &str,
        value: &str,
    ) -> Result<Option<Box<RawValue>>> {
        let whole = format!("{{{}:{value}}}", json!(member));
        let Some(changed) = self
            .services
            .guards
            .screen(
                &tool.guards,
                &attempt.call.caller,
                &tool.tool.listed.name,
                kind,
                &whole,
            )
            .await?
        else {
            return Ok(None);
        };
        let members = serde_json::from_str::<Questions>(&changed).ok();
        let kept = members.and_then(|mut members| members.shift_remove(member));
        kept.map(Some).ok_or_else(|| {
            Code::BlockedByGuard.because(format!("a guard has taken `{member}` away"))
        })
    }

    /// An MCP server judges its own answers. Any other guest relies on the host for that, as for its arguments.
    #[boxed]
    pub(crate) async fn check_forms(
        &self,
        tool: &Resolved,
        questions: &Questions,
        answers: &Answers,
    ) -> Result<(), Failure> {
        if tool.install.capabilities().answers_in_mcp_form {
            return Ok(());
        }
        for (key, answer) in answers {
            let question = questions
                .get(key)
                .and_then(|question| serde_json::from_str::<Question>(question.get()).ok());
            let schema = question
                .and_then(|question| question.params?.requested_schema)
                .map(RawValue::get);
            if let (
                Some(schema),
                Ok(Answer {
                    action: Action::Accept,
                    content,
                }),
            ) = (schema, serde_json::from_str(answer.get()))
            {
                let compiled = self
                    .services
                    .schemas
                    .compiled(Digest::of(schema), schema)
                    .await?
                    .map_err(invalid)?;
                let checked = compiled
                    .check(
                        content.map_or("{}", RawValue::get),
                        "the answer",
                        Code::InvalidArguments,
                    )
                    .await;
                checked.map_err(|refusal| Failure::new("invalid_answer", refusal.detail))?;
            }
        }
        Ok(())
    }
}
