use super::{Board, Ended, Update};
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

    /// Keeps those updates, as the step must wait for its other tasks.
    fn hold(&mut self, _updates: &[Written<Update<G>>]) -> Result<(), Error> {
        Ok(())
    }

    /// Whether the step at hand has been paused before, so that a breakpoint must let it go on.
    fn has_paused(&self) -> bool {
        false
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
