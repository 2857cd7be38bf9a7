//! Graphs of many nodes.

use crate::{
    graphs::{Count, add_one},
    ours::count,
};
use agentflow::graph;

include!(concat!(env!("OUT_DIR"), "/rings.rs"));

const STEPS: u64 = 10_000;

pub async fn serve(nodes: u64) {
    match nodes {
        100 => count(Ring100::new(STEPS), Ring100::run, STEPS, STEPS).await,
        1000 => count(Ring1000::new(STEPS), Ring1000::run, STEPS, STEPS).await,
        _ => panic!("no ring has {nodes} nodes"),
    }
}
