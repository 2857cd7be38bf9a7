//! Calls that are repeated, and calls that leave the running to someone else.

use crate::*;
use agentflow::{
    App, PauseReason, Progress,
    checkpoint::{Checkpointer, StorageErrorKind, Topic},
    testing::{Faulty, Method, When},
};
use std::sync::Arc;

plain_nodes!(work);

async fn ask(_: &Job, cx: &Cx) -> Result<Sees> {
    cx.deps().mark("ask");
    saw(cx.interrupt::<u32>("number", "?").await?)
}

async fn listen(_: &Job, cx: &Cx) -> Result<Sees> {
    saw(cx.wait_for::<u32>("number").await?)
}

async fn linger(_: &Job, cx: &Cx) -> Result<Sees> {
    cx.deps().mark("lingering");
    cx.deps().after("go").await;
    saw("lingered")
}

graph! {
    Desk<Job, Probe> {
        START -> match &*state.topic { "ask" => ask, "listen" => listen, "linger" => linger, _ => work };
        work -> END;
        ask -> END;
        linger -> END;
        listen -> if state.seen.len() < 2 { listen } else { END };
    }
}

fn on_faulty() -> (Arc<Faulty<Memory>>, Thread<Desk>) {
    let faulty = Arc::new(Faulty::new(Memory::new()));
    (faulty.clone(), App::new(Desk::new(Probe::default()), faulty).thread("t"))
}

fn input() -> JobUpdate {
    Job::update().seen(["input".to_owned()])
}

#[tokio::test]
async fn a_repeated_input_is_folded_once_wherever_the_first_call_failed() {
    for (append, when) in [1, 2].into_iter().flat_map(|n| [(n, When::Before), (n, When::After)]) {
        let (faulty, thread) = on_faulty();
        faulty.fail_from(Method::Append, append, when, StorageErrorKind::Other);
        refused(thread.run(input()).request_id("a").await, ErrorKind::Storage, "fault");
        faulty.heal();
        for _ in 0..2 {
            assert_eq!(done(thread.run(input()).request_id("a").await).seen, ["input", "work"]);
        }
        assert_eq!(done(thread.run(input()).request_id("b").await).seen.len(), 4);
    }
}

#[tokio::test]
async fn the_last_hundred_ids_outlast_whole_states_rewinding_and_pruning() {
    let (probe, thread) = thread_of(Desk::new);
    let run = |id: u32| thread.run(Job::update().topic("x".repeat(500))).request_id(id.to_string());
    for id in 0..150 {
        done(run(id).await);
        done(run(id.saturating_sub(99)).await);
    }
    thread.rewind(1).await.unwrap();
    done(run(50).await);
    done(run(150).await);
    thread.prune(1).await.unwrap();
    for id in 51..150 {
        refused(run(id).await, ErrorKind::NotFound, "was taken before");
    }
    done(run(150).await);
    assert_eq!(probe.count("work"), 151);
    done(run(50).await);
    assert_eq!(probe.count("work"), 152);
}

#[tokio::test]
async fn a_repeat_comes_to_the_same_pause_and_a_repeated_answer_is_no_error() {
    let (probe, thread) = thread_of(Desk::new);
    let run = || thread.run(Job::update().topic("ask")).request_id("a");
    let stop = paused(run().pause_before([DeskNode::Ask]).await);
    assert_eq!(paused(run().pause_before([DeskNode::Ask]).await), stop);

    let pause = paused(thread.resume().await);
    assert_eq!((paused(run().await), probe.count("ask")), (pause.clone(), 1));
    let question = &pause.questions[0].id;
    for number in [7, 8] {
        assert_eq!(done(thread.answer(question, number).request_id("b").await).seen, ["7"]);
    }
    refused(thread.answer(question, 9).request_id("c").await, ErrorKind::NotOpen, "not open");
}

#[tokio::test]
async fn a_repeated_signal_counts_once_before_while_and_after_it_is_taken() {
    let (faulty, thread) = on_faulty();
    thread.signal_once("a", "number", 1).await.unwrap();
    thread.signal_once("a", "number", 1).await.unwrap();
    let late = faulty.hold(Method::Post, 1, When::Before);
    let racing = tokio::spawn(thread.signal_once("a", "number", 1));
    late.reached().await;
    paused(thread.run(Job::update().topic("listen")).await);
    thread.signal_once("a", "number", 1).await.unwrap();
    assert_eq!(faulty.inbox("t", Topic::signal("number"), 10).await.unwrap(), []);

    late.open();
    racing.await.unwrap().unwrap();
    paused(thread.resume().await);
    thread.signal_once("b", "number", 2).await.unwrap();
    assert_eq!(done(thread.resume().await).seen, ["1", "2"]);
    assert_eq!(faulty.inbox("t", Topic::signal("number"), 10).await.unwrap(), []);
}

