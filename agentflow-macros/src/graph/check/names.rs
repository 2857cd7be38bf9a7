//! Each name is declared once.

use crate::{
    graph::ast::{Graph, Start, Stray},
    support::{Errors, nearest},
};
use heck::ToUpperCamelCase;
use std::collections::HashMap;
use syn::Ident;

const ONE_RULE: &str = "help: keep one rule. Write `-> [a, b]` to go to both targets, \
                        or `-> if .. { a } else { b }` to choose";

pub fn one_start(graph: &mut Graph, errors: &mut Errors) {
    if let [first, others @ ..] = &graph.starts[..] {
        for other in others {
            let message = format!("`START` has two rules\n{ONE_RULE}");
            errors.conflict(other.keyword.span(), "first_rule", [first.keyword.span()], message);
        }
        return;
    }
    let is_start = |name: &str| nearest(&name.to_uppercase(), ["START"]).is_some();
    let mut targets = Vec::new();
    graph.for_each_edge(|edge| targets.push(edge.to.clone()));
    let misspelt =
        graph.nodes.iter().position(|it| is_start(&it.name()) && !targets.contains(&it.ident));
    if let Some(misspelt) = misspelt {
        let node = graph.nodes.remove(misspelt);
        errors.at(&node.ident, "this graph has no `START` rule\nhelp: did you mean `START` here?");
        graph.starts.push(Start { keyword: node.ident, target: node.target });
    } else if !graph.incomplete {
        let first = graph.nodes.first().map_or("first_node".to_owned(), |it| it.ident.to_string());
        let help = format!("help: say where a run begins: `START -> {first};`");
        errors.at(&graph.name, format!("`{}` has no `START` rule\n{help}", graph.name));
    }
}

pub fn one_rule_each(graph: &mut Graph, errors: &mut Errors) {
    let mut declared: HashMap<String, usize> = HashMap::new();
    for node in std::mem::take(&mut graph.nodes) {
        let first = *declared.entry(node.name()).or_insert(graph.nodes.len());
        let Some(first_rule) = graph.nodes.get(first) else {
            graph.nodes.push(node);
            continue;
        };
        let message = format!("`{}` has two rules\n{ONE_RULE}", node.name());
        errors.conflict(node.ident.span(), "first_rule", [first_rule.ident.span()], message);
        graph.strays.push(Stray { from: Some(first), target: node.target });
    }
}

/// The name of a node's variant in the generated enums.
pub fn variant_name(node: &str) -> String {
    let name = node.to_upper_camel_case();
    // `_1` and `self_` would give `1` and `Self`.
    let is_plain = name.starts_with(|first: char| first.is_ascii_alphabetic()) && name.is_ascii();
    if name != "Self" && (is_plain || syn::parse_str::<Ident>(&name).is_ok()) {
        name
    } else {
        format!("Node{}", if name.is_ascii() { &name } else { node })
    }
}

pub fn distinct_variants(graph: &Graph, errors: &mut Errors) {
    let mut variants = HashMap::new();
    for node in &graph.nodes {
        let variant = variant_name(&node.name());
        if let Some(first) = variants.insert(variant.clone(), node) {
            let (a, b, graph) = (first.name(), node.name(), &graph.name);
            let message = format!(
                "`{a}` and `{b}` would both be `{graph}Node::{variant}`\n\
                 help: give one another name, and keep its function: `other_name = {b} -> ..`"
            );
            errors.conflict(node.ident.span(), "other_node", [first.ident.span()], message);
        }
    }
}

/// A name in a stored thread must lead to one node.
pub fn distinct_aliases(graph: &Graph, errors: &mut Errors) {
    let mut owners: HashMap<_, _> =
        graph.nodes.iter().map(|node| (node.name(), (node, node.ident.span()))).collect();
    for node in &graph.nodes {
        for (alias, span) in &node.attributes.aliases {
            if let Some((owner, first)) = owners.insert(alias.clone(), (node, *span)) {
                let message = format!(
                    "the name `{alias}` is already in use, for the node `{}`\n\
                     help: remove this alias; a name in a stored thread must lead to one node",
                    owner.name()
                );
                errors.conflict(*span, "first_use", [first], message);
            }
        }
    }
}
