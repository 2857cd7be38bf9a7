//! Clients that die halfway, and workflows that are lost. Nobody here tells Temporal afterwards.

use crate::{
    client::{Job, desk, spawn},
    *,
};
use agentflow::{
    checkpoint::StorageErrorKind,
    temporal::FleetThread,
    testing::{Faulty, Method, When},
};
use std::sync::Arc;

/// Has a client make a call, and freezes it for good once its first such write has landed.
async fn die_after<F: Future<Output: Send + 'static> + Send + 'static>(
    cluster: &Cluster,
    write: Method,
    call: impl FnOnce(FleetThread<client::Desk>) -> F,
) {
    let faulty = Arc::new(Faulty::new(cluster.checkpointer.clone()));
    let gate = faulty.hold(write, 1, When::After);
    tokio::spawn(call(cluster.fleet.app(desk(faulty).1).thread("t")));
    soon(gate.reached()).await;
    std::mem::forget(gate);
}

/// Waits until the thread is at rest, having seen these.
async fn comes_to(thread: &Thread<client::Desk>, seen: &[&str]) {
    let mut watch = thread.watch().await.unwrap();
    let is_there =
        |it: agentflow::Snapshot<Job>| it.status != Status::Running && it.state.seen == seen;
    while !thread.snapshot().await.unwrap().is_some_and(is_there) {
        soon(watch.changed()).await;
    }
}

#[tokio::test]
async fn a_call_that_temporal_was_never_told_of_is_run() {
    let cluster = cluster(3).await;
    let (_, app) = desk(cluster.checkpointer.clone());
    let (thread, bystander) = (app.thread("t"), app.thread("not the fleet's"));
    bystander.run(Job::update()).submit().await.unwrap();
    let _worker = spawn(cluster.fleet.worker().register(app));

    die_after(&cluster, Method::Append, |it| it.run(Job::update().task("ask")).submit()).await;
    comes_to(&thread, &[]).await;
    // The question has a deadline, so now a workflow is open, and asleep.
    let question = thread.snapshot().await.unwrap().unwrap().questions.remove(0).id;
    die_after(&cluster, Method::Post, |it| it.run(Job::update().task("listen")).queued().submit())
        .await;
    die_after(&cluster, Method::Append, |it| it.answer(&question, "answer").submit()).await;
    comes_to(&thread, &["answer"]).await;
    die_after(&cluster, Method::Post, |it| it.signal("word", "signal")).await;
    comes_to(&thread, &["answer", "signal"]).await;
    die_after(&cluster, Method::Post, |it| it.run(Job::update().task("once")).queued().submit())
        .await;
    die_after(&cluster, Method::Append, async |it| it.cancel().await).await;
    comes_to(&thread, &["answer", "signal", "worked"]).await;

    assert_eq!(bystander.summary().await.unwrap().unwrap().status, Status::Running);
}

#[tokio::test]
async fn a_cancel_is_carried_out_though_its_client_dies() {
    let cluster = cluster(NEVER).await;
    let (probe, app) = desk(cluster.checkpointer.clone());
    let thread = cluster.fleet.app(app.clone()).thread("t");
    let _worker = spawn(cluster.fleet.worker().register(app));
    probe.switch(&["slow"]);
    let call = thread.run(Job::update()).submit().await.unwrap();
    soon(probe.after("work")).await;
    die_after(&cluster, Method::Post, async |it| it.cancel().await).await;
    assert_eq!(soon(thread.local().ended(call)).await.unwrap().status, RunStatus::Abandoned);
    assert_eq!(ending(&cluster, "agentflow/Desk/t").await, "COMPLETED");
}

#[tokio::test]
async fn a_thread_goes_on_after_its_workflow_is_terminated() {
    let cluster = cluster(3).await;
    let (_, app) = desk(cluster.checkpointer.clone());
    let thread = cluster.fleet.app(app.clone()).thread("t");
    let call = thread.run(Job::update()).submit().await.unwrap();
    cluster.temporal.workflow(&["terminate", "-w", "agentflow/Desk/t"]);
    let _worker = spawn(cluster.fleet.worker().register(app));
    assert_eq!(soon(thread.local().outcome(call)).await.unwrap().done().unwrap().seen, ["worked"]);
}

#[tokio::test]
async fn a_thread_goes_on_after_its_workflow_has_run_out_of_tries() {
    let cluster = cluster(3).await;
    let (_, app) = desk(cluster.checkpointer.clone());
    let thread = cluster.fleet.app(app.clone()).thread("t");
    let stranger = cluster.worker("w", 1).await;
    refused(soon(thread.run(Job::update())).await, ErrorKind::Fleet, "no graph `Desk`");
    stranger.terminate().await;
    let _worker = spawn(cluster.fleet.worker().register(app));
    comes_to(thread.local(), &["worked"]).await;
}

#[tokio::test]
async fn outages_count_no_attempt() {
    let cluster = cluster(3).await;
    let faulty = Arc::new(Faulty::new(cluster.checkpointer.clone()));
    let (probe, app) = desk(faulty.clone());
    let thread = cluster.fleet.app(desk(cluster.checkpointer.clone()).1).thread("t");
    for nth in 1..=6 {
        faulty.fail(Method::Append, nth, When::Before, StorageErrorKind::Lost);
    }
    let _worker = spawn(cluster.fleet.worker().register(app));
    assert_eq!(soon(thread.run(Job::update())).await.unwrap().done().unwrap().seen, ["worked"]);
    assert_eq!((probe.count("work"), last_run(thread.local()).await.attempts), (7, 0));
}

#[tokio::test]
async fn a_worker_that_is_full_still_finds_a_lost_thread() {
    let cluster = cluster(2).await;
    let (probe, app) = desk(cluster.checkpointer.clone());
    let _worker = spawn(cluster.fleet.worker().register(app.clone()).slots(1));
    probe.switch(&["slow"]);
    cluster.fleet.app(app).thread("hog").run(Job::update()).submit().await.unwrap();
    soon(probe.after("work")).await;
    die_after(&cluster, Method::Append, |it| it.run(Job::update()).submit()).await;
    soon(async {
        while !cluster.temporal.workflow(&["list"]).contains("agentflow/Desk/t") {
            tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        }
    })
    .await;
}
