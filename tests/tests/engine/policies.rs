use crate::*;
use std::time::Duration;
use tokio::time::{Instant, sleep};

async fn flaky(_: &Trail, cx: &Cx) -> Result<Adds> {
    let (probe, attempt) = (cx.deps(), cx.attempt());
    probe.mark(cx.idempotency_key("charge"));
    cx.once("charge", async { probe.run("charge") }).await?;
    if probe.is_on(&format!("hang {attempt}")) {
        sleep(Duration::from_secs(3600)).await;
    }
    if probe.is_on("permanent") {
        return Err(NodeError::permanent("no such user"));
    }
    assert!(!probe.is_on("panic"));
    probe.run(attempt)?;
    saw(attempt)
}

graph! {
    Retrying<Trail, Probe> {
        START -> flaky;
        #[retry(2)] #[timeout(Duration::from_secs(30))]
        flaky -> END;
    }
}

async fn run(switches: &[&str]) -> (Result<Trail, agentflow::Error>, Probe) {
    let probe = Probe::default().switch(switches).clone();
    (Retrying::new(probe.clone()).run(Trail::default()).await, probe)
}

#[tokio::test(start_paused = true)]
async fn a_node_is_tried_again_with_backoff_and_its_effect_is_not() {
    let started = Instant::now();
    let (done, probe) = run(&["fail 1", "fail 2"]).await;
    assert_eq!(done.unwrap().seen, ["3"]);
    assert!((300..=602).contains(&started.elapsed().as_millis()), "{:?}", started.elapsed());
    assert_eq!((probe.count("charge"), probe.count(&probe.marks()[0])), (1, 3));
    assert_ne!(probe.marks()[0], run(&[]).await.1.marks()[0]);
}

#[tokio::test(start_paused = true)]
async fn the_timeout_is_per_try() {
    assert_eq!(run(&["hang 1", "hang 2"]).await.0.unwrap().seen, ["3"]);
    let error = run(&["fail 1", "fail 2", "hang 3"]).await.0.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Timeout);
    assert_eq!(error.to_string(), "step 1, node `flaky`: it took longer than 30s");
}

#[tokio::test(start_paused = true)]
async fn a_failed_effect_is_tried_again() {
    let (result, probe) = run(&["fail charge"]).await;
    assert_eq!((result.unwrap_err().kind(), probe.count("charge")), (ErrorKind::Node, 3));
}

#[tokio::test(start_paused = true)]
async fn permanent_errors_and_panics_are_not_tried_again() {
    for switch in ["permanent", "panic"] {
        let (result, probe) = run(&[switch]).await;
        assert!(result.is_err());
        assert_eq!(probe.count(&probe.marks()[0]), 1);
    }
}

fn excuse(error: NodeError) -> Update![Trail: seen] {
    Trail::update().seen([error.to_string()])
}

async fn fallback(_: &Trail, _: &Cx) -> Result<Adds> {
    saw("fallback")
}

graph! {
    Recovering<Trail, Probe> {
        START -> flaky;
        #[retry(Retry::times(9).when(|error| error.to_string() == "1 failed"))]
        #[on_error(excuse)]
        flaky -> if state.total == 0 { fallback } else { END };
        fallback -> END;
    }
}

#[tokio::test(start_paused = true)]
async fn on_error_makes_the_update_that_the_rule_routes_on() {
    let probe = Probe::default().switch(&["fail 1", "fail 2"]).clone();
    assert_eq!(
        Recovering::new(probe).run(Trail::default()).await.unwrap().seen,
        ["2 failed", "fallback"]
    );
}
