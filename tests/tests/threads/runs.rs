use crate::*;
use agentflow::{
    Cause, PauseReason,
    checkpoint::{Sqlite, StorageErrorKind},
    testing::{Faulty, Method, When},
};
use futures_util::FutureExt;

plain_nodes!(draft, publish);

async fn lap(_: &Job, cx: &Cx) -> Result<Update![Job: laps]> {
    cx.deps().run("lap")?;
    if cx.deps().is_on("hang") {
        std::future::pending::<()>().await;
    }
    Ok(Job::update().laps(1))
}

graph! {
    pub Post<Job, Probe> {
        START -> draft -> lap;
        lap -> if state.laps < 2 { lap } else { publish };
        publish -> END;
    }
}

#[tokio::test]
async fn a_second_run_builds_on_the_first_after_a_reopen_with_per_run_fields_reset() {
    let folder = tempfile::tempdir().unwrap();
    let open = async || {
        let sqlite = Sqlite::open(folder.path().join("runs.db")).await.unwrap();
        Post::new(Probe::default()).checkpointer(sqlite).thread("t")
    };
    assert_eq!(open().await.snapshot().await.unwrap(), None);
    done(open().await.run(Job::update().topic("tides")).await);
    let thread = open().await;
    let state = done(thread.run(Job::update().seen(["input".to_owned()])).await);
    assert_eq!((&*state.topic, state.laps), ("tides", 2));
    assert_eq!(state.seen, ["draft", "publish", "input", "draft", "publish"]);
    assert_eq!(done(thread.resume().await), state);

    let history = history(&thread).await;
    let laps: Vec<_> =
        history.iter().map(|snapshot| (snapshot.step, snapshot.state.laps)).collect();
    assert_eq!(
        laps,
        [(9, 2), (8, 2), (7, 1), (6, 0), (5, 0), (4, 2), (3, 2), (2, 1), (1, 0), (0, 0)]
    );
    assert_eq!((history[0].status, history[1].status), (Status::Done, Status::Running));
    assert_eq!(history[1].next, [PostNode::Publish]);
    assert_eq!(thread.at(8).await.unwrap().as_ref(), Some(&history[1]));
    assert_eq!(thread.at(10).await.unwrap(), None);
}

