//! Work on the outside world that a rerun must not repeat.

use super::{Ctx, check_key, local::Local, unstorable};
use crate::{
    codec::{self, Payload, Stored},
    error::{Error, ErrorKind, NodeError},
    log::{Blob, Failure, Id, TaskNote},
    plumbing::lock,
};
use std::{future::poll_fn, pin::pin};

impl<D> Ctx<D> {
    /// Runs `effect` and records its result, which this task's retries, answers and resumes then
    /// reuse. After an error it runs again. Within a task, one key is one effect: put the counter of
    /// a loop into the key.
    ///
    /// Its start is recorded too, before it runs. A crash between the effect and the record of its
    /// result repeats the effect; give the outside service an
    /// [`idempotency_key`](Self::idempotency_key) to cover that.
    pub async fn once<T: Stored>(
        &self,
        key: &str,
        effect: impl Future<Output = Result<T, NodeError>>,
    ) -> Result<T, Error> {
        check_key(key)?;
        let local = self.task.local();
        let id = local.id.child(&[b"once", key.as_bytes()]);
        if lock(&local.attempt).effects.contains(&id) {
            let message = format!("the effect {key:?} runs within itself; give each its own key");
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        let _turn = local.writer.take_turn(id).await;
        let recorded = local.writer.thread().step().result(local.task.id, id).cloned();
        let result = match recorded {
            Some(Blob(result)) => local.writer.flush().await.map(|()| result),
            None => local.in_flight.track(self.record(id, key, effect)).await,
        };
        if result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Paused) {
            local.in_flight.let_others_finish().await;
        }
        let result = result?;
        // From the record the first time too, so that a rerun sees just what this run does.
        codec::read(result.as_bytes()).map_err(|cause| {
            let message = format!("the recorded result of {key:?} does not fit its type: {cause}");
            Error::new(ErrorKind::Incompatible, message)
        })
    }

    /// 32 hex digits that are the same across this task's retries, answers, resumes and edits, and
    /// new for each key, visit to the node, item and fork.
    pub fn idempotency_key(&self, key: &str) -> String {
        let local = self.task.local();
        local.public(local.id.child(&[b"idempotency", key.as_bytes()])).to_string()
    }

    /// Runs an effect that has no result yet, between the records of its start and of its end.
    async fn record<T: Stored>(
        &self,
        id: Id,
        key: &str,
        effect: impl Future<Output = Result<T, NodeError>>,
    ) -> Result<Payload, Error> {
        let (local, key) = (self.task.local(), key.to_owned());
        // An effect that cannot be recorded would be sure to happen again.
        local.writer.check()?;
        if !local.writer.thread().step().is_underway(local.task.id, id) {
            let (node, part) = (self.task.node.to_owned(), local.names.clone());
            local.note(TaskNote::EffectStarted { id, key: key.clone(), node, part })?;
        }
        local.writer.flush().await?;
        let result = match perform(local, id, effect).await {
            Ok(result) => Payload::checked(&result)
                .map_err(|cause| unstorable(format_args!("the result of {key:?}"), cause))?,
            Err(error) if error.kind() == ErrorKind::Paused => return Err(error),
            Err(error) => {
                local.note(TaskNote::EffectFailed { id, key, error: Failure::excerpt(&error) })?;
                return Err(error);
            }
        };
        local.note(TaskNote::EffectFinished { id, key, result: Blob(result.clone()) })?;
        local.writer.flush().await?;
        Ok(result)
    }
}

/// Runs an effect, whose questions, waits and subgraphs are its own. One that must wait has no
/// result yet, whatever it made of that.
async fn perform<T>(
    local: &Local,
    id: Id,
    effect: impl Future<Output = Result<T, NodeError>>,
) -> Result<T, Error> {
    let (mut effect, mut must_wait) = (pin!(effect), false);
    let waits = || lock(&local.attempt).waits.len();
    // Poll by poll, as the node may be running other things beside it.
    let result = poll_fn(|waker| {
        let (_within, before) = (Within::enter(local, id), waits());
        let poll = effect.as_mut().poll(waker);
        must_wait |= waits() > before;
        poll
    });
    match result.await {
        Ok(_) if must_wait => Err(Error::new(ErrorKind::Paused, "the effect has paused")),
        result => result.map_err(NodeError::into_error),
    }
}

struct Within<'a>(&'a Local);

impl<'a> Within<'a> {
    fn enter(local: &'a Local, effect: Id) -> Self {
        lock(&local.attempt).effects.push(effect);
        Self(local)
    }
}

impl Drop for Within<'_> {
    fn drop(&mut self) {
        lock(&self.0.attempt).effects.pop();
    }
}
