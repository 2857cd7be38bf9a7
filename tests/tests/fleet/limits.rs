//! Temporal's limits on signals and on silence.

use crate::{
    client::{Job, desk, spawn},
    *,
};

/// More than the test's Temporal lets one run of a workflow have.
const NUDGES: usize = 260;

fn workflow_run(cluster: &Cluster) -> serde_json::Value {
    describe(cluster, "agentflow/Desk/t")["workflowExecutionInfo"]["execution"]["runId"].take()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_workflow_that_is_nudged_often_hands_over_and_its_step_runs_once() {
    let cluster = cluster(3).await;
    // Only a handover can move the step, and no lease that runs out on a loaded machine.
    let lease = std::time::Duration::from_secs(NEVER);
    let (probe, app) = desk(cluster.checkpointer.clone().with_lease(lease));
    let thread = cluster.fleet.app(app.clone()).thread("t");
    let _worker = spawn(cluster.fleet.worker().register(app));
    probe.switch(&["slow"]);
    let call = thread.run(Job::update()).submit().await.unwrap();
    soon(probe.after("work")).await;
    for _ in 0..2 {
        let before = workflow_run(&cluster);
        for _ in 0..NUDGES / 2 {
            assert_eq!(thread.resume().submit().await.unwrap(), call);
        }
        soon(async {
            while workflow_run(&cluster) == before {
                tokio::task::yield_now().await;
            }
        })
        .await;
    }
    probe.mark("go");
    assert_eq!(soon(thread.outcome_of(call)).await.unwrap().done().unwrap().seen, ["worked"]);
    assert_eq!(probe.count("work"), 1);
}

#[tokio::test]
async fn any_number_of_signals_wait_for_a_worker() {
    let cluster = cluster(NEVER).await;
    let (_, app) = desk(cluster.checkpointer.clone());
    let thread = cluster.fleet.app(app.clone()).thread("t");
    thread.local().run(Job::update().task("listen")).await.unwrap().paused().unwrap();
    for number in 0..NUDGES {
        thread.signal("word", number.to_string()).await.unwrap();
    }
    let _worker = spawn(cluster.fleet.worker().register(app));
    assert_eq!(soon(thread.done()).await.unwrap().seen, ["0", "1", "2"]);
}

#[tokio::test]
async fn a_node_that_blocks_the_whole_runtime_keeps_its_activity() {
    let cluster = cluster(3).await;
    let (probe, app) = desk(cluster.checkpointer.clone());
    let thread = cluster.fleet.app(app.clone()).thread("t");
    let _worker = spawn(cluster.fleet.worker().register(app));
    probe.switch(&["block"]);
    assert_eq!(soon(thread.run(Job::update())).await.unwrap().done().unwrap().seen, ["worked"]);
    assert_eq!(ending(&cluster, "agentflow/Desk/t").await, "COMPLETED");

    let history = cluster.temporal.workflow(&["show", "-w", "agentflow/Desk/t", "-o", "json"]);
    let history: serde_json::Value = serde_json::from_str(&history).unwrap();
    let events = history["events"].as_array().unwrap().iter();
    let tries =
        events.filter_map(|it| it["activityTaskStartedEventAttributes"]["attempt"].as_u64());
    assert_eq!((tries.max(), probe.count("work")), (Some(1), 1));
}
