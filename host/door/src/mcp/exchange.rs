//! One request that runs in the call path, with progress and questions coming back and cancellation going in.

use std::sync::Arc;

use axum::response::Response;
use axum::response::sse::Event;
use futures_util::{StreamExt, stream};
use serde_json::value::RawValue;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};
use toolbay_calls::{Call, Modes, Progress, Step, TaskWish};
use toolbay_limits::in_current_job;
use toolbay_model::{Called, Code, Result};

use super::cancellation::{CallKey, Registration};
use super::envelope::Era;
use super::error::RpcError;
use super::headers::accepts_events;
use super::message::is_token;
use super::result::Wording;
use super::{Request, progress, questions, rpc, tasks};
use crate::abilities::Abilities;
use crate::rounds::{Client, Conversation, Course};
use crate::trace_context::TraceContext;

const PROGRESS_BACKLOG: usize = 256;

type Answer = Result<Box<RawValue>, RpcError>;

pub struct Exchange {
    conversation: Conversation<'static>,
    wording: Wording,
    wish: TaskWish,
    /// Set for `tasks/result`.
    of_task: Option<String>,
}

impl Exchange {
    /// A sealed state holds only for that name and those arguments.
    pub fn new(request: &Request, wording: Wording, name: &str, arguments: &str) -> Self {
        let endpoint = request.endpoint;
        let conversation = Conversation {
            calls: Arc::clone(&endpoint.calls),
            continuations: Arc::clone(&endpoint.continuations),
            caller: request.caller.clone(),
            name: name.to_owned().into(),
            arguments: arguments.to_owned().into(),
        };
        Self {
            conversation,
            wording,

            wish: TaskWish::Never,
            of_task: None,
        }
    }

    pub async fn run(
        mut self,
        request: &Request<'_>,
        mut call: Call,
        abilities: &Abilities,
        task: TaskWish,
    ) -> Result<Response, RpcError> {
        let params = &request.params;
        let is_modern = request.era == Era::Modern;

        self.wish = task;
        call.trace = trace(request);
        let token = params
            .meta
            .progress_token
            .filter(|token| is_token(token) && accepts_events(request.headers));
        let (reporter, reports) = token.map(|_| mpsc::channel(PROGRESS_BACKLOG)).unzip();
        call.progress = reporter;
        // Before the call starts, so that no cancellation can come too early.
        let cancel = Cancel::register(request, call.cancel.clone());
        let client = Client {
            abilities,
            takes_rounds: is_modern,
            is_modern,
            task,
            input_responses: params.input_responses.filter(|_| is_modern),
            request_state: params.request_state.as_deref().filter(|_| is_modern),
        };
        let course = self.conversation.begin(call, &client).await?;
        let mut running = self.start(request, course, cancel, abilities.modes);
        running.progress = token.map(RawValue::to_owned).zip(reports);
        running.respond(request).await
    }

    /// Waits for a task's result, and asks its questions meanwhile.
    pub async fn follow_task(
        mut self,
        request: &Request<'_>,
        id: String,
    ) -> Result<Response, RpcError> {
        let cancel = Cancel::register(request, CancellationToken::new());
        self.of_task = Some(id.clone());
        let course = Course::joining(id, Default::default());
        self.start(request, course, cancel, request.abilities().modes)
            .respond(request)
            .await
    }

    fn start(self, request: &Request, course: Course, cancel: Cancel, modes: Modes) -> Running {
        let is_legacy = request.era == Era::Legacy;
        // A modern client cancels by hanging up. A legacy one that hangs up cancels nothing, and only stops waiting.
        let hang_up = (!is_legacy || self.of_task.is_some()).then(CancellationToken::new);
        let (asker, questions) = (is_legacy && modes != Modes::default())
            .then(mpsc::unbounded_channel)
            .unzip();
        let tell_of_hang_up = hang_up.clone().map(CancellationToken::drop_guard);
        let follower = Follower {
            exchange: self,
            course,
            cancel: cancel.token,
            hang_up,
            asker,
            _registration: cancel.registration,
        };
        Running {
            task: tokio::spawn(in_current_job(follower.follow())),
            progress: None,
            questions,
            _tell_of_hang_up: tell_of_hang_up,
        }
    }
}

struct Cancel {
    token: CancellationToken,
    /// By which a legacy client's notification finds the token.
    registration: Option<Registration>,
}

impl Cancel {
    fn register(request: &Request, token: CancellationToken) -> Self {
        let registration = (request.era == Era::Legacy).then(|| {
            let key = CallKey::new(&request.caller, request.headers, request.id);
            request.endpoint.cancellations.register(key, token.clone())
        });
        Self {
            token,
            registration,
        }
    }
}

/// A trace in `_meta` wins over one in the headers.
fn trace(request: &Request) -> opentelemetry::Context {
    let meta = &request.params.meta;
    let in_meta = TraceContext {
        parent: meta.traceparent.as_deref(),
        state: meta.tracestate.as_deref(),
    };
    in_meta
        .extract()
        .or_else(|| TraceContext::in_headers(request.headers).extract())
        .unwrap_or_default()
}

/// Follows a call until there is an answer to its request, whether or not the client is still there.
struct Follower {
    exchange: Exchange,
    course: Course,
    cancel: CancellationToken,
    hang_up: Option<CancellationToken>,
    /// To a legacy client's stream.
    asker: Option<mpsc::UnboundedSender<Event>>,
    _registration: Option<Registration>,
}

