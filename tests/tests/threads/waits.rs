//! Timers, signals and deadlines.

use crate::*;
use std::time::{Duration, SystemTime};

const HOUR: Duration = Duration::from_secs(3600);

/// The time as far off as the state's `laps` says, in milliseconds.
fn soon(state: &Job) -> SystemTime {
    SystemTime::now() + Duration::from_millis(state.laps.into())
}

async fn nap(state: &Job, cx: &Cx) -> Result<Sees> {
    cx.sleep_until("nap", soon(state)).await?;
    saw("woke")
}

async fn listen(_: &Job, cx: &Cx) -> Result<Sees> {
    cx.deps().mark("listening");
    if cx.deps().is_on("slow") {
        cx.deps().after("go").await;
    }
    let number: u32 = cx.wait_for("number").await?;
    cx.deps().run("heard")?;
    saw(number)
}

async fn offer(state: &Job, cx: &Cx) -> Result<Sees> {
    let answer: Option<bool> = cx.interrupt("accept", "?").until(soon(state)).await?;
    saw(format!("{answer:?}"))
}

async fn bid(state: &Job, cx: &Cx) -> Result<Sees> {
    let bid: Option<u32> = cx.wait_for("number").until(soon(state)).await?;
    cx.deps().run("bid")?;
    saw(format!("{bid:?}"))
}

graph! {
    Waits<Job, Probe> {
        START -> match &*state.topic { "nap" => nap, "offer" => offer, "bid" => bid, _ => listen };
        nap -> END;
        offer -> END;
        bid -> END;
        listen -> if state.seen.len() < 2 { listen } else { END };
    }
}

/// Pauses with a deadline, which is far enough off if the run sees it as not yet past.
async fn pause_briefly(thread: &Thread<Waits>, topic: &str) -> Pause {
    for millis in [20, 200, 2000] {
        thread.delete().await.unwrap();
        if let Outcome::Paused(pause) =
            thread.run(Job::update().topic(topic).laps(millis)).await.unwrap()
        {
            return pause;
        }
    }
    panic!("the run never paused");
}

async fn outwait(pause: &Pause) {
    tokio::time::sleep(
        pause.wake_at.unwrap().duration_since(SystemTime::now()).unwrap_or_default(),
    )
    .await;
}

#[tokio::test]
async fn a_timer_keeps_its_first_time_and_is_due_from_then() {
    let app = Waits::new(Probe::default()).checkpointer(Memory::new());
    let thread = app.thread("t");
    let wake_at =
        paused(thread.run(Job::update().topic("nap").laps(3_600_000)).await).wake_at.unwrap();
    assert_eq!(paused(thread.resume().await).wake_at, Some(wake_at));
    assert!(app.due(wake_at - Duration::from_nanos(1)).await.unwrap().is_empty());
    assert_eq!(app.due(wake_at).await.unwrap(), ["t"]);
    thread.update(Job::update()).await.unwrap();
    assert_eq!(app.due(wake_at + HOUR).await.unwrap(), ["t"]);

    outwait(&pause_briefly(&thread, "nap").await).await;
    assert_eq!(done(thread.resume().await).seen, ["woke"]);
    assert!(app.due(wake_at + HOUR).await.unwrap().is_empty());
}

#[tokio::test]
async fn each_signal_goes_to_one_wait_whether_it_comes_early_or_late() {
    let app = Waits::new(Probe::default()).checkpointer(Memory::new());
    let thread = app.thread("t");
    thread.signal("number", 1).await.unwrap();
    thread.signal("other", 9).await.unwrap();
    assert_eq!(paused(thread.run(Job::update()).await).signals, ["number"]);
    assert!(app.due(SystemTime::now()).await.unwrap().is_empty());
    thread.signal("number", 2).await.unwrap();
    assert_eq!(
        (now(&thread).await.status, app.due(SystemTime::now()).await.unwrap().len()),
        (Status::Paused, 1)
    );
    assert_eq!(done(thread.resume().await).seen, ["1", "2"]);
    assert_eq!(paused(thread.run(Job::update()).await).signals, ["number"]);
}

#[tokio::test]
async fn a_signal_in_mid_run_is_heard_and_a_failure_neither_loses_nor_doubles_it() {
    let (probe, thread) = thread_of(Waits::new);
    probe.switch(&["slow", "fail heard"]);
    let run = tokio::spawn(thread.run(Job::update()).into_future());
    probe.after("listening").await;
    thread.signal("number", 1).await.unwrap();
    thread.signal("number", 2).await.unwrap();
    probe.mark("go");
    refused(run.await.unwrap(), ErrorKind::Node, "heard failed");
    probe.switch(&[]);
    assert_eq!(done(thread.resume().await).seen, ["1", "2"]);
}

#[tokio::test]
async fn a_signal_of_the_wrong_type_is_named_and_blocks_no_later_one() {
    let (_, thread) = thread_of(Waits::new);
    thread.signal("number", "one").await.unwrap();
    thread.signal("number", 1).await.unwrap();
    refused(
        thread.run(Job::update()).await,
        ErrorKind::WrongType,
        "the signal \"number\" is not a `u32` (found a text where another type belongs)",
    );
    paused(thread.resume().await);
    assert_eq!(now(&thread).await.state.seen, ["1"]);
}

#[tokio::test]
async fn a_question_with_a_deadline_takes_an_answer_only_in_time() {
    let (_, thread) = thread_of(Waits::new);
    let pause = paused(thread.run(Job::update().topic("offer").laps(3_600_000)).await);
    assert_eq!(pause.questions[0].until, pause.wake_at);
    assert_eq!(done(thread.answer(&pause.questions[0].id, false).await).seen, ["Some(false)"]);

    let pause = pause_briefly(&thread, "offer").await;
    outwait(&pause).await;
    refused(thread.answer(&pause.questions[0].id, true).await, ErrorKind::NotOpen, "has expired");
    assert_eq!(done(thread.resume().await).seen, ["None"]);
}

#[tokio::test]
async fn a_signal_counts_by_when_it_was_sent_and_a_late_one_is_kept() {
    let (_, thread) = thread_of(Waits::new);
    outwait(&pause_briefly(&thread, "bid").await).await;
    thread.signal("number", 5).await.unwrap();
    assert_eq!(done(thread.resume().await).seen, ["None"]);
    // This deadline is past at once, but the signal was sent before it.
    assert_eq!(done(thread.run(Job::update()).await).seen, ["None", "Some(5)"]);
}

#[tokio::test]
async fn wake_resumes_a_waiting_thread_only_once_its_signal_has_come() {
    let (probe, thread) = thread_of(Waits::new);
    paused(thread.run(Job::update()).await);
    refused(thread.wake().await, ErrorKind::NotDue, "");
    thread.signal("number", 7).await.unwrap();
    paused(thread.wake().await);
    assert_eq!(probe.count("heard"), 1);
}
