//! Each edge leads to a node and brings what that node takes, and each rule selects something.

use super::shape;
use crate::{
    graph::{
        analyze::{can_end, orphans},
        ast::{Graph, Target, name_of},
        text::source_text,
    },
    support::{Errors, nearest, quoted_list},
};
use proc_macro2::Span;
use std::collections::{BTreeMap, HashMap};
use syn::Ident;

/// More nodes than this are not listed in a message.
const MOST_LISTED: usize = 12;
/// Finding what was meant costs a pass over the graph, so only this many names get one.
const MOST_GUESSED: usize = 16;

pub fn resolve(graph: &mut Graph, errors: &mut Errors) {
    let names: Vec<String> = graph.nodes.iter().map(|node| node.name()).collect();
    let indices: HashMap<&str, usize> = names.iter().map(String::as_str).zip(0..).collect();
    let mut unknown = BTreeMap::new();
    graph.for_each_edge(|edge| {
        let name = name_of(&edge.to);
        edge.node = indices.get(name.as_str()).copied();
        if edge.node.is_none() {
            unknown.entry(name).or_insert_with(|| edge.to.clone());
        }
    });

    unknown.retain(|name, _| !graph.unread_names.contains(name));
    graph.incomplete |= unknown.len() > MOST_GUESSED;
    for (count, (name, ident)) in unknown.iter().enumerate() {
        let choices = if count < MOST_GUESSED { &names[..] } else { &[] };
        if let Some(meant) = undeclared(graph, ident, choices, errors) {
            graph.for_each_edge(|edge| {
                if name_of(&edge.to) == *name {
                    edge.node = Some(meant);
                }
            });
        }
    }
}

/// Reports an edge to nowhere, and gives the node that it was likely meant for.
fn undeclared(graph: &Graph, to: &Ident, names: &[String], errors: &mut Errors) -> Option<usize> {
    let name = name_of(to);
    if name == "START" {
        let help =
            "help: `START` fires once, as a run begins. To loop, name the node to go back to";
        errors.at(to, format!("no edge can lead to `START`\n{help}"));
        return None;
    }
    let declare = format!("to make it a node, give it a rule: `{to} -> END;`");
    let stranded = if names.is_empty() { Vec::new() } else { orphans(&shape(graph)) };
    let spelt_like = |choices: &[usize]| {
        let meant = nearest(&name, choices.iter().map(|node| names[*node].as_str()))?;
        names.iter().position(|name| name == meant)
    };
    // If no edge to `END` is in reach, this edge is the gap that strands the rest.
    let fills_the_gap = || stranded.first().copied().filter(|_| !can_end(&shape(graph)));
    let is_end = name.eq_ignore_ascii_case("end") || name == "__end__";
    let connects = if is_end { None } else { spelt_like(&stranded).or_else(fills_the_gap) };
    let meant = connects.or_else(|| spelt_like(&Vec::from_iter(0..names.len())));
    let help = match meant {
        _ if is_end => "help: did you mean `END`?".to_owned(),
        Some(meant) => format!("help: did you mean `{}`?\nhelp: or, {declare}", names[meant]),
        None if (1..=MOST_LISTED).contains(&names.len()) => {
            format!("help: {declare}\nnote: the graph declares {}", quoted_list(names, "and"))
        }
        None => format!("help: {declare}"),
    };
    errors.at(to, format!("`{}` has no node named `{name}`\n{help}", graph.name));
    meant.filter(|_| !is_end)
}

pub fn items_agree(graph: &mut Graph, errors: &mut Errors) {
    let declared: Vec<_> = graph.nodes.iter().map(|it| (it.name(), it.item.is_some())).collect();
    let mut disagreeing = BTreeMap::new();
    graph.for_each_edge(|edge| {
        if let Some(node) = edge.node
            && declared[node] == (name_of(&edge.to), edge.item.is_none())
        {
            disagreeing.entry(node).or_insert_with(|| edge.to.clone());
        }
    });
    for (node, to) in disagreeing {
        let node = &mut graph.nodes[node];
        if std::mem::replace(&mut node.faulty, true) {
            continue;
        }
        let message = match &node.item {
            Some(item) => format!(
                "`{to}` takes an item of type `{}`, but this edge sends none\n\
                 help: write `{to}(item)`, or `for item in .. {{ {to}(item) }}` for a task per item",
                source_text(item)
            ),
            None => format!(
                "this edge sends an item, but `{to}` takes none\n\
                 help: declare the item's type in the node's rule: `{to}(Type) -> ..;`\n\
                 help: or send no item: `{to}`"
            ),
        };
        errors.conflict(to.span(), "declaration", [node.ident.span()], message);
    }
}

pub fn joins_take_no_items(graph: &mut Graph, errors: &mut Errors) {
    for node in graph.nodes.iter_mut().filter(|node| node.item.is_some()) {
        if let Some(span) = node.attributes.join.take() {
            let message = format!(
                "`{}` takes items, so it cannot be a `#[join]`\n\
                 note: a join runs once for all its branches, but each item is a task of its own\n\
                 help: put `#[join]` on the node that collects its results",
                node.name()
            );
            errors.push(syn::Error::new(span, message));
            node.attributes.allow_reruns = true;
        }
    }
}

/// A branch may end only where the rule says `END`.
pub fn rules_select_something(graph: &Graph, errors: &mut Errors) {
    let starts = graph.starts.iter().map(|start| (&start.keyword, &start.target));
    let nodes = graph.nodes.iter().map(|node| (&node.ident, &node.target));
    for (from, target) in starts.chain(nodes) {
        if let Some((span, when, help)) = gap(target) {
            let message = format!("the rule for `{from}` selects nothing {when}\nhelp: {help}");
            errors.push(syn::Error::new(span, message));
        }
    }
}

/// Where and when `target` selects nothing, and the fix.
pub fn gap(target: &Target) -> Option<(Span, &'static str, &'static str)> {
    const ELSE: &str = "add `else { END }`, or an `else` with the node to run instead";
    match target {
        Target::Edge(_) | Target::End | Target::Panic(_) | Target::Broken => None,
        Target::All(span, targets) if targets.is_empty() => {
            Some((*span, "here", "name a node, or write `END` to end this branch"))
        }
        Target::All(_, targets) => targets.iter().map(gap).collect::<Option<Vec<_>>>()?.pop(),
        Target::If(branches, otherwise) => {
            branches.iter().find_map(|branch| gap(&branch.target)).or_else(|| match otherwise {
                Some(otherwise) => gap(otherwise),
                None => Some((branches.last()?.keyword.span, "when this condition is false", ELSE)),
            })
        }
        Target::Match(choice) => choice.arms.iter().find_map(|arm| gap(&arm.target)),
        Target::For(each) => match &each.otherwise {
            Some(otherwise) => gap(otherwise),
            None => Some((each.keyword.span, "when this `for` has no items", ELSE)),
        },
    }
}
