//! Between a frontier and its stored form.

use crate::{
    codec::scan::Frame,
    context::{NodeName, unstorable},
    error::{Error, ErrorKind},
    graph::{DurableGraph, Frontier, Graph, Node, Topology},
    log::frontier as stored,
};

pub fn write<G: DurableGraph>(frontier: &Frontier<G>, out: &mut Vec<u8>) -> Result<(), Error> {
    for tasks in frontier.tasks().chunk_by(|a, b| G::node_of(a) == G::node_of(b)) {
        let node = &G::TOPOLOGY.nodes[G::node_of(&tasks[0]).index()];
        out.put_text(node.name);
        out.put_number(if node.takes_item { tasks.len() } else { 0 });
        for task in tasks {
            G::write_item(task, out)
                .map_err(|cause| unstorable(format_args!("an item for `{}`", node.name), cause))?;
        }
    }
    Ok(())
}

fn node_named<G: Graph>(name: &str) -> Option<G::Node> {
    G::TOPOLOGY.position(name).map(|index| G::Node::ALL[index])
}

/// A stored name as today's code has it. One that the code does not know stays as it is.
pub fn current_name(graph: Option<&Topology>, name: &str) -> NodeName {
    let node = graph.and_then(|graph| graph.nodes.get(graph.position(name)?));
    NodeName(node.map_or_else(|| name.to_owned().into(), |node| node.name.into()))
}

/// The frontier in today's fold order, and where each of its tasks stood when stored.
pub fn read<G: DurableGraph>(bytes: &[u8]) -> Result<(Frontier<G>, Vec<usize>), Error> {
    let incompatible = |message: String| Error::new(ErrorKind::Incompatible, message);
    let mut tasks = Vec::new();
    for stored in stored::tasks(bytes)?.chunk_by(|a, b| a.0 == b.0) {
        let (name, first_item) = stored[0];
        let node = node_named::<G>(name).ok_or_else(|| {
            incompatible(format!(
                "the node `{name}` is to run next, but is not in the graph `{}`; if it was renamed, \
                 put `#[alias({name})]` on its rule, or else call `update_as` or `abandon`",
                G::TOPOLOGY.name
            ))
        })?;
        let misfit = |why: &dyn std::fmt::Display| {
            incompatible(format!("a stored task of `{name}` does not fit the node: {why}"))
        };
        match (first_item, G::TOPOLOGY.nodes[node.index()].takes_item) {
            (Some(_), false) => return Err(misfit(&"it has an item, and the node takes none")),
            (None, true) => return Err(misfit(&"it has no item, and the node takes one")),
            _ => {}
        }
        for (_, item) in stored {
            let task = G::read_task(node, item.unwrap_or_default()).map_err(|why| misfit(&why))?;
            tasks.push((tasks.len(), task));
        }
    }
    tasks.sort_by_key(|(_, task)| G::node_of(task));
    let (mut frontier, mut slots) = (Frontier::new(), Vec::new());
    for (slot, task) in tasks {
        frontier.push(task);
        slots.resize(frontier.tasks().len(), slot);
    }
    Ok((frontier, slots))
}
