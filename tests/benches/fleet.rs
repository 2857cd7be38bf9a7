//! How a fleet's throughput grows with its workers, and how long a thread takes to change hands.

use agentflow::prelude::*;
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

    for steps in [100, 1000] {
        let [on_fleet, here] = run_times(&cluster, steps).await;
        println!("{steps} steps: {on_fleet:.1?} on the fleet, {here:.1?} without Temporal");
    }

    // Few enough slots that they are the limit, and not the cores which all the processes share.
    let load = Load { workers: 1, slots: 2, nodes: 10 };
    let mut gains = Vec::new();
    for round in 0..3 {
        let one = throughput(&cluster, load, round).await;
        gains.push(throughput(&cluster, Load { workers: 3, ..load }, round).await / one);
    }
    gains.sort_by(f64::total_cmp);
    println!("three workers are {gains:.2?} times as fast as one");
    throughput(&cluster, Load { workers: 1, slots: 16, nodes: 0 }, 0).await;

    for signal in ["TERM", "KILL"] {
        println!("from SIG{signal} to the next step: {:.2?}", handover(&cluster, signal).await);
    }
}

/// Threads a second, from the first start to the last outcome. Each slot gets 20 threads.
async fn throughput(cluster: &Cluster, load: Load, round: u32) -> f64 {
    let Load { workers, slots, nodes } = load;
    let mut processes = Vec::new();
    for _ in 0..workers {
        processes.push(cluster.worker("w", slots).await);
    }
    // Twice as many clients as slots, so that no slot stands empty.
    let (threads, clients, started) = (20 * workers * slots, 2 * workers * slots, Instant::now());
    let client = async |first| {
        for number in (first..threads).step_by(clients) {
            let thread = cluster.app.thread(format!("{number} of {load:?}, round {round}"));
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

#[derive(State, Default)]
struct Countdown {
    left: u32,
}

async fn tick(state: &Countdown, _: &Ctx) -> Result<CountdownUpdate> {
    Ok(Countdown::update().left(state.left - 1))
}

graph! {
    Ticking<Countdown> {
        START -> tick;
        tick -> if state.left > 0 { tick } else { END };
    }
}

/// A run whose nodes take no time, on a worker and on the same database directly: medians of five.
async fn run_times(cluster: &Cluster, steps: u32) -> [Duration; 2] {
    let app = Ticking::new().checkpointer(cluster.checkpointer.clone());
    let (thread, mut times) = (cluster.fleet.app(app.clone()).thread("ticks"), [vec![], vec![]]);
    let input = || Countdown::update().left(steps);
    let (measured, stop) = tokio::sync::oneshot::channel::<()>();
    let worker = tokio::spawn(cluster.fleet.worker().register(app).run_until(stop));
    for _ in 0..5 {
        for (run, times) in
            [thread.run(input()).into_future(), thread.local().run(input()).into_future()]
                .into_iter()
                .zip(&mut times)
        {
            let started = Instant::now();
            assert_eq!(run.await.unwrap().done().unwrap().left, 0);
            times.push(started.elapsed());
        }
    }
    drop(measured);
    worker.await.unwrap().unwrap();
    times.map(|mut times| {
        times.sort();
        times[2]
    })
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
