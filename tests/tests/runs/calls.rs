use crate::*;
use RunStatus::{Abandoned, Done, Failed, Paused, Stopped, Superseded};
use agentflow::{CallKind, Caller};

#[tokio::test]
async fn a_run_spans_its_calls_and_each_call_keeps_its_own_outcome() {
    let rig = Rig::new(Desk::new);
    let question = asked(rig.thread().run(say("ask")).caller("ann").metadata("first").await);
    done(rig.thread().answer(&question, 7).caller("bob").metadata("second").await);
    done(rig.thread().run(say("hi")).await);

    let thread = rig.thread();
    let runs: Vec<_> = thread.runs().try_collect().await.unwrap();
    let spans = runs.iter().map(|it| (it.number, it.calls, it.first_step, it.last_step));
    assert_eq!(Vec::from_iter(spans), [(2, 1, Some(3), Some(5)), (1, 2, Some(0), Some(2))]);
    assert_eq!(runs[1].caller, Some(Caller::new("ann")));
    assert_eq!(runs[1].metadata.as_ref().unwrap().decode::<String>().unwrap(), "first");

    let calls: Vec<_> = thread.calls().try_collect().await.unwrap();
    let kinds = Vec::from_iter(calls.iter().map(|it| (it.kind, it.status)));
    assert_eq!(
        kinds,
        [(CallKind::Input, Done), (CallKind::Answer, Done), (CallKind::Input, Paused)]
    );
    assert_eq!((calls[1].run, &calls[1].caller), (Some(runs[1].id), &Some(Caller::new("bob"))));
    assert_eq!(asked(thread.outcome(calls[2].id).await), question);
    assert_eq!(done(thread.outcome(calls[1].id).await).seen, ["ask", "7"]);
    assert_eq!(thread.snapshot_after(calls[2].id).await.unwrap().unwrap().questions.len(), 1);
}

#[tokio::test]
async fn each_way_to_end_is_told_apart() {
    let rig = Rig::new(Desk::new);
    let thread = rig.thread();
    rig.probe.switch(&["fail bad"]);
    refused(thread.run(say("bad")).await, ErrorKind::Node);
    paused(thread.run(say("ask")).superseding().await);
    paused(thread.run(say("ask")).abandoning().await);
    thread.abandon().await.unwrap();
    paused(thread.run(say("hi")).stop_on(async {}).await);
    assert_eq!(runs(&thread).await, [Failed, Superseded, Abandoned, Stopped]);

    let all: Vec<_> = thread.runs().try_collect().await.unwrap();
    let outcome = async |at: usize| thread.run_progress(all[at].id).await.unwrap().into_outcome();
    assert_eq!(refused(outcome(3).await.unwrap(), ErrorKind::Node).node(), Some("reply"));
    refused(outcome(2).await.unwrap(), ErrorKind::Stopped);
    refused(outcome(1).await.unwrap(), ErrorKind::Stopped);
}

#[tokio::test]
async fn a_failed_call_stays_failed_when_its_run_is_finished_later() {
    let rig = Rig::new(Desk::new);
    let thread = rig.thread();
    rig.probe.switch(&["fail hi"]);
    let call = thread.run(say("hi")).submit().await.unwrap();
    refused(thread.wake().await, ErrorKind::Node);
    rig.probe.switch(&[]);
    done(thread.resume().await);
    refused(thread.outcome(call).await, ErrorKind::Node);
    let run = thread.runs().try_next().await.unwrap().unwrap();
    assert_eq!((run.status, run.calls, run.error), (Done, 2, None));
}

#[tokio::test]
async fn a_repeated_request_gets_its_own_runs_outcome() {
    let thread = Rig::new(Desk::new).thread();
    let first = done(thread.run(say("a")).request_id("a").await);
    paused(thread.run(say("ask")).request_id("ask").await);
    assert_eq!(done(thread.run(say("a")).request_id("a").await), first);
    assert_eq!(runs(&thread).await, [Done, Paused]);
}

#[tokio::test]
async fn a_repeated_request_of_a_dropped_run_is_not_told_that_it_is_done() {
    let thread = Rig::new(Desk::new).thread();
    done(thread.run(say("a")).await);
    paused(thread.run(say("ask")).request_id("abandoned").await);
    thread.abandon().await.unwrap();
    refused(thread.run(say("ask")).request_id("abandoned").await, ErrorKind::Stopped);

    paused(thread.run(say("ask")).request_id("rewound").await);
    thread.rewind(2).await.unwrap();
    refused(thread.run(say("ask")).request_id("rewound").await, ErrorKind::Stopped);
}

#[tokio::test]
async fn a_repeated_request_does_not_get_a_later_edit_as_its_outcome() {
    let thread = Rig::new(Desk::new).thread();
    let first = done(thread.run(say("a")).request_id("a").await);
    thread.rewind(Place::Start).await.unwrap();
    assert_eq!(done(thread.run(say("a")).request_id("a").await), first);
}

#[tokio::test]
async fn a_submitted_breakpoint_holds_for_whoever_wakes_the_run() {
    let rig = Rig::new(Desk::new);
    let call = rig.thread().run(say("pay")).pause_before([DeskNode::Reply]).submit().await.unwrap();
    assert_eq!(paused(rig.thread().wake().await).next, ["reply"]);
    refused(rig.thread().wake().await, ErrorKind::NotDue);
    assert_eq!(rig.probe.count("pay"), 0);
    assert_eq!(paused(rig.thread().outcome(call).await).reason, agentflow::PauseReason::Breakpoint);
    assert_eq!(done(rig.thread().resume().await).seen, ["pay", "ok"]);
}
