//! Kills runners among queued input, runs with a context, and branches.

use crate::runner::{NEVER, Runner};
use agentflow::{RunStatus, prelude::*};
use agentflow_tests::{
    errands::{Errand, LAST, fork_of},
    place::Place,
    workloads::Watcher,
};
use futures_util::{StreamExt, TryStreamExt, stream};
use std::time::Duration;

/// Each node's count, and whose run it is part of.
const NODES: [(u64, &str); 16] = [
    (0, "a"),
    (1, "a"),
    (2, "a"),
    (3, "b"),
    (4, "b"),
    (5, "b"),
    (6, "c"),
    (7, "c"),
    (8, "c"),
    // After the rewind.
    (4, "b"),
    (5, "b"),
    // In the fork.
    (7, "c"),
    (8, "c"),
    (LAST - 2, "d"),
    (LAST - 1, "d"),
    (LAST, "d"),
];

async fn start(place: &Place, id: &str, hold_at: u64) -> Runner {
    let mut runner = Runner::ready(Runner::command(place, id, hold_at).arg("errands")).await;
    runner.proceed().await;
    runner
}

/// Checks the nodes that a runner began, and gives how many have begun by now. Of the `begun`
/// before it, only the last may run again.
fn follow(begun: usize, lines: &[String], id: &str) -> usize {
    let all = NODES.map(|(count, _)| format!("node {count}"));
    // A runner can die after a step is stored, or before it is.
    let first =
        [begun.saturating_sub(1), begun].into_iter().find(|&it| all[it..].starts_with(lines));
    let first = first.unwrap_or_else(|| panic!("{id} went on after {begun} nodes with {lines:?}"));
    begun.max(first + lines.len())
}

async fn assert_whole(app: &App<Errand>, id: &str) {
    let (thread, fork) = (app.thread(id), app.thread(fork_of(id)));
    let lines = NODES.map(|(count, name)| format!("{count} in region {name} for {name}"));
    for (snapshot, expected) in [
        (thread.at(12).await, lines[..9].to_vec()),
        (thread.at(15).await, lines[..6].to_vec()),
        (fork.snapshot().await, lines[..9].to_vec()),
        (thread.snapshot().await, [&lines[..6], &lines[13..]].concat()),
    ] {
        let state = snapshot.unwrap().unwrap().state;
        assert_eq!(
            state.lines.iter().map(|it| it.trim_end()).collect::<Vec<_>>(),
            expected,
            "{id}"
        );
    }

    let runs = thread.runs().map_ok(|run| {
        assert_eq!(run.status, RunStatus::Done, "{id}");
        format!(
            "{} {}..={}",
            run.caller.unwrap().id,
            run.first_step.unwrap(),
            run.last_step.unwrap()
        )
    });
    let runs: Vec<_> = runs.try_collect().await.unwrap();
    assert_eq!(runs, ["d 16..=19", "b 13..=15", "c 9..=12", "b 5..=8", "a 0..=4"], "{id}");

    let steps: Vec<_> = thread.timeline().try_collect().await.unwrap();
    let branches = steps.iter().filter(|it| it.parent != it.step.checked_sub(1).into());
    let branches: Vec<_> = branches.map(|it| (it.step, it.parent)).collect();
    assert_eq!(branches, [(16, 8.into()), (13, 6.into())], "{id}");

    let calls: Vec<_> = thread.calls().try_collect().await.unwrap();
    assert!(calls.iter().all(|call| call.ended_at.is_some()), "{id}: {calls:?}");
}

/// Kills each thread's runner three times at seeded moments: `full` times in all with the feature
/// `servers`, else a tenth. It waits out no lease.
pub async fn kills(place: &Place, full: u64) {
    let app = Errand::new(Watcher::default()).checkpointer(place.open().await);
    let round = async |seed| {
        let (id, mut random) = (format!("errands-{seed}"), fastrand::Rng::with_seed(seed));
        let mut begun = 0;
        for _ in 0..3 {
            // The last node never returns, so every kill finds work left.
            let (mut runner, mut lines) = (start(place, &id, LAST).await, Vec::new());
            for _ in 0..random.usize(..=(NODES.len() - begun).min(7)) {
                lines.extend(runner.line().await);
            }
            std::thread::sleep(Duration::from_micros(random.u64(0..6000)));
            runner.kill().await;
            lines.extend(runner.rest().await);
            begun = follow(begun, &lines, &id);
        }
        let mut lines = start(place, &id, NEVER).await.rest().await;
        assert_eq!(lines.pop().unwrap(), "done", "{id}");
        assert_eq!(follow(begun, &lines, &id), NODES.len(), "{id}");
        assert_whole(&app, &id).await;
    };
    let kills = if cfg!(feature = "servers") { full } else { full / 10 };
    stream::iter(0..kills.div_ceil(3)).for_each_concurrent(2, round).await;
}
