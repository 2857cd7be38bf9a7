use super::{Board, Ended, Frozen, Results, Update};
use crate::{context::Task, error::Error, graph::Graph, state::fold::Written};
use std::time::Duration;

/// What differs between a run in memory and one on a thread. The loop is the same for both.
pub trait Keeper<G: Graph>: Send + Sync + 'static {
    /// Whether steps are stored. If not, the loop begins at `START`, and skips every method but
    /// `fold`.
    const STORES: bool;

    /// The place in the stored frontier of the task at `index`.
    #[inline]
    fn slot(&self, index: usize) -> usize {
        index
    }

    /// How the task ended in an earlier call, if it need not run again.
    fn recall(&self, _task: &Task) -> Option<Ended<Update<G>>> {
        None
    }

    /// Keeps the update of a `#[memo]` task.
    fn memoize(_task: &Task, _update: &Update<G>) -> Result<(), Error> {
        Ok(())
    }

    /// Told of each task that has an update, in fold order.
    fn finished(&mut self, _index: usize, _node: G::Node, _took: Duration) {}

    /// Whether the task failed in an earlier call too. It then keeps no other task from starting.
    fn has_failed_before(&self, _index: usize) -> bool {
        false
    }

    /// Told of each task that has failed for good.
    fn failed(&mut self, _index: usize, _node: G::Node, _error: &Error) {}

    /// Keeps the finished tasks' updates, as the step cannot commit without the others.
    fn hold(&mut self, _updates: &[Written<Update<G>>]) -> Result<(), Error> {
        Ok(())
    }

    /// Whether the step at hand has been paused before, so that a breakpoint must let it go on.
    fn has_paused(&self) -> bool {
        false
    }

    /// Whether the call's answers are held back until their nodes have checked them.
    fn is_checking(&self) -> bool {
        false
    }

    /// Whether an update is held back with them, so that the state is not yet the run's.
    fn holds_update(&self) -> bool {
        false
    }

    /// Ends a pass over the step that began as such a check. If the step needs another pass, this
    /// gives the last committed step.
    fn end_check(
        &mut self,
        _board: &mut Frozen<G>,
        _results: &mut Results<G>,
    ) -> impl Future<Output = Result<Option<u64>, Error>> + Send {
        std::future::ready(Ok(None))
    }

    fn fold(
        &mut self,
        state: &mut G::State,
        updates: &mut [Written<Update<G>>],
    ) -> Result<(), Error>;

    fn commit(&mut self, _board: &Board<G>) -> impl Future<Output = Result<(), Error>> + Send {
        std::future::ready(Ok(()))
    }
}
