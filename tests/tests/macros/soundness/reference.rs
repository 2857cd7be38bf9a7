//! Supersteps and joins, straight from their definitions. It shares no code with the engine or the
//! analysis, and cares nothing for speed.

use super::plan::{Kind, Plan, Rule, Task, Trace};
use std::collections::BTreeSet;

type Nodes = BTreeSet<usize>;

fn targets(rule: &Rule) -> Nodes {
    match rule {
        Rule::Edge(node) => Nodes::from([*node]),
        Rule::End => Nodes::new(),
        Rule::All(rules) | Rule::OneOf { arms: rules, .. } => {
            rules.iter().flat_map(targets).collect()
        }
        Rule::Each { body, otherwise, .. } => &targets(body) | &targets(otherwise),
    }
}

pub struct Reference<'a> {
    plan: &'a Plan,
    next: Vec<Nodes>,
    feeders: Vec<Nodes>,
}

impl<'a> Reference<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        let next = plan.nodes.iter().map(|node| targets(&node.rule)).collect();
        let mut reference = Self { plan, next, feeders: vec![Nodes::new(); plan.nodes.len()] };
        let joins =
            Nodes::from_iter(reference.all().filter(|node| plan.nodes[*node].kind == Kind::Join));
        let near: Vec<Nodes> = reference
            .all()
            .map(|node| if joins.contains(&node) { reference.near(node) } else { Nodes::new() })
            .collect();
        for &join in &joins {
            let later = joins
                .iter()
                .filter(|other| near[**other].contains(&join) && !near[join].contains(other));
            reference.feeders[join] = reference.leading_to(join, later.copied().collect());
        }
        reference
    }

    fn all(&self) -> std::ops::Range<usize> {
        0..self.plan.nodes.len()
    }

    /// Whether a path leads from one of `origins` to `goal` that touches nothing `avoided` before it.
    fn has_path(&self, origins: Nodes, goal: usize, avoided: &Nodes) -> bool {
        let (mut pending, mut seen) = (Vec::from_iter(origins), avoided.clone());
        while let Some(node) = pending.pop() {
            if node == goal {
                return true;
            }
            if seen.insert(node) {
                pending.extend(&self.next[node]);
            }
        }
        false
    }

    fn leading_to(&self, join: usize, avoided: Nodes) -> Nodes {
        let others = self.all().filter(|node| *node != join);
        others.filter(|node| self.has_path(Nodes::from([*node]), join, &avoided)).collect()
    }

    fn near(&self, join: usize) -> Nodes {
        let dominates =
            |node: &usize| !self.has_path(targets(&self.plan.start), join, &Nodes::from([*node]));
        self.leading_to(join, self.all().filter(dominates).collect())
    }

    /// Gives `None` if the run stalls.
    pub fn run(&self, seed: u64) -> Option<Trace> {
        let mut trace = Trace::new();
        let mut live: Vec<Task> = self.plan.select(None, &trace, seed);
        while !live.is_empty() {
            live.sort_by_key(|task| task.0);
            live.dedup_by(|a, b| a.0 == b.0 && self.plan.nodes[a.0].kind != Kind::Item);
            let waits =
                |task: &Task| live.iter().any(|other| self.feeders[task.0].contains(&other.0));
            let (waiting, ready): (Vec<Task>, Vec<Task>) =
                live.iter().partition(|task| waits(task));
            if ready.is_empty() {
                return None;
            }
            let ran: Nodes = ready.iter().map(|task| task.0).collect();
            trace.push(ready);
            live = waiting;
            live.extend(ran.iter().flat_map(|node| self.plan.select(Some(*node), &trace, seed)));
        }
        Some(trace)
    }
}
