use crate::*;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

/// Meets its sibling, then finishes first or last as the test says.
async fn sibling(me: &str, other: &str, state: &Trail, cx: &Cx) -> Result<Adds> {
    let probe = cx.deps();
    probe.mark(format!("{me} began"));
    probe.after(&format!("{other} began")).await;
    if probe.is_on(&format!("{other} first")) {
        probe.after(&format!("{other} ended")).await;
    }
    probe.mark(format!("{me} ended"));
    saw(format!("{me} saw {}", state.total))
}

async fn left(state: &Trail, cx: &Cx) -> Result<Adds> {
    sibling("left", "right", state, cx).await
}

async fn right(state: &Trail, cx: &Cx) -> Result<Adds> {
    sibling("right", "left", state, cx).await
}

async fn both(state: &Trail, _: &Cx) -> Result<Adds> {
    saw(format!("both saw {}", state.total))
}

graph! {
    Siblings<Trail, Probe> {
        START -> [right, left];
        left -> if state.total == 2 { both } else { END };
        right -> END;
        both -> END;
    }
}

#[tokio::test]
async fn siblings_overlap_on_frozen_state_and_fold_in_rule_order_whoever_finishes_first() {
    for (first, last) in [("left", "right"), ("right", "left")] {
        let probe = Probe::default();
        probe.switch(&[&format!("{first} first")]);
        let done = Siblings::new(probe.clone()).run(Trail::default()).await.unwrap();
        assert_eq!(probe.marks()[2..], [format!("{first} ended"), format!("{last} ended")]);
        // `both` ran, so the rule of `left` saw what `right` wrote.
        assert_eq!(done.seen, ["left saw 0", "right saw 0", "both saw 2"]);
    }
}

#[derive(Default)]
struct Gauge {
    now: AtomicUsize,
    most: AtomicUsize,
    cap: usize,
}

async fn item(_: &Trail, n: &u32, cx: &Ctx<std::sync::Arc<Gauge>>) -> Result<Adds> {
    let gauge = cx.deps();
    gauge.most.fetch_max(gauge.now.fetch_add(1, SeqCst) + 1, SeqCst);
    // Later items finish sooner.
    tokio::time::sleep(std::time::Duration::from_millis(u64::from(10 - n % 10))).await;
    gauge.now.fetch_sub(1, SeqCst);
    saw(n)
}

async fn collect(_: &Trail, _: &Ctx<std::sync::Arc<Gauge>>) -> Result<Adds> {
    saw("collect")
}

graph! {
    Mapped<Trail, std::sync::Arc<Gauge>> {
        START -> for n in 0..state.items { item(n) } else { collect };
        #[concurrency(deps.cap)]
        item(u32) -> collect;
        collect -> END;
    }
}

/// Runs the map, checks that nothing is lost or out of order, and gives the most tasks in flight.
async fn most_in_flight(items: u32, cap: usize, run_cap: Option<usize>) -> usize {
    let gauge = std::sync::Arc::new(Gauge { cap, ..Gauge::default() });
    let run = Mapped::new(gauge.clone()).run(with_items(items));
    let done = if let Some(cap) = run_cap { run.concurrency(cap).await } else { run.await };
    let expected: Vec<_> = (0..items).map(|n| n.to_string()).chain(["collect".into()]).collect();
    assert_eq!(done.unwrap().seen, expected);
    gauge.most.load(SeqCst)
}

#[tokio::test(start_paused = true)]
async fn a_map_of_any_size_reaches_its_collector_once() {
    assert_eq!(most_in_flight(0, usize::MAX, None).await, 0);
    assert_eq!(most_in_flight(1, usize::MAX, None).await, 1);
    assert_eq!(most_in_flight(10_000, 1_000, None).await, 1_000);
}

#[tokio::test(start_paused = true)]
async fn a_cap_holds_and_loses_no_task() {
    assert_eq!(most_in_flight(50, 1, None).await, 1);
    assert_eq!(most_in_flight(50, 8, None).await, 8);
    assert_eq!(most_in_flight(50, 8, Some(1)).await, 1);
}

#[tokio::test]
async fn a_cap_of_zero_is_an_error_and_not_a_hang() {
    let error = Mapped::new(Default::default()).run(with_items(2)).await.unwrap_err();
    assert_eq!((error.kind(), error.node()), (ErrorKind::InvalidInput, Some("item")));
}

async fn queued(_: &Trail, n: &u32, cx: &Cx) -> Result<Adds> {
    cx.deps().after("free").await;
    saw(n)
}

async fn free(_: &Trail, cx: &Cx) -> Result<Adds> {
    cx.deps().mark("free");
    saw("free")
}

graph! {
    Lanes<Trail, Probe> {
        START -> [free, queued(1), queued(0)];
        #[concurrency(1)]
        queued(u32) -> END;
        free -> END;
    }
}

#[tokio::test]
async fn a_capped_node_does_not_hold_up_a_later_one() {
    let done = Lanes::new(Probe::default()).run(Trail::default()).await.unwrap();
    assert_eq!(done.seen, ["1", "0", "free"]);
}

async fn add(_: &Trail, _: &Cx) -> Result<Adds> {
    saw("add")
}

async fn reset(_: &Trail, _: &Cx) -> Result<Adds> {
    Ok(Trail::update().replace_seen(["reset".to_owned()]))
}

graph! {
    Replacing<Trail, Probe> {
        START -> [add, reset];
        add -> END;
        reset -> END;
    }
}

#[tokio::test]
async fn a_replacement_applies_before_an_earlier_siblings_fold() {
    let initial = Trail { seen: vec!["old".into()], ..Trail::default() };
    assert_eq!(Replacing::new(Probe::default()).run(initial).await.unwrap().seen, ["reset", "add"]);
}

/// Blocks its worker until the other has come, which only a task of its own can do.
async fn crunch(_: &Trail, n: &u32, cx: &Ctx<std::sync::Barrier>) -> Result<Adds> {
    cx.deps().wait();
    saw(n)
}

graph! {
    Parallel<Trail, std::sync::Barrier> {
        START -> [crunch(0), crunch(1)];
        #[spawn]
        crunch(u32) -> if state.total < 6 { [crunch(2), crunch(3)] } else { END };
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn spawned_tasks_run_on_two_cores_at_once() {
    let done = Parallel::new(std::sync::Barrier::new(2)).run(Trail::default()).await.unwrap();
    assert_eq!(done.seen, ["0", "1", "2", "3", "2", "3"]);
}
