//! Runs any small plan on the real engine, with the feeders that the real analysis found.
//!
//! A graph's topology is a constant, and compiling thousands would take hours. So there is one
//! topology, with a slot for each node in each role it might play: plain, taking items or being the
//! `n`th join, and feeding any set of the joins. A plan's nodes each take the slot that fits.

use super::plan::{Kind, Plan, Task, Trace};
use crate::graph::analyze::Analysis;
use agentflow::{
    __private::{Frontier, Policy},
    graph::{Graph, Node, NodeInfo, Topology},
    prelude::*,
};
use std::sync::Arc;

pub const NODES: usize = 32;
pub const JOINS: usize = 5;

/// A slot's number is its node, then three bits for its role, then a bit for each join it feeds.
const PER_NODE: usize = 8 << JOINS;
const SLOTS: usize = NODES * PER_NODE;
const PLAIN: usize = JOINS;
const ITEM: usize = JOINS + 1;

/// An array whose items are computed from their index, as a constant.
macro_rules! table {
    ($len:expr, |$index:ident| $item:expr) => {{
        let mut table = [const {
            let $index = 0_usize;
            $item
        }; $len];
        let mut $index = 0;
        while $index < $len {
            table[$index] = $item;
            $index += 1;
        }
        table
    }};
}

/// For each join, the bits of a word whose own number has that join's bit set.
const FEEDING: [u64; JOINS] = [
    0xAAAA_AAAA_AAAA_AAAA,
    0xCCCC_CCCC_CCCC_CCCC,
    0xF0F0_F0F0_F0F0_F0F0,
    0xFF00_FF00_FF00_FF00,
    0xFFFF_0000_FFFF_0000,
];
static FEEDERS: [[u64; SLOTS / 64]; JOINS] = table!(JOINS, |join| [FEEDING[join]; SLOTS / 64]);
static INFOS: [NodeInfo; SLOTS] = table!(SLOTS, |slot| info((slot % PER_NODE) >> JOINS));

const fn info(role: usize) -> NodeInfo {
    NodeInfo {
        name: "slot",
        aliases: &[],
        docs: &[],
        takes_item: role == ITEM,
        feeders: if role < JOINS { Some(&FEEDERS[role]) } else { None },
        has_policy: false,
        spawn: false,
        memo: false,
        edges: &[],
        subgraphs: &[],
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Slot(usize);

impl Node for Slot {
    const ALL: &'static [Self] = &table!(SLOTS, |slot| Slot(slot));

    fn index(self) -> usize {
        self.0
    }

    fn name(self) -> &'static str {
        "slot"
    }
}

#[derive(State, Default)]
struct Log {
    #[reducer(with = record, update = (usize, Task))]
    trace: Trace,
}

/// Each task says how many steps it saw, so one that saw a sibling's write would start a new step.
fn record(trace: &mut Trace, (seen, task): (usize, Task)) {
    trace.resize(seen + 1, Vec::new());
    trace[seen].push(task);
}

struct Embedding {
    plan: Plan,
    slots: Vec<Slot>,
    seed: u64,
}

#[derive(Clone)]
struct Universal(Arc<Embedding>);

impl AsRef<Self> for Universal {
    fn as_ref(&self) -> &Self {
        self
    }
}

impl Graph for Universal {
    type State = Log;
    type Deps = Embedding;
    type Node = Slot;
    type Task = (Slot, u64);
    type Set = [u64; SLOTS / 64];

    const TOPOLOGY: &'static Topology = &Topology {
        name: "Universal",
        aliases: &[],
        module: module_path!(),
        start: &[],
        nodes: &INFOS,
    };

    fn into_deps(self) -> Arc<Embedding> {
        self.0
    }

    fn node_of(task: &Self::Task) -> Slot {
        task.0
    }

    async fn call(log: &Log, &(slot, item): &Self::Task, cx: &Ctx<Embedding>) -> Result<LogUpdate> {
        let task = (slot.0 / PER_NODE, item);
        // Tasks finish in an order that has nothing to do with the fold's.
        for _ in 0..super::plan::toss(slot.0 as u64, item ^ cx.deps().seed, 3) {
            tokio::task::yield_now().await;
        }
        Ok(Log::update().trace((log.trace.len(), task)))
    }

    fn route(from: Option<Slot>, log: &Log, deps: &Embedding, next: &mut Frontier<Self>) {
        let from = from.map(|slot| slot.0 / PER_NODE);
        for (node, item) in deps.plan.select(from, &log.trace, deps.seed) {
            next.push((deps.slots[node], item));
        }
    }

    fn policy(_: Slot, _: &Log, _: &Embedding) -> Policy {
        Policy::default()
    }

    fn recover(_: &Self::Task, _: &Log, error: NodeError) -> Result<LogUpdate> {
        Err(error)
    }
}

fn joins(plan: &Plan) -> Vec<usize> {
    (0..plan.nodes.len()).filter(|node| plan.nodes[*node].kind == Kind::Join).collect()
}

pub fn fits(plan: &Plan) -> bool {
    plan.nodes.len() <= NODES && joins(plan).len() <= JOINS
}

pub async fn run(plan: &Plan, analysis: &Analysis, seed: u64) -> Result<Trace, agentflow::Error> {
    let joins = joins(plan);
    let slots = plan.nodes.iter().enumerate().map(|(index, node)| {
        let role = joins.iter().position(|join| *join == index);
        let role = role.unwrap_or(if node.kind == Kind::Item { ITEM } else { PLAIN });
        let feeds =
            joins.iter().enumerate().filter(|(_, join)| analysis.feeders[**join].contains(index));
        Slot(index * PER_NODE + (role << JOINS) + feeds.map(|(bit, _)| 1 << bit).sum::<usize>())
    });
    let graph = Universal(Arc::new(Embedding { plan: plan.clone(), slots: slots.collect(), seed }));
    Ok(agentflow::__private::run(graph, Log::default()).await?.trace)
}
