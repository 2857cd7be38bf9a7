//! agentflow beside a hand-written floor and its peers, on the same workloads.

use crate::{
    built_in,
    contest::{Contender, contest, digits, time},
};
use std::path::{Path, PathBuf};

const COGNIS: &str = "cognis-graph";
/// With `Arc<str>` for each message, so that a checkpoint in memory copies only pointers.
const COGNIS_SHARED: &str = "cognis-graph+Arc<str>";
const FLOW: &str = "graph-flow";
const JUNCTURE: &str = "juncture-core";
const LANGGRAPH: &str = "langgraph";
const DELTA: &str = "langgraph+DeltaChannel";

/// A workload, its size, what one unit of it is, and the peers that can do it.
const ROWS: &[(&str, u64, &str, &[&str])] = &[
    ("loop", 1000, "step", &[COGNIS, FLOW, JUNCTURE, LANGGRAPH]),
    ("chain", 3, "run", &[COGNIS, FLOW, JUNCTURE, LANGGRAPH]),
    ("fan", 500, "step", &[COGNIS, FLOW, JUNCTURE, LANGGRAPH]),
    ("map", 1000, "task", &[COGNIS, JUNCTURE, LANGGRAPH]),
    ("map", 10_000, "task", &[COGNIS, JUNCTURE]),
    ("map", 1_000_000, "task", &[]),
    ("chat", 2000, "step", &[COGNIS, FLOW, JUNCTURE, LANGGRAPH]),
    ("chat-memory", 1000, "step", &[COGNIS, COGNIS_SHARED, LANGGRAPH, DELTA]),
    ("chat-sqlite", 1000, "step", &[LANGGRAPH, DELTA]),
    ("chat-sqlite", 10_000, "step", &[]),
    ("threads-sqlite", 1000, "step", &[DELTA]),
    #[cfg(feature = "servers")]
    ("chat-postgres", 1000, "step", &[]),
    #[cfg(feature = "servers")]
    ("threads-postgres", 100, "step", &[LANGGRAPH, DELTA]),
    ("open-memory", 10_000, "open", &[]),
    ("open-sqlite", 10_000, "open", &[DELTA]),
    ("spawn", 2, "run", &[]),
];

pub fn workloads() -> Vec<&'static str> {
    ROWS.iter().map(|row| row.0).collect()
}

/// A peer, if it has been set up.
fn peer(name: &'static str) -> Option<Contender> {
    let peers = Path::new(env!("CARGO_MANIFEST_DIR")).join("../peers");
    let program: Vec<PathBuf> = match name {
        LANGGRAPH | DELTA => vec![peers.join(".venv/bin/python"), peers.join("langgraph_peer.py")],
        _ => vec![peers.join("target/release/peers")],
    };
    program[0].exists().then_some(Contender { name, program })
}

pub fn report(chosen: &[&str]) {
    for name in [COGNIS, LANGGRAPH].into_iter().filter(|name| peer(name).is_none()) {
        eprintln!("{name} is not set up, so it is left out; see docs/performance.md");
    }
    println!("| workload | contender | time | ÷ agentflow | peak memory | disk |");
    println!("|---|---|--:|--:|--:|--:|");
    let rows = ROWS.iter().filter(|row| chosen.is_empty() || chosen.contains(&row.0));
    for &(workload, size, unit, peers) in rows {
        let mut contenders = vec![built_in("agentflow"), built_in("floor")];
        contenders.extend(peers.iter().copied().filter_map(peer));
        let entries: Vec<_> = contenders.iter().map(|contender| (contender, size)).collect();
        let figures = contest(workload, &entries);
        let mut title = format!("{workload} {size}, per {unit}");
        for (contender, it) in contenders.iter().zip(&figures) {
            let memory = it.memory.map(|it| format!("{} MiB", digits(it as f64 / 1_048_576.0)));
            let disk = (it.disk > 0).then(|| format!("{} MB", digits(it.disk as f64 / 1e6)));
            println!(
                "| {} | {} | {} | {} | {} | {} |",
                std::mem::take(&mut title),
                contender.name,
                time(it.seconds),
                digits(it.seconds / figures[0].seconds),
                memory.unwrap_or_default(),
                disk.unwrap_or_default(),
            );
        }
    }
}
