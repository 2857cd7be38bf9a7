//! How a fleet's throughput grows with its workers, and how long a thread takes to change hands.
//! It fails if three workers are not 2.5 times as fast as one.

use agentflow_tests::fleet::{Cluster, rollout_of};
use futures_util::future::try_join_all;
use std::time::{Duration, Instant};

const WAIT_MS: u32 = 50;

#[derive(Clone, Copy, Debug)]
struct Load {
    workers: usize,
    slots: usize,
    /// How many nodes of a thread wait, one after another.
    nodes: usize,
}

#[tokio::main]
async fn main() {
    let cluster = Cluster::start(env!("CARGO_BIN_EXE_fleet"), 10).await;
    println!("a thread that does nothing, from start to outcome: {:.0?}", latency(&cluster).await);

    for nodes in [90, 900] {
        let (on_fleet, here) = step_times(&cluster, nodes).await;
        println!("a step of {nodes}: {on_fleet:.0?} on the fleet, {here:.0?} in this process");
    }

    // Few enough slots that they are the limit, and not the cores which all the processes share.
    let load = Load { workers: 1, slots: 2, nodes: 10 };
    let one = throughput(&cluster, load).await;
    let three = throughput(&cluster, Load { workers: 3, ..load }).await;
    println!("three workers are {:.2} times as fast as one", three / one);
    throughput(&cluster, Load { workers: 1, slots: 16, nodes: 0 }).await;

    for signal in ["TERM", "KILL"] {
        println!("from SIG{signal} to the next step: {:.2?}", handover(&cluster, signal).await);
    }
    assert!(three >= 2.5 * one, "three workers are less than 2.5 times as fast as one");
}

/// Threads a second, from the first start to the last outcome. Each slot gets 20 threads.
async fn throughput(cluster: &Cluster, load: Load) -> f64 {
    let Load { workers, slots, nodes } = load;
    let mut processes = Vec::new();
    for _ in 0..workers {
        processes.push(cluster.worker("w", slots).await);
    }
    // Twice as many clients as slots, so that no slot stands empty.
    let (threads, clients, started) = (20 * workers * slots, 2 * workers * slots, Instant::now());
    let client = async |first| {
        for number in (first..threads).step_by(clients) {
            let thread = cluster.app.thread(format!("{number} of {load:?}"));
            let state = thread.run(rollout_of(nodes, WAIT_MS)).await?.done();
            assert_eq!(state.unwrap().upgraded.len(), nodes);
        }
        Ok::<_, agentflow::Error>(())
    };
    try_join_all((0..clients).map(client)).await.unwrap();
    let rate = threads as f64 / started.elapsed().as_secs_f64();
    println!("{workers} x {slots} slots, {nodes} nodes of {WAIT_MS} ms: {rate:.1} threads/s");
    for process in processes {
        process.terminate().await;
    }
    rate
}

/// The median of 21.
async fn latency(cluster: &Cluster) -> Duration {
    let (worker, mut times) = (cluster.worker("w", 1).await, Vec::new());
    for number in 0..21 {
        let started = Instant::now();
        cluster.app.thread(format!("idle {number}")).run(rollout_of(0, 0)).await.unwrap();
        times.push(started.elapsed());
    }
    worker.terminate().await;
    times.sort();
    times[times.len() / 2]
}

/// The time for each step of one run, on a worker and without Temporal: the medians of five.
async fn step_times(cluster: &Cluster, nodes: u32) -> (Duration, Duration) {
    let (worker, mut times) = (cluster.worker("w", 1).await, [Vec::new(), Vec::new()]);
    for number in 0..5 {
        let thread = cluster.app.thread(format!("steps {nodes} {number}"));
        let started = Instant::now();
        thread.run(rollout_of(nodes as usize, 0)).await.unwrap();
        times[0].push(started.elapsed());
        let started = Instant::now();
        thread.local().run(rollout_of(nodes as usize, 0)).await.unwrap();
        times[1].push(started.elapsed());
    }
    worker.terminate().await;
    let [on_fleet, here] = times.map(|mut times| {
        times.sort();
        times[2] / nodes
    });
    (on_fleet, here)
}

async fn handover(cluster: &Cluster, signal: &str) -> Duration {
    let (leaving, thread) = (cluster.worker("a", 1).await, cluster.app.thread(signal));
    thread.run(rollout_of(900, WAIT_MS)).submit().await.unwrap();
    leaving.has_begun(1).await;
    let heir = cluster.worker("b", 1).await;
    let started = Instant::now();
    leaving.signal(signal).await;
    heir.has_begun(1).await;
    let took = started.elapsed();
    thread.cancel().await.unwrap();
    heir.terminate().await;
    took
}
