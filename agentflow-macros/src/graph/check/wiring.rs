//! Puts what the analysis found into words.

use crate::{
    graph::{
        analyze::{Mistake, Rerun},
        ast::Graph,
    },
    support::{Errors, quoted_list},
};

/// A longer cycle is shown by its two ends.
const LONGEST_CYCLE: usize = 10;

pub fn report(graph: &Graph, mistake: &Mistake, errors: &mut Errors) {
    let ident = |node: usize| &graph.nodes[node].ident;
    let name = |node: usize| graph.nodes[node].name();
    let permit = |cycle: &[usize]| {
        format!(
            "help: or, if it should run until it is stopped, put `#[allow(endless)]` on `{}`",
            name(cycle[0])
        )
    };
    match mistake {
        Mistake::Unreachable(node) => {
            let name = name(*node);
            let message = format!(
                "`{name}` can never run: no path leads to it from `START`\n\
                 help: make `{name}` a target of another node's rule, or remove it"
            );
            errors.at(ident(*node), message);
        }
        Mistake::Trap(cycle) => {
            let message = format!(
                "`{}` can never reach `END`: there is no way out of the cycle `{}`\n\
                 help: give one of its rules an exit: `if .. {{ END }} else {{ .. }}`\n{}",
                name(cycle[0]),
                drawn(graph, cycle),
                permit(cycle),
            );
            errors.at(ident(cycle[0]), message);
        }
        Mistake::CertainCycle(cycle) => {
            let message = format!(
                "the cycle `{}` never ends: each of its edges always fires\n\
                 note: `END` ends only its own branch, and the run goes on while any node is live\n\
                 help: put one of these edges under an `if` or a `match`\n{}",
                drawn(graph, cycle),
                permit(cycle),
            );
            errors.at(ident(cycle[0]), message);
        }
        Mistake::ClosedLoop(cycle) => {
            let message = format!(
                "the loop `{}` never ends: every choice in its rules leads back into it\n\
                 note: `END` ends only its own branch, and the run goes on while any node is live\n\
                 help: give one of its rules an arm that leaves it: `if .. {{ END }} else {{ .. }}`\n{}",
                drawn(graph, cycle),
                permit(cycle),
            );
            errors.at(ident(cycle[0]), message);
        }
        &Mistake::Rerun(Rerun { node, sibling }) => {
            let (late, name) = (name(sibling), name(node));
            let message = format!(
                "`{name}` would run twice: one branch reaches it while another is still at `{late}`\n\
                 help: put `#[join]` on `{name}`, to wait for every branch and run once\n\
                 help: or put `#[allow(reruns)]` on it, to run each time that a branch arrives"
            );
            errors.conflict(ident(node).span(), "slower_branch", [ident(sibling).span()], message);
        }
        Mistake::Stall(joins) => {
            let message = format!(
                "the joins {} would wait for each other forever\n\
                 note: they can be live together, and a join waits while a live node can reach it\n\
                 help: if their branches meet again, put `#[join]` on the node where they do\n\
                 help: if they are in a loop, give it one node at its head, where each round starts\n\
                 help: or remove `#[join]` from one of them",
                quoted_list(joins.iter().map(|join| name(*join)), "and"),
            );
            let others = joins[1..].iter().take(LONGEST_CYCLE).map(|join| ident(*join).span());
            errors.conflict(ident(joins[0]).span(), "other_join", others, message);
        }
    }
}

fn drawn(graph: &Graph, cycle: &[usize]) -> String {
    let mut names: Vec<_> =
        cycle.iter().chain(&cycle[..1]).map(|it| graph.nodes[*it].name()).collect();
    if cycle.len() > LONGEST_CYCLE {
        let kept = LONGEST_CYCLE / 2;
        names.splice(kept..names.len() - kept, ["..".to_owned()]);
    }
    names.join(" -> ")
}
