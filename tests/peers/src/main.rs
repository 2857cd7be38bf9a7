//! The benchmark's workloads on other engines, each written the fastest way that was found.

mod cognis;
mod flow;
mod juncture;
#[path = "../../speed/src/sample.rs"]
#[allow(dead_code, reason = "no peer here writes to disk")]
mod sample;

use std::sync::Arc;

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [_, peer, workload, size] = &arguments[..] else {
        panic!("the benchmark in ../speed starts this program");
    };
    let size = size.parse().unwrap();
    // Some of them spawn a task for each node, which costs least on one thread.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    match peer.as_str() {
        "cognis-graph" => runtime.block_on(cognis::serve::<String>(workload, size)),
        "cognis-graph+Arc<str>" => runtime.block_on(cognis::serve::<Arc<str>>(workload, size)),
        "graph-flow" => runtime.block_on(flow::serve(workload, size)),
        "juncture-core" => runtime.block_on(juncture::serve(workload, size)),
        _ => panic!("no peer is called {peer}"),
    }
}

/// The nodes of a fan.
const WORKERS: [&str; 8] = ["a", "b", "c", "d", "e", "f", "g", "h"];
