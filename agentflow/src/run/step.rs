//! Runs one step's tasks against the frozen state, up to the barrier.
//!
//! Tasks start in fold order, each in place and with no allocation, for as long as each finishes
//! at once. When one has to wait, the rest run beside it.

use super::{
    Ended, Keeper, Machine, Update,
    board::Frozen,
    poll::{polling, spend_budget},
    task::{Timed, info, perform, policy},
};
use crate::{
    context::Ctx,
    error::Error,
    graph::{Graph, Node, NodeSet},
    log::Parked,
    state::fold::Written,
};
use futures_util::{StreamExt, stream::FuturesUnordered};
use smallvec::SmallVec;
use std::{
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
    pin::{Pin, pin},
    task::Poll,
    time::Duration,
};

/// How a step's tasks ended, in fold order.
pub struct Results<G: Graph> {
    pub updates: SmallVec<[Written<Update<G>>; 1]>,
    pub parked: Vec<Parked>,
    pub failures: Vec<Error>,
    /// A task has failed, and no other may start.
    is_cut_short: bool,
}

impl<G: Graph> Results<G> {
    #[inline]
    pub fn new() -> Self {
        let (parked, failures) = (Vec::new(), Vec::new());
        Self { updates: SmallVec::new(), parked, failures, is_cut_short: false }
    }

    #[cold]
    fn fail(&mut self, keeper: &mut impl Keeper<G>, index: usize, task: &G::Task, error: Error) {
        let node = G::node_of(task);
        self.is_cut_short |= !keeper.has_failed_before(index);
        keeper.failed(index, node, &error);
        let item = info::<G>(task).takes_item.then(|| {
            let described = catch_unwind(AssertUnwindSafe(|| G::describe_item(task)));
            described.ok().flatten().unwrap_or_else(|| format!("#{index}"))
        });
        self.failures.push(error.in_node(node.name()).for_item(item));
    }

    #[inline(always)]
    fn add(
        &mut self,
        keeper: &mut impl Keeper<G>,
        index: usize,
        task: &G::Task,
        (ended, took): Timed<G>,
    ) {
        let node = G::node_of(task);
        match ended {
            Ended::Done(update) => {
                keeper.finished(index, node, took);
                self.updates.push(Written { by: node.index(), update });
            }
            Ended::Parked(parked) => self.parked.push(*parked),
            Ended::Failed(error) => self.fail(keeper, index, task, error),
        }
    }
}

impl<G: Graph, K: Keeper<G>, E> Machine<G, K, E> {
    /// Runs the tasks of the ready nodes, and leaves their ends in `results`.
    #[inline]
    pub(super) async fn run_tasks(&mut self) {
        for index in 0..self.board.frontier.tasks().len() {
            // Nodes that never wait would otherwise keep timers and other tasks from their turn.
            // Asking at every other task is often enough.
            if (self.cx.task.step + index as u64) % 2 == 1 {
                polling(spend_budget).await;
            }
            let task = &self.board.frontier.tasks()[index];
            let node = G::node_of(task);
            if const { G::TOPOLOGY.has_joins() } && !self.ready.has(node.index()) {
                continue;
            }
            self.cx.task.begin(node.name(), index, self.keeper.slot(index));
            if K::STORES
                && let Some(ended) = self.keeper.recall(&self.cx.task)
            {
                self.results.add(&mut self.keeper, index, task, (ended, Duration::ZERO));
                if self.results.is_cut_short {
                    return;
                }
                continue;
            }
            let mut running = pin!(perform::<G, K>(&self.board, task, &self.cx));
            let has_ended = polling(|waker| {
                let add = |end| self.results.add(&mut self.keeper, index, task, end);
                match running.as_mut().poll_then(waker, add) {
                    Poll::Pending if index + 1 == self.board.frontier.tasks().len() => {
                        Poll::Pending
                    }
                    poll => Poll::Ready(poll.is_ready()),
                }
            });
            if !has_ended.await {
                let (keeper, results) = (&mut self.keeper, &mut self.results);
                let (board, ready, cx) = (&self.board, &self.ready, &self.cx);
                return Box::pin(overlap(board, ready, cx, keeper, results, running)).await;
            }
            if self.results.is_cut_short {
                return;
            }
        }
    }
}

