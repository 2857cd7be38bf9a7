//! A topology as a Mermaid flowchart.

use super::{Edge, Topology};
use std::fmt::{self, Display, Formatter};

impl Topology {
    /// A Mermaid flowchart of the graph and its subgraphs.
    ///
    /// A join is a hexagon, a node that takes items has a double border, and an edge that may not
    /// fire is dotted and labelled.
    pub fn mermaid(&self) -> String {
        Flowchart(self).to_string()
    }
}

struct Flowchart<'a>(&'a Topology);

impl Display for Flowchart<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        writeln!(out, "flowchart TD")?;
        // Each graph is drawn once, however many nodes run it, so one that runs itself is finite.
        let mut graphs = vec![self.0];
        let mut links = Vec::new();
        let mut drawn = 0;
        while let Some(&graph) = graphs.get(drawn) {
            if drawn == 0 {
                draw(graph, drawn, "    ", out)?;
            } else {
                writeln!(out, "    subgraph g{drawn} [\"{}\"]", Text(graph.name))?;
                draw(graph, drawn, "        ", out)?;
                writeln!(out, "    end")?;
            }
            for (index, node) in graph.nodes.iter().enumerate() {
                for child in node.subgraphs.iter().map(|topology| topology()) {
                    let place = child.place_in(&mut graphs);
                    links.push((Id(drawn, Place::Node(index)), Id(place, Place::Start)));
                }
            }
            drawn += 1;
        }
        links.iter().try_for_each(|(node, child)| writeln!(out, "    {node} -.- {child}"))
    }
}

fn draw(graph: &Topology, number: usize, indent: &str, out: &mut Formatter<'_>) -> fmt::Result {
    let id = |place| Id(number, place);
    let rules =
        graph.nodes.iter().enumerate().map(|(index, node)| (Place::Node(index), node.edges));
    let rules: Vec<(Place, &[Edge])> =
        [(Place::Start, graph.start)].into_iter().chain(rules).collect();

    writeln!(out, "{indent}{}([\"START\"])", id(Place::Start))?;
    for (index, node) in graph.nodes.iter().enumerate() {
        let (open, close) = match node {
            _ if node.is_join() => ("{{", "}}"),
            _ if node.takes_item => ("[[", "]]"),
            _ => ("[", "]"),
        };
        writeln!(out, "{indent}{}{open}\"{}\"{close}", id(Place::Node(index)), Text(node.name))?;
    }
    if rules.iter().any(|(_, edges)| edges.iter().any(|edge| edge.to.is_none())) {
        writeln!(out, "{indent}{}([\"END\"])", id(Place::End))?;
    }
    for (from, edges) in rules {
        for edge in edges {
            let (from, to) = (id(from), id(edge.to.map_or(Place::End, Place::Node)));
            match edge.condition {
                Some(condition) => {
                    writeln!(out, "{indent}{from} -.->|\"{}\"| {to}", Text(condition))?
                }
                None => writeln!(out, "{indent}{from} --> {to}")?,
            }
        }
    }
    Ok(())
}

#[derive(Clone, Copy)]
enum Place {
    Start,
    Node(usize),
    End,
}

/// A place in the graph of some number. It holds no name, since a name may be a Mermaid keyword.
struct Id(usize, Place);

impl Display for Id {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        if self.0 > 0 {
            write!(out, "g{}_", self.0)?;
        }
        match self.1 {
            Place::Start => out.write_str("START"),
            Place::Node(index) => write!(out, "n{index}"),
            Place::End => out.write_str("END"),
        }
    }
}

/// The user's text, which Mermaid must take for neither its own syntax, Markdown nor HTML.
struct Text<'a>(&'a str);

impl Display for Text<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let mut previous = ' ';
        for character in self.0.chars() {
            // Within a word, `_` does not start Markdown's emphasis.
            let is_plain = character.is_alphanumeric()
                || " .,()!=+-/'?".contains(character)
                || character == '_' && previous.is_alphanumeric();
            if is_plain {
                write!(out, "{character}")?;
            } else {
                write!(out, "#{};", u32::from(character))?;
            }
            previous = character;
        }
        Ok(())
    }
}