#[tokio::test]
async fn the_timeline_says_who_wrote_what() {
    let (_, thread) = thread_of(Post::new);
    done(thread.run(Job::update().topic("tides")).await);
    let changes: Vec<_> = thread.timeline_from(2).try_collect().await.unwrap();
    let line = |it: &agentflow::Change| {
        (it.step, it.cause, format!("{:?} {:?}", it.work[0].node, it.work[0].fields))
    };
    assert_eq!(
        changes.iter().map(line).collect::<Vec<_>>(),
        [
            (2, Cause::Step, r#"Some("lap") ["laps"]"#.into()),
            (1, Cause::Step, r#"Some("draft") ["seen"]"#.into()),
            (0, Cause::Input, r#"None ["laps", "topic"]"#.into()),
        ]
    );
}

#[tokio::test]
async fn a_breakpoint_pauses_before_each_visit_and_resume_takes_the_step() {
    let (probe, thread) = thread_of(Post::new);
    let pause = paused(thread.run(Job::update()).pause_before([PostNode::Lap]).await);
    assert_eq!((pause.reason, pause.step, probe.count("lap")), (PauseReason::Breakpoint, 1, 0));
    thread.update(Job::update().topic("edited")).await.unwrap();
    assert_eq!(paused(thread.resume().pause_before([PostNode::Lap]).await).next, [PostNode::Lap]);
    assert_eq!(done(thread.resume().pause_before([PostNode::Lap]).await).laps, 2);
}

#[tokio::test(start_paused = true)]
async fn a_thread_resumes_after_a_stop_a_step_limit_a_timeout_and_a_drop() {
    let (probe, thread) = thread_of(Post::new);
    let watcher = probe.clone();
    let stop = async move { watcher.after("draft").await };
    assert_eq!(paused(thread.run(Job::update()).stop_on(stop).await).reason, PauseReason::Stopped);
    assert_eq!(now(&thread).await.status, Status::Stopped);
    refused(thread.resume().step_limit(1).await, ErrorKind::StepLimit, "thread \"t\", step 3");

    probe.switch(&["hang"]);
    let second = std::time::Duration::from_secs(1);
    refused(thread.resume().timeout(second).await, ErrorKind::Timeout, "step 3");
    assert!(tokio::time::timeout(second, thread.resume()).await.is_err());
    assert_eq!(now(&thread).await.status, Status::Running);

    probe.switch(&[]);
    let state = done(thread.resume().await);
    assert_eq!((state.laps, state.seen), (2, vec!["draft".to_owned(), "publish".to_owned()]));
}

#[tokio::test]
async fn a_second_runner_is_refused_before_any_node_runs() {
    let (probe, thread) = thread_of(Post::new);
    probe.switch(&["hang"]);
    let first = thread.run(Job::update()).stream(StreamMode::NONE).await.unwrap();
    probe.after("lap").await;
    refused(thread.run(Job::update()).await, ErrorKind::Busy, "thread \"t\"");
    refused(thread.resume().stream(StreamMode::NONE).await, ErrorKind::Busy, "");
    refused(thread.update(Job::update()).await, ErrorKind::Busy, "");
    refused(thread.delete().await, ErrorKind::Busy, "");
    assert_eq!(probe.marks(), ["draft", "lap"]);
    drop(first);
    probe.switch(&[]);
    assert_eq!(done(thread.resume().await).laps, 2);
}

#[tokio::test]
async fn an_update_is_streamed_only_once_it_is_stored() {
    let storage = Faulty::new(Memory::new());
    let thread = Post::new(Probe::default()).checkpointer(storage.clone()).thread("t");
    let first_step = storage.hold(Method::Append, 2, When::Before);
    storage.fail(Method::Append, 3, When::Before, StorageErrorKind::Other);
    let mut events = thread.run(Job::update()).stream(StreamMode::UPDATES).await.unwrap();
    first_step.reached().await;
    assert!(events.next().now_or_never().is_none());
    first_step.open();
    let event = events.next().await.unwrap().unwrap();
    assert!(matches!(event, Event::Update { origin, .. } if origin.node == "draft"));
    refused(events.next().await.unwrap(), ErrorKind::Storage, "step 2");
}

#[tokio::test]
async fn upkeep_can_run_in_a_task_of_its_own() {
    let app = Post::new(Probe::default()).checkpointer(Memory::new());
    done(app.thread("t").run(Job::update()).await);
    let upkeep = tokio::spawn(async move {
        app.thread("t").prune(1).await.unwrap();
        (app.verify().await.unwrap().len(), history(&app.thread("t")).await.len())
    });
    assert_eq!(upkeep.await.unwrap(), (0, 1));
}

#[tokio::test]
async fn threads_are_listed_by_status_a_page_at_a_time() {
    let probe = Probe::default();
    let app = Post::new(probe.clone()).checkpointer(Memory::new());
    for id in ["a", "c", "d"] {
        done(app.thread(id).run(Job::update()).await);
    }
    probe.switch(&["fail lap"]);
    app.thread("b").run(Job::update()).await.unwrap_err();
    let ids = async |page: agentflow::Threads| {
        page.await.unwrap().into_iter().map(|it| it.id).collect::<Vec<_>>()
    };
    assert_eq!(ids(app.threads()).await, ["a", "b", "c", "d"]);
    assert_eq!(ids(app.threads().status(Status::Failed)).await, ["b"]);
    assert_eq!(ids(app.threads().status(Status::Done).after("a").limit(1)).await, ["c"]);
    refused(app.thread("new").resume().await, ErrorKind::NotFound, "no such thread");
    refused(
        app.thread("x".repeat(513)).run(Job::update()).await,
        ErrorKind::InvalidInput,
        "has 513",
    );
}

#[tokio::test]
async fn wake_takes_up_a_suspended_thread_and_no_stopped_or_paused_one() {
    let (probe, thread) = thread_of(Post::new);
    paused(thread.run(Job::update()).stop_on(async {}).await);
    refused(thread.wake().await, ErrorKind::NotDue, "nothing is due");
    paused(thread.resume().pause_before([PostNode::Draft]).await);
    refused(thread.wake().await, ErrorKind::NotDue, "nothing is due");
    let drafted = probe.clone();
    let pause =
        paused(thread.resume().suspend_on(async move { drafted.after("draft").await }).await);
    assert_eq!((pause.reason, now(&thread).await.status), (PauseReason::Stopped, Status::Running));
    assert_eq!(done(thread.wake().await).seen, ["draft", "publish"]);
    assert_eq!(probe.count("draft"), 1);
}

#[tokio::test]
async fn superseding_input_replaces_a_run_that_was_cut_short_and_no_other() {
    let (probe, thread) = thread_of(Post::new);
    probe.switch(&["fail lap"]);
    thread.run(Job::update()).await.unwrap_err();
    refused(thread.run(Job::update()).await, ErrorKind::Unfinished, "its last run failed");

    probe.switch(&["hang"]);
    let live = thread.run(Job::update()).superseding().stream(StreamMode::NONE).await.unwrap();
    refused(thread.run(Job::update()).superseding().await, ErrorKind::Busy, "");
    drop(live);

    probe.switch(&[]);
    paused(thread.run(Job::update()).superseding().pause_before([PostNode::Publish]).await);
    refused(thread.run(Job::update()).superseding().await, ErrorKind::Unfinished, "is paused");
    assert_eq!(done(thread.resume().await).seen, ["draft", "draft", "publish"]);
}

async fn babble(_: &Job, cx: &Cx) -> Result<Sees> {
    for token in 0..1000 {
        cx.emit(&token).await;
    }
    saw("babbled")
}

graph! { Babbling<Job, Probe> { START -> babble -> publish -> END; } }

#[tokio::test]
async fn a_run_can_finish_after_its_reader_has_left() {
    let (probe, thread) = thread_of(Babbling::new);
    let events = thread.run(Job::update()).stream(StreamMode::CUSTOM).await.unwrap();
    let mut events = events.finish_if_dropped();
    events.next().await.unwrap().unwrap();
    drop(events);
    probe.after("publish").await;
    assert_eq!(now(&thread).await.state.seen[0], "babbled");
}

#[tokio::test]
async fn the_input_of_a_thread_also_starts_a_run_in_memory() {
    let graph = Post::new(Probe::default());
    assert_eq!(graph.run(Job::update().topic("tides")).await.unwrap().topic, "tides");
}
