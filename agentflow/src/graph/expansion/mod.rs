//! What the expansion of `graph!` calls. None of it is public API.

mod calls;
mod message;
mod probe;
mod races;

pub use super::{
    durable::{SubgraphVisitor, read_item, write_item},
    frontier::{Frontier, NodeSet},
    policy::Policy,
};
pub use crate::{
    codec::{CodecError, Stored},
    state::writes::Fields,
};
pub use calls::*;
pub use probe::{Copies, Describes, NeitherCopiesNorDescribes, Probe};
pub use races::{Crowd, Writer};
pub use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{DurableGraph, Graph, Node, Retry, Topology};
use crate::state::State;
use std::marker::PhantomData;

/// What a rule's function returns.
pub struct Selected;

/// `<Proven<{ check }> as Then<T>>::Type` is `T`, or an error type if `check` does not compile.
pub struct Proven<const CHECK: bool>;

pub type Same<T> = T;

pub trait Then<T: ?Sized> {
    type Type: ?Sized;
}

impl<T: ?Sized, const CHECK: bool> Then<T> for Proven<CHECK> {
    type Type = T;
}

/// `()`, or an error type if `T` holds one. A bound on `T` itself would pin its lifetimes.
pub type Unit<T> = <T as Forget>::Unit;

pub trait Forget {
    type Unit;
}

impl<T> Forget for T {
    type Unit = ();
}

pub const fn is_state<S: State>() -> bool {
    // This fails, with no error of its own, if the derive has reported a field.
    let _ = S::FIELDS;
    true
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a field of a state",
    label = "not a type that threads can share",
    note = "the tasks of a step all read the state, so each field must be `Send + Sync`",
    note = "use `Arc` for `Rc`, a plain value for a `Cell` or `RefCell`, and `dyn Trait + Send + Sync` for `dyn Trait`"
)]
pub trait StateField {}

#[diagnostic::do_not_recommend]
impl<T: Send + Sync + ?Sized> StateField for T {}

pub const fn is_field<T: StateField + ?Sized>() {}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a graph's deps",
    label = "not an owned type that threads can share",
    note = "every task is given the deps, so they and all that they hold must be `Sized + Send + Sync`",
    note = "use `Arc` for `Rc`, `Mutex` for `RefCell`, and `Arc<dyn Trait + Send + Sync>` for `dyn Trait`"
)]
pub trait Deps {}

#[diagnostic::do_not_recommend]
impl<T: Send + Sync + 'static> Deps for T {}

pub const fn is_deps<T: Deps + ?Sized>() -> bool {
    true
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a node's item",
    label = "not an owned type that threads can share",
    note = "an item must be `Sized + Send + Sync + 'static`: use `String` for `str`, and `Arc` for `Rc`"
)]
pub trait Item {}

#[diagnostic::do_not_recommend]
impl<T: Send + Sync + 'static> Item for T {}

pub const fn is_item<T: Item + ?Sized>() -> bool {
    true
}

#[diagnostic::on_unimplemented(
    message = "`#[retry]` takes a number of tries or a `Retry`, not `{Self}`",
    label = "expected `u32` or `Retry`"
)]
pub trait IntoRetry: Into<Retry> {}

#[diagnostic::do_not_recommend]
impl IntoRetry for u32 {}

#[diagnostic::do_not_recommend]
impl IntoRetry for Retry {}

#[inline]
pub fn retry(retry: impl IntoRetry) -> Retry {
    retry.into()
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a graph",
    label = "expected a type that `graph!` declares",
    note = "`#[subgraph]` names the graph that this node runs with `cx.subgraph`"
)]
pub trait Subgraph {}

#[diagnostic::do_not_recommend]
impl<G: Graph> Subgraph for G {}

pub const fn is_graph<G: Subgraph>() -> bool {
    true
}

/// `(&Child::<G>::NEW).visit(..)` visits `G` if it is durable, and otherwise does nothing.
///
/// Method lookup makes that choice. A bound on the parent could not, if the graph names itself.
pub struct Child<G>(PhantomData<G>);

impl<G> Child<G> {
    pub const NEW: Self = Self(PhantomData);
}

pub trait VisitDurable {
    fn visit(&self, visitor: &mut impl SubgraphVisitor);
}

impl<G: DurableGraph> VisitDurable for Child<G> {
    fn visit(&self, visitor: &mut impl SubgraphVisitor) {
        visitor.visit::<G>();
    }
}

pub trait VisitInMemory {
    fn visit(&self, _: &mut impl SubgraphVisitor) {}
}

impl<G> VisitInMemory for &Child<G> {}

pub fn topology_of<G: Graph>() -> &'static Topology {
    G::TOPOLOGY
}

pub fn select<G: Graph>(from: Option<G::Node>, state: &G::State, deps: &G::Deps) -> Vec<G::Task> {
    let mut next = Frontier::<G>::new();
    G::route(from, state, deps, &mut next);
    next.into_tasks()
}

pub fn deserialize_node<'de, G: Graph, D: Deserializer<'de>>(from: D) -> Result<G::Node, D::Error> {
    let name = String::deserialize(from)?;
    let unknown = || format!("`{}` has no node named `{name}`", G::TOPOLOGY.name);
    let index = G::TOPOLOGY.position(&name).ok_or_else(|| serde::de::Error::custom(unknown()))?;
    Ok(G::Node::ALL[index])
}
