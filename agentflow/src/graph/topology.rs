/// A graph's nodes and edges. Only `graph!` makes one, and it and its parts may gain fields.
#[derive(Debug)]
pub struct Topology {
    /// The name of the graph's type.
    pub name: &'static str,
    /// Its former names, from `#[alias]`.
    pub aliases: &'static [&'static str],
    /// The path of the module that declares it.
    pub module: &'static str,
    /// The edges that leave `START`.
    pub start: &'static [Edge],
    /// Its nodes, in the order of their rules.
    pub nodes: &'static [NodeInfo],
}

/// One node of a [`Topology`].
#[derive(Debug)]
pub struct NodeInfo {
    /// Its name, as written in the graph but without `r#`.
    pub name: &'static str,
    /// Its former names, from `#[alias]`.
    pub aliases: &'static [&'static str],
    /// The lines of the doc comment on its rule.
    pub docs: &'static [&'static str],
    /// Whether each of its tasks has an item.
    pub takes_item: bool,
    /// For a `#[join]`, the other nodes that it waits for: bit `i % 64` of word `i / 64` is node `i`.
    #[doc(hidden)]
    pub feeders: Option<&'static [u64]>,
    /// Whether it has `#[retry]`, `#[timeout]`, `#[concurrency]` or `#[on_error]`.
    #[doc(hidden)]
    pub has_policy: bool,
    /// Whether it has `#[spawn]`.
    #[doc(hidden)]
    pub spawn: bool,
    /// Whether it has `#[memo]`.
    #[doc(hidden)]
    pub memo: bool,
    /// The edges that leave it, in the order written.
    pub edges: &'static [Edge],
    /// The graphs that its `#[subgraph]` names. They are functions, since a graph may name itself.
    pub subgraphs: &'static [fn() -> &'static Topology],
}

/// One target of a rule.
#[derive(Debug, PartialEq, Eq)]
pub struct Edge {
    /// The target's place in [`Topology::nodes`], or `None` for `END`.
    pub to: Option<usize>,
    /// The `if`, `else`, `match` arm or `for` that it stands under, or `None` if it always fires.
    /// Nested ones are joined by `; `, outermost first.
    pub condition: Option<&'static str>,
}

impl Topology {
    /// The place in [`Topology::nodes`] of the node that has, or once had, this name.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.nodes.iter().position(|node| node.name == name || node.aliases.contains(&name))
    }

    /// Its name, and its former names.
    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        std::iter::once(self.name).chain(self.aliases.iter().copied())
    }

    /// Whether the graph has, or once had, this name.
    pub fn answers_to(&self, name: &str) -> bool {
        self.name == name || self.aliases.contains(&name)
    }

    /// Whether both describe one graph. Their addresses may differ even so.
    pub fn is(&self, other: &Self) -> bool {
        (self.module, self.name) == (other.module, other.name)
    }

    /// Its place among `known`, to which it is added if it is new.
    pub fn place_in<'a>(&'a self, known: &mut Vec<&'a Self>) -> usize {
        known.iter().position(|other| self.is(other)).unwrap_or_else(|| {
            known.push(self);
            known.len() - 1
        })
    }
}

impl NodeInfo {
    /// Whether it has `#[join]`.
    pub const fn is_join(&self) -> bool {
        self.feeders.is_some()
    }
}

macro_rules! any_node {
    ($($method:ident: |$node:ident| $test:expr;)*) => {
        /// Known at compile time, so that a run carries no code for what its graph does not use.
        impl Topology {
            $(pub(crate) const fn $method(&self) -> bool {
                let mut nodes = self.nodes;
                while let [$node, rest @ ..] = nodes {
                    if $test {
                        return true;
                    }
                    nodes = rest;
                }
                false
            })*
        }
    };
}

any_node! {
    has_joins: |node| node.is_join();
    has_policies: |node| node.has_policy;
    has_spawns: |node| node.spawn;
}
