//! Which nodes each join waits for.

use super::{Bits, Paths, Shape};

/// The nodes with a path to `join` that touches none of its dominators: those of the same round.
pub fn branches(join: usize, paths: &Paths, dominators: &[Bits]) -> Bits {
    paths.leading_to(&paths.previous[join], &dominators[join])
}

/// For each node, the others that it waits for: none, unless it is a join.
pub fn feeders(shape: &Shape, paths: &Paths, dominators: &[Bits]) -> Vec<Bits> {
    let joins: Vec<usize> = (0..paths.len()).filter(|node| shape.nodes[*node].join).collect();
    let mut near = vec![paths.none(); paths.len()];
    for &join in &joins {
        near[join] = branches(join, paths, dominators);
    }
    let mut feeders = vec![paths.none(); paths.len()];
    for &join in &joins {
        // In a loop a later join also leads back to this one, but only in the next round.
        let comes_after =
            |other: &usize| near[*other].contains(join) && !near[join].contains(*other);
        let avoided =
            Bits::of(paths.len(), joins.iter().copied().filter(comes_after).chain([join]));
        feeders[join] = paths.leading_to(&paths.previous[join], &avoided);
    }
    feeders
}

/// The groups of joins that can be live together and wait for each other, each as a cycle.
pub fn stalls(feeders: &[Bits], live_with: &[Bits]) -> Vec<Vec<usize>> {
    let joins = Bits::of(feeders.len(), (0..feeders.len()).filter(|it| !feeders[*it].is_empty()));
    let awaited = |(feeders, live): (&Bits, _)| feeders.intersection(live).intersection(&joins);
    let waits = Paths::new(feeders.iter().zip(live_with).map(|it| awaited(it).members()).collect());
    waits.components(&joins).iter().filter_map(|component| waits.cycle_in(component)).collect()
}
