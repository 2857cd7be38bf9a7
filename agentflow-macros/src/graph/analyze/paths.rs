//! Reachability, dominators and cycles.

use super::Bits;
use std::collections::VecDeque;

/// A directed graph over the nodes' indices.
pub struct Paths {
    pub next: Vec<Vec<usize>>,
    pub previous: Vec<Vec<usize>>,
}

impl Paths {
    pub fn new(next: Vec<Vec<usize>>) -> Self {
        let mut previous = vec![Vec::new(); next.len()];
        for (from, targets) in next.iter().enumerate() {
            targets.iter().for_each(|to| previous[*to].push(from));
        }
        Self { next, previous }
    }

    pub fn len(&self) -> usize {
        self.next.len()
    }

    pub fn none(&self) -> Bits {
        Bits::empty(self.len())
    }

    /// The nodes with a path from one of `origins` that touches nothing in `avoided`.
    pub fn reached_from(&self, origins: &[usize], avoided: &Bits) -> Bits {
        Bits::of(self.len(), walk(&self.next, origins, avoided))
    }

    /// The nodes with a path to one of `goals` that touches nothing in `avoided`.
    pub fn leading_to(&self, goals: &[usize], avoided: &Bits) -> Bits {
        Bits::of(self.len(), walk(&self.previous, goals, avoided))
    }

    /// `origins` and what they reach, nearest first.
    pub fn breadth_first(&self, origins: &[usize]) -> Vec<usize> {
        walk(&self.next, origins, &self.none())
    }

    /// For each node, those on every path from `entries` to it, itself included.
    pub fn dominators(&self, entries: &[usize]) -> Vec<Bits> {
        let order = self.breadth_first(entries);
        let mut dominators = vec![Bits::of(self.len(), order.iter().copied()); self.len()];
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &node in &order {
                let mut common = self.none();
                if !entries.contains(&node) {
                    let previous = self.previous[node].iter().map(|it| &dominators[*it]);
                    common = previous.fold(dominators[node].clone(), |a, b| a.intersection(b));
                }
                common.insert(node);
                changed |= common != dominators[node];
                dominators[node] = common;
            }
        }
        dominators
    }

    /// The strongly connected components of the part `within`, each in ascending order.
    pub fn components(&self, within: &Bits) -> Vec<Vec<usize>> {
        let mut done = Bits::of(self.len(), 0..self.len()).difference(within);
        let mut components = Vec::new();
        for node in within.members() {
            if !done.contains(node) {
                let ahead = self.reached_from(&[node], &done);
                let component = ahead.intersection(&self.leading_to(&[node], &done));
                done = done.union(&component);
                components.push(component.members());
            }
        }
        components
    }

    /// A shortest cycle through the first node of a component, starting there.
    pub fn cycle_in(&self, component: &[usize]) -> Option<Vec<usize>> {
        let first = component[0];
        let mut unvisited = Bits::of(self.len(), component[1..].iter().copied());
        let mut queue = VecDeque::from([vec![first]]);
        while let Some(path) = queue.pop_front() {
            for &next in &self.next[path[path.len() - 1]] {
                if next == first {
                    return Some(path);
                }
                if unvisited.contains(next) {
                    unvisited.remove(next);
                    queue.push_back([&path[..], &[next]].concat());
                }
            }
        }
        None
    }
}

fn walk(edges: &[Vec<usize>], origins: &[usize], avoided: &Bits) -> Vec<usize> {
    let mut seen = avoided.clone();
    let mut found: Vec<usize> = origins.iter().copied().filter(|it| seen.insert(*it)).collect();
    let mut visited = 0;
    while visited < found.len() {
        for &next in &edges[found[visited]] {
            if seen.insert(next) {
                found.push(next);
            }
        }
        visited += 1;
    }
    found
}
