use crate::*;
use std::time::Duration;

async fn tick(_: &Trail, cx: &Cx) -> Result<Adds> {
    cx.deps().mark(format!("step {} of {}", cx.step(), cx.step() + cx.steps_left()));
    Ok(Trail::update().total(1))
}

graph! {
    Ticking<Trail, Probe> {
        START -> tick;
        tick -> if state.total < state.items { tick } else { END };
    }
}

#[tokio::test]
async fn a_run_may_end_on_its_last_allowed_step_and_no_later() {
    let graph = Ticking::new(Probe::default());
    assert_eq!(graph.run(with_items(1000)).await.unwrap().total, 1000);
    let error = graph.run(with_items(1001)).await.unwrap_err();
    assert_eq!((error.kind(), error.step()), (ErrorKind::StepLimit, Some(1001)));

    let probe = Probe::default();
    let error = Ticking::new(probe.clone()).run(with_items(3)).step_limit(2).await.unwrap_err();
    assert!(error.to_string().contains("limit of 2 steps with `tick` still to run"), "{error}");
    assert_eq!(probe.marks(), ["step 1 of 2", "step 2 of 2"]);
}

#[tokio::test]
async fn a_stop_ends_the_run_at_the_very_next_barrier() {
    let probe = Probe::default();
    let watcher = probe.clone();
    let stop = async move { watcher.after("step 200 of 1000").await };
    let error = Ticking::new(probe.clone()).run(with_items(900)).stop_on(stop).await.unwrap_err();
    assert_eq!((error.kind(), probe.marks().len()), (ErrorKind::Stopped, 200));
}

async fn spin(_: &Trail, _: &Ctx) -> Result<TrailUpdate> {
    Ok(Trail::update())
}

graph! {
    Spinning<Trail> {
        START -> spin;
        #[allow(endless)]
        spin -> spin;
    }
}

#[tokio::test]
async fn timeouts_stop_a_loop_of_instant_nodes() {
    let (limit, run) =
        (Duration::from_millis(5), || Spinning::new().run(Trail::default()).step_limit(u64::MAX));
    assert!(tokio::time::timeout(limit, run()).await.is_err());
    assert_eq!(run().timeout(limit).await.unwrap_err().kind(), ErrorKind::Timeout);
}

async fn hang(name: &'static str, cx: &Cx) -> Result<Adds> {
    let _guard = Dropped(cx.deps().clone(), name);
    cx.deps().mark(format!("began, until {name}"));
    std::future::pending().await
}

async fn inline(_: &Trail, cx: &Cx) -> Result<Adds> {
    hang("inline dropped", cx).await
}

async fn spawned(_: &Trail, cx: &Cx) -> Result<Adds> {
    hang("spawned dropped", cx).await
}

graph! {
    Hanging<Trail, Probe> {
        START -> [inline, spawned];
        inline -> END;
        #[spawn]
        spawned -> END;
    }
}

#[tokio::test]
async fn dropping_a_run_or_its_stream_cancels_all_that_it_spawned() {
    for streamed in [false, true] {
        let probe = Probe::default();
        let run = Hanging::new(probe.clone()).run(Trail::default());
        let began = probe.after("began, until spawned dropped");
        if streamed {
            let _events = run.stream(StreamMode::NONE).await.unwrap();
            began.await;
        } else {
            tokio::select! {
                _ = run => unreachable!(),
                () = began => {}
            }
        }
        assert_eq!(probe.count("inline dropped"), 1);
        probe.after("spawned dropped").await;
    }
}
