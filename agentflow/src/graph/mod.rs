//! What `graph!` implements, and a graph's topology as data.

#[allow(missing_docs, reason = "only the macros reach what has none")]
pub(crate) mod durable;
#[allow(missing_docs, reason = "only the macros reach what has none")]
pub(crate) mod expansion;
mod frontier;
mod mermaid;
mod policy;
mod topology;

pub use durable::DurableGraph;
pub(crate) use frontier::{Frontier, NodeSet};
pub(crate) use policy::Policy;
pub use policy::Retry;
pub use topology::{Edge, NodeInfo, Topology};

use crate::{
    context::{Ctx, NodeName},
    error::NodeError,
    state::State,
};
use std::{fmt::Debug, future::Future, hash::Hash, sync::Arc};

/// The enum of a graph's nodes, in the order of their rules. Only `graph!` implements this.
pub trait Node: Copy + Eq + Ord + Hash + Debug + Send + Sync + 'static {
    /// Every node.
    const ALL: &'static [Self];

    /// Its place in [`Node::ALL`] and in [`Topology::nodes`].
    fn index(self) -> usize;

    /// Its name, as written in the graph.
    fn name(self) -> &'static str;
}

impl<N: Node> PartialEq<N> for NodeName {
    fn eq(&self, node: &N) -> bool {
        **self == *node.name()
    }
}

/// A graph and its deps. Only `graph!` implements this.
pub trait Graph: AsRef<Self> + Clone + Send + Sync + 'static {
    /// The state that its nodes read and update.
    type State: State;
    /// The object that its nodes and rules are given.
    type Deps: Send + Sync + 'static;
    /// The enum of its nodes.
    type Node: Node;
    /// A node with its item, if it takes one.
    type Task: Send + Sync + 'static;
    #[doc(hidden)]
    type Set: NodeSet;

    /// Its nodes and edges.
    const TOPOLOGY: &'static Topology;

    #[doc(hidden)]
    fn into_deps(self) -> Arc<Self::Deps>;

    #[doc(hidden)]
    fn node_of(task: &Self::Task) -> Self::Node;

    /// Calls the node's function, once.
    // With `state` next to `cx`, the optimizer copies the two as one, which stalls the processor.
    #[doc(hidden)]
    fn call(
        state: &Self::State,
        task: &Self::Task,
        cx: &Ctx<Self::Deps>,
    ) -> impl Future<Output = Result<<Self::State as State>::Update, NodeError>> + Send;

    /// Wraps the future of a node's tries. A graph that has no use for it boxes it, so that its
    /// runs do not carry room for the timers.
    #[doc(hidden)]
    #[inline]
    fn stow<F: Future + Send>(tries: F) -> impl Future<Output = F::Output> + Send {
        tries
    }

    /// The task's item in words, if it has one whose type has `Debug`.
    #[doc(hidden)]
    fn describe_item(_task: &Self::Task) -> Option<String> {
        None
    }

    /// A copy of the state, if it has `Clone` and a `#[spawn]` node's try can be timed out.
    #[doc(hidden)]
    fn copy_state(_state: &Self::State) -> Option<Self::State> {
        None
    }

    /// A copy of the task, if it has no item. Only a graph with `copy_state` needs this.
    #[doc(hidden)]
    fn copy_task(_task: &Self::Task) -> Option<Self::Task> {
        None
    }

    /// Evaluates the rule of `from`, or of `START`.
    #[doc(hidden)]
    fn route(
        from: Option<Self::Node>,
        state: &Self::State,
        deps: &Self::Deps,
        next: &mut Frontier<Self>,
    );

    /// Evaluates a node's `#[retry]`, `#[timeout]` and `#[concurrency]`.
    #[doc(hidden)]
    fn policy(node: Self::Node, state: &Self::State, deps: &Self::Deps) -> Policy;

    /// Calls the node's `#[on_error]`, or gives the error back if it has none.
    #[doc(hidden)]
    fn recover(
        task: &Self::Task,
        state: &Self::State,
        error: NodeError,
    ) -> Result<<Self::State as State>::Update, NodeError>;
}
