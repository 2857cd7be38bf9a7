//! Nodes that one branch reaches while a sibling branch can still reach them.

use super::{Analysis, Bits, Shape, joins};

/// Each report costs another analysis, so there is an end to them.
const MOST_REPORTED: usize = 8;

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
    let mut reruns = Vec::new();
    loop {
        let analysis = Analysis::of(&shape);
        match first_cause(&shape, &analysis) {
            Some(rerun) if reruns.len() < MOST_REPORTED => {
                shape.nodes[rerun.node].join = true;
                reruns.push(rerun);
            }
            _ => return (analysis, reruns),
        }
    }
}

/// A node that may run twice, and not just because another one does.
fn first_cause(shape: &Shape, analysis: &Analysis) -> Option<Rerun> {
    let (paths, certain) = (&analysis.paths, shape.certain_paths());
    let order = paths.breadth_first(&shape.start.targets());
    let nodes = |keep: &dyn Fn(usize) -> bool| {
        Bits::of(paths.len(), (0..paths.len()).filter(|it| keep(*it)))
    };
    let allowed = nodes(&|node| shape.nodes[node].allow_reruns);
    // A join waits for its branches, even while one of them has looped back to try again.
    let awaited = |join: usize| {
        let branches = joins::branches(join, paths, &analysis.dominators).members();
        let wandering = paths.reached_from(&branches, &Bits::of(paths.len(), [join]));
        (join, wandering.intersection(&analysis.feeders[join]))
    };
    let joins: Vec<_> = (0..paths.len()).filter(|it| shape.nodes[*it].join).map(awaited).collect();

    let rerun = |node: usize, passable: &Bits, closed: &Bits| {
        let vertex = &shape.nodes[node];
        if vertex.join || vertex.allow_reruns || analysis.live_with[node].is_empty() {
            return None;
        }
        // Through a dominator, or a join that waits for this node, lies a loop's next round.
        let mut avoided = analysis.dominators[node].difference(passable).union(closed);
        avoided.insert(node);
        for (join, _) in joins.iter().filter(|(_, awaited)| awaited.contains(node)) {
            avoided.insert(*join);
        }
        let leading = paths.leading_to(&paths.previous[node], &avoided);
        let mut siblings = leading.intersection(&analysis.live_with[node]).members();
        siblings.sort_by_key(|sibling| analysis.delay[node][*sibling]);
        // A merge excuses a sibling only if some rule on its way then chooses to go round again.
        let bound_to_arrive = certain.leading_to(&certain.previous[node], &avoided);
        let sibling = siblings.into_iter().find(|it| {
            bound_to_arrive.contains(*it) || arrives_unmerged(analysis, *it, node, &leading)
        })?;
        Some(Rerun { node, sibling })
    };

    // A node runs once for each item anyway. If its items come in waves, what follows it reruns.
    let in_waves = nodes(&|node| {
        shape.nodes[node].takes_item && rerun(node, &paths.none(), &allowed).is_some()
    });
    let plain = order.iter().filter(|node| !shape.nodes[**node].takes_item);
    let reruns: Vec<Rerun> = plain.filter_map(|node| rerun(*node, &in_waves, &allowed)).collect();
    let suspects = Bits::of(paths.len(), reruns.iter().map(|rerun| rerun.node));
    // What a rerun causes comes later than it. But in a loop that no single node heads, the branches
    // look guilty from the start, by way of the suspect that they lead to.
    let causes = reruns.iter().filter_map(|&Rerun { node, .. }| {
        let ahead = paths.reached_from(&paths.next[node], &analysis.dominators[node]);
        let own = nodes(&|other| analysis.dominators[other].contains(node));
        rerun(node, &in_waves, &allowed.union(&suspects.intersection(&ahead).difference(&own)))
    });
    let delay = |rerun: &Rerun| analysis.delay[rerun.node][rerun.sibling];
    // Of two that arise at once, the one further from `START` is where the branches meet.
    causes.min_by_key(delay).or_else(|| reruns.iter().rev().copied().min_by_key(delay))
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
