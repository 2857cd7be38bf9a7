//! Workers in this process: their settings, and what they do when things are amiss.

use crate::{
    client::{Job, desk, spawn},
    *,
};
use agentflow::{
    checkpoint::StorageErrorKind,
    temporal::Fleet,
    testing::{Faulty, Method, When},
};
use agentflow_tests::fleet::{
    rollout::{Deployer, Operator},
    rollout_of,
};
use std::{future::pending, sync::Arc};

#[tokio::test]
async fn a_retried_activity_folds_no_input_or_answer_twice() {
    let cluster = cluster(NEVER).await;
    let faulty = Arc::new(Faulty::new(cluster.checkpointer.clone()));
    let _worker = spawn(cluster.fleet.worker().register(desk(faulty.clone()).1));
    let thread = cluster.fleet.app(desk(cluster.checkpointer.clone()).1).thread("t");
    let input = Job::update().task("ask").seen(["input".to_owned()]);

    faulty.fail(Method::Append, 1, When::Before, StorageErrorKind::Lost);
    let pause = soon(thread.run(input)).await.unwrap().paused().unwrap();
    assert_eq!(faulty.count(Method::Append), 2);
    faulty.fail(Method::Append, 1, When::Before, StorageErrorKind::Lost);
    let state = soon(thread.answer(&pause.questions[0].id, "answer")).await.unwrap().done();
    assert_eq!(faulty.count(Method::Append), 4);
    assert_eq!(state.unwrap().seen, ["input", "answer"]);
}

#[tokio::test]
async fn a_worker_runs_each_graph_of_its_queue_with_its_own_settings() {
    let cluster = cluster(NEVER).await;
    let (probe, app) = desk(cluster.checkpointer.clone());
    let deployer = Deployer::new(Operator { name: "w".to_owned() });
    let fleet = cluster.fleet.clone().with_queue("other");
    let worker = fleet.worker().register_with(app.clone(), |run| run.step_limit(3));
    let deployer = deployer.checkpointer(cluster.checkpointer.clone());
    let _worker = spawn(worker.register(deployer.clone()));

    let spin = fleet.app(app).thread("spin").run(Job::update().task("spin"));
    refused(soon(spin).await, ErrorKind::StepLimit, "limit of 3 steps");
    assert_eq!(probe.count("work"), 3);
    assert_eq!(ending(&cluster, "other/Desk/spin").await, "FAILED");
    let rollout = soon(fleet.app(deployer).thread("rollout").run(rollout_of(5, 0))).await.unwrap();
    assert_eq!(rollout.done().unwrap().upgraded.len(), 5);
}

#[tokio::test]
async fn a_graph_that_no_worker_has_is_reported_and_loses_nothing() {
    let cluster = cluster(NEVER).await;
    let (_, app) = desk(cluster.checkpointer.clone());
    let thread = cluster.fleet.app(app.clone()).thread("t");
    let stranger = cluster.worker("w", 1).await;
    let run = thread.run(Job::update().seen(["input".to_owned()]));
    refused(soon(run).await, ErrorKind::Fleet, "no graph `Desk`, only `Deployer`");

    stranger.terminate().await;
    let _worker = spawn(cluster.fleet.worker().register(app));
    assert_eq!(soon(thread.done()).await.unwrap().seen, ["input", "worked"]);
}

#[tokio::test]
async fn a_dropped_worker_lets_go_of_its_threads() {
    let cluster = cluster(3).await;
    let (stuck, app) = desk(cluster.checkpointer.clone());
    let thread = cluster.fleet.app(app.clone()).thread("t");
    stuck.switch(&["slow"]);
    let worker = spawn(cluster.fleet.worker().register(app));
    thread.run(Job::update()).submit().await.unwrap();
    soon(stuck.after("work")).await;
    drop(worker);

    let _heir = spawn(cluster.fleet.worker().register(desk(cluster.checkpointer.clone()).1));
    assert_eq!(soon(thread.done()).await.unwrap().seen, ["worked"]);
}

#[tokio::test]
async fn wrong_settings_and_a_missing_temporal_are_named() {
    let Cluster { fleet, checkpointer, .. } = &cluster(NEVER).await;
    let (_, app) = desk(checkpointer.clone());
    let idle = fleet.worker().run_until(pending::<()>());
    refused(idle.await, ErrorKind::InvalidInput, "no graph");
    let twice = fleet.worker().register(app.clone()).register(app.clone());
    refused(twice.run_until(pending::<()>()).await, ErrorKind::InvalidInput, "named `Desk`");
    soon(fleet.worker().register(app).run_until(async {})).await.unwrap();
    refused(Fleet::connect("no port:").await, ErrorKind::InvalidInput, "address");

    let hangs_up = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = hangs_up.local_addr().unwrap().to_string();
    tokio::spawn(async move { while hangs_up.accept().await.is_ok() {} });
    refused(soon(Fleet::connect(&address)).await, ErrorKind::Fleet, &address);
}
