//! Runs beside the guest of a call that has a contact. It makes a task of the call when that is due, puts the guest's
//! questions where any host can see them, and brings back answers and a cancellation.

use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;
use toolbay_ledger::{Answers, NewTask, OpenTask, Questions, TaskChanges};
use toolbay_limits::Slot;
use toolbay_model::{Called, Failure, Result, boxed};
use toolbay_runner::Progress;

use crate::attempt::Attempt;
use crate::questions::check_can_be_asked;
use crate::{Calls, Contact, Step, TaskWish};

/// A call that ends sooner is answered as any other.
const SLOW_AFTER: Duration = Duration::from_millis(500);
const USUAL_LIFETIME: Duration = Duration::from_hours(1);
const SHORTEST_LIFETIME: Duration = Duration::from_mins(1);
const LONGEST_LIFETIME: Duration = Duration::from_hours(24);
/// For a caller who repeats its last answer, having lost the reply.
const LIFETIME_AFTER_QUESTIONS: Duration = Duration::from_mins(10);
const MESSAGE_INTERVAL: Duration = Duration::from_millis(500);
const MAX_QUESTIONS: usize = 64;

/// One `ask` of the guest's.
pub struct Asking {
    pub questions: Questions,
    pub or_reply: bool,
    pub answers: oneshot::Sender<Result<Option<Answers>, Failure>>,
}

struct Waiting {
    asking: Asking,
    /// The caller knows its questions by the numbers from this on.
    first_number: usize,
}

impl Waiting {
    /// Each with the caller's key for it, and then the guest's.
    fn keys(&self) -> impl Iterator<Item = (String, &String)> {
        (self.first_number..)
            .map(|number| format!("q{number}"))
            .zip(self.asking.questions.keys())
    }
}

pub struct Keeper<'a> {
    calls: &'a Calls,
    attempt: &'a Attempt,
    contact: Contact,
    /// What a caller has to be allowed in order to hear of the call.
    name: &'a str,
    task: Option<OpenTask>,
    task_slot: Option<Slot>,
    becomes_task_at: Option<Instant>,
    waiting: Vec<Waiting>,
    /// While any question waits.
    wait: Option<(Slot, Instant)>,
    time_for_answers: Duration,
    questions_asked: usize,
    unsaved_message: Option<String>,
    message_due_at: Instant,
}

pub fn lifetime_of(wish: TaskWish) -> Duration {
    match wish {
        TaskWish::Always(Some(wanted)) => wanted.clamp(SHORTEST_LIFETIME, LONGEST_LIFETIME),
        _ => USUAL_LIFETIME,
    }
}

async fn until(time: Option<Instant>) {
    match time {
        Some(time) => sleep_until(time).await,
        None => std::future::pending().await,
    }
}

async fn change_of(task: Option<&OpenTask>, changes: &mut Option<TaskChanges>) {
    match (task, changes) {
        (Some(task), Some(changes)) => changes.next(&task.id).await,
        _ => std::future::pending().await,
    }
}

impl<'a> Keeper<'a> {
    /// Refuses a call that must be a task and cannot be.
    pub async fn new(
        calls: &'a Calls,
        attempt: &'a Attempt,
        contact: Contact,
        name: &'a str,
    ) -> Result<Self> {
        let now = Instant::now();
        let mut keeper = Self {
            calls,
            attempt,
            contact,
            name,
            task: None,
            task_slot: None,
            becomes_task_at: (contact.task == TaskWish::IfSlow).then(|| now + SLOW_AFTER),
            waiting: Vec::new(),
            wait: None,
            time_for_answers: calls.limits.answer_timeout,
            questions_asked: 0,
            unsaved_message: None,
            message_due_at: now,
        };
        if let TaskWish::Always(_) = contact.task {
            keeper.become_a_task().await?;
        }
        Ok(keeper)
    }

