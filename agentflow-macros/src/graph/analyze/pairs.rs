//! Which nodes can be live at once: a fixed point over pairs.
//!
//! The seeds are the pairs that one rule can select together. From a pair, each side moves on to
//! its targets, except that a join stays put beside one of its feeders, and may stay put beside any
//! node that can be live with one of them.

use super::{Bits, Paths, Shape};

pub struct Pairs {
    /// For each node, those that can be live with it. It is among them if it can have two items.
    pub live_with: Vec<Bits>,
    /// For each of those pairs, how many steps after its fork it first occurs.
    pub delay: Vec<Vec<u32>>,
}

struct Search<'a> {
    shape: &'a Shape,
    paths: &'a Paths,
    feeders: &'a [Bits],
    found: Pairs,
    steps: u32,
    /// For each join, the nodes beside which a third node may keep it waiting.
    held_beside: Vec<Bits>,
    pending: Vec<(usize, usize)>,
}

pub fn find(shape: &Shape, paths: &Paths, feeders: &[Bits], reachable: &Bits) -> Pairs {
    let held_beside = vec![paths.none(); paths.len()];
    let found =
        Pairs { live_with: held_beside.clone(), delay: vec![vec![0; paths.len()]; paths.len()] };
    let mut search =
        Search { shape, paths, feeders, found, steps: 0, held_beside, pending: Vec::new() };
    let rules = reachable.members().into_iter().map(|node| &shape.nodes[node].route);
    for route in rules.chain([&shape.start]) {
        route.for_each_pair(&mut |a, b| search.add(a, b));
    }
    while !search.pending.is_empty() {
        search.steps += 1;
        for (a, b) in std::mem::take(&mut search.pending) {
            search.advance(a, b);
        }
        if search.pending.is_empty() {
            search.hold_joins();
        }
    }
    search.found
}

impl Search<'_> {
    fn add(&mut self, a: usize, b: usize) {
        if a == b {
            // Edges to a plain node merge. Items do not, but their rule is still evaluated once.
            if self.shape.nodes[a].takes_item {
                self.found.live_with[a].insert(a);
            }
        } else if self.found.live_with[a].insert(b) {
            self.found.live_with[b].insert(a);
            (self.found.delay[a][b], self.found.delay[b][a]) = (self.steps, self.steps);
            self.pending.push((a, b));
        }
    }

    fn advance(&mut self, a: usize, b: usize) {
        let paths = self.paths;
        let (a_runs, b_runs) = (!self.feeders[a].contains(b), !self.feeders[b].contains(a));
        if a_runs && b_runs {
            for &next_a in &paths.next[a] {
                for &next_b in &paths.next[b] {
                    self.add(next_a, next_b);
                }
            }
        }
        if b_runs && (!a_runs || self.held_beside[a].contains(b)) {
            paths.next[b].iter().for_each(|next| self.add(a, *next));
        }
        if a_runs && (!b_runs || self.held_beside[b].contains(a)) {
            paths.next[a].iter().for_each(|next| self.add(*next, b));
        }
    }

    fn hold_joins(&mut self) {
        for join in (0..self.paths.len()).filter(|node| self.shape.nodes[*node].join) {
            let live = &self.found.live_with[join];
            let holders = live.intersection(&self.feeders[join]).members();
            let others = live.difference(&self.feeders[join]).difference(&self.held_beside[join]);
            for other in others.members() {
                if holders.iter().any(|holder| self.found.live_with[*holder].contains(other)) {
                    self.held_beside[join].insert(other);
                    self.pending.push((join, other));
                }
            }
        }
    }
}
