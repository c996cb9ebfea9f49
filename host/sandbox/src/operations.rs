//! A guest's open requests, timers and nested calls. They advance only while it waits, so a slow
//! guest holds back its upstream and nothing piles up in the host.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::task::{Context, Poll};

use futures_util::stream::{self, BoxStream, StreamExt};
use tokio_util::sync::CancellationToken;
use toolbay_model::{ByteSize, Failure};

use crate::Event;
use crate::meter::BYTES_A_REQUEST;

pub(crate) const MAX_OPEN: usize = 128;

struct Operation {
    number: u32,
    /// What it keeps in the host's memory.
    bytes: usize,
    events: BoxStream<'static, Event>,
    is_a_question: bool,
}

pub(crate) struct Operations {
    open: VecDeque<Operation>,
    last_number: u32,
    max_bytes: usize,
    /// The most that they have held together, with their connections.
    peak_bytes: usize,
    /// `None` once the guest has been told. What it starts after that is to tell its upstream.
    cancel: Option<CancellationToken>,
}

impl Operations {
    pub fn new(cancel: CancellationToken, max_bytes: usize) -> Self {
        Self {
            open: VecDeque::new(),
            last_number: 0,
            max_bytes,
            peak_bytes: 0,
            cancel: Some(cancel),
        }
    }

    pub fn start(
        &mut self,
        bytes: usize,
        open: impl FnOnce() -> Result<BoxStream<'static, Event>, Failure>,
    ) -> Result<u32, Failure> {
        if self.open.len() >= MAX_OPEN {
            let message = format!(
                "{MAX_OPEN} requests, timers and calls are open, which is the limit: wait for one"
            );
            return Err(Failure::new("too_many_operations", message));
        }
        let held_bytes: usize = self.open.iter().map(|operation| operation.bytes).sum();
        if held_bytes + bytes > self.max_bytes {
            let message = format!(
                "the open requests would hold over {}, which is the limit",
                ByteSize(self.max_bytes)
            );
            return Err(Failure::new("too_many_operations", message));
        }
        self.last_number = self.last_number.wrapping_add(1);
        self.open.push_back(Operation {
            number: self.last_number,
            bytes,
            events: open()?,
            is_a_question: false,
        });
        Ok(self.last_number)
    }

    /// Says that the one which was started last waits for a person.
    pub fn mark_as_a_question(&mut self) {
        if let Some(last) = self.open.back_mut() {
            last.is_a_question = true;
        }
    }

    pub fn has_a_question(&self) -> bool {
        self.open.iter().any(|operation| operation.is_a_question)
    }

    /// How much more they hold than ever before.
    pub fn growth(&mut self) -> usize {
        let held = self
            .open
            .iter()
            .map(|operation| operation.bytes + BYTES_A_REQUEST)
            .sum();
        let growth = usize::saturating_sub(held, self.peak_bytes);
        self.peak_bytes += growth;
        growth
    }

    pub fn cancel(&mut self, number: u32) {
        self.open.retain(|operation| operation.number != number);
    }

    pub async fn next(&mut self) -> Option<(u32, Event)> {
        if let Some(cancel) = &self.cancel {
            let next = poll_fn(|context| poll_in_turn(&mut self.open, context));
            if let Some(next) = cancel.run_until_cancelled(next).await {
                return next;
            }
            self.cancel = None;
            for operation in &mut self.open {
                let failure = Failure::new("cancelled", "the caller cancelled the call");
                operation.events = stream::iter([Event::Failed(failure)]).boxed();
            }
        }
        poll_fn(|context| poll_in_turn(&mut self.open, context)).await
    }
}

/// The operation that has an event goes to the back, so a fast stream cannot starve the others.
fn poll_in_turn(
    open: &mut VecDeque<Operation>,
    context: &mut Context,
) -> Poll<Option<(u32, Event)>> {
    for index in 0..open.len() {
        let Poll::Ready(event) = open[index].events.poll_next_unpin(context) else {
            continue;
        };
        let event = event.unwrap_or(Event::Done(None));
        let number = open[index].number;
        let is_last = matches!(event, Event::Done(_) | Event::Failed(_));
        if let Some(operation) = open.remove(index)
            && !is_last
        {
            open.push_back(operation);
        }
        return Poll::Ready(Some((number, event)));
    }
    if open.is_empty() {
        Poll::Ready(None)
    } else {
        Poll::Pending
    }
}
