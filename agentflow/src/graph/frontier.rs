use super::{Graph, Node};
use smallvec::SmallVec;

/// A set of a graph's nodes, a bit each.
#[doc(hidden)]
pub trait NodeSet: Copy + PartialEq + AsRef<[u64]> + AsMut<[u64]> + Send + Sync + 'static {
    const EMPTY: Self;

    #[inline]
    fn has(&self, node: usize) -> bool {
        self.as_ref()[node / 64] >> (node % 64) & 1 == 1
    }

    #[inline]
    fn add(&mut self, node: usize) {
        self.as_mut()[node / 64] |= 1 << (node % 64);
    }

    #[inline]
    fn meets(&self, other: &[u64]) -> bool {
        self.as_ref().iter().zip(other).any(|(mine, theirs)| mine & theirs != 0)
    }

    /// Removes and returns the lowest.
    #[inline]
    fn pop(&mut self) -> Option<usize> {
        let (at, word) = self.as_mut().iter_mut().enumerate().find(|(_, word)| **word != 0)?;
        let bit = word.trailing_zeros() as usize;
        *word &= *word - 1;
        Some(at * 64 + bit)
    }
}

impl<const WORDS: usize> NodeSet for [u64; WORDS] {
    const EMPTY: Self = [0; WORDS];
}

/// The live tasks: those of the next step, and the joins that wait.
#[doc(hidden)]
pub struct Frontier<G: Graph> {
    tasks: SmallVec<[G::Task; 4]>,
    live: G::Set,
}

impl<G: Graph> Default for Frontier<G> {
    #[inline]
    fn default() -> Self {
        Self::new()
    }
}

impl<G: Graph> Frontier<G> {
    #[inline]
    pub fn new() -> Self {
        Self { tasks: SmallVec::new(), live: G::Set::EMPTY }
    }

    /// Adds a task, unless it is that of a plain node which is already live.
    #[inline]
    pub fn push(&mut self, task: G::Task) {
        let node = G::node_of(&task);
        if !G::TOPOLOGY.nodes[node.index()].takes_item && self.live.has(node.index()) {
            return;
        }
        self.live.add(node.index());
        self.tasks.push(task);
    }

    #[inline]
    pub fn tasks(&self) -> &[G::Task] {
        &self.tasks
    }

    /// The tasks, in fold order.
    pub(crate) fn into_tasks(mut self) -> Vec<G::Task> {
        self.sort();
        self.tasks.into_vec()
    }

    /// Puts the tasks in fold order: nodes in the order of their rules, items in the order sent.
    #[inline(always)]
    pub(crate) fn sort(&mut self) {
        let tasks = &*self.tasks;
        if (1..tasks.len()).any(|at| G::node_of(&tasks[at - 1]) > G::node_of(&tasks[at])) {
            self.tasks.sort_by_key(G::node_of);
        }
    }

    /// The live nodes, less the joins that one of the others can still reach.
    #[inline]
    pub(crate) fn ready(&self) -> G::Set {
        if !const { G::TOPOLOGY.has_joins() } {
            return self.live;
        }
        let (mut live, mut ready) = (self.live, G::Set::EMPTY);
        while let Some(node) = live.pop() {
            if !G::TOPOLOGY.nodes[node].feeders.is_some_and(|feeders| self.live.meets(feeders)) {
                ready.add(node);
            }
        }
        ready
    }

    /// Drops the tasks that have run, which leaves the joins that wait.
    #[inline]
    pub(crate) fn remove(&mut self, ran: &G::Set) {
        if self.live == *ran {
            self.tasks.clear();
        } else {
            self.tasks.retain(|task| !ran.has(G::node_of(task).index()));
        }
        self.live.as_mut().iter_mut().zip(ran.as_ref()).for_each(|(live, ran)| *live &= !ran);
    }

    /// The live nodes, in order.
    pub(crate) fn nodes(&self) -> impl Iterator<Item = G::Node> + use<G> {
        let mut live = self.live;
        std::iter::from_fn(move || live.pop()).map(|node| G::Node::ALL[node])
    }
}
