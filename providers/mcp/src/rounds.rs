//! Follows one request to its result, through the server's questions and through a task that it makes of it.

use serde::Deserialize;
use toolbay_sdk::{Failure, RawValue, Result, questions};

use crate::abilities::{Interaction, TASKS};
use crate::client::Client;
use crate::message::{self, Params};
use crate::tasks;

const MAX_ROUNDS: usize = 32;

pub struct Ending {
    /// JSON text.
    pub result: String,
    pub is_error: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Shape<'a> {
    is_error: Option<bool>,
    result_type: Option<String>,
    #[serde(borrow)]
    input_requests: Option<&'a RawValue>,
    request_state: Option<String>,
    #[serde(borrow)]
    task: Option<&'a RawValue>,
}

impl<'a> Shape<'a> {
    fn of(result: &'a str) -> Result<Self> {
        // serde would also read a struct from an array.
        let shape = serde_json::from_str(result)
            .ok()
            .filter(|_| result.starts_with('{'));
        shape.ok_or_else(|| Failure::upstream("the server's result is not an MCP result"))
    }
}

pub fn follow(
    client: &mut Client,
    method: &str,
    params: Params,
    interaction: Interaction,
) -> Result<Ending> {
    let Interaction {
        mut input_responses,
        mut request_state,
        is_modern,
        ..
    } = interaction;
    let mut abilities = None;
    for _ in 0..MAX_ROUNDS {
        let round = Params {
            // Whether or not the caller listens, progress shows the host that the call is alive.
            wants_progress: true,
            may_ask: true,
            input_responses: input_responses.as_deref(),
            request_state: request_state.as_deref(),
            abilities: abilities.as_ref(),
            ..params.clone()
        };
        let result = match client.request(method, &round) {
            // The server has not run it. A modern caller can be told so, and for any other the task is followed here.
            Err(failure) if !is_modern && abilities.is_none() && asks_for_tasks(&failure) => {
                abilities = Some(client.abilities().clone().with_tasks());
                continue;
            }
            result => result?,
        };
        let shape = Shape::of(&result)?;
        let task = match (shape.result_type.as_deref(), shape.task) {
            (Some("task"), _) => &result,
            (None, Some(task)) if params.more.contains_key("task") => task.get(),
            (Some("input_required"), _) => {
                let Some(answers) =
                    questions::relay_or_reply(shape.input_requests.map_or("{}", RawValue::get))?
                else {
                    return Ok(Ending {
                        result,
                        is_error: false,
                    });
                };
                input_responses = Some(RawValue::from_string(answers)?);
                request_state = shape.request_state;
                continue;
            }
            _ => {
                return Ok(Ending {
                    is_error: shape.is_error == Some(true),
                    result,
                });
            }
        };
        let result = tasks::follow(client, task)?;
        return Ok(Ending {
            is_error: Shape::of(&result)?.is_error == Some(true),
            result,
        });
    }
    Err(Failure::upstream(format!(
        "the server has asked for more input {MAX_ROUNDS} times, which is the limit"
    )))
}

fn asks_for_tasks(failure: &Failure) -> bool {
    let error = message::error_behind(failure);
    error["code"] == message::MISSING_CAPABILITY
        && error["data"]["requiredCapabilities"]["extensions"][TASKS].is_object()
}
