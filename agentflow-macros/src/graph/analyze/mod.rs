//! What follows from a graph's shape: what each join waits for, what can share a step, and what is
//! wired wrong. Nothing here knows of tokens.

mod bits;
mod endless;
mod joins;
mod pairs;
mod paths;
mod reruns;
mod shape;

pub use bits::Bits;
pub use reruns::Rerun;
pub use shape::{Route, Shape, Vertex};

use pairs::Pairs;
use paths::Paths;

#[derive(Debug, PartialEq, Eq)]
pub enum Mistake {
    Unreachable(usize),
    /// A cycle from which no path leads to `END`.
    Trap(Vec<usize>),
    /// A cycle of edges that always fire.
    CertainCycle(Vec<usize>),
    /// A cycle of a loop that stays live whichever way its rules choose.
    ClosedLoop(Vec<usize>),
    Rerun(Rerun),
    /// Joins, each of which waits for the next, and the last for the first.
    Stall(Vec<usize>),
}

pub struct Analysis {
    paths: Paths,
    reachable: Bits,
    dominators: Vec<Bits>,
    live_with: Vec<Bits>,
    delay: Vec<Vec<u32>>,
    /// For each node, the others that it waits for.
    pub feeders: Vec<Bits>,
}

pub fn analyze(shape: &Shape) -> (Analysis, Vec<Mistake>) {
    let (analysis, reruns) = reruns::repair(shape);
    let Analysis { paths, reachable, feeders, live_with, .. } = &analysis;

    let traps = endless::traps(shape, paths, reachable);
    let untrapped = reachable.difference(&paths.reached_from(&traps.concat(), &paths.none()));
    let mut mistakes: Vec<_> = orphans(shape).into_iter().map(Mistake::Unreachable).collect();
    mistakes.extend(traps.into_iter().map(Mistake::Trap));
    let certain = endless::certain_cycles(shape, &untrapped);
    let unblamed = untrapped.difference(&Bits::of(paths.len(), certain.concat()));
    mistakes.extend(certain.into_iter().map(Mistake::CertainCycle));
    let closed = endless::closed_loops(shape, paths, &unblamed);
    mistakes.extend(closed.into_iter().map(Mistake::ClosedLoop));
    // A node that is a join only by our repair is no ground for blaming the user's joins.
    let stalls = joins::stalls(feeders, live_with).into_iter();
    let stalls = stalls.filter(|joins| joins.iter().all(|join| shape.nodes[*join].join));
    mistakes.extend(stalls.map(Mistake::Stall));
    mistakes.extend(reruns.into_iter().map(Mistake::Rerun));
    (analysis, mistakes)
}

/// The first node of each part that `START` cannot reach. An edge to it would connect the part.
pub fn orphans(shape: &Shape) -> Vec<usize> {
    let paths = paths_of(shape);
    let reachable = paths.reached_from(&shape.start.targets(), &paths.none());
    let unreachable = Bits::of(paths.len(), 0..paths.len()).difference(&reachable);
    let has_no_way_in = |part: &Vec<usize>| {
        part.iter()
            .flat_map(|node| &paths.previous[*node])
            .all(|from| part.binary_search(from).is_ok())
    };
    paths.components(&unreachable).into_iter().filter(has_no_way_in).map(|part| part[0]).collect()
}

/// Whether any path leads from `START` to `END`.
pub fn can_end(shape: &Shape) -> bool {
    let reachable = paths_of(shape).breadth_first(&shape.start.targets());
    shape.start.names_end() || reachable.iter().any(|node| shape.nodes[*node].route.names_end())
}

fn paths_of(shape: &Shape) -> Paths {
    Paths::new(shape.nodes.iter().map(|node| node.route.targets()).collect())
}

impl Analysis {
    fn of(shape: &Shape) -> Self {
        let (paths, entries) = (paths_of(shape), shape.start.targets());
        let reachable = paths.reached_from(&entries, &paths.none());
        let dominators = paths.dominators(&entries);
        let feeders = joins::feeders(shape, &paths, &dominators);
        let Pairs { live_with, delay } = pairs::find(shape, &paths, &feeders, &reachable);
        Self { paths, reachable, dominators, live_with, delay, feeders }
    }

    /// For each node, those that can have a task in the same step as one of its own.
    pub fn step_mates(&self) -> Vec<Bits> {
        let mut mates = self.live_with.clone();
        for (join, feeders) in self.feeders.iter().enumerate() {
            for feeder in feeders.intersection(&self.live_with[join]).members() {
                mates[join].remove(feeder);
                mates[feeder].remove(join);
            }
        }
        mates
    }
}

/// The nodes that have step mates, in groups such that no two groups ever share a step.
pub fn crowds(mates: &[Bits]) -> Vec<Vec<usize>> {
    let mut placed = Bits::empty(mates.len());
    let mut crowds = Vec::new();
    for first in 0..mates.len() {
        if !mates[first].is_empty() && placed.insert(first) {
            let (mut crowd, mut visited) = (vec![first], 0);
            while let Some(&node) = crowd.get(visited) {
                crowd.extend(mates[node].difference(&placed).members());
                placed = placed.union(&mates[node]);
                visited += 1;
            }
            crowd.sort_unstable();
            crowds.push(crowd);
        }
    }
    crowds
}
