//! A request that may ask its caller something. Over REST and modern MCP the questions come in place of a result,
//! with a sealed state, and the caller repeats the request with that state and the answers.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use toolbay_auth::{Continuations, Round, RoundState};
use toolbay_calls::{Call, Calls, Contact, Modes, Started, Step, TaskWish};
use toolbay_ledger::{Answers, Questions};
use toolbay_model::{Called, Caller, Code, Error, Result};

use crate::abilities::Abilities;
use crate::json::{members_of, to_raw};

/// The caller's side of one request.
pub struct Client<'a> {
    pub abilities: &'a Abilities,
    pub takes_rounds: bool,
    pub is_modern: bool,
    pub task: TaskWish,
    pub input_responses: Option<&'a RawValue>,
    pub request_state: Option<&'a str>,
}

/// What the guest is told of that.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Interaction<'a> {
    client_capabilities: &'a IndexMap<String, Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    input_responses: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    request_state: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_modern: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct InputRequired {
    result_type: &'static str,
    input_requests: Questions,
    request_state: String,
}

/// One caller's request, as each of its rounds repeats it.
pub struct Conversation<'a> {
    pub calls: Arc<Calls>,
    pub continuations: Arc<Continuations>,
    pub caller: Caller,
    pub name: Cow<'a, str>,
    pub arguments: Cow<'a, str>,
}

pub enum Course {
    Started(Started),
    /// The call runs already, perhaps at another host.
    Joined {
        id: String,
        answers: Answers,
        asked: BTreeSet<String>,
    },
}

impl Course {
    pub fn joining(id: String, answers: Answers) -> Self {
        Self::Joined {
            id,
            answers,
            asked: BTreeSet::new(),
        }
    }
}

pub fn parse_answers(input_responses: Option<&RawValue>) -> Result<Answers> {
    let Some(answers) = input_responses else {
        return Ok(Answers::new());
    };
    serde_json::from_str(answers.get())
        .map_err(|_| Code::InvalidRequest.because("`inputResponses` must be an object"))
}

/// The JSON-RPC error that an MCP server answered with.
pub fn upstream_error(error: &Error) -> Option<&Value> {
    error.extra.data.as_ref()?.get("rpcError")
}

impl Conversation<'_> {
    fn round(&self) -> Round<'_> {
        Round {
            caller: &self.caller,
            name: &self.name,
            arguments: &self.arguments,
        }
    }

    /// A refusal has its record.
    pub async fn begin(&self, mut call: Call, client: &Client<'_>) -> Result<Course> {
        match self.prepare(&mut call, client) {
            Ok(Some(joined)) => Ok(joined),
            Ok(None) => Ok(Course::Started(self.calls.start(call))),
            Err(refusal) => Err(self
                .calls
                .refuse(
                    &self.caller,
                    Arc::clone(call.request_id()),
                    call.name(),
                    refusal,
                )
                .await),
        }
    }

    fn prepare(&self, call: &mut Call, client: &Client) -> Result<Option<Course>> {
        let answers = parse_answers(client.input_responses)?;
        let state = client
            .request_state
            .map(|sealed| self.continuations.open(&self.round(), sealed))
            .transpose()?;
        let (input_responses, request_state) = match state {
            Some(RoundState::Waiting { call }) => return Ok(Some(Course::joining(call, answers))),
            Some(RoundState::OfSource(state)) => (client.input_responses, state),
            Some(RoundState::AfterPages { pages }) => {
                check_all_accepted(&answers, pages)?;
                (None, None)
            }
            None => (client.input_responses, None),
        };
        call.is_an_answer = client.request_state.is_some();
        let Abilities { modes, relayed, .. } = client.abilities;
        if client.is_modern
            || !relayed.is_empty()
            || input_responses.is_some()
            || request_state.is_some()
        {
            call.interaction = Some(to_raw(&Interaction {
                client_capabilities: relayed,
                input_responses,
                request_state,
                is_modern: client.is_modern,
            }));
        }
        if *modes != Modes::default() || client.task != TaskWish::Never {
            call.contact = Some(Contact {
                modes: *modes,
                takes_rounds: client.takes_rounds,
                task: client.task,
            });
        }
        Ok(None)
    }

    pub async fn next(&self, course: &mut Course) -> Step {
        let (id, answers, asked) = match course {
            Course::Started(started) => return started.next().await,
            Course::Joined { id, answers, asked } => (id, std::mem::take(answers), asked),
        };
        let step = Box::pin(async {
            if !answers.is_empty() {
                self.calls
                    .answer(
                        &self.caller,
                        &self.calls.task(&self.caller, id).await?,
                        &answers,
                    )
                    .await?;
            }
            self.calls.wait_for(&self.caller, id, asked).await
        });
        let step = step.await.unwrap_or_else(|error| Step::Ended(Err(error)));
        if let Step::Asked { questions, .. } = &step {
            asked.extend(questions.keys().cloned());
        }
        step
    }

    pub fn round_of_questions(&self, id: String, questions: Questions) -> Result<Called> {
        self.input_required(questions, &RoundState::Waiting { call: id })
    }

    /// A source's own state is sealed, and a refusal that names pages to visit becomes questions.
    pub fn round_of_ending(&self, ending: Result<Called>) -> Result<Called> {
        match ending {
            Ok(called) if called.needs_input() => self.with_sealed_state(called),
            Err(error) if let Some(pages) = pages_to_visit(&error) => {
                let state = RoundState::AfterPages { pages: pages.len() };
                self.input_required(pages, &state)
            }
            ending => ending,
        }
    }

    fn input_required(&self, input_requests: Questions, state: &RoundState) -> Result<Called> {
        let request_state = self.continuations.seal(&self.round(), state)?;
        Ok(Called::new(
            to_raw(&InputRequired {
                result_type: "input_required",
                input_requests,
                request_state,
            }),
            true,
        ))
    }

    /// There is one even where the source gave none, as it is what shows the next request to be an answer.
    fn with_sealed_state(&self, mut called: Called) -> Result<Called> {
        let mut members = members_of(&called.value);
        let own = members
            .get("requestState")
            .and_then(|state| serde_json::from_str(state.get()).ok());
        let sealed = to_raw(
            &self
                .continuations
                .seal(&self.round(), &RoundState::OfSource(own))?,
        );
        members.insert("requestState".to_owned(), &sealed);
        called.value = to_raw(&members);
        Ok(called)
    }
}

fn pages_to_visit(error: &Error) -> Option<Questions> {
    let refusal = upstream_error(error).filter(|_| error.extra.asks_for_pages)?;
    let pages = refusal["data"]["elicitations"]
        .as_array()
        .filter(|pages| !pages.is_empty())?;
    let as_question = |(number, page)| {
        (
            format!("page{number}"),
            to_raw(&json!({ "method": "elicitation/create", "params": page })),
        )
    };
    Some((1..).zip(pages).map(as_question).collect())
}

fn check_all_accepted(answers: &Answers, pages: usize) -> Result<()> {
    let is_accepted = |number| {
        let answer = answers.get(&format!("page{number}"));
        answer.is_some_and(|answer| {
            members_of(answer)
                .get("action")
                .is_some_and(|action| action.get() == r#""accept""#)
        })
    };
    if (1..=pages).all(is_accepted) {
        return Ok(());
    }
    Err(Code::Cancelled.because(
        "the user has not agreed to visit the page that the tool needs, so it was not called again",
    ))
}
