//! Each graph is one assistant, whose id is the name that it is served under.

use super::{
    Shared,
    page::{Page, select},
};
use crate::{
    graph::Topology,
    server::{
        Hub,
        extract::{Body, Path, Query},
        json::Raw,
        refusal::{Refusal, Reply},
        wire::{Metadata, NoQuery, Timestamp, Unsupported},
    },
};
use axum::{Json, extract::State};
use futures_util::stream;
use serde::{Deserialize, Serialize};

/// The most nodes in a drawing that opens subgraphs.
const MAX_NODES: usize = 10_000;

#[derive(Serialize)]
pub struct Assistant {
    assistant_id: String,
    graph_id: String,
    name: String,
    description: (),
    config: Metadata,
    context: Metadata,
    metadata: Metadata,
    version: u32,
    created_at: Timestamp,
    updated_at: Timestamp,
}

fn assistant(hub: &Hub, name: &str) -> Assistant {
    let ([assistant_id, graph_id, name], at) = ([name; 3].map(str::to_owned), hub.started_at);
    let (config, context, metadata) = Default::default();
    Assistant {
        assistant_id,
        graph_id,
        name,
        description: (),
        config,
        context,
        metadata,
        version: 1,
        created_at: at,
        updated_at: at,
    }
}

pub async fn get(
    State(hub): Shared,
    Path(name): Path<String>,
    _: Query<NoQuery>,
) -> Reply<Json<Assistant>> {
    hub.host.graph(&name)?;
    Ok(Json(assistant(&hub, &name)))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Search {
    graph_id: Option<String>,
    name: Option<String>,
    limit: Option<usize>,
    offset: Option<usize>,
    select: Option<Vec<String>>,
    #[serde(default, rename = "metadata")]
    _metadata: Unsupported,
}

pub async fn search(State(hub): Shared, Body(search): Body<Search>) -> Reply<Json<Vec<Raw>>> {
    let part = search.name.unwrap_or_default().to_lowercase();
    let mut found = Vec::new();
    for (name, _) in hub.host.graphs() {
        if search.graph_id.as_ref().is_none_or(|id| id == name)
            && name.to_lowercase().contains(&part)
        {
            found.push(select(&assistant(&hub, name), search.select.as_deref()));
        }
    }
    Page::new(&hub.limits, search.limit, search.offset)?.of(stream::iter(found)).await.map(Json)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DrawingQuery {
    xray: Option<String>,
}

#[derive(Default, Serialize)]
pub struct Drawing {
    nodes: Vec<DrawnNode>,
    edges: Vec<DrawnEdge>,
}

#[derive(Serialize)]
struct DrawnNode {
    id: String,
    #[serde(rename = "type")]
    kind: &'static str,
    data: NodeData,
}

#[derive(Serialize)]
struct NodeData {
    name: String,
}

#[derive(Serialize)]
struct DrawnEdge {
    source: String,
    target: String,
    data: Option<&'static str>,
    conditional: bool,
}

pub async fn drawing(
    State(hub): Shared,
    Path(name): Path<String>,
    Query(query): Query<DrawingQuery>,
) -> Reply<Json<Drawing>> {
    let depth = match query.xray.unwrap_or_default().to_lowercase().as_str() {
        "" | "false" => 0,
        "true" => usize::MAX,
        depth => depth.parse().map_err(|_| Refusal::invalid("`xray` is a boolean or a depth"))?,
    };
    let mut drawing = Drawing::default();
    drawing.add("", &mut vec![hub.host.graph(&name)?.topology()], depth);
    Ok(Json(drawing))
}

impl Drawing {
    fn node(&mut self, id: String) -> String {
        let data = NodeData { name: id.clone() };
        self.nodes.push(DrawnNode { id: id.clone(), kind: "runnable", data });
        id
    }

    /// Draws the last of `open`, and gives the ids of its start and its end. A node with one
    /// subgraph is drawn as that graph, unless that is being drawn already.
    fn add(
        &mut self,
        prefix: &str,
        open: &mut Vec<&'static Topology>,
        depth: usize,
    ) -> [String; 2] {
        let topology = open[open.len() - 1];
        let start = self.node(format!("{prefix}__start__"));
        let mut ends = Vec::new();
        for node in topology.nodes {
            let is_open = |it: &Topology| open.iter().any(|open| open.is(it));
            ends.push(match node.subgraphs {
                [only] if depth > 0 && self.nodes.len() < MAX_NODES && !is_open(only()) => {
                    open.push(only());
                    let ends = self.add(&format!("{prefix}{}:", node.name), open, depth - 1);
                    open.pop();
                    ends
                }
                _ => {
                    let id = self.node(format!("{prefix}{}", node.name));
                    [id.clone(), id]
                }
            });
        }
        let end = self.node(format!("{prefix}__end__"));
        let rules = ends.iter().zip(topology.nodes).map(|([_, exit], node)| (exit, node.edges));
        for (source, edges) in std::iter::once((&start, topology.start)).chain(rules) {
            self.edges.extend(edges.iter().map(|edge| DrawnEdge {
                source: source.clone(),
                target: edge.to.map_or(&end, |to| &ends[to][0]).clone(),
                data: edge.condition,
                conditional: edge.condition.is_some(),
            }));
        }
        [start, end]
    }
}
