//! Finds every mistake that needs no types.
//!
//! Each check also repairs what it reports, as the user most likely will. So one mistake makes one
//! error, and what is left still expands.

mod edges;
mod names;
mod wiring;

pub use names::variant_name;

use super::{
    analyze::{Analysis, Route, Shape, Vertex, analyze, orphans},
    ast::{Graph, Target},
    limits,
};
use crate::support::Errors;

/// Gives the analysis, unless the graph is too broken or too large for one.
pub fn check(graph: &mut Graph, errors: &mut Errors) -> Option<Analysis> {
    if !within_limits(graph, errors) {
        return None;
    }
    names::one_start(graph, errors);
    names::one_rule_each(graph, errors);
    names::distinct_variants(graph, errors);
    names::distinct_aliases(graph, errors);
    edges::resolve(graph, errors);
    edges::items_agree(graph, errors);
    edges::joins_take_no_items(graph, errors);
    edges::rules_select_something(graph, errors);
    if graph.incomplete {
        return None;
    }
    let (analysis, mistakes) = analyze(&shape(graph));
    for mistake in mistakes {
        wiring::report(graph, &mistake, errors);
    }
    // An edge to nowhere may be meant for a join, which would then wait and race with nothing.
    let mut has_loose_edges = false;
    graph.for_each_edge(|edge| has_loose_edges |= edge.node.is_none());
    let has_joins = graph.nodes.iter().any(|node| node.attributes.join.is_some());
    (!has_loose_edges || !has_joins).then_some(analysis)
}

fn within_limits(graph: &mut Graph, errors: &mut Errors) -> bool {
    let mut edges = 0;
    graph.for_each_edge(|_| edges += 1);
    let sizes = [("nodes", graph.nodes.len(), limits::NODES), ("edges", edges, limits::EDGES)];
    let Some((what, size, limit)) = sizes.into_iter().find(|(_, size, limit)| size > limit) else {
        return true;
    };
    let name = &graph.name;
    let help = "help: move a part of it into a graph of its own, and run that with `cx.subgraph`";
    errors.at(name, format!("`{name}` has {size} {what}, and the limit is {limit}\n{help}"));
    graph.starts.clear();
    graph.strays.clear();
    for node in &mut graph.nodes {
        (node.target, node.faulty) = (Target::Broken, true);
    }
    graph.nodes.truncate(limits::NODES);
    false
}

fn shape(graph: &Graph) -> Shape {
    let nodes = graph.nodes.iter().map(|node| Vertex {
        route: rule(&node.target),
        takes_item: node.item.is_some(),
        join: node.attributes.join.is_some(),
        allow_reruns: node.attributes.allow_reruns,
        allow_endless: node.attributes.allow_endless,
    });
    let start = Route::OneOf(graph.starts.iter().map(|start| rule(&start.target)).collect());
    let mut shape = Shape { start, nodes: nodes.collect() };
    for stray in &graph.strays {
        let route = stray.from.map_or(&mut shape.start, |node| &mut shape.nodes[node].route);
        *route = Route::OneOf(vec![route.clone(), rule(&stray.target)]);
    }
    if graph.starts.is_empty() {
        let entries = orphans(&shape).into_iter().map(Route::Node);
        shape.start = Route::OneOf(entries.chain([shape.start]).collect());
    }
    shape
}

/// A rule that may select nothing has been reported, and counts as if it had its `else { END }`.
fn rule(target: &Target) -> Route {
    match edges::gap(target) {
        Some(_) => Route::OneOf(vec![route(target), Route::End]),
        None => route(target),
    }
}

fn route(target: &Target) -> Route {
    let or_nothing = |target: Option<&Target>| target.map_or(Route::NOTHING, route);
    match target {
        Target::Edge(edge) => edge.node.map_or(Route::Unknown, Route::Node),
        Target::End | Target::Panic(_) | Target::Broken => Route::End,
        Target::All(_, targets) => Route::All(targets.iter().map(route).collect()),
        Target::If(branches, otherwise) => {
            let branches = branches.iter().map(|branch| route(&branch.target));
            Route::OneOf(branches.chain([or_nothing(otherwise.as_deref())]).collect())
        }
        // rustc reports a `match` without arms.
        Target::Match(choice) if choice.arms.is_empty() => Route::End,
        Target::Match(choice) => {
            Route::OneOf(choice.arms.iter().map(|it| route(&it.target)).collect())
        }
        Target::For(each) => {
            Route::Each(route(&each.body).into(), or_nothing(each.otherwise.as_ref()).into())
        }
    }
}
