//! One task, from its first try to its last.

use super::{
    Keeper, Update,
    board::Frozen,
    poll::{contain, poll_contained},
};
use crate::{
    context::{Ctx, Part, Phase, Tap, Task},
    error::{Error, ErrorKind, NodeError},
    graph::{Graph, Node, NodeInfo, Policy},
    log::Parked,
};
use pin_project_lite::pin_project;
use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    pin::{Pin, pin},
    task::{Context, Poll, ready},
    time::{Duration, Instant},
};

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

pin_project! {
    /// A task at work. Most need nothing but the call to their node.
    #[project = Performed]
    pub enum Performing<C, A> {
        Plain { #[pin] call: C },
        Attended { #[pin] work: A },
    }
}

impl<T, C: Future<Output = T>, A: Future<Output = T>> Performing<C, A> {
    /// Polls it, and hands its end to `then`. The two kinds do not meet before that, since the
    /// update would have to go through memory.
    #[inline(always)]
    pub fn poll_then<R>(
        self: Pin<&mut Self>,
        waker: &mut Context<'_>,
        then: impl FnOnce(T) -> R,
    ) -> Poll<R> {
        match self.project() {
            Performed::Plain { call } => call.poll(waker).map(then),
            Performed::Attended { work } => apart(|| work.poll(waker).map(then)),
        }
    }
}

#[inline(never)]
fn apart<R>(work: impl FnOnce() -> R) -> R {
    work()
}

impl<T, C: Future<Output = T>, A: Future<Output = T>> Future for Performing<C, A> {
    type Output = T;

    #[inline]
    fn poll(self: Pin<&mut Self>, waker: &mut Context<'_>) -> Poll<T> {
        self.poll_then(waker, |end| end)
    }
}

pin_project! {
    /// Times a node's work, contains its panic, and says how its task ended.
    struct Call<'a, F> {
        #[pin]
        node: F,
        task: &'a Task,
        started: Option<Instant>,
    }
}

impl<'a, F> Call<'a, F> {
    #[inline(always)]
    fn new(node: F, task: &'a Task, is_timed: bool) -> Self {
        Self { node, task, started: is_timed.then(Instant::now) }
    }
}

impl<U, F: Future<Output = Result<U, NodeError>>> Future for Call<'_, F> {
    type Output = (Ended<U>, Duration);

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, waker: &mut Context<'_>) -> Poll<Self::Output> {
        let call = self.project();
        let ended = match ready!(poll_contained("it", call.node, waker)) {
            _ if call.task.must_wait() => {
                call.task.park().map_or_else(Ended::Failed, Ended::Parked)
            }
            Ok(Ok(update)) => Ended::Done(update),
            Ok(Err(error)) => Ended::Failed(error.into_error()),
            Err(panic) => Ended::Failed(panic),
        };
        Poll::Ready((ended, call.started.map_or(Duration::ZERO, |started| started.elapsed())))
    }
}

/// Runs `task`, which `cx` has begun.
#[inline(always)]
pub fn perform<G: Graph, K: Keeper<G>>(
    board: &Frozen<G>,
    task: &G::Task,
    cx: &Ctx<G::Deps>,
) -> Performing<impl Future<Output = Timed<G>>, impl Future<Output = Timed<G>>> {
    let NodeInfo { has_policy, spawn, memo, .. } = *info::<G>(task);
    let has_extras = const { G::TOPOLOGY.has_policies() || G::TOPOLOGY.has_spawns() || K::STORES }
        && (has_policy || spawn || memo);
    if has_extras || cx.task.is_watched() || cx.task.observer().is_some() {
        Performing::Attended { work: attend::<G, K>(board, cx) }
    } else {
        Performing::Plain { call: Call::new(G::call(&board.state, task, cx), &cx.task, K::STORES) }
    }
}

