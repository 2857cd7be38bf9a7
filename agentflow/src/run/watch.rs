use super::{Board, Update};
use crate::{
    context::{NodeName, Origin, Task},
    graph::{Graph, Node, NodeSet},
    log::Segment,
    state::{State, fold::Written},
};

pub type OfUpdate<S, E> = fn(Origin, &<S as State>::Update) -> E;
pub type OfValues<S, E> = fn(u64, Vec<Segment>, &S) -> E;

/// Makes the events that depend on the state's type. `E` is typed for the run's own state, and
/// serialized for a subgraph's.
pub struct Watch<S: State, E> {
    pub update: Option<OfUpdate<S, E>>,
    pub values: Option<OfValues<S, E>>,
    pub deliver: Box<dyn Fn(E) + Send + Sync>,
    /// The updates of the step at hand, until it is committed.
    pub copies: Vec<E>,
    /// Whether the state is yet to be sent as it stands before the first step.
    pub owes_first_values: bool,
}

impl<S: State, E> Watch<S, E> {
    /// Copies a step's updates, before the fold uses them up.
    pub fn copy<G: Graph<State = S>>(
        &mut self,
        board: &Board<G>,
        ready: &G::Set,
        task: &Task,
        updates: &[Written<Update<G>>],
    ) {
        let Some(event) = self.update else { return };
        let nodes = board.frontier.tasks().iter().map(G::node_of).enumerate();
        let ran = nodes.filter(|(_, node)| ready.has(node.index()));
        let events = ran.zip(updates).map(|((index, node), written)| {
            let node = NodeName(node.name().into());
            event(Origin { step: task.step, node, task: index, path: task.path() }, &written.update)
        });
        self.copies.extend(events);
    }

    /// Sends a committed step's updates, and the state that it led to.
    pub async fn publish(&mut self, state: &S, task: &Task) {
        let Some(tap) = task.tap() else { return };
        for event in self.copies.drain(..) {
            tap.reserve().await;
            (self.deliver)(event);
        }
        if let Some(event) = self.values {
            tap.reserve().await;
            (self.deliver)(event(task.step, task.path(), state));
        }
    }
}
