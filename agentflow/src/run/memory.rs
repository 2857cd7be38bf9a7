//! A run that stores nothing.

use super::{
    Board, Event, Halt, Keeper, Launch, Machine, Opened, Outcome, Run, Update, fold_with, route,
};
use crate::{
    error::{Error, ErrorKind},
    graph::{Frontier, Graph},
    state::{State, fold::Written, journal::Silent},
};
use std::future::ready;

/// Marks a [`Run`] in memory, which gives the final state.
pub struct InMemory<G: Graph>(G::State);

/// What a graph's own `run` calls.
#[inline]
pub fn run<G: Graph>(graph: G, initial: G::State) -> Run<G> {
    Run::new(graph, InMemory(initial))
}

#[derive(Default)]
pub struct Volatile(Silent);

impl<G: Graph> Keeper<G> for Volatile {
    const STORES: bool = false;

    #[inline]
    fn fold(
        &mut self,
        state: &mut G::State,
        updates: &mut [Written<Update<G>>],
    ) -> Result<(), Error> {
        fold_with::<G, _>(&mut self.0, |fold| state.fold_all(updates, fold))
    }
}

impl<G: Graph> Board<G> {
    /// The board on which the rule of `from`, or of `START`, has chosen what runs.
    #[inline(always)]
    pub fn after(from: Option<G::Node>, state: G::State, deps: &G::Deps) -> Result<Self, Error> {
        let mut board = Self { state, frontier: Frontier::new() };
        route(from, &mut board, deps)?;
        board.frontier.sort();
        Ok(board)
    }
}

impl<G: Graph> Launch<G> for InMemory<G> {
    type Output = G::State;
    type Keeper = Volatile;

    #[inline]
    fn open(
        self,
        deps: &G::Deps,
    ) -> impl Future<Output = Result<Opened<G, Volatile>, Error>> + Send {
        let board = Board::after(None, self.0, deps).map_err(|error| error.at_step(0));
        ready(board.map(|board| Opened {
            board,
            keeper: Volatile::default(),
            scope: None,
            step: 0,
            visit: 0,
        }))
    }

    #[inline]
    fn close(
        machine: Machine<G, Volatile, Event<G::State>>,
        halt: Result<Halt, Error>,
    ) -> impl Future<Output = Result<G::State, Error>> + Send {
        ready(match halt {
            Ok(Halt::Done) => Ok(machine.board.into_state()),
            Ok(halt) => Err(unfinished(&halt).at_step(machine.cx.task.step)),
            Err(error) => Err(error),
        })
    }

    fn outcome(state: G::State) -> Outcome<G::State> {
        Outcome::Done(state)
    }
}

#[cold]
fn unfinished(halt: &Halt) -> Error {
    match halt.waits().next().filter(|_| !halt.is_stop()) {
        None => Error::new(ErrorKind::Stopped, "the run was stopped"),
        Some(wait) => Error::new(
            ErrorKind::Paused,
            format!(
                "a node waits for {wait}, and a run in memory cannot wait; run it on a thread: \
                 `graph.checkpointer(Memory::new()).thread(id).run(input)`"
            ),
        ),
    }
}
