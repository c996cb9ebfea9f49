//! How a running call reaches its caller, and how that caller follows it.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::sync::mpsc;
use toolbay_ledger::{Questions, Task};
use toolbay_model::{Called, Result};

use crate::{Call, Calls};

#[derive(Clone, Copy)]
pub struct Contact {
    pub modes: Modes,
    /// The caller gets questions in place of a result, and repeats its request with the answers. Any other stays and listens.
    pub takes_rounds: bool,
    pub task: TaskWish,
}

/// The kinds of question that a client takes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Modes {
    pub forms: bool,
    pub urls: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TaskWish {
    Never,
    /// Once it has taken a moment, or has asked something.
    IfSlow,
    /// With the time for which the caller would like it kept.
    Always(Option<Duration>),
}

pub enum Step {
    Ended(Result<Called>),
    /// The call runs on, and any host takes the answers under this id.
    Asked {
        id: String,
        questions: Questions,
    },
    /// The call runs on as this.
    Task(Box<Task>),
}

pub struct Started {
    ending: BoxFuture<'static, Result<Called>>,
    steps: Option<mpsc::UnboundedReceiver<Step>>,
}

impl Started {
    /// It must not be asked again after [`Step::Ended`]. Dropping it leaves the call running.
    pub async fn next(&mut self) -> Step {
        let Some(steps) = &mut self.steps else {
            return Step::Ended((&mut self.ending).await);
        };
        tokio::select! {
            biased;
            Some(step) = steps.recv() => step,
            ending = &mut self.ending => Step::Ended(ending),
        }
    }
}

impl Calls {
    /// As [`Self::call`], for one that may have a contact.
    pub fn start(self: &Arc<Self>, mut call: Call) -> Started {
        let (sender, steps) = call.contact.map(|_| mpsc::unbounded_channel()).unzip();
        call.steps = sender;
        Started {
            ending: self.call(call),
            steps,
        }
    }
}
