use super::mermaid::Flowchart;

/// A graph's nodes and edges.
#[derive(Debug)]
pub struct Topology {
    /// The name of the graph's type.
    pub name: &'static str,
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
    pub feeders: Option<&'static [u64]>,
    /// Whether it has `#[retry]`, `#[timeout]`, `#[concurrency]` or `#[on_error]`.
    pub has_policy: bool,
    /// Whether it has `#[spawn]`.
    pub spawn: bool,
    /// Whether it has `#[memo]`.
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

    /// A Mermaid flowchart of the graph and its subgraphs.
    ///
    /// A join is a hexagon, a node that takes items has a double border, and an edge that may not
    /// fire is dotted and labelled.
    pub fn mermaid(&self) -> String {
        Flowchart(self).to_string()
    }
}
