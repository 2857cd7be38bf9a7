//! The client's calls, with a worker in this process.

use crate::*;
use agentflow::{App, checkpoint::Checkpointer, temporal::Worker};
use agentflow_tests::Probe;
use std::time::{Duration, SystemTime};
use tokio::task::JoinSet;

#[derive(State, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub task: String,
    #[reducer(append)]
    pub seen: Vec<String>,
}

fn saw(what: impl ToString) -> Result<JobUpdate> {
    Ok(Job::update().seen([what.to_string()]))
}

async fn work(_: &Job, cx: &Ctx<Probe>) -> Result<JobUpdate> {
    cx.deps().run("work")?;
    if cx.deps().is_on("slow") {
        cx.deps().after("go").await;
    }
    if cx.deps().is_on("block") {
        // Twice the takeover time of the test.
        std::thread::sleep(Duration::from_secs(6));
    }
    saw("worked")
}

async fn ask(_: &Job, cx: &Ctx<Probe>) -> Result<JobUpdate> {
    let tomorrow = SystemTime::now() + Duration::from_secs(24 * 60 * 60);
    saw(cx.interrupt::<String>("word", "?").until(tomorrow).await?.unwrap_or_default())
}

async fn listen(_: &Job, cx: &Ctx<Probe>) -> Result<JobUpdate> {
    let word: String = cx.wait_for("word").await?;
    cx.deps().mark(&word);
    saw(word)
}

graph! {
    pub Desk<Job, Probe> {
        START -> match &*state.task { "ask" => ask, "listen" => listen, _ => work };
        work -> if state.task == "spin" { work } else { END };
        ask -> END;
        listen -> if state.seen.len() < 3 { listen } else { END };
    }
}

pub fn desk(checkpointer: impl Checkpointer) -> (Probe, App<Desk>) {
    let probe = Probe::default();
    (probe.clone(), Desk::new(probe).checkpointer(checkpointer))
}

/// Runs the worker until what this gives is dropped.
pub fn spawn(worker: Worker) -> JoinSet<()> {
    let mut running = JoinSet::new();
    running.spawn(async { worker.run_until(std::future::pending::<()>()).await.unwrap() });
    running
}

#[tokio::test]
async fn signals_wake_a_thread_and_a_repeated_one_counts_once() {
    let cluster = cluster(NEVER).await;
    let (probe, app) = desk(cluster.checkpointer.clone());
    let thread = cluster.fleet.app(app.clone()).thread("t");
    let _worker = spawn(cluster.fleet.worker().register(app));

    thread.signal("word", "early").await.unwrap();
    let pause = soon(thread.run(Job::update().task("listen"))).await.unwrap().paused().unwrap();
    assert_eq!(pause.signals, ["word"]);
    for _ in 0..2 {
        thread.signal_once("r", "word", "once").await.unwrap();
        soon(probe.after("once")).await;
    }
    thread.signal("word", "last").await.unwrap();
    soon(probe.after("last")).await;
    assert_eq!(soon(thread.done()).await.unwrap().seen, ["early", "once", "last"]);
}

#[tokio::test]
async fn inputs_and_answers_are_checked_as_locally_and_stay_out_of_temporal() {
    let cluster = cluster(NEVER).await;
    let (_, app) = desk(cluster.checkpointer.clone());
    let thread = cluster.fleet.app(app.clone()).thread("t");
    let _worker = spawn(cluster.fleet.worker().register(app));
    refused(thread.resume().await, ErrorKind::NotFound, "no such thread");
    refused(thread.outcome().await, ErrorKind::NotFound, "no such thread");

    // Temporal refuses a payload of 2 MB, and a message of 4.
    let large = "x".repeat(5 << 20);
    let input = Job::update().task("ask").seen([large.clone()]);
    let question = soon(thread.run(input)).await.unwrap().paused().unwrap().questions.remove(0).id;
    refused(thread.run(Job::update()).await, ErrorKind::Unfinished, "takes no new input");
    refused(thread.answer("0", "word").await, ErrorKind::NotOpen, "not open");
    refused(soon(thread.answer(&question, 7)).await, ErrorKind::WrongType, "is still open");
    for _ in 0..2 {
        let state = soon(thread.answer(&question, &large).request_id("r")).await.unwrap().done();
        assert!(state.unwrap().seen == [&*large, &*large]);
    }
}

