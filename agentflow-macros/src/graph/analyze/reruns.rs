//! Nodes that one branch reaches while a sibling branch can still reach them.

use super::{Analysis, Bits, Shape};

/// Each report costs another analysis, so there is an end to them.
const MOST_REPORTED: usize = 8;
/// In a graph of up to this many nodes, several candidates are tried to find the one at fault.
const SMALL: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rerun {
    pub node: usize,
    /// A node that can be live with it, and still leads to it.
    pub sibling: usize,
}

/// Finds the nodes that need `#[join]`, and gives the analysis of the graph as if they had it.
///
/// A node that runs twice makes others do so too. Those are not mistakes of their own.
pub fn repair(shape: &Shape) -> (Analysis, Vec<Rerun>) {
    let mut shape = shape.clone();
    let mut analysis = Analysis::of(&shape);
    let mut reruns = Vec::new();
    let mut candidates = find(&shape, &analysis);
    while reruns.len() < MOST_REPORTED {
        let tried = if shape.nodes.len() <= SMALL { MOST_REPORTED } else { 1 };
        let trials = candidates.iter().take(tried).map(|&rerun| {
            let mut joined = shape.clone();
            joined.nodes[rerun.node].join = true;
            let analysis = Analysis::of(&joined);
            (find(&joined, &analysis), rerun, joined, analysis)
        });
        let Some(best) = trials.min_by_key(|(left, ..)| left.len()) else { break };
        let rerun;
        (candidates, rerun, shape, analysis) = best;
        reruns.push(rerun);
    }
    (analysis, reruns)
}

/// Every node that may run twice, nearest to `START` first.
fn find(shape: &Shape, analysis: &Analysis) -> Vec<Rerun> {
    let paths = &analysis.paths;
    let order = paths.breadth_first(&shape.start.targets());
    let nodes = |keep: &dyn Fn(usize) -> bool| {
        Bits::of(paths.len(), (0..paths.len()).filter(|it| keep(*it)))
    };
    let allowed = nodes(&|node| shape.nodes[node].allow_reruns);
    let joins = nodes(&|node| shape.nodes[node].join).members();

    let late_sibling = |node: usize, passable: &Bits| {
        let vertex = &shape.nodes[node];
        if vertex.join || vertex.allow_reruns || analysis.live_with[node].is_empty() {
            return None;
        }
        // Through a dominator, or a join that waits for this node, lies a loop's next round.
        let mut avoided = analysis.dominators[node].difference(passable).union(&allowed);
        avoided.insert(node);
        for &join in joins.iter().filter(|join| analysis.feeders[**join].contains(node)) {
            avoided.insert(join);
        }
        let leading = paths.leading_to(&paths.previous[node], &avoided);
        let siblings = leading.intersection(&analysis.live_with[node]).members();
        siblings.into_iter().find(|sibling| arrives_unmerged(analysis, *sibling, node, &leading))
    };

    // A node runs once for each item anyway. If its items come in waves, what follows it reruns.
    let none = paths.none();
    let in_waves =
        nodes(&|node| shape.nodes[node].takes_item && late_sibling(node, &none).is_some());
    let plain = order.into_iter().filter(|node| !shape.nodes[*node].takes_item);
    plain.filter_map(|node| Some(Rerun { node, sibling: late_sibling(node, &in_waves)? })).collect()
}

/// Whether `sibling` gets to `node`, by way of `leading`, without first merging with its successors.
fn arrives_unmerged(analysis: &Analysis, sibling: usize, node: usize, leading: &Bits) -> bool {
    let paths = &analysis.paths;
    let step = |from: &Bits| {
        let next = from.members().into_iter().flat_map(|it| paths.next[it].iter().copied());
        Bits::of(paths.len(), next)
    };
    let (mut own, mut other) = (Bits::of(paths.len(), [node]), Bits::of(paths.len(), [sibling]));
    let mut unvisited = leading.clone();
    while !other.is_empty() {
        unvisited = unvisited.difference(&other);
        (own, other) = (step(&own), step(&other));
        if other.contains(node) {
            return true;
        }
        other = other.intersection(&unvisited).difference(&own);
    }
    false
}