impl Follower {
    /// Gives `None` when the client has cancelled, and so expects no answer.
    async fn follow(mut self) -> Option<Answer> {
        loop {
            let step = self.next_step().await?;
            let Exchange {
                conversation,
                wording,
                of_task,
                wish,
                ..
            } = &self.exchange;
            let ending = match (step, wording.era) {
                (Step::Task(task), era) => return Some(Ok(tasks::created(era, &task))),
                (Step::Asked { id, questions }, Era::Legacy) => {
                    if let Some(asker) = &self.asker {
                        for (key, question) in &questions {
                            drop(asker.send(questions::event(
                                &id,
                                key,
                                question,
                                of_task.is_some(),
                            )));
                        }
                    }
                    continue;
                }
                (Step::Asked { id, questions }, Era::Modern) => {
                    conversation.round_of_questions(id, questions)
                }
                (Step::Ended(ending), Era::Modern) => conversation.round_of_ending(ending),
                (Step::Ended(ending), Era::Legacy) if *wish != TaskWish::Never => {
                    return Some(Box::pin(as_task(conversation, ending, *wish)).await);
                }
                (Step::Ended(ending), Era::Legacy) => ending,
            };
            let answer = wording.answer(&conversation.continuations, &conversation.caller, ending);
            return Some(match of_task {
                Some(id) => answer.map(|result| tasks::related_to(&result, id)),
                None => answer,
            });
        }
    }

    async fn next_step(&mut self) -> Option<Step> {
        let Exchange {
            conversation,
            of_task,
            ..
        } = &self.exchange;

        tokio::select! {
            biased;
            () = self.cancel.cancelled() => {}
            () = self.hang_up.as_ref().unwrap_or(&self.cancel).cancelled() => {}
            step = conversation.next(&mut self.course) => return Some(step),
        }
        self.cancel.cancel();
        if let (Course::Joined { id, .. }, None) = (&self.course, of_task) {
            drop(
                conversation
                    .calls
                    .cancel_task(&conversation.caller, id)
                    .await,
            );
        }
        None
    }
}

/// A legacy client that asks for a task can take nothing else. This call has made none, so it was refused,
/// or its result is an earlier call's.
async fn as_task(
    conversation: &Conversation<'_>,
    ending: Result<Called>,
    wish: TaskWish,
) -> Answer {
    let called = ending.map_err(|refusal| RpcError::describing(&refusal))?;
    let task = conversation
        .calls
        .task_of_replay(&conversation.caller, &conversation.name, called, wish)
        .await?;
    Ok(tasks::created(Era::Legacy, &task))
}

struct Running {
    task: JoinHandle<Option<Answer>>,
    /// With the client's token for them.
    progress: Option<(Box<RawValue>, mpsc::Receiver<Progress>)>,
    questions: Option<mpsc::UnboundedReceiver<Event>>,
    _tell_of_hang_up: Option<DropGuard>,
}

enum News {
    OnTheWay(Event),
    Ended(Option<Answer>),
}

impl Running {
    async fn next(&mut self) -> News {
        let report = async {
            let (token, reports) = self.progress.as_mut()?;
            Some(progress::event(token, reports.recv().await?))
        };
        let question = async { self.questions.as_mut()?.recv().await };
        tokio::select! {
            biased;
            Some(event) = report => News::OnTheWay(event),
            Some(event) = question => News::OnTheWay(event),
            ending = &mut self.task => News::Ended(ending.unwrap_or_else(|_| Some(Err(Code::Internal.because("the call's task failed").into())))),
        }
    }

    /// The reply becomes a stream only once there is something to tell, or a proxy may take it for dead.
    async fn respond(mut self, request: &Request<'_>) -> Result<Response, RpcError> {
        let first = if accepts_events(request.headers) {
            tokio::time::timeout(rpc::KEEP_ALIVE_INTERVAL, self.next())
                .await
                .ok()
        } else {
            self.questions = None;
            Some(self.next().await)
        };
        let first = match first {
            Some(News::Ended(Some(answer))) => return Ok(rpc::respond(request.id, answer?)),
            Some(News::Ended(None)) => return Ok(rpc::event_stream(stream::empty())),
            Some(News::OnTheWay(event)) => Some(event),
            None => None,
        };
        let (sender, mut events) = mpsc::channel(1);
        let writer = stream::once(in_current_job(
            self.write_rest(request.id.to_owned(), sender),
        ))
        .filter_map(|()| async { None });
        let rest = stream::select(
            stream::poll_fn(move |context| events.poll_recv(context)),
            writer,
        );
        Ok(rpc::event_stream(stream::iter(first).chain(rest)))
    }

    async fn write_rest(mut self, id: Box<RawValue>, events: mpsc::Sender<Event>) {
        let last = loop {
            match self.next().await {
                News::OnTheWay(event) => drop(events.send(event).await),
                News::Ended(Some(Ok(result))) => break rpc::event(rpc::result(&id, result)),
                News::Ended(Some(Err(error))) => break rpc::event(error.as_message(Some(&id))),
                News::Ended(None) => return,
            }
        };
        drop(events.send(last).await);
    }
}