#[tokio::test]
async fn every_id_that_a_thread_may_have_works() {
    let cluster = cluster(NEVER).await;
    let (_, app) = desk(cluster.checkpointer.clone());
    let client = cluster.fleet.app(app.clone());
    let _worker = spawn(cluster.fleet.worker().register(app));
    let long = "é".repeat(255);
    for id in ["a/b", "a\0b", " ", "'; --", &format!("{long}a"), &format!("{long}b")] {
        let state = soon(client.thread(id).run(Job::update())).await.unwrap().done().unwrap();
        assert_eq!(state.seen, ["worked"], "{id:?}");
    }
    // Open workflows are found by these ids.
    assert_eq!(ending(&cluster, "agentflow/Desk/a/b").await, "COMPLETED");
    refused(client.thread("").run(Job::update()).await, ErrorKind::InvalidInput, "1 to 512");
    assert_eq!(client.threads().status(Status::Done).await.unwrap().len(), 6);
    cluster.app.thread("x".repeat(300)).run(Default::default()).submit().await.unwrap();
    let hashed = describe(&cluster, "agentflow-a8e8557bf78cd4a9e9d6b7a80a3a13f9");
    assert_eq!(hashed["workflowExecutionInfo"]["type"]["name"], "agentflow.thread");
}

#[tokio::test]
async fn a_failed_thread_waits_for_resume() {
    let cluster = cluster(NEVER).await;
    let (probe, app) = desk(cluster.checkpointer.clone());
    let thread = cluster.fleet.app(app.clone()).thread("t");
    let _worker = spawn(cluster.fleet.worker().register(app));
    probe.switch(&["fail work"]);
    for _ in 0..2 {
        let run = thread.run(Job::update()).request_id("r");
        refused(soon(run).await, ErrorKind::Node, "work failed");
    }
    assert_eq!(probe.switch(&[]).count("work"), 1);
    assert_eq!(soon(thread.resume()).await.unwrap().done().unwrap().seen, ["worked"]);
}

#[tokio::test]
async fn a_caller_gets_the_end_of_its_own_run_and_not_of_the_next() {
    let cluster = cluster(NEVER).await;
    let (_, app) = desk(cluster.checkpointer.clone());
    let thread = cluster.fleet.app(app.clone()).thread("t");
    let first = tokio::spawn(thread.run(Job::update().task("spin")).into_future());
    soon(async {
        while !cluster.temporal.workflow(&["list"]).contains("agentflow/Desk/t") {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    })
    .await;
    thread.cancel().await.unwrap();
    thread.run(Job::update().task("once")).submit().await.unwrap();

    let _worker = spawn(cluster.fleet.worker().register(app));
    refused(soon(first).await.unwrap(), ErrorKind::Stopped, "cancelled");
    assert_eq!(soon(thread.done()).await.unwrap().seen, ["worked"]);
}

#[tokio::test]
async fn adopt_takes_over_threads_that_were_begun_without_a_fleet() {
    let cluster = cluster(NEVER).await;
    let (probe, app) = desk(cluster.checkpointer.clone());
    app.thread("done").run(Job::update()).await.unwrap();
    app.thread("left").run(Job::update()).submit().await.unwrap();
    app.thread("signalled").run(Job::update().task("listen")).await.unwrap();
    app.thread("signalled").signal("word", "heard").await.unwrap();
    let other = cluster.app.thread("of another graph");
    other.local().run(Default::default()).submit().await.unwrap();

    assert_eq!(cluster.fleet.app(app.clone()).adopt().await.unwrap(), 2);
    let _worker = spawn(cluster.fleet.worker().register(app.clone()));
    soon(probe.after("heard")).await;
    assert_eq!(ending(&cluster, "agentflow/Desk/left").await, "COMPLETED");
    assert_eq!(app.thread("left").snapshot().await.unwrap().unwrap().state.seen, ["worked"]);
}

graph! {
    #[alias(Desk)]
    Renamed<Job, Probe> { START -> listen -> END; }
}

#[tokio::test]
async fn a_renamed_graph_serves_the_workflows_of_its_former_name() {
    let cluster = cluster(NEVER).await;
    let (probe, old) = desk(cluster.checkpointer.clone());
    old.thread("t").run(Job::update().task("listen")).await.unwrap();
    cluster.fleet.app(old).thread("t").signal("word", "heard").await.unwrap();

    let new = Renamed::new(probe.clone()).checkpointer(cluster.checkpointer.clone());
    let _worker = spawn(cluster.fleet.worker().register(new));
    soon(probe.after("heard")).await;
}
