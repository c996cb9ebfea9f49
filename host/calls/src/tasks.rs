//! What a caller can do, at any host, with a call of theirs that runs on: read it, answer it, wait for it and cancel it.

use std::collections::BTreeSet;

use toolbay_ledger::{Answers, NewTask, Task};
use toolbay_model::{Called, Caller, Class, Code, Error, Identity, Page, RecordId, Result, boxed};

use crate::keeper::lifetime_of;
use crate::questions::check_answer;
use crate::{Calls, Step, TaskWish};

fn not_found() -> Error {
    Code::NotFound.because("you have no task or question with that id: it may have expired, or its tool may no longer be yours to call")
}

impl Calls {
    /// Only its own caller has it, and only while they could make that call.
    #[boxed]
    pub async fn task(&self, caller: &Caller, id: &str) -> Result<Task> {
        let task = self
            .services
            .task_book
            .get(caller, id)
            .await?
            .ok_or_else(not_found)?;
        if self.may_still_call(caller, &task.name).await? {
            Ok(task)
        } else {
            Err(not_found())
        }
    }

    #[boxed]
    pub async fn tasks(&self, caller: &Caller, cursor: Option<&str>) -> Result<Page<Task>> {
        let Page { items, next_cursor } = self.services.task_book.list(caller, cursor).await?;
        let mut shown = Vec::new();
        for task in items {
            if self.may_still_call(caller, &task.name).await? {
                shown.push(task);
            }
        }
        Ok(Page {
            items: shown,
            next_cursor,
        })
    }

    /// Nobody could cancel such a caller's task. A token that has only expired may have been renewed.
    pub(crate) async fn is_revoked(&self, caller: &Caller) -> Result<bool> {
        let identity = Identity {
            expires_at_ms: None,
            ..Identity::clone(caller.identity())
        };
        let revisions = self.services.resolver.revisions(caller.org()).await?;
        match self
            .services
            .keys
            .check_still_valid(&identity, revisions)
            .await
        {
            Err(refusal) if refusal.code == Code::Unauthenticated => Ok(true),
            checked => checked.map(|()| false),
        }
    }

    /// For a host that is about to end. Gives whether it has any task, or any call that waits for an answer.
    pub fn cancel_tasks(&self) -> bool {
        self.ending.cancel();
        self.services.task_slots.gauge().in_use + self.services.question_slots.gauge().in_use > 0
    }

    async fn may_still_call(&self, caller: &Caller, name: &str) -> Result<bool> {
        let revisions = self.services.resolver.revisions(caller.org()).await?;
        self.services
            .keys
            .check_still_valid(caller.identity(), revisions)
            .await?;
        match self.check_may_call(caller, name).await {
            Ok(_) => Ok(true),
            Err(refusal) if matches!(refusal.code.class(), Class::Invalid | Class::Denied) => {
                Ok(false)
            }
            Err(failure) => Err(failure),
        }
    }

    /// `None` while it runs. Like a replay, it meets today's guards.
    #[boxed]
    pub async fn ending_of(&self, caller: &Caller, task: &Task) -> Result<Option<Result<Called>>> {
        if task.is_running {
            return Ok(None);
        }
        let ending = self.services.task_book.ending_of(task).await?;
        let tool = self.check_may_call(caller, &task.name).await?;
        Ok(Some(self.pass_guards_again(caller, &tool, ending).await))
    }

    /// A question stays open after an answer that does not fit. One that has another answer already is a conflict.
    #[boxed]
    pub async fn answer(&self, caller: &Caller, task: &Task, answers: &Answers) -> Result<()> {
        let mut wanted = answers
            .iter()
            .filter(|(key, _)| task.questions.contains_key(*key));
        wanted.try_for_each(|(_, answer)| check_answer(answer))?;
        let tool = self.check_may_call(caller, &task.name).await?;
        let checked = self.check_forms(&tool, &task.questions, answers).await;
        checked.map_err(|unfit| Code::InvalidArguments.because(unfit.message))?;
        self.services.task_book.answer(task, answers).await
    }

    /// Returns once it has ended, or has a question that is not among `known`.
    #[boxed]
    pub async fn wait_for(
        &self,
        caller: &Caller,
        id: &str,
        known: &BTreeSet<String>,
    ) -> Result<Step> {
        let mut changes = self.services.task_book.changes();
        loop {
            let mut task = self.task(caller, id).await?;
            if let Some(ending) = self.ending_of(caller, &task).await? {
                return Ok(Step::Ended(ending));
            }
            task.questions.retain(|key, _| !known.contains(key));
            if !task.questions.is_empty() {
                return Ok(Step::Asked {
                    id: task.id,
                    questions: task.questions,
                });
            }
            changes.next(id).await;
        }
    }

    /// Its caller can always stop it. Gives whether it was still running, and the task as it is now.
    #[boxed]
    pub async fn cancel_task(&self, caller: &Caller, id: &str) -> Result<(bool, Task)> {
        let book = &self.services.task_book;
        let was_running = book
            .cancel(&book.get(caller, id).await?.ok_or_else(not_found)?)
            .await?;
        Ok((
            was_running,
            book.get(caller, id).await?.ok_or_else(not_found)?,
        ))
    }

    /// For a caller who must be given a task, when the result was an earlier call's.
    #[boxed]
    pub async fn task_of_replay(
        &self,
        caller: &Caller,
        name: &str,
        called: Called,
        wish: TaskWish,
    ) -> Result<Task> {
        let new = NewTask {
            caller,
            name,
            record: RecordId(0),
            is_task: true,
            lifetime: lifetime_of(wish),
        };
        let (open, task) = self.services.task_book.open(new).await?;
        open.finish(Some(&Ok(called))).await;
        self.task(caller, &task.id).await
    }
}
