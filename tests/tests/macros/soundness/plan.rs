//! A graph as data, whose conditions are seeded coin tosses.

use crate::graph::analyze::{Route, Shape, Vertex};
use fastrand::Rng;

/// After this many steps no rule selects anything, so that an endless graph has a final state too.
pub const STEPS: usize = 60;

#[derive(Clone, Debug)]
pub struct Plan {
    pub start: Rule,
    pub nodes: Vec<PlanNode>,
}

#[derive(Clone, Debug)]
pub struct PlanNode {
    pub rule: Rule,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Plain,
    Item,
    Join,
}

/// Each condition has a coin of its own, so that moving it changes none of its tosses.
#[derive(Clone, Debug)]
pub enum Rule {
    Edge(usize),
    End,
    All(Vec<Rule>),
    OneOf { coin: u64, arms: Vec<Rule> },
    Each { coin: u64, body: Box<Rule>, otherwise: Box<Rule> },
}

/// A node and its item, which is 0 if it takes none.
pub type Task = (usize, u64);

/// The tasks of each step, in fold order.
pub type Trace = Vec<Vec<Task>>;

/// A number below `sides`, which depends only on the coin and on `luck`.
pub fn toss(coin: u64, luck: u64, sides: usize) -> usize {
    Rng::with_seed(Rng::with_seed(coin).u64(..) ^ luck).usize(..sides)
}

/// What decides a rule's conditions, the `visit`th time that it is evaluated in the run `seed`.
pub fn luck(seed: u64, visit: usize) -> u64 {
    Rng::with_seed(seed << 16 | visit as u64).u64(..)
}

impl Rule {
    /// Each edge that fires, with the item that it would send. `None` is `END`.
    pub fn fire(&self, luck: u64) -> Vec<Option<Task>> {
        match self {
            Self::Edge(node) => vec![Some((*node, luck))],
            Self::End => vec![None],
            Self::All(rules) => rules.iter().flat_map(|rule| rule.fire(luck)).collect(),
            Self::OneOf { coin, arms } => arms[toss(*coin, luck, arms.len())].fire(luck),
            Self::Each { coin, body, otherwise } => {
                let rounds = 1..=toss(*coin, luck, 3) as u64;
                let fired: Vec<_> = rounds.flat_map(|round| body.fire(luck ^ round)).collect();
                if fired.is_empty() { otherwise.fire(luck) } else { fired }
            }
        }
    }

    pub fn route(&self) -> Route {
        match self {
            Self::Edge(node) => Route::Node(*node),
            Self::End => Route::End,
            Self::All(rules) => Route::All(rules.iter().map(Self::route).collect()),
            Self::OneOf { arms, .. } => Route::OneOf(arms.iter().map(Self::route).collect()),
            Self::Each { body, otherwise, .. } => {
                Route::Each(body.route().into(), otherwise.route().into())
            }
        }
    }

    fn shuffle_lists(&mut self, rng: &mut Rng) {
        match self {
            Self::Edge(_) | Self::End => {}
            Self::All(rules) => {
                rng.shuffle(rules);
                rules.iter_mut().for_each(|rule| rule.shuffle_lists(rng));
            }
            Self::OneOf { arms, .. } => arms.iter_mut().for_each(|arm| arm.shuffle_lists(rng)),
            Self::Each { body, otherwise, .. } => {
                body.shuffle_lists(rng);
                otherwise.shuffle_lists(rng);
            }
        }
    }
}

impl Plan {
    /// Its shape, with or without `#[allow(reruns, endless)]` on every node.
    pub fn shape(&self, allow: bool) -> Shape {
        let nodes = self.nodes.iter().map(|node| Vertex {
            route: node.rule.route(),
            takes_item: node.kind == Kind::Item,
            join: node.kind == Kind::Join,
            allow_reruns: allow,
            allow_endless: allow,
        });
        Shape { start: self.start.route(), nodes: nodes.collect() }
    }

    pub fn with_lists_shuffled(&self, rng: &mut Rng) -> Self {
        let mut plan = self.clone();
        plan.start.shuffle_lists(rng);
        plan.nodes.iter_mut().for_each(|node| node.rule.shuffle_lists(rng));
        plan
    }

    /// The tasks that the rule of `from` selects after the steps in `trace`.
    pub fn select(&self, from: Option<usize>, trace: &Trace, seed: u64) -> Vec<Task> {
        let rule = from.map_or(&self.start, |node| &self.nodes[node].rule);
        let visits = trace.iter().filter(|step| step.iter().any(|task| Some(task.0) == from));
        let fired = rule.fire(luck(seed, visits.count())).into_iter().flatten();
        let task =
            |(node, item): Task| (node, if self.nodes[node].kind == Kind::Item { item } else { 0 });
        fired.map(task).filter(|_| trace.len() < STEPS).collect()
    }
}