/// The same, with all that the node's attributes, the run's stream and its observer ask for.
async fn attend<G: Graph, K: Keeper<G>>(board: &Frozen<G>, cx: &Ctx<G::Deps>) -> Timed<G> {
    let (task, state) = (&board.frontier.tasks()[cx.task.index], &board.state);
    if cx.task.is_watched() {
        Box::pin(cx.task.report(Phase::Started)).await;
    }
    let part = cx.task.observer().map(|observer| observer.task(cx.task.node, cx.task.index));
    let has_tries = const { G::TOPOLOGY.has_policies() || G::TOPOLOGY.has_spawns() }
        && (info::<G>(task).has_policy || info::<G>(task).spawn);
    let (mut ended, took) = if has_tries {
        let tries = Call::new(G::stow(tries::<G>(board, cx)), &cx.task, K::STORES);
        Part::around(part.as_ref(), pin!(tries)).await
    } else {
        Part::around(part.as_ref(), pin!(Call::new(G::call(state, task, cx), &cx.task, K::STORES)))
            .await
    };
    if K::STORES
        && info::<G>(task).memo
        && let Ended::Done(update) = &ended
    {
        let memoized = K::memoize(&cx.task, update);
        if let Err(error) = memoized.and(Box::pin(cx.task.local().writer.flush()).await) {
            ended = Ended::Failed(error);
        }
    }
    if let Some(part) = part {
        part.end(match &ended {
            Ended::Done(_) => Ok("done"),
            Ended::Parked(_) => Ok("paused"),
            Ended::Failed(error) => Err(error.kind()),
        });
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

/// `#[retry]`, `#[timeout]`, `#[spawn]` and `#[on_error]`.
async fn tries<G: Graph>(board: &Frozen<G>, cx: &Ctx<G::Deps>) -> Result<Update<G>, NodeError> {
    let (task, state) = (&board.frontier.tasks()[cx.task.index], &board.state);
    let Policy { retry, timeout, recovers_panics, .. } =
        policy::<G>(G::node_of(task), state, cx.deps())?;
    cx.task.expect_retries(retry.is_some());
    loop {
        let result = contain("it", pin!(one_try(board, cx, timeout))).await;
        let error = match result.unwrap_or_else(|panic| Err(panic.into())) {
            Err(error) if !cx.task.must_wait() => error,
            settled => return settled,
        };
        let attempt = cx.attempt();
        let Some(delay) = retry.delay(attempt, &error) else {
            if !(error.is_recoverable() || recovers_panics && error.is_panic()) {
                return Err(error);
            }
            let message = error.to_string();
            let update = G::recover(task, state, error)?;
            Box::pin(cx.task.record_failed_try(&message)).await?;
            return Ok(update);
        };
        cx.task.observer().inspect(|observer| observer.retry(cx.task.node, attempt));
        if cx.task.is_watched() {
            Box::pin(cx.task.report(Phase::Retrying { attempt, error: error.to_string() })).await;
        }
        Box::pin(cx.task.record_failed_try(&error)).await?;
        tokio::time::sleep(delay).await;
        cx.task
            .scope
            .iter()
            .flat_map(|scope| &scope.writer)
            .try_for_each(|it| it.check().map_err(Error::from))?;
        cx.task.begin_retry();
    }
}

async fn one_try<G: Graph>(
    board: &Frozen<G>,
    cx: &Ctx<G::Deps>,
    timeout: Option<Duration>,
) -> Result<Update<G>, NodeError> {
    let task = &board.frontier.tasks()[cx.task.index];
    match board {
        Frozen::Shared(board, offload) if info::<G>(task).spawn => {
            let (board, own) = (board.clone(), cx.shared());
            let call = async move {
                G::call(&board.state, &board.frontier.tasks()[own.task.index], &own).await
            };
            // The time counts from when the try has a core.
            let core = offload.core().await;
            within(cx, timeout, pin!(offload.run(core, call))).await
        }
        _ => within(cx, timeout, pin!(G::call(&board.state, task, cx))).await,
    }
}

async fn within<U, D>(
    cx: &Ctx<D>,
    timeout: Option<Duration>,
    call: Pin<&mut impl Future<Output = Result<U, NodeError>>>,
) -> Result<U, NodeError> {
    let Some(limit) = timeout else { return call.await };
    Tap::within(cx.task.tap(), limit, call).await.unwrap_or_else(|| Err(NodeError::timeout(limit)))
}
