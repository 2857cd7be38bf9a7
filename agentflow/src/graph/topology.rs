/// A graph's nodes and edges.
#[derive(Debug)]
pub struct Topology {
    /// The name of the graph's type.
    pub name: &'static str,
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
}
