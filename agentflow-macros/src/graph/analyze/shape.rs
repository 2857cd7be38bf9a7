//! A graph without its names and expressions: all that the analysis sees.

use super::{Bits, Paths};

#[derive(Clone, Debug)]
pub struct Shape {
    pub start: Route,
    pub nodes: Vec<Vertex>,
}

impl Shape {
    /// The edges that always fire.
    pub(super) fn certain_paths(&self) -> Paths {
        Paths::new(self.nodes.iter().map(|node| node.route.certain_targets()).collect())
    }
}

#[derive(Clone, Debug)]
pub struct Vertex {
    pub route: Route,
    pub takes_item: bool,
    pub join: bool,
    pub allow_reruns: bool,
    pub allow_endless: bool,
}

/// What a rule may select.
#[derive(Clone, Debug)]
pub enum Route {
    Node(usize),
    End,
    /// An edge that has been reported. It may have been meant to lead anywhere.
    Unknown,
    All(Vec<Route>),
    OneOf(Vec<Route>),
    /// The first any number of times, or else the second.
    Each(Box<Route>, Box<Route>),
}

impl Route {
    pub const NOTHING: Self = Self::All(Vec::new());

    fn parts(&self) -> Vec<&Self> {
        match self {
            Self::Node(_) | Self::End | Self::Unknown => Vec::new(),
            Self::All(routes) | Self::OneOf(routes) => routes.iter().collect(),
            Self::Each(body, otherwise) => vec![body, otherwise],
        }
    }

    /// The nodes that it may select, in ascending order.
    pub fn targets(&self) -> Vec<usize> {
        match self {
            Self::Node(node) => vec![*node],
            _ => sorted(self.parts().into_iter().flat_map(Self::targets).collect()),
        }
    }

    /// The nodes that it selects whatever the state.
    pub fn certain_targets(&self) -> Vec<usize> {
        let parts = self.parts().into_iter().map(Self::certain_targets);
        match self {
            Self::Node(node) => vec![*node],
            Self::End | Self::Unknown | Self::All(_) => sorted(parts.flatten().collect()),
            Self::OneOf(_) | Self::Each(..) => parts
                .reduce(|common, part| common.into_iter().filter(|it| part.contains(it)).collect())
                .unwrap_or_default(),
        }
    }

    /// Whether it selects one of `nodes` whatever the state, if not always the same one.
    pub fn must_select(&self, nodes: &Bits) -> bool {
        let parts = self.parts();
        match self {
            Self::Node(node) => nodes.contains(*node),
            Self::End | Self::Unknown | Self::All(_) => {
                parts.iter().any(|it| it.must_select(nodes))
            }
            Self::OneOf(_) | Self::Each(..) => {
                !parts.is_empty() && parts.iter().all(|it| it.must_select(nodes))
            }
        }
    }

    pub fn names_end(&self) -> bool {
        matches!(self, Self::End) || self.parts().into_iter().any(Self::names_end)
    }

    pub fn may_end(&self) -> bool {
        matches!(self, Self::End | Self::Unknown) || self.parts().into_iter().any(Self::may_end)
    }

    /// Visits each two edges that may fire together. An edge in a loop may fire with itself.
    pub fn for_each_pair(&self, visit: &mut impl FnMut(usize, usize)) {
        let mut cross = |left: &[usize], right: &[usize]| {
            left.iter().for_each(|a| right.iter().for_each(|b| visit(*a, *b)));
        };
        match self {
            Self::All(routes) => {
                let mut earlier = Vec::new();
                for targets in routes.iter().map(Self::targets) {
                    cross(&earlier, &targets);
                    earlier.extend(targets);
                }
            }
            Self::Each(body, _) => cross(&body.targets(), &body.targets()),
            Self::Node(_) | Self::End | Self::Unknown | Self::OneOf(_) => {}
        }
        for part in self.parts() {
            part.for_each_pair(visit);
        }
    }
}

fn sorted(mut nodes: Vec<usize>) -> Vec<usize> {
    nodes.sort_unstable();
    nodes.dedup();
    nodes
}
