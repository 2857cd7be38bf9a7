//! A run that stores nothing.

use super::{
    Board, Frozen, Halt, Keeper, Launch, Opened, Outcome, Run, Settings, Update, fold_with,
};
use crate::{
    error::{Error, ErrorKind},
    graph::Graph,
    state::{FoldError, Initial, State, fold::Written, journal::Silent},
};
use std::future::ready;

/// Marks a [`Run`] in memory, which gives the final state.
pub struct InMemory<G: Graph>(Result<G::State, FoldError>);

/// What a graph's own `run` calls.
#[inline]
pub fn run<G: Graph>(graph: G, initial: impl Initial<G::State>) -> Run<G> {
    Run::new(graph, InMemory(initial.into_state()))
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

impl<G: Graph> Launch<G> for InMemory<G> {
    type Output = G::State;
    type Final = G::State;
    type Keeper = Volatile;
    type Loaded = G::State;

    #[inline]
    fn load(
        self,
        settings: &mut Settings<G>,
    ) -> impl Future<Output = Result<G::State, Error>> + Send {
        ready(settings.begin().and_then(|_| Ok(self.0?)))
    }

    #[inline]
    fn open(state: G::State) -> Opened<G, Volatile> {
        let (board, keeper) = (Board::new(state), Volatile::default());
        Opened { board, keeper, scope: None, step: 0, visit: 0 }
    }

    #[inline]
    fn close(
        board: Frozen<G>,
        _: Volatile,
        step: u64,
        halt: Result<Halt, Error>,
    ) -> impl Future<Output = Result<G::State, Error>> + Send {
        ready(match halt {
            Ok(Halt::Done) => Ok(board.into_state()),
            Ok(halt) => Err(unfinished(&halt).at_step(step)),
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
                 `graph.checkpointer(Memory::new()).thread(id).run(input)`, or from within a node with \
                 `cx.subgraph`"
            ),
        ),
    }
}
