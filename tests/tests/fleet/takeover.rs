//! Worker processes that are killed, frozen and told to stop.

use crate::*;
use agentflow::{Cause, Thread, checkpoint::Memory};
use agentflow_tests::fleet::{
    rollout::{Deployer, Operator, Rollout},
    rollout_of,
};
use futures_util::{TryStreamExt, future::try_join_all};

async fn steps(thread: &Thread<Deployer>) -> Vec<(u64, Cause)> {
    thread.timeline().map_ok(|it| (it.step, it.cause)).try_collect().await.unwrap()
}

/// Who upgraded each host, if each was upgraded once and in order.
fn operators(state: &Rollout) -> String {
    assert!(state.upgraded.iter().map(|it| it.host).eq(0..state.plan.hosts), "{state:?}");
    state.upgraded.iter().map(|it| &*it.by).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn two_hundred_threads_end_as_local_runs_do_while_workers_are_killed() {
    const KILLS: usize = 12;
    let cluster = cluster(3).await;
    let input = |number: usize| rollout_of(6 + number % 5, 40);
    let threads: Vec<_> = (0..200).map(|it| cluster.app.thread(format!("t{it}"))).collect();
    for (number, thread) in threads.iter().enumerate() {
        thread.run(input(number)).submit().await.unwrap();
    }

    // The workers begin some 900 of the 1,600 upgrades before the last kill.
    let (mut workers, mut begun) = (Vec::new(), Vec::new());
    for _ in 0..KILLS / 3 {
        for _ in 0..3 {
            workers.push(cluster.worker("w", 4).await);
        }
        let kills = workers.drain(..).zip([50, 75, 100]).map(|(worker, upgrades)| async move {
            worker.has_begun(upgrades).await;
            worker.kill().await
        });
        begun.extend(futures_util::future::join_all(kills).await.concat());
    }
    for _ in 0..3 {
        workers.push(cluster.worker("w", 4).await);
    }
    let states = soon(try_join_all(threads.iter().map(|thread| thread.done()))).await.unwrap();
    for worker in workers {
        begun.extend(worker.terminate().await);
    }

    let laptop = Deployer::new(Operator { name: "w".to_owned() }).checkpointer(Memory::new());
    let runs = (0..200).map(|it| laptop.thread(format!("t{it}")).run(input(it)).into_future());
    let expected = try_join_all(runs).await.unwrap();
    for ((thread, state), expected) in threads.iter().zip(&states).zip(expected) {
        assert_eq!(Some(state), expected.done().as_ref());
        assert_eq!(steps(thread.local()).await, steps(&laptop.thread(thread.id())).await);
    }
    let repeated = begun.len() - states.iter().map(|it| it.upgraded.len()).sum::<usize>();
    assert!((1..=KILLS * 4).contains(&repeated), "{KILLS} kills lost {repeated} steps");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_frozen_worker_loses_its_thread_and_commits_nothing_when_thawed() {
    let cluster = cluster(3).await;
    let (frozen, thread) = (cluster.worker("a", 1).await, cluster.app.thread("t"));
    thread.run(rollout_of(6, 700)).submit().await.unwrap();
    frozen.has_begun(2).await;
    frozen.signal("STOP").await;

    let heir = cluster.worker("b", 1).await;
    heir.has_begun(1).await;
    // Its node's wait is over, so it goes to commit the very step that the heir is taking.
    frozen.signal("CONT").await;
    let state = soon(thread.done()).await.unwrap();
    let (before, after) = (frozen.terminate().await, heir.terminate().await);

    assert_eq!(operators(&state), "a".repeat(before.len() - 1) + &"b".repeat(after.len()));
    assert_eq!(before.last(), after.first());
    assert_eq!(steps(thread.local()).await.len(), 8);
}

#[tokio::test(flavor = "multi_thread")]
async fn on_sigterm_a_worker_commits_its_step_and_hands_over_without_a_timeout() {
    let cluster = cluster(NEVER).await;
    let (leaving, thread) = (cluster.worker("a", 1).await, cluster.app.thread("t"));
    thread.run(rollout_of(8, 700)).submit().await.unwrap();
    leaving.has_begun(1).await;
    let heir = cluster.worker("b", 1).await;
    let before = leaving.terminate().await;

    let state = soon(thread.done()).await.unwrap();
    let after = heir.terminate().await;
    assert!(!after.is_empty(), "the first worker did not stop");
    assert_eq!(last_run(thread.local()).await.attempts, 0);
    assert_eq!(operators(&state), "a".repeat(before.len()) + &"b".repeat(after.len()));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_whose_workers_keep_dying_fails_after_five_attempts() {
    let cluster = cluster(2).await;
    let thread = cluster.app.thread("t");
    let call = thread.run(rollout_of(1, 3_600_000)).submit().await.unwrap();
    let first_run = describe(&cluster, "agentflow/Deployer/t")["workflowExecutionInfo"].take();
    for _ in 0..6 {
        let worker = cluster.worker("w", 1).await;
        worker.has_begun(1).await;
        worker.kill().await;
    }
    let spared = cluster.worker("w", 1).await;
    refused(soon(thread.outcome_of(call)).await, ErrorKind::Crashed, "each of 5 attempts");
    assert_eq!(last_run(thread.local()).await.attempts, 5);
    assert_eq!(ending(&cluster, "agentflow/Deployer/t").await, "FAILED");
    assert_eq!(spared.terminate().await, [""; 0]);

    // The workflow slept through a backoff, and held no slot for it.
    let id = first_run["execution"]["runId"].as_str().unwrap();
    let show = ["show", "-w", "agentflow/Deployer/t", "-r", id, "-o", "json"];
    assert!(cluster.temporal.workflow(&show).contains("WORKFLOW_EXECUTION_CONTINUED_AS_NEW"));
}
