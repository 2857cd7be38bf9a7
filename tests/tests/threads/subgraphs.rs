use crate::*;
use agentflow::PauseReason;
use futures_util::StreamExt;

async fn note(state: &Job, cx: &Cx) -> Result<Sees> {
    cx.deps().run(format!("note {}", state.topic))?;
    cx.emit("noting").await;
    saw(&state.topic)
}

async fn confirm(state: &Job, cx: &Cx) -> Result<Sees> {
    cx.deps().run("confirm")?;
    saw(cx.deps().is_on("ask") && cx.interrupt("ok", &state.topic).await?)
}

graph! {
    Inner<Job, Probe> {
        START -> note -> confirm -> END;
    }
}

async fn middle(state: &Job, cx: &Cx) -> Result<Sees> {
    let child = cx.subgraph("inner", Inner::new(cx.deps().clone()), state.clone()).await?;
    saw(child.seen.join("+"))
}

graph! {
    Middle<Job, Probe> {
        START -> middle;
        #[subgraph(Inner)]
        middle -> END;
    }
}

async fn visit(state: &Job, item: &char, cx: &Cx) -> Result<Update![Job: seen, laps]> {
    let initial = Job { topic: format!("{item}{}", state.laps), ..Job::default() };
    let child = cx.subgraph("middle", Middle::new(cx.deps().clone()), initial).await?;
    Ok(Job::update().seen(child.seen).laps(1))
}

graph! {
    Outer<Job, Probe> {
        START -> [visit('a'), visit('b')];
        #[subgraph(Middle)]
        visit(char) -> if state.laps < 3 { visit('a') } else { END };
    }
}

#[tokio::test]
async fn each_visit_and_item_has_its_own_child_in_memory_and_on_a_thread() {
    let expected = ["a0+false", "b0+false", "a2+false"];
    assert_eq!(Outer::new(Probe::default()).run(Job::default()).await.unwrap().seen, expected);
    assert_eq!(done(thread_of(Outer::new).1.run(Job::update()).await).seen, expected);
}

#[tokio::test]
async fn a_question_two_levels_down_is_answered_from_the_top() {
    let (probe, thread) = thread_of(Outer::new);
    probe.switch(&["ask"]);
    let asked = paused(thread.run(Job::update()).await).questions;
    assert!(
        asked[1].path == ["middle", "inner"]
            && asked[1].path[0].task == 1
            && asked[1].node == "confirm"
    );
    assert_eq!(paused(thread.answer(&asked[1].id, false).await).questions, asked[..1]);
    let last = paused(thread.answer(&asked[0].id, true).await).questions.remove(0);
    refused(thread.answer(&last.id, 3).await, ErrorKind::WrongType, "`bool`");
    assert_eq!(done(thread.answer(&last.id, true).await).seen, ["a0+true", "b0+false", "a2+true"]);
    assert_eq!(["note a0", "note b0", "note a2"].map(|mark| probe.count(mark)), [1, 1, 1]);
    assert_eq!(history(&thread).await.len(), 3);
}

#[tokio::test]
async fn a_child_resumes_where_it_failed() {
    let (probe, thread) = thread_of(Outer::new);
    probe.switch(&["fail confirm"]);
    assert_eq!(
        thread.run(Job::update()).await.unwrap_err().to_string(),
        "thread \"t\", step 1, node `visit`, item 'a': subgraph \"middle\", step 1, node `middle`: \
         subgraph \"inner\", step 2, node `confirm`: confirm failed"
    );
    probe.switch(&[]);
    assert_eq!((done(thread.resume().await).laps, probe.count("note a0")), (3, 1));
}

#[tokio::test]
async fn a_stop_takes_hold_at_a_childs_barrier() {
    let (probe, thread) = thread_of(Outer::new);
    let watcher = probe.clone();
    let pause = paused(
        thread.run(Job::update()).stop_on(async move { watcher.after("note a0").await }).await,
    );
    assert_eq!((pause.reason, probe.marks()), (PauseReason::Stopped, vec!["note a0".to_owned()]));
    assert_eq!((done(thread.resume().await).laps, probe.count("note a0")), (3, 1));
}

