//! A call's way, top to bottom. The order is the security design, so it is plain code and not a list of middleware.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use toolbay_limits::keep;
use toolbay_model::{Called, Caller, Error, Result};

use crate::attempt::{Attempt, Holds};

use crate::{Call, Calls};

impl Calls {
    /// Any stage may end the call. What it holds by then is in `holds`, for the last stage to finish.
    async fn stages(
        self: &Arc<Self>,
        attempt: &Arc<Attempt>,
        text: String,
        holds: &mut Holds,
    ) -> Result<Called> {
        let lookup = self.resolve(attempt).await?;
        let tool = self.check_caller(attempt, lookup).await?;
        let arguments = self.parse_arguments(attempt, &tool, text).await?;
        if let Some(replay) = self.claim_idempotency(attempt, &arguments, holds).await? {
            let ending = self.review_replay(attempt, &tool, &arguments, replay).await;
            holds.arguments = arguments.canonical;
            return ending;
        }
        if !tool.guards.is_empty() {
            // A guard's refusal may quote them.
            keep(arguments.canonical.len()).await?;
            holds.arguments.clone_from(&arguments.canonical);
        }
        let reviewed = self.review(attempt, &tool, arguments).await?;
        let reserved = self
            .reserve(attempt, Arc::clone(&tool), &reviewed, holds)
            .await?;
        holds.arguments = reviewed.arguments.canonical;
        let reply = self.run(attempt, reserved, reviewed.arguments.text).await;
        let ending = self.screen(attempt, &tool, reply).await;
        match &attempt.call.script {
            Some(account) => self.add_account(attempt, &tool, account, ending).await,
            None => ending,
        }
    }

    /// The last stage follows the others however they end, even in a panic.
    async fn stages_then_finish(self: Arc<Self>, mut call: Call) -> Result<Called> {
        let text = std::mem::take(&mut call.arguments);
        let attempt = Arc::new(Attempt::begin(call, &self.services.records));
        let mut holds = Holds::default();
        let result = attempt.watch(self.stages(&attempt, text, &mut holds)).await;
        if attempt.call.parent.is_some() {
            self.job_of(&attempt).stop_growing();
        }
        let ending = self.finisher.finish(&attempt, holds, result).await;
        if attempt.call.contact.is_some() {
            self.finish_task(&attempt, &ending).await;
        }
        ending
    }

    /// The call runs in a task of its own, so a caller who hangs up cannot cut the last stage short.
    pub fn call(self: &Arc<Self>, call: Call) -> BoxFuture<'static, Result<Called>> {
        let job = match &call.parent {
            Some(tree) => tree.job.child(tree.time_left() / 2),
            None => self.services.jobs.job_for(call.caller.org()),
        };
        let whole: BoxFuture<_> = Box::pin(Arc::clone(self).stages_then_finish(call));
        let ended = self.tasks.run_to_end_as(Some(Arc::clone(&job)), whole);
        Box::pin(async move {
            let called = ended.await?;
            // The job holds the memory of the result until the caller has it.
            drop(job);
            called
        })
    }

    /// Records an attempt that was refused before it could be read as a call, and gives the refusal.
    pub fn refuse(
        self: &Arc<Self>,
        caller: &Caller,
        request_id: Arc<str>,
        name: &str,
        refusal: Error,
    ) -> BoxFuture<'static, Error> {
        let call = Call::new(caller.clone(), request_id, name.to_owned(), None);
        let calls = Arc::clone(self);
        let recorded = self.tasks.run_to_end(async move {
            let attempt = Attempt::begin(call, &calls.services.records);
            let result = calls
                .finisher
                .finish(&attempt, Holds::default(), Err(refusal.clone()))
                .await;
            result.err().unwrap_or(refusal)
        });
        Box::pin(async { recorded.await.unwrap_or_else(|failure| failure) })
    }
}