    /// No step is ever cut short, so a task that was stored is always finished.
    pub async fn keep(
        mut self,
        mut askings: mpsc::Receiver<Asking>,
        mut reports: mpsc::Receiver<Progress>,
        has_ended: &CancellationToken,
    ) {
        let mut changes = None;
        loop {
            if self.task.is_some() && changes.is_none() {
                changes = Some(self.calls.services.task_book.changes());
                self.look().await;
            }
            let answers_due_at = self
                .wait
                .as_ref()
                .map(|(_, since)| *since + self.time_for_answers);
            tokio::select! {
                biased;
                Some(report) = reports.recv() => self.take_progress(report),
                () = has_ended.cancelled() => break,
                () = self.calls.ending.cancelled(), if self.task.is_some() && !self.attempt.call.cancel.is_cancelled() => self.attempt.call.cancel.cancel(),
                Some(asking) = askings.recv() => self.take(asking).await,
                () = until(self.becomes_task_at) => self.try_to_become_a_task().await,
                () = until(answers_due_at) => self.give_up().await,
                () = change_of(self.task.as_ref(), &mut changes) => self.look().await,
                () = until(self.unsaved_message.as_ref().map(|_| self.message_due_at)) => self.save_message().await,
            }
        }
        *self.attempt.task.lock() = self.task;
    }

    fn tell(&self, step: Step) {
        if let Some(steps) = &self.attempt.call.steps {
            drop(steps.send(step));
        }
    }

    async fn open(&mut self, is_task: bool) -> Result<()> {
        let record = &self.attempt.record;
        record.open().await?;
        let lifetime = if is_task {
            lifetime_of(self.contact.task)
        } else {
            LIFETIME_AFTER_QUESTIONS
        };
        let new = NewTask {
            caller: &self.attempt.call.caller,
            name: self.name,
            record: record.id,
            is_task,
            lifetime,
        };
        let (open, task) = self.calls.services.task_book.open(new).await?;
        self.task = Some(open);
        if is_task {
            record.note("task", task.id.as_str());
            self.tell(Step::Task(Box::new(task)));
        }
        Ok(())
    }

    async fn become_a_task(&mut self) -> Result<()> {
        let slot = self
            .calls
            .services
            .task_slots
            .take(self.attempt.call.caller.org())
            .await?;
        self.open(true).await?;
        self.task_slot = Some(slot);
        Ok(())
    }

    /// With no room for another task, the caller just waits for the result.
    async fn try_to_become_a_task(&mut self) {
        if self.becomes_task_at.take().is_some() {
            drop(self.become_a_task().await);
        }
    }

    fn take_progress(&mut self, report: Progress) {
        if self.task.as_ref().is_some_and(|task| task.is_task) {
            self.unsaved_message = report.message.or(self.unsaved_message.take());
        } else if let Some(listener) = &self.attempt.call.progress {
            drop(listener.try_send(report));
        }
    }

    async fn save_message(&mut self) {
        self.message_due_at = Instant::now() + MESSAGE_INTERVAL;
        if let (Some(task), Some(message)) = (&mut self.task, self.unsaved_message.take()) {
            self.calls
                .tasks
                .log_failure(task.set_message(message).await);
        }
    }

    async fn take(&mut self, asking: Asking) {
        let askable = check_can_be_asked(&asking.questions, self.contact.modes);
        if asking.or_reply && self.task.is_none() && (self.contact.takes_rounds || askable.is_err())
        {
            // That reply is for the request at hand.
            self.becomes_task_at = None;
            return drop(asking.answers.send(Ok(None)));
        }
        if asking.questions.is_empty() {
            return drop(asking.answers.send(Ok(Some(Answers::new()))));
        }
        let first_number = self.questions_asked + 1;
        self.questions_asked += asking.questions.len();
        if let Err(failure) = self.make_room(askable).await {
            return drop(asking.answers.send(Err(failure)));
        }
        let waiting = Waiting {
            asking,
            first_number,
        };
        let questions = questions_of([&waiting]);
        self.waiting.push(waiting);
        match (self.publish().await, &self.task) {
            (Err(error), _) => self.fail_all(&error.into()),
            (Ok(()), Some(task)) if !task.is_task => self.tell(Step::Asked {
                id: task.id.clone(),
                questions,
            }),
            _ => {}
        }
    }

