//! Cycles that a run could never leave.

use super::{Bits, Paths, Shape};

/// The cycles from which no path leads to `END`.
pub fn traps(shape: &Shape, paths: &Paths, reachable: &Bits) -> Vec<Vec<usize>> {
    let exits: Vec<usize> =
        (0..paths.len()).filter(|it| shape.nodes[*it].route.may_end()).collect();
    let stuck = reachable.difference(&paths.leading_to(&exits, &paths.none()));
    // Nodes that only lead into such a cycle share its mistake, or its permission.
    let is_trap = |component: &&Vec<usize>| {
        component.iter().all(|node| {
            !shape.nodes[*node].allow_endless
                && paths.next[*node].iter().all(|next| component.binary_search(next).is_ok())
        })
    };
    paths.components(&stuck).iter().filter(is_trap).filter_map(|it| paths.cycle_in(it)).collect()
}

/// The cycles of edges that always fire, among the nodes `within`.
pub fn certain_cycles(shape: &Shape, within: &Bits) -> Vec<Vec<usize>> {
    let certain = shape.certain_paths();
    let components = certain.components(within);
    let refused =
        components.iter().filter(|it| it.iter().all(|node| !shape.nodes[*node].allow_endless));
    refused.filter_map(|component| certain.cycle_in(component)).collect()
}

/// A cycle of each loop, among the nodes `within`, whose rules have choices that all keep it live.
pub fn closed_loops(shape: &Shape, paths: &Paths, within: &Bits) -> Vec<Vec<usize>> {
    let closed_cycle = |mut members: Vec<usize>| loop {
        let (kept, count) = (Bits::of(paths.len(), members.iter().copied()), members.len());
        members.retain(|node| shape.nodes[*node].route.must_select(&kept));
        if members.len() == count {
            return paths.components(&kept).iter().find_map(|it| paths.cycle_in(it));
        }
    };
    let components = paths.components(within).into_iter();
    let refused = components.filter(|it| it.iter().all(|node| !shape.nodes[*node].allow_endless));
    refused.filter_map(closed_cycle).collect()
}
