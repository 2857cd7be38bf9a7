//! Each call's own outcome, queued input, and the options that are stored with a run.

use crate::{
    client::{DeskNode, Job, desk, spawn},
    *,
};
use agentflow::PauseReason;
use futures_util::TryStreamExt;

fn seeing(word: &str) -> client::JobUpdate {
    Job::update().task("once").seen([word.to_owned()])
}

#[tokio::test]
async fn a_caller_hears_at_once_though_the_next_run_never_ends_and_so_does_its_repeat() {
    let cluster = cluster(NEVER).await;
    let (probe, app) = desk(cluster.checkpointer.clone());
    let thread = cluster.fleet.app(app.clone()).thread("t");
    let first = || thread.run(seeing("first")).request_id("r");
    let call = first().submit().await.unwrap();
    let waiting = tokio::spawn(first().into_future());
    let endless = thread.run(Job::update().task("spin")).step_limit(u64::MAX);
    endless.queued().submit().await.unwrap();

    let _worker = spawn(cluster.fleet.worker().register(app));
    let own = ["first", "worked"];
    assert_eq!(soon(waiting).await.unwrap().unwrap().done().unwrap().seen, own);
    soon(async {
        while probe.count("work") < 3 {
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
    })
    .await;
    assert_eq!(soon(first()).await.unwrap().done().unwrap().seen, own);
    assert_eq!(soon(thread.outcome_of(call)).await.unwrap().done().unwrap().seen, own);
    soon(thread.cancel()).await.unwrap();
}

#[tokio::test]
async fn a_repeat_gives_the_end_of_its_run_and_not_a_question_that_was_answered_since() {
    let cluster = cluster(NEVER).await;
    let (_, app) = desk(cluster.checkpointer.clone());
    let thread = cluster.fleet.app(app.clone()).thread("t");
    let _worker = spawn(cluster.fleet.worker().register(app));
    let ask = || thread.run(Job::update().task("ask")).request_id("r");
    let pause = soon(ask()).await.unwrap().paused().unwrap();
    soon(thread.answer(&pause.questions[0].id, "yes")).await.unwrap();
    soon(thread.run(seeing("later"))).await.unwrap();
    assert_eq!(soon(ask()).await.unwrap().done().unwrap().seen, ["yes"]);
}

#[tokio::test]
async fn queued_input_runs_in_order_behind_a_pause_and_past_what_is_refused_or_cancelled() {
    let cluster = cluster(NEVER).await;
    let (_, app) = desk(cluster.checkpointer.clone());
    let thread = cluster.fleet.app(app.clone()).thread("t");
    let _worker = spawn(cluster.fleet.worker().register(app));
    soon(thread.run(Job::update().task("ask"))).await.unwrap().paused().unwrap();
    let queue = |word| thread.run(seeing(word)).queued();
    let a = queue("a").submit().await.unwrap();
    let stale = queue("stale").if_at(0).submit().await.unwrap();
    let dropped = queue("dropped").submit().await.unwrap();
    let b = queue("b").submit().await.unwrap();
    thread.cancel_call(dropped).await.unwrap();
    thread.cancel().await.unwrap();

    // Through the local handle, which tells Temporal nothing.
    let outcome = |call| soon(thread.local().outcome(call));
    assert_eq!(outcome(b).await.unwrap().done().unwrap().seen, ["a", "worked", "b", "worked"]);
    assert_eq!(outcome(a).await.unwrap().done().unwrap().seen, ["a", "worked"]);
    refused(outcome(stale).await, ErrorKind::Moved, "not at step 0");
    refused(outcome(dropped).await, ErrorKind::Stopped, "cancelled");
}

#[tokio::test]
async fn a_runs_limits_and_breakpoints_hold_on_the_worker() {
    let cluster = cluster(NEVER).await;
    let (probe, app) = desk(cluster.checkpointer.clone());
    let thread = cluster.fleet.app(app.clone()).thread("t");
    let _worker = spawn(cluster.fleet.worker().register_with(app, |run| run.step_limit(2)));
    let spin = thread.run(Job::update().task("spin")).step_limit(4);
    refused(soon(spin).await, ErrorKind::StepLimit, "limit of 4 steps");
    let run = thread.run(seeing("next")).superseding().pause_before([DeskNode::Work]);
    assert_eq!(soon(run).await.unwrap().paused().unwrap().reason, PauseReason::Breakpoint);
    assert_eq!(probe.count("work"), 4);
    soon(thread.resume()).await.unwrap().done().unwrap();
}

async fn greet(_: &Job, cx: &Ctx) -> Result<client::JobUpdate> {
    Ok(Job::update().seen([cx.context()?, cx.caller().ok_or("nobody called")?.id.clone()]))
}

graph! { Greeter<Job> { START -> greet -> END; } }

#[tokio::test]
async fn context_caller_metadata_and_labels_go_with_a_run() {
    let cluster = cluster(NEVER).await;
    let app = Greeter::new().checkpointer(cluster.checkpointer.clone());
    let client = cluster.fleet.app(app.clone());
    let _worker = spawn(cluster.fleet.worker().register(app.clone()));
    let run = client.thread("t").run(Job::update()).context("north").caller("ada");
    let state = soon(run.metadata(7).label("user", "u7")).await.unwrap().done().unwrap();
    assert_eq!(state.seen, ["north", "ada"]);
    let run = app.thread("t").runs().try_next().await.unwrap().unwrap();
    assert_eq!(run.metadata.unwrap().decode::<u8>().unwrap(), 7);
    assert_eq!(client.threads().label("user", "u7").await.unwrap().len(), 1);
}