/// The tasks of one node that have yet to start, and how many more of them may be in flight.
struct Lane {
    waiting: Range<usize>,
    room: usize,
}

/// How many tasks are in flight at most, where neither the run nor a node says.
const DEFAULT_CONCURRENCY: usize = 256;

/// The lanes of the tasks from the one that `cx` has begun, and how many may be in flight in all.
fn lanes<G: Graph>(board: &Frozen<G>, ready: &G::Set, cx: &Ctx<G::Deps>) -> (Vec<Lane>, usize) {
    let (first, deps, limit) = (cx.task.index, cx.deps(), cx.task.limits.tasks);
    let (mut start, mut asked_for) = (first, 0_usize);
    let runs = board.frontier.tasks()[first..].chunk_by(|a, b| G::node_of(a) == G::node_of(b));
    let lanes = runs.filter_map(|tasks| {
        let (node, waiting) = (G::node_of(&tasks[0]), start..start + tasks.len());
        start = waiting.end;
        // A policy that cannot be had fails the task itself, as soon as that starts.
        let cap = || policy::<G>(node, &board.state, deps).map_or(Some(1), |it| it.concurrency);
        let cap = ready.has(node.index()).then(cap)?;
        asked_for = asked_for.saturating_add(cap.unwrap_or(0));
        Some(Lane { waiting, room: cap.or(limit).unwrap_or(DEFAULT_CONCURRENCY) })
    });
    let mut lanes: Vec<Lane> = lanes.collect();
    lanes[0].waiting.start += 1;
    lanes[0].room -= 1;
    (lanes, limit.unwrap_or(asked_for.max(DEFAULT_CONCURRENCY)))
}

/// Runs the rest of the step beside `first`, the task that `cx` has begun.
async fn overlap<G: Graph, K: Keeper<G>>(
    board: &Frozen<G>,
    ready: &G::Set,
    cx: &Ctx<G::Deps>,
    keeper: &mut K,
    results: &mut Results<G>,
    first: Pin<&mut impl Future<Output = Timed<G>>>,
) {
    let (tasks, offset) = (board.frontier.tasks(), cx.task.index);
    let (mut lanes, limit) = lanes(board, ready, cx);
    let mut ends: Vec<Option<Timed<G>>> = tasks[offset..].iter().map(|_| None).collect();
    let (mut first, mut others) = (Some(first), FuturesUnordered::new());
    let (mut open_lane, mut failed) = (0, false);
    polling(|waker| {
        let mut first_end = None;
        if let Some(Poll::Ready(end)) = first.as_mut().map(|first| first.as_mut().poll(waker)) {
            (first, first_end) = (None, Some((0, offset, end)));
        }
        loop {
            // Each new task is polled before the next starts, since none may start after a failure.
            while let Some((lane, index, end)) = first_end.take().or_else(|| {
                let Poll::Ready(end) = others.poll_next_unpin(waker) else { return None };
                end
            }) {
                failed |= matches!(end.0, Ended::Failed(_)) && !keeper.has_failed_before(index);
                lanes[lane].room += 1;
                open_lane = open_lane.min(lane);
                ends[index - offset] = Some(end);
            }
            let in_flight = others.len() + usize::from(first.is_some());
            open_lane += lanes[open_lane..]
                .iter()
                .take_while(|it| it.room == 0 || it.waiting.is_empty())
                .count();
            if failed || in_flight >= limit || open_lane == lanes.len() {
                return if in_flight == 0 { Poll::Ready(()) } else { Poll::Pending };
            }
            std::task::ready!(spend_budget(waker));
            let (lane, index) = (open_lane, lanes[open_lane].waiting.start);
            lanes[lane].waiting.start += 1;
            let mut cx = cx.sibling();
            cx.task.begin(G::node_of(&tasks[index]).name(), index, keeper.slot(index));
            if let Some(ended) = keeper.recall(&cx.task) {
                failed |= matches!(ended, Ended::Failed(_));
                ends[index - offset] = Some((ended, Duration::ZERO));
            } else {
                lanes[lane].room -= 1;
                let task = &tasks[index];
                others.push(async move { (lane, index, perform::<G, K>(board, task, &cx).await) });
            }
        }
    })
    .await;
    for (index, end) in (offset..).zip(ends) {
        if let Some(end) = end {
            results.add(keeper, index, &tasks[index], end);
        }
    }
}
