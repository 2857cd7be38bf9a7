//! The loop: run the frontier against frozen state, fold, route, commit.

use super::{
    Board, Keeper, Watch,
    board::{Frozen, route},
    poll::polling,
    step::Results,
};
use crate::{
    context::{Ctx, Part},
    error::{Error, ErrorKind},
    graph::{Graph, Node, NodeSet},
    log::{Parked, Wait, WaitsOn},
};
use std::{pin::pin, task::Poll};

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
    /// The nodes that run in the step at hand.
    pub(super) ready: G::Set,
    pub(super) results: Results<G>,
}

impl<G: Graph, K: Keeper<G>, E: Send> Machine<G, K, E> {
    #[inline]
    pub fn new(board: Board<G>, cx: Ctx<G::Deps>, keeper: K) -> Self {
        Self {
            board: Frozen::new(board),
            cx,
            keeper,
            watch: None,
            breakpoints: G::Set::EMPTY,
            ready: G::Set::EMPTY,
            results: Results::new(),
        }
    }

    /// Takes steps until the run ends. After an error the board may be half folded.
    pub async fn drive(&mut self) -> Result<Halt, Error> {
        // A stored run comes with its frontier.
        if !K::STORES {
            self.board.thaw().choose(None, self.cx.deps())?;
        }
        loop {
            if K::STORES
                && let Some(watch) = self.watch.as_mut().filter(|watch| watch.owes_first_values)
                && !self.keeper.holds_update()
            {
                watch.owes_first_values = false;
                watch.publish(&self.board.state, &self.cx.task).await;
            }
            if self.board.frontier.tasks().is_empty() {
                return Ok(Halt::Done);
            }
            if let Some(stop) = self.cx.task.stop()
                && polling(|waker| Poll::Ready(stop.has_come(waker))).await
            {
                return Ok(Halt::Stopped);
            }
            self.ready = self.board.frontier.ready();
            if K::STORES && self.ready.meets(self.breakpoints.as_ref()) && !self.keeper.has_paused()
            {
                return Ok(Halt::Breakpoint);
            }
            self.cx.task.step += 1;
            if self.ready == G::Set::EMPTY || self.cx.task.steps_left == 0 {
                return Err(cannot_step(&self.board, &self.ready, self.cx.task.limits.steps));
            }
            self.cx.task.steps_left -= 1;
            self.cx.task.observer().inspect(|observer| observer.begin_step(self.cx.task.step));

            let is_check = K::STORES && self.keeper.is_checking();
            self.run_tasks().await;
            if is_check
                && let Some(step) =
                    self.keeper.end_check(&mut self.board, &mut self.results).await?
            {
                self.results = Results::new();
                (self.cx.task.step, self.cx.task.steps_left) = (step, self.cx.task.steps_left + 1);
                self.cx.task.observer().inspect(|observer| observer.end_step());
                continue;
            }
            if !self.results.failures.is_empty() {
                // An update that cannot be kept is made again, and must not hide the failure.
                _ = self.keeper.hold(&self.results.updates);
                let mut failures = std::mem::take(&mut self.results.failures);
                return Err(failures.remove(0).with_others(failures));
            }
            if !self.results.parked.is_empty() {
                self.keeper.hold(&self.results.updates)?;
                return Ok(Halt::Waiting(std::mem::take(&mut self.results.parked)));
            }

            if let Some(watch) = &mut self.watch {
                watch.copy(&self.board, &self.ready, &self.cx.task, &self.results.updates);
            }
            if const { G::TOPOLOGY.has_spawns() } {
                self.board.reclaim().await;
            }
            self.fold_and_route()?;
            if K::STORES {
                self.commit().await?;
            }
            self.cx.task.observer().inspect(|observer| observer.end_step());
            self.cx.task.visit = self.cx.task.step;
            if let Some(watch) = &mut self.watch {
                watch.publish(&self.board.state, &self.cx.task).await;
            }
        }
    }

    /// Tells the observer, if there is one, how the run ended.
    #[inline]
    pub fn report_end(&self, halt: &Result<Halt, Error>) {
        if let Some(observer) = self.cx.task.observer() {
            observer.end(halt.as_ref().map_err(Error::kind).map(|halt| match halt {
                Halt::Done => "done",
                halt if halt.is_stop() => "stopped",
                _ => "paused",
            }));
        }
    }

    async fn commit(&mut self) -> Result<(), Error> {
        let part = self.cx.task.observer().map(|observer| observer.commit());
        let committed = Part::around(part.as_ref(), pin!(self.keeper.commit(&self.board))).await;
        if let Some(part) = part {
            part.end(committed.as_ref().map(|()| "done").map_err(Error::kind));
        }
        committed
    }

    #[inline(always)]
    fn fold_and_route(&mut self) -> Result<(), Error> {
        let board = self.board.thaw();
        self.keeper.fold(&mut board.state, &mut self.results.updates)?;
        self.results.updates.clear();
        board.frontier.remove(&self.ready);
        let mut ran = self.ready;
        while let Some(node) = ran.pop() {
            route::<G>(G::Node::ALL[node], board, self.cx.deps())?;
        }
        board.frontier.sort();
        Ok(())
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
