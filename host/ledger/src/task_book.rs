//! Calls that any host can be asked about: tasks, and calls that wait for their caller's answer.
//!
//! The host that runs one is the only writer of its state and its ending. Any other adds answers or a cancellation.

mod open;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::sync::broadcast::Receiver;
use toolbay_auth::Kms;
use toolbay_limits::{Tasks, keep};
use toolbay_model::{Called, Caller, Code, Digest, Error, OrgId, Page, Result, boxed};
use toolbay_store::{EventStore, TaskRow, TaskStore};

pub use self::open::{NewTask, OpenTask};
use crate::Replica;
use crate::kept::Kept;

const SWEEP_INTERVAL: Duration = Duration::from_mins(1);
/// An event only makes somebody look sooner, and may be lost.
const LOOK_INTERVAL: Duration = Duration::from_secs(5);
const PAGE_SIZE: usize = 100;
/// The stored text, the result that is read from it, and the reply.
const COPIES_OF_AN_ENDING: usize = 5;

/// MCP's requests, by key.
pub type Questions = IndexMap<String, Box<RawValue>>;
/// MCP's results, by the key of each one's question.
pub type Answers = IndexMap<String, Box<RawValue>>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TaskStatus {
    Working,
    InputRequired,
    Completed,
    /// It gave a result that it marked as an error.
    ToolError,
    Failed,
    Cancelled,
    /// Its host stopped. It may have taken effect, and is not run again.
    Unknown,
}

pub struct Task {
    pub id: String,
    /// Of its tool.
    pub name: String,
    pub is_task: bool,
    /// It may be so for a moment after it was cancelled.
    pub is_running: bool,
    pub status: TaskStatus,
    /// Its latest word of progress.
    pub message: Option<String>,
    /// Those that have no answer yet.
    pub questions: Questions,
    pub created_at_ms: i64,
    pub updated_at_ms: i64,
    pub expires_at_ms: i64,
}

/// Stored as JSON.
#[derive(Default, Serialize, Deserialize)]
struct State {
    message: Option<String>,
    questions: Questions,
    ended_as: Option<TaskStatus>,
}

pub struct TaskBook {
    store: TaskStore,
    events: EventStore,
    kms: Arc<Kms>,
    replica: Arc<Replica>,
    bytes_per_org: usize,
    /// What each org's tasks hold, as of the latest sweep and since.
    held_bytes: Mutex<HashMap<OrgId, usize>>,
}

/// Made before a task is read, so that no change after that reading is missed.
pub struct TaskChanges(Receiver<String>);

impl TaskChanges {
    /// Returns when the task may have changed.
    pub async fn next(&mut self, id: &str) {
        let told = async { while self.0.recv().await.is_ok_and(|changed| changed != id) {} };
        drop(tokio::time::timeout(LOOK_INTERVAL, told).await);
    }
}

fn binding(id: &str, part: &str) -> Digest {
    Digest::of_parts(&["task", id, part])
}

impl TaskBook {
    pub fn start(
        store: TaskStore,
        events: EventStore,
        kms: Arc<Kms>,
        replica: Arc<Replica>,
        bytes_per_org: usize,
        tasks: &Tasks,
    ) -> Arc<Self> {
        let book = Arc::new(Self {
            store,
            events,
            kms,
            replica,
            bytes_per_org,
            held_bytes: Mutex::default(),
        });
        tasks.repeat(SWEEP_INTERVAL, &book, |book| async move {
            let held = book.store.sweep().await?;
            *book.held_bytes.lock() = held;
            Ok(())
        });
        book
    }

    pub fn changes(&self) -> TaskChanges {
        TaskChanges(self.events.task_changes())
    }

    /// `None` for anybody but its owner.
    #[boxed]
    pub async fn get(&self, caller: &Caller, id: &str) -> Result<Option<Task>> {
        if !is_an_id(id) {
            return Ok(None);
        }
        match self.store.get(caller.owner(), id).await? {
            Some(row) => Ok(Some(self.read(row).await?)),
            None => Ok(None),
        }
    }

    /// The caller's tasks, oldest first.
    #[boxed]
    pub async fn list(&self, caller: &Caller, cursor: Option<&str>) -> Result<Page<Task>> {
        if !cursor.is_none_or(is_an_id) {
            return Err(toolbay_model::bad_cursor());
        }
        let mut tasks = Vec::new();
        for row in self
            .store
            .list(caller.owner(), cursor.unwrap_or_default(), PAGE_SIZE + 1)
            .await?
        {
            tasks.push(self.read(row).await?);
        }
        Ok(Page::cut(tasks.into_iter(), PAGE_SIZE, |last| {
            last.id.clone()
        }))
    }

