//! One task, from its first try to its last.

use super::{Board, Keeper, Update, board::Frozen};
use crate::{
    context::{Ctx, Phase, Tap},
    error::{Error, ErrorKind, NodeError},
    graph::{Graph, Node, NodeInfo, Policy},
    log::Parked,
};
use std::{
    future::poll_fn,
    panic::{AssertUnwindSafe, catch_unwind},
    pin::{Pin, pin},
    sync::Arc,
    task::Poll,
    time::{Duration, Instant},
};
use tokio::task::{AbortHandle, JoinHandle};

pub enum Ended<U> {
    Done(U),
    Parked(Box<Parked>),
    Failed(Error),
}

/// How a task ended, and on a thread how long it took.
pub type Timed<G> = (Ended<Update<G>>, Duration);

#[inline]
pub fn info<G: Graph>(task: &G::Task) -> &'static NodeInfo {
    &G::TOPOLOGY.nodes[G::node_of(task).index()]
}

/// Turns a panic of `what` into an error.
#[inline]
pub fn contain<F: Future>(
    what: &'static str,
    mut future: Pin<&mut F>,
) -> impl Future<Output = Result<F::Output, Error>> {
    poll_fn(move |cx| match catch_unwind(AssertUnwindSafe(|| future.as_mut().poll(cx))) {
        Ok(poll) => poll.map(Ok),
        Err(panic) => Poll::Ready(Err(Error::panicked(what, &*panic))),
    })
}

pub fn policy<G: Graph>(node: G::Node, state: &G::State, deps: &G::Deps) -> Result<Policy, Error> {
    let policy = catch_unwind(AssertUnwindSafe(|| G::policy(node, state, deps)))
        .map_err(|panic| Error::panicked("one of its attributes", &*panic))?;
    if policy.concurrency == Some(0) {
        return Err(Error::new(
            ErrorKind::InvalidInput,
            "its `#[concurrency]` is 0, so it can never run",
        ));
    }
    Ok(policy)
}

/// Runs the task that `cx` has begun.
#[inline]
pub async fn perform<G: Graph, K: Keeper<G>>(board: &Frozen<G>, cx: &Ctx<G::Deps>) -> Timed<G> {
    match board {
        Frozen::Shared(board) if info::<G>(&board.frontier.tasks()[cx.task.index]).spawn => {
            let handle = spawn::<G, K>(board.clone(), cx.sibling());
            let _abort = AbortOnDrop(handle.abort_handle());
            let lost = |error| (Ended::Failed(Error::new(ErrorKind::Panic, error)), Duration::ZERO);
            handle.await.unwrap_or_else(lost)
        }
        _ => work::<G, K>(board, cx).await,
    }
}

fn spawn<G: Graph, K: Keeper<G>>(board: Arc<Board<G>>, cx: Ctx<G::Deps>) -> JoinHandle<Timed<G>> {
    tokio::spawn(async move { work::<G, K>(&board, &cx).await })
}

pub struct AbortOnDrop(pub AbortHandle);

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.abort();
    }
}

#[inline]
async fn work<G: Graph, K: Keeper<G>>(board: &Board<G>, cx: &Ctx<G::Deps>) -> Timed<G> {
    let (task, state) = (&board.frontier.tasks()[cx.task.index], &board.state);
    if cx.task.is_watched() {
        Box::pin(cx.task.report(Phase::Started)).await;
    }
    let started = K::STORES.then(Instant::now);
    let result = if const { G::TOPOLOGY.has_policies() } && info::<G>(task).has_policy {
        contain("it", pin!(tries::<G>(task, state, cx))).await
    } else {
        contain("it", pin!(G::call(task, state, cx))).await
    };
    let took = started.map_or(Duration::ZERO, |started| started.elapsed());
    let mut ended = match result {
        _ if cx.task.must_wait() => Ended::Parked(Box::new(cx.task.park())),
        Ok(Ok(update)) => Ended::Done(update),
        Ok(Err(error)) => Ended::Failed(error.into_error()),
        Err(panic) => Ended::Failed(panic),
    };
    if K::STORES
        && info::<G>(task).memo
        && let Ended::Done(update) = &ended
    {
        let memoized = K::memoize(&cx.task, update);
        if let Err(error) = memoized.and(Box::pin(cx.task.local().ledger.flush()).await) {
            ended = Ended::Failed(error);
        }
    }
    if cx.task.is_watched() {
        let phase = match &ended {
            Ended::Done(_) => Phase::Finished,
            Ended::Parked(_) => Phase::Paused,
            Ended::Failed(error) => Phase::Failed { error: error.to_string() },
        };
        Box::pin(cx.task.report(phase)).await;
    }
    (ended, took)
}

/// `#[retry]`, `#[timeout]` and `#[on_error]`.
async fn tries<G: Graph>(
    task: &G::Task,
    state: &G::State,
    cx: &Ctx<G::Deps>,
) -> Result<Update<G>, NodeError> {
    let Policy { retry, timeout, .. } = policy::<G>(G::node_of(task), state, cx.deps())?;
    cx.task.expect_retries(retry.is_some());
    loop {
        let result = {
            let call = pin!(G::call(task, state, cx));
            match timeout {
                None => call.await,
                Some(limit) => (Tap::within(cx.task.tap(), limit, call).await)
                    .unwrap_or_else(|| Err(NodeError::timeout(limit))),
            }
        };
        let error = match result {
            Err(error) if !cx.task.must_wait() => error,
            settled => return settled,
        };
        let attempt = cx.attempt();
        let Some(delay) = retry.delay(attempt, &error) else {
            return G::recover(task, state, error);
        };
        if cx.task.is_watched() {
            Box::pin(cx.task.report(Phase::Retrying { attempt, error: error.to_string() })).await;
        }
        tokio::time::sleep(delay).await;
        cx.task.begin_retry();
    }
}
