use super::Graph;
use crate::{
    codec::{self, CodecError, Stored},
    state::Durable,
};

/// A graph that can run on a thread. `graph!` implements this when the state is [`Durable`] and
/// the items have serde.
#[diagnostic::on_unimplemented(
    message = "the graph `{Self}` cannot run on a thread",
    note = "a thread needs `Default` on the state, and `Serialize` and `Deserialize` on its fields and on the nodes' items"
)]
pub trait DurableGraph: Graph<State: Durable> {
    /// Calls [`write_item`] on the task's item, if it has one.
    #[doc(hidden)]
    fn write_item(task: &Self::Task, out: &mut Vec<u8>) -> Result<(), CodecError>;

    /// Makes a node's task, calling [`read_item`] on `item` if the node takes one.
    #[doc(hidden)]
    fn read_task(node: Self::Node, item: &[u8]) -> Result<Self::Task, CodecError>;

    /// Visits each graph that the node's `#[subgraph]` names.
    #[doc(hidden)]
    fn visit_subgraphs(node: Self::Node, visitor: &mut impl SubgraphVisitor);
}

pub trait SubgraphVisitor {
    fn visit<G: DurableGraph>(&mut self);
}

/// `differ` compares the item with what it reads back as, if its type has `PartialEq`.
pub fn write_item<T: Stored>(
    item: &T,
    out: &mut Vec<u8>,
    differ: fn(&T, &T) -> bool,
) -> Result<(), CodecError> {
    codec::write_compared(item, out, 0, differ)
}

pub fn read_item<T: Stored>(item: &[u8]) -> Result<T, CodecError> {
    codec::read(item)
}