    async fn make_room(&mut self, askable: Result<(), Failure>) -> Result<(), Failure> {
        askable?;
        if self.questions_asked > MAX_QUESTIONS {
            return Err(Failure::new(
                "not_answered",
                format!("a call may ask {MAX_QUESTIONS} questions, and no more"),
            ));
        }
        let not_now = |refusal: toolbay_model::Error| {
            Failure::new(
                "not_answered",
                format!("its question cannot be asked now: {refusal}"),
            )
        };
        let wait = match self.wait.take() {
            Some(wait) => wait,
            None => (
                self.calls
                    .services
                    .question_slots
                    .take(self.attempt.call.caller.org())
                    .await
                    .map_err(not_now)?,
                Instant::now(),
            ),
        };
        self.try_to_become_a_task().await;
        if self.task.is_none() {
            self.open(false).await.map_err(not_now)?;
        }
        self.wait = Some(wait);
        Ok(())
    }

    async fn publish(&mut self) -> Result<()> {
        if self.waiting.is_empty()
            && let Some((_, since)) = self.wait.take()
        {
            self.time_for_answers = self.time_for_answers.saturating_sub(since.elapsed());
        }
        let questions = questions_of(&self.waiting);
        match &mut self.task {
            Some(task) => task.set_questions(questions).await,
            None => Ok(()),
        }
    }

    fn fail_all(&mut self, failure: &Failure) {
        for waiting in self.waiting.drain(..) {
            drop(waiting.asking.answers.send(Err(failure.clone())));
        }
    }

    async fn give_up(&mut self) {
        let limit_ms = self.calls.limits.answer_timeout.as_millis();
        self.fail_all(&Failure::new(
            "not_answered",
            format!("its caller gave no answer within the limit of {limit_ms} ms"),
        ));
        let published = self.publish().await;
        self.calls.tasks.log_failure(published);
    }

    async fn look(&mut self) {
        let looked = self.take_news().await;
        self.calls.tasks.log_failure(looked);
    }

    async fn take_news(&mut self) -> Result<()> {
        let Some(task) = &self.task else {
            return Ok(());
        };
        if task.is_to_stop().await? || self.calls.is_revoked(&self.attempt.call.caller).await? {
            self.attempt.call.cancel.cancel();
        }
        if self.waiting.is_empty() {
            return Ok(());
        }
        let given = task.answers().await?;
        let is_over = |waiting: &mut Waiting| {
            waiting.asking.answers.is_closed()
                || waiting.keys().all(|(key, _)| given.contains_key(&key))
        };
        let over: Vec<_> = self.waiting.extract_if(.., is_over).collect();
        if over.is_empty() {
            return Ok(());
        }
        for waiting in over {
            let answers = waiting
                .keys()
                .filter_map(|(key, own_key)| Some((own_key.clone(), given.get(&key)?.clone())))
                .collect();
            drop(waiting.asking.answers.send(Ok(Some(answers))));
        }
        self.publish().await
    }
}

fn questions_of<'a>(all: impl IntoIterator<Item = &'a Waiting>) -> Questions {
    let of_one = |waiting: &'a Waiting| {
        waiting
            .keys()
            .map(|(key, own_key)| (key, waiting.asking.questions[own_key].clone()))
    };
    all.into_iter().flat_map(of_one).collect()
}

impl Calls {
    /// Comes after the record is closed, so a task that has ended has its record.
    #[boxed]
    pub(crate) async fn finish_task(&self, attempt: &Attempt, ending: &Result<Called>) {
        let Some(task) = attempt.task.lock().take() else {
            return;
        };
        let has_left = task.is_task
            || attempt
                .call
                .contact
                .is_some_and(|contact| contact.takes_rounds);
        task.finish(has_left.then_some(ending)).await;
    }
}
