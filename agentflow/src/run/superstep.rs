//! The loop: run the frontier against frozen state, fold, route, commit.

use super::{
    Board, Keeper, Watch,
    board::{Frozen, route},
    step::{Results, run_tasks},
};
use crate::{
    context::Ctx,
    error::{Error, ErrorKind},
    graph::{Graph, Node, NodeSet},
    log::{Parked, Wait, WaitsOn},
};
use std::{future::poll_fn, task::Poll};

/// Why the loop ended, short of an error.
pub enum Halt {
    Done,
    Stopped,
    Breakpoint,
    Waiting(Vec<Parked>),
}

impl Halt {
    pub fn waits(&self) -> impl Iterator<Item = &Wait> {
        let parked = if let Self::Waiting(parked) = self { &parked[..] } else { &[] };
        parked.iter().flat_map(|parked| &parked.waits)
    }

    /// Whether the run's stop ended it, at a barrier of its own or of a subgraph.
    pub fn is_stop(&self) -> bool {
        matches!(self, Self::Stopped) || self.waits().any(|wait| wait.on == WaitsOn::Resume)
    }
}

pub struct Machine<G: Graph, K, E> {
    pub board: Frozen<G>,
    pub cx: Ctx<G::Deps>,
    pub keeper: K,
    pub watch: Option<Box<Watch<G::State, E>>>,
    pub breakpoints: G::Set,
}

impl<G: Graph, K: Keeper<G>, E: Send> Machine<G, K, E> {
    #[inline]
    pub fn new(board: Board<G>, cx: Ctx<G::Deps>, keeper: K) -> Self {
        Self { board: Frozen::new(board), cx, keeper, watch: None, breakpoints: G::Set::EMPTY }
    }

    /// Takes steps until the run ends. After an error the board may be half folded.
    pub async fn drive(&mut self) -> Result<Halt, Error> {
        let Self { board, cx, keeper, watch, breakpoints } = self;
        let mut results = Results::<G>::new();
        while !board.frontier.tasks().is_empty() {
            if let Some(stop) = cx.task.scope.as_ref().and_then(|scope| scope.stop.as_ref())
                && poll_fn(|waker| Poll::Ready(stop.has_come(waker))).await
            {
                return Ok(Halt::Stopped);
            }
            let ready = board.frontier.ready();
            if K::STORES && ready.meets(breakpoints.as_ref()) && !keeper.has_paused() {
                return Ok(Halt::Breakpoint);
            }
            cx.task.step += 1;
            if ready == G::Set::EMPTY || cx.task.steps_left == 0 {
                return Err(cannot_step(board, &ready, cx.task.limits.steps));
            }
            cx.task.steps_left -= 1;

            run_tasks(board, &ready, cx, keeper, &mut results).await;
            if !results.failures.is_empty() {
                return Err(results.failures.remove(0).with_others(results.failures));
            }
            if !results.parked.is_empty() {
                keeper.hold(&results.updates)?;
                return Ok(Halt::Waiting(results.parked));
            }

            let board = board.thaw();
            let events =
                watch.as_ref().map(|it| it.copy(board, &ready, &cx.task, &results.updates));
            keeper.fold(&mut board.state, &mut results.updates)?;
            results.updates.clear();
            board.frontier.remove(&ready);
            let mut ran = ready;
            while let Some(node) = ran.pop() {
                route(Some(G::Node::ALL[node]), board, cx.deps())?;
            }
            board.frontier.sort();
            if K::STORES {
                keeper.commit(board).await?;
            }
            cx.task.visit = cx.task.step;
            if let Some((watch, events)) = watch.as_ref().zip(events) {
                watch.publish(events, &board.state, &cx.task).await;
            }
        }
        Ok(Halt::Done)
    }
}

#[cold]
fn cannot_step<G: Graph>(board: &Board<G>, ready: &G::Set, limit: u64) -> Error {
    let live: Vec<_> = board.frontier.nodes().map(|node| format!("`{}`", node.name())).collect();
    let live = live.join(", ");
    if *ready == G::Set::EMPTY {
        return Error::new(ErrorKind::Stalled, format!("the joins {live} wait for each other"));
    }
    let message = format!(
        "the run reached its limit of {limit} steps with {live} still to run; if it is meant to \
         take more, raise `.step_limit(..)`"
    );
    Error::new(ErrorKind::StepLimit, message)
}