#[tokio::test]
async fn submit_runs_nothing_and_progress_tells_how_another_runner_fared() {
    let (probe, thread) = thread_of(Desk::new);
    refused(thread.progress().await, ErrorKind::NotFound, "no such thread");
    thread.run(input()).request_id("a").submit().await.unwrap();
    assert!(matches!(thread.progress().await.unwrap(), Progress::Underway));
    assert_eq!(probe.count("work"), 0);

    probe.switch(&["fail work"]);
    let error = thread.wake().await.unwrap_err();
    thread.run(input()).request_id("a").submit().await.unwrap();
    let Progress::Failed(read) = thread.progress().await.unwrap() else { panic!("it failed") };
    assert_eq!((read.step(), read.node()), (Some(1), Some("work")));
    assert_eq!(format!("{read:?}"), format!("{error:?}"));

    thread.abandon().await.unwrap();
    assert!(matches!(thread.progress().await.unwrap(), Progress::Abandoned));
    let ended = async || match thread.progress().await.unwrap() {
        Progress::Ended(outcome) => outcome,
        other => panic!("{other:?}"),
    };
    let outcome = thread.run(Job::update().topic("listen")).pause_before([DeskNode::Listen]).await;
    assert_eq!(ended().await, outcome.unwrap());
    let pause = paused(thread.resume().await);
    assert_eq!((pause.reason, ended().await.paused()), (PauseReason::Waiting, Some(pause)));
    thread.signal("number", 1).await.unwrap();
    assert!(matches!(thread.progress().await.unwrap(), Progress::Underway));
    let outcome = thread.wake().await.unwrap();
    assert_eq!(ended().await, outcome);
}

#[tokio::test(start_paused = true)]
async fn submit_waits_for_a_runner_only_if_that_can_help() {
    let (faulty, probe) = (Arc::new(Faulty::new(Memory::new())), Probe::default());
    let thread = App::new(Desk::new(probe.clone()), faulty.clone()).thread("t");
    let run = || thread.run(Job::update().topic("linger"));
    let runner = tokio::spawn(run().request_id("a").into_future());
    probe.after("lingering").await;
    run().request_id("a").submit().await.unwrap();
    thread.resume().submit().await.unwrap();
    refused(run().submit().await, ErrorKind::Unfinished, "has not finished");
    refused(thread.answer("0", 1).submit().await, ErrorKind::NotOpen, "not open");

    probe.mark("go");
    done(runner.await.unwrap());
    let holder = faulty.claim("t").await.unwrap().claim;
    refused(run().submit().await, ErrorKind::Busy, "another runner");
    let (submitted, released) = tokio::join!(biased; run().submit(), holder.release());
    released.unwrap();
    submitted.unwrap();
    assert_eq!(done(thread.wake().await).seen, ["lingered", "lingered"]);
}

#[tokio::test]
async fn a_repeat_whose_run_was_pruned_never_gets_the_outcome_of_a_later_one() {
    let (_, thread) = thread_of(Desk::new);
    let run = |id: &str| thread.run(Job::update().topic("work")).request_id(id);
    for id in ["a", "b", "c"] {
        done(run(id).await);
    }
    thread.prune(1).await.unwrap();
    refused(run("a").await, ErrorKind::NotFound, "has been pruned");
    assert_eq!(done(run("c").await).seen.len(), 3);
}

#[tokio::test]
async fn an_abandon_that_found_nothing_to_drop_spares_a_later_run_when_repeated() {
    let (_, thread) = thread_of(Desk::new);
    done(thread.run(Job::update()).await);
    thread.abandon().request_id("a").await.unwrap();
    paused(thread.run(Job::update().topic("ask")).await);
    thread.abandon().request_id("a").await.unwrap();
    assert_eq!(now(&thread).await.status, Status::Paused);
}

#[tokio::test]
async fn a_repeated_resume_takes_only_one_queued_input() {
    let (probe, thread) = thread_of(Desk::new);
    paused(thread.run(Job::update().topic("ask")).await);
    for _ in 0..2 {
        thread.run(Job::update().topic("work")).queued().submit().await.unwrap();
    }
    thread.abandon().await.unwrap();
    for _ in 0..2 {
        done(thread.resume().request_id("a").await);
    }
    assert_eq!(probe.count("work"), 1);
}
