//! The state and the frontier: frozen while tasks run, folded and routed between steps.

use super::offload::Offload;
use crate::{
    error::{Error, ErrorKind},
    graph::{Frontier, Graph, Node},
    state::{FoldError, State, failure::Problem, fold::Fold, journal::Journal},
};
use std::{
    ops::Deref,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

pub type Update<G> = <<G as Graph>::State as State>::Update;

pub struct Board<G: Graph> {
    pub state: G::State,
    pub frontier: Frontier<G>,
}

impl<G: Graph> Board<G> {
    /// A board with nothing to run.
    #[inline]
    pub fn new(state: G::State) -> Self {
        Self { state, frontier: Frontier::new() }
    }

    /// The board on which the rule of `from`, or of `START`, has chosen what runs.
    pub fn after(from: Option<G::Node>, state: G::State, deps: &G::Deps) -> Result<Self, Error> {
        let mut board = Self::new(state);
        board.choose(from, deps)?;
        Ok(board)
    }

    /// Lets that one rule choose what runs.
    #[inline(always)]
    pub fn choose(&mut self, from: Option<G::Node>, deps: &G::Deps) -> Result<(), Error> {
        route(from, self, deps)?;
        self.frontier.sort();
        Ok(())
    }
}

/// Only a graph with `#[spawn]` nodes pays for sharing its board.
pub enum Frozen<G: Graph> {
    Own(Board<G>),
    Shared(Arc<Board<G>>, Arc<Offload>),
}

const RECLAIMED: &str = "the board is reclaimed before each fold";

impl<G: Graph> Frozen<G> {
    #[inline]
    pub fn new(board: Board<G>) -> Self {
        if const { G::TOPOLOGY.has_spawns() } {
            Self::Shared(Arc::new(board), Arc::new(Offload::new()))
        } else {
            Self::Own(board)
        }
    }

    /// Gets the board back from any try that was timed out and still blocks: by a copy if the state
    /// has `Clone`, and otherwise by waiting. The copy lacks the tasks with items, which have all run.
    pub async fn reclaim(&mut self) {
        if let Self::Shared(board, _) = self
            && Arc::strong_count(board) > 1
            && let Some(state) = G::copy_state(&board.state)
        {
            let mut copy = Board::new(state);
            let tasks = board.frontier.tasks().iter().filter_map(G::copy_task);
            tasks.for_each(|task| copy.frontier.push(task));
            *board = Arc::new(copy);
        }
        self.wait_for_tries().await;
    }

    /// Waits until no try that was timed out holds the board.
    pub async fn wait_for_tries(&mut self) {
        let Self::Shared(board, offload) = self else { return };
        while Arc::get_mut(board).is_none() {
            offload.a_try_has_ended().await;
        }
    }

    #[inline]
    pub fn thaw(&mut self) -> &mut Board<G> {
        match self {
            Self::Own(board) => board,
            Self::Shared(board, _) => Arc::get_mut(board).expect(RECLAIMED),
        }
    }

    /// The state of a run that is done.
    #[inline]
    pub fn into_state(self) -> G::State {
        self.try_into_state().expect(RECLAIMED)
    }

    /// `None` while a try that was timed out still holds the state.
    #[inline]
    pub fn try_into_state(self) -> Option<G::State> {
        match self {
            Self::Own(board) => Some(board.state),
            Self::Shared(board, _) => Arc::into_inner(board).map(|board| board.state),
        }
    }
}

impl<G: Graph> Deref for Frozen<G> {
    type Target = Board<G>;

    #[inline]
    fn deref(&self) -> &Board<G> {
        match self {
            Self::Own(board) => board,
            Self::Shared(..) if !const { G::TOPOLOGY.has_spawns() } => unreachable!(),
            Self::Shared(board, _) => board,
        }
    }
}

/// Evaluates one rule: that of `from`, or of `START`.
// Generic, so that the loop has an instance to itself, which is then inlined.
#[inline(always)]
pub fn route<G: Graph>(
    from: impl Into<Option<G::Node>>,
    Board { state, frontier }: &mut Board<G>,
    deps: &G::Deps,
) -> Result<(), Error> {
    let from = from.into();
    catch_unwind(AssertUnwindSafe(|| G::route(from, state, deps, frontier))).map_err(|panic| {
        match from {
            Some(node) => Error::panicked("its rule", &*panic).in_node(node.name()),
            None => Error::panicked("the rule of `START`", &*panic),
        }
    })
}

/// Runs a fold, and blames its failure or panic on a field and a node.
#[inline]
pub fn fold_with<G: Graph, J: Journal>(
    journal: &mut J,
    run: impl FnOnce(&mut Fold<'_, J>) -> Result<(), FoldError>,
) -> Result<(), Error> {
    let mut fold = Fold::new(G::State::FIELDS, journal);
    match catch_unwind(AssertUnwindSafe(|| run(&mut fold))) {
        Ok(folded) => folded.map_err(blame::<G>),
        Err(panic) => {
            let (field, by) = fold.place();
            Err(by_node::<G>(
                Error::panicked(format_args!("the reducer of `{field}`"), &*panic),
                by,
            ))
        }
    }
}

/// An input or an edit has a number that no node has.
fn by_node<G: Graph>(error: Error, by: usize) -> Error {
    match G::Node::ALL.get(by) {
        Some(node) => error.in_node(node.name()),
        None => error,
    }
}

#[cold]
fn blame<G: Graph>(error: FoldError) -> Error {
    let (field, by) = (error.field(), error.0.by);
    let name = |by: usize| G::TOPOLOGY.nodes[by].name;
    let error = match error.0.problem {
        Problem::WrittenTwice { first_by } => {
            let writers = match (name(first_by), name(by)) {
                (first, second) if first == second => format!("two tasks of `{first}`"),
                (first, second) => format!("`{first}` and `{second}`"),
            };
            Error::new(
                ErrorKind::Reducer,
                format!("{writers} both overwrote `{field}` in one step"),
            )
        }
        Problem::Unstorable(_) => Error::new(ErrorKind::Unstorable, error),
        _ => error.into(),
    };
    by_node::<G>(error, by)
}
