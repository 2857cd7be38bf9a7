use crate::{
    graph::{Edge, Topology},
    server::{extract::Query, json::Raw, routes::Shared, wire::NoQuery},
};
use axum::{Json, extract::State};
use serde::Serialize;

#[derive(Serialize)]
pub struct Graphs {
    graphs: Vec<Served>,
    /// Each graph and subgraph once, since one may run itself. The rest refers to them by place.
    topologies: Vec<TopologyView>,
}

#[derive(Serialize)]
struct Served {
    name: String,
    topology: usize,
    fields: Vec<Field>,
    /// `None` if JSON cannot hold it.
    default_state: Option<Raw>,
}

#[derive(Serialize)]
struct Field {
    name: &'static str,
    has_reducer: bool,
    per_run: bool,
}

#[derive(Serialize)]
struct TopologyView {
    name: &'static str,
    start: Vec<EdgeView>,
    nodes: Vec<NodeView>,
}

#[derive(Serialize)]
struct NodeView {
    name: &'static str,
    docs: String,
    takes_item: bool,
    is_join: bool,
    edges: Vec<EdgeView>,
    subgraphs: Vec<usize>,
}

#[derive(Serialize)]
struct EdgeView {
    /// `None` for `END`.
    to: Option<&'static str>,
    condition: Option<&'static str>,
}

impl TopologyView {
    fn new(topology: &'static Topology, known: &mut Vec<&'static Topology>) -> Self {
        let edges = |edges: &[Edge]| {
            let to = |edge: &Edge| edge.to.map(|to| topology.nodes[to].name);
            edges.iter().map(|edge| EdgeView { to: to(edge), condition: edge.condition }).collect()
        };
        let nodes = topology.nodes.iter().map(|node| NodeView {
            name: node.name,
            docs: node.docs.iter().map(|line| line.trim()).collect::<Vec<_>>().join("\n"),
            takes_item: node.takes_item,
            is_join: node.is_join(),
            edges: edges(node.edges),
            subgraphs: node.subgraphs.iter().map(|subgraph| subgraph().place_in(known)).collect(),
        });
        Self { name: topology.name, start: edges(topology.start), nodes: nodes.collect() }
    }
}

pub async fn list(State(hub): Shared, _: Query<NoQuery>) -> Json<Graphs> {
    let mut known = Vec::new();
    let graphs = hub.host.graphs().map(|(name, graph)| {
        let fields = graph.fields().into_iter();
        let fields = fields
            .map(|it| Field { name: it.name, has_reducer: it.has_reducer, per_run: it.per_run })
            .collect();
        let (topology, default_state) =
            (graph.topology().place_in(&mut known), graph.default_state().ok());
        Served { name: name.to_owned(), topology, fields, default_state }
    });
    let (graphs, mut topologies) = (graphs.collect(), Vec::new());
    while let Some(&topology) = known.get(topologies.len()) {
        topologies.push(TopologyView::new(topology, &mut known));
    }
    Json(Graphs { graphs, topologies })
}
