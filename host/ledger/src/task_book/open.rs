//! A task, for the host that runs it.

use std::sync::Arc;
use std::time::Duration;

use toolbay_model::{
    ByteSize, Called, Caller, Code, Digest, OrgId, RecordId, Result, boxed, random_hex, time,
};
use toolbay_store::TaskRow;

use super::{Answers, Questions, State, Task, TaskBook, TaskStatus};
use crate::kept::Kept;

/// About what a row, its state and its indexes take.
const BYTES_A_TASK: usize = 1024;

pub struct NewTask<'a> {
    pub caller: &'a Caller,
    pub name: &'a str,
    pub record: RecordId,
    /// Or else the call has only asked something.
    pub is_task: bool,
    /// For how long it is kept once it has ended.
    pub lifetime: Duration,
}

pub struct OpenTask {
    book: Arc<TaskBook>,
    pub id: String,
    pub is_task: bool,
    org: OrgId,
    owner: Digest,
    record: RecordId,
    lifetime: Duration,
    state: State,
}

impl TaskBook {
    /// Any host can read it once this has returned. It is also given as it would be read.
    #[boxed]
    pub async fn open(self: &Arc<Self>, new: NewTask<'_>) -> Result<(OpenTask, Task)> {
        let org = new.caller.org();
        self.take_room(org)?;
        let now = time::now_ms();
        // It sorts by time, and cannot be guessed.
        let id = format!("{now:012x}{}", random_hex(16));
        let state = State::default();
        let row = TaskRow {
            state: self.seal(&id, "state", &state)?,
            id: id.clone(),
            name: new.name.to_owned(),
            is_task: new.is_task,
            is_running: true,
            is_cancelled: false,
            created_at_ms: now,
            updated_at_ms: now,
            expires_at_ms: now + time::to_ms(new.lifetime),
        };
        let owner = new.caller.owner();
        self.store
            .add(&row, org, owner, new.record, BYTES_A_TASK)
            .await?;
        let open = OpenTask {
            book: Arc::clone(self),
            id,
            is_task: new.is_task,
            org: org.clone(),
            owner,
            record: new.record,
            lifetime: new.lifetime,
            state,
        };
        Ok((open, self.read(row).await?))
    }

    fn take_room(&self, org: &OrgId) -> Result<()> {
        let mut held_bytes = self.held_bytes.lock();
        let held = held_bytes.entry(org.clone()).or_default();
        if *held >= self.bytes_per_org {
            let detail = format!(
                "your org's tasks are at their limit of {}: try again once some have expired",
                ByteSize(self.bytes_per_org)
            );
            return Err(Code::RateLimited.because(detail).retry_after(60));
        }
        *held += BYTES_A_TASK;
        Ok(())
    }
}

impl OpenTask {
    pub async fn set_message(&mut self, message: String) -> Result<()> {
        if self.state.message.as_ref() == Some(&message) {
            return Ok(());
        }
        self.state.message = Some(message);
        self.save().await
    }

    pub async fn set_questions(&mut self, questions: Questions) -> Result<()> {
        self.state.questions = questions;
        self.save().await?;
        self.book.tell(&self.id).await;
        Ok(())
    }

    #[boxed]
    async fn save(&self) -> Result<()> {
        let sealed = self.book.seal(&self.id, "state", &self.state)?;
        Ok(self.book.store.set_state(&self.id, &sealed).await?)
    }

    /// It is so too once another host has taken this one for dead, as nobody can answer or cancel it after that.
    #[boxed]
    pub async fn is_to_stop(&self) -> Result<bool> {
        let row = self.book.store.get(self.owner, &self.id).await?;
        Ok(row.is_none_or(|row| row.is_cancelled || !row.is_running))
    }

    #[boxed]
    pub async fn answers(&self) -> Result<Answers> {
        let sealed = self.book.store.answers(&self.id).await?;
        let unsealed = sealed.into_iter().filter_map(|(key, sealed)| {
            self.book
                .unseal(&self.id, &key, &sealed)
                .map(|answer| (key, answer))
        });
        Ok(unsealed.collect())
    }

    /// With no ending, its caller has that already, and nothing is kept. If the store fails, the task becomes `unknown`.
    #[boxed]
    pub async fn finish(self, ending: Option<&Result<Called>>) {
        let written = match ending {
            Some(ending) => self.keep(ending).await,
            None => self.book.store.delete(&self.id).await.map_err(Into::into),
        };
        if let Err(error) = written {
            tracing::warn!(%error, "cannot store how a task ended");
            self.book.replica.abandon(self.record);
        }
    }

    async fn keep(&self, ending: &Result<Called>) -> Result<()> {
        let book = &self.book;
        let ended_as = Some(match ending {
            Ok(called) if called.is_error => TaskStatus::ToolError,
            Ok(_) => TaskStatus::Completed,
            Err(_) => TaskStatus::Failed,
        });
        let state = book.seal(
            &self.id,
            "state",
            &State {
                ended_as,
                ..State::default()
            },
        )?;
        let sealed = book.seal(&self.id, "ending", &Kept::of(ending))?;
        *book.held_bytes.lock().entry(self.org.clone()).or_default() += sealed.len();
        book.store
            .finish(&self.id, &state, &sealed, time::ms_from_now(self.lifetime))
            .await?;
        book.tell(&self.id).await;
        Ok(())
    }
}