#[tokio::test]
async fn a_childs_events_surface_with_their_path() {
    let (_, thread) = thread_of(Middle::new);
    let mode = StreamMode::UPDATES | StreamMode::CUSTOM | StreamMode::VALUES;
    let events = thread.run(Job::update().topic("x")).stream(mode).await.unwrap();
    let lines = events.map(|event| match event.unwrap() {
        Event::Custom { origin, value } => format!("{} {} {value:?}", origin.path[0], origin.node),
        Event::SubgraphUpdate { origin, update } => {
            format!("{} {} {update:?}", origin.path[0], origin.node)
        }
        Event::SubgraphValues { path, state, .. } => {
            format!("{} {:?}", path[0], state.decode::<Job>().unwrap().seen)
        }
        other => format!("{:?}", other.origin().map(|origin| (&origin.node, origin.path.len()))),
    });
    assert_eq!(
        lines.collect::<Vec<_>>().await,
        [
            r#"inner note "noting""#,
            r#"inner note {"seen": ["x"]}"#,
            r#"inner ["x"]"#,
            r#"inner confirm {"seen": ["false"]}"#,
            r#"inner ["x", "false"]"#,
            r#"Some(("middle", 0))"#,
            "None",
            "None",
        ]
    );
}

async fn descend(state: &Job, cx: &Cx) -> Result<Sees> {
    if state.laps == 0 {
        return saw(cx.interrupt::<String>("bottom", "?").await?);
    }
    let child = Job { laps: state.laps - 1, ..Job::default() };
    Ok(Job::update().seen(cx.subgraph("down", Nest::new(cx.deps().clone()), child).await?.seen))
}

graph! {
    Nest<Job, Probe> {
        START -> descend;
        #[subgraph(Nest)]
        descend -> END;
    }
}

#[tokio::test]
async fn a_graph_may_run_itself_down_to_the_limit() {
    let (_, thread) = thread_of(Nest::new);
    let question = paused(thread.run(Job::update().laps(16)).await).questions.remove(0);
    assert_eq!(done(thread.answer(&question.id, "found").await).seen, ["found"]);
    refused(thread.run(Job::update().laps(17)).await, ErrorKind::InvalidInput, "at most 16 deep");
}

/// Like a model, it chooses otherwise each time that it runs.
async fn choose(_: &Job, cx: &Cx) -> Result<JobUpdate> {
    cx.deps().mark("choose");
    Ok(Job::update().topic(format!("page {}", cx.deps().count("choose"))))
}

async fn fetch(state: &Job, cx: &Cx) -> Result<Sees> {
    let text = cx.once("fetch", async { Ok(format!("text of {}", state.topic)) }).await?;
    cx.deps().mark("fetch");
    if cx.deps().count("fetch") == 1 {
        return Err("not this time".into());
    }
    saw(format!("{}: {text}", state.topic))
}

graph! {
    Reader<Job, Probe> {
        START -> choose -> fetch -> END;
    }
}

async fn read(state: &Job, cx: &Cx) -> Result<Sees> {
    let (probe, child) = (cx.deps().clone(), Job::default());
    let child = match state.laps {
        0 => cx.subgraph("read", Reader::new(probe), child).await?,
        _ => cx.subgraph("between", Between::new(probe), child).await?,
    };
    Ok(Job::update().seen(child.seen))
}

graph! {
    Between<Job, Probe> {
        START -> read -> END;
    }
}

graph! {
    Insistent<Job, Probe> {
        START -> read;
        #[retry(1)]
        read -> END;
    }
}

#[tokio::test(start_paused = true)]
async fn a_retry_goes_on_with_its_child_at_any_depth_in_memory_as_on_a_thread() {
    for laps in [0, 1] {
        let expected = ["page 1: text of page 1"];
        let (_, thread) = thread_of(Insistent::new);
        assert_eq!(done(thread.run(Job::update().laps(laps)).await).seen, expected);
        let in_memory = Insistent::new(Probe::default()).run(Job { laps, ..Job::default() });
        assert_eq!(in_memory.await.unwrap().seen, expected);
    }
}
