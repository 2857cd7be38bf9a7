use crate::*;
use agentflow::{
    Cause, PauseReason,
    checkpoint::Sqlite,
    testing::{Faulty, Method},
};
use futures_util::StreamExt;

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
    let changes: Vec<_> = thread.timeline(2).try_collect().await.unwrap();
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
    let (_, thread) = thread_of(Post::new);
    let mut events = thread.run(Job::update()).stream(StreamMode::UPDATES).await.unwrap();
    let mut updates = 0;
    while let Some(Ok(Event::Update { origin, .. })) = events.next().await {
        assert!(now(&thread).await.step >= origin.step);
        updates += 1;
    }
    assert_eq!(updates, 4);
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

async fn chat(_: &Job, _: &Ctx) -> Result<JobUpdate> {
    Ok(Job::update().laps(1).seen(["x".repeat(1024)]))
}

async fn count(_: &Job, _: &Ctx) -> Result<JobUpdate> {
    Ok(Job::update().laps(1))
}

graph! {
    Long<Job> {
        START -> if state.topic == "chat" { chat } else { count };
        chat -> if state.laps < 1000 { chat } else { END };
        count -> if state.laps < 1000 { count } else { END };
    }
}

#[tokio::test]
async fn bytes_follow_the_change_and_opening_follows_the_state() {
    let storage = Faulty::new(Memory::new());
    let app = Long::new().checkpointer(storage.clone());
    done(app.thread("chat").run(Job::update().topic("chat")).await);
    let appends: Vec<_> = storage.take_calls().into_iter().filter_map(|call| call.entry).collect();
    assert_eq!(appends.len(), 1001);
    assert!(appends.iter().all(|entry| entry.bytes.len() < 1024 + 128));

    done(app.thread("count").run(Job::update()).await);
    storage.take_calls();
    assert_eq!(app.thread("count").history().take(1).count().await, 1);
    let read: u64 =
        storage.calls().into_iter().filter_map(|call| call.range).map(|it| it.end - it.start).sum();
    assert!(read < 100 && storage.count(Method::Claim) == 0, "{read}");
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