    async fn read(&self, row: TaskRow) -> Result<Task> {
        let State {
            message,
            mut questions,
            ended_as,
        } = self
            .unseal(&row.id, "state", &row.state)
            .unwrap_or_default();
        if !row.is_running || row.is_cancelled {
            questions.clear();
        } else if !questions.is_empty() {
            for (answered, _) in self.store.answers(&row.id).await? {
                questions.shift_remove(&answered);
            }
        }
        let status = match ended_as {
            _ if row.is_cancelled => TaskStatus::Cancelled,
            Some(status) => status,
            None if !row.is_running => TaskStatus::Unknown,
            None if questions.is_empty() => TaskStatus::Working,
            None => TaskStatus::InputRequired,
        };
        Ok(Task {
            id: row.id,
            name: row.name,
            is_task: row.is_task,
            is_running: row.is_running,
            status,
            message,
            questions,
            created_at_ms: row.created_at_ms,
            updated_at_ms: row.updated_at_ms,
            expires_at_ms: row.expires_at_ms,
        })
    }

    /// Of a task that is not running. The outer error is the store's.
    #[boxed]
    pub async fn ending_of(&self, task: &Task) -> Result<Result<Called>> {
        let sealed = self.store.ending(&task.id).await?;
        keep(COPIES_OF_AN_ENDING * sealed.as_ref().map_or(0, Vec::len)).await?;
        let mut lost = match sealed.map(|sealed| self.unseal(&task.id, "ending", &sealed)) {
            Some(Some(Kept::Result(called))) => return Ok(Ok(called)),
            Some(Some(Kept::Error(error))) => return Ok(Err(error.into())),
            Some(_) => Code::ResultNotKept
                .because("the call ran, and its result cannot be read with this master key"),
            None => Code::OutcomeUnknown.because(
                "the host stopped during the call: it may have run, and it was not run again",
            ),
        };
        lost.extra.may_have_run = true;
        Ok(Err(lost))
    }

    /// Takes those that are to its open questions.
    #[boxed]
    pub async fn answer(&self, task: &Task, answers: &Answers) -> Result<()> {
        let wanted = answers
            .iter()
            .filter(|(key, _)| task.questions.contains_key(*key));
        let sealed: Result<Vec<_>> = wanted
            .map(|(key, answer)| Ok((key.clone(), self.seal(&task.id, key, answer)?)))
            .collect();
        let sealed = sealed?;
        if !sealed.is_empty() {
            self.store.add_answers(&task.id, &sealed).await?;
            self.tell(&task.id).await;
        }
        for (key, standing) in self.store.answers(&task.id).await? {
            if let (Some(given), Some(standing)) = (
                answers.get(&key),
                self.unseal::<Value>(&task.id, &key, &standing),
            ) && serde_json::from_str::<Value>(given.get()).is_ok_and(|given| given != standing)
            {
                return Err(Code::Conflict.because(format!(
                    "the question {key:?} has had another answer already, which stands"
                )));
            }
        }
        Ok(())
    }

    /// Gives whether this cancelled it.
    #[boxed]
    pub async fn cancel(&self, task: &Task) -> Result<bool> {
        let was_running = self.store.cancel(&task.id).await?;
        self.tell(&task.id).await;
        Ok(was_running)
    }

    /// Puts every ending that is under the previous master key under the current one.
    #[boxed]
    pub async fn seal_afresh(&self) -> Result<()> {
        let mut last_id = String::new();
        loop {
            let tasks = self.store.ended_after(&last_id).await?;
            if tasks.is_empty() {
                return Ok(());
            }
            for (id, state, ending) in tasks {
                let afresh = |part, old: &[u8]| {
                    let plain = self
                        .kms
                        .decrypt_with_previous_key(binding(&id, part), old)?;
                    Some(self.kms.encrypt(binding(&id, part), &plain))
                };
                if let (Some(state), Some(ending)) =
                    (afresh("state", &state), afresh("ending", &ending))
                {
                    self.store.reseal(&id, &state?, &ending?).await?;
                }
                last_id = id;
            }
        }
    }

    async fn tell(&self, id: &str) {
        if let Err(error) = self.events.tell_of_task(id).await {
            tracing::warn!(%error, "cannot tell the other hosts of a task, so they will notice it later");
        }
    }

    fn seal(&self, id: &str, part: &str, value: &impl Serialize) -> Result<Vec<u8>> {
        self.kms.encrypt(
            binding(id, part),
            &serde_json::to_vec(value).map_err(Error::internal)?,
        )
    }

    fn unseal<T: DeserializeOwned>(&self, id: &str, part: &str, sealed: &[u8]) -> Option<T> {
        serde_json::from_slice(&self.kms.decrypt(binding(id, part), sealed)?).ok()
    }
}

fn is_an_id(text: &str) -> bool {
    text.len() <= 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
