//! What every durable back end promises when processes race, freeze and die.

use crate::{
    records::is_busy,
    runner::{NEVER, Runner},
};
use agentflow::{Thread, checkpoint::Checkpointer, prelude::*};
use agentflow_tests::{
    place::{LEASE, Place},
    workloads::{Counter, Payment, STEPS, Tally, Watcher},
};
use futures_util::{StreamExt, stream};
use std::time::{Duration, Instant};

pub async fn undisturbed() -> Tally {
    Counter::new(Watcher::default()).run(Tally::default()).await.unwrap()
}

pub async fn counter(place: &Place, id: &str) -> Thread<Counter> {
    Counter::new(Watcher::default()).checkpointer(place.open().await).thread(id)
}

/// Checks that the thread has at least `acknowledged` steps, and ends as an undisturbed run does.
pub async fn assert_finishes(thread: &Thread<Counter>, acknowledged: u64) {
    let outcome = match thread.snapshot().await.unwrap() {
        Some(snapshot) => {
            assert!(snapshot.state.count >= acknowledged, "{} lost a step", thread.id());
            thread.resume().await
        }
        None => thread.run(Tally::update()).await,
    };
    let Outcome::Done(state) = outcome.unwrap() else { panic!("{} paused", thread.id()) };
    assert!(state == undisturbed().await, "{} ended in another state", thread.id());
    assert!(thread.snapshot().await.unwrap().unwrap().state == state);
}

pub async fn await_expiry(storage: &dyn Checkpointer, id: &str) {
    let started = Instant::now();
    while is_busy(storage, id).await {
        assert!(started.elapsed() < LEASE * 10, "the lease on {id} does not end");
        tokio::time::sleep(LEASE / 8).await;
    }
}

pub async fn races(place: &Place) {
    two_approvals_pay_once(place).await;
    of_two_runs_one_runs_no_node(place).await;
    a_frozen_runner_does_no_harm(place).await;
}

async fn two_approvals_pay_once(place: &Place) {
    let app = Payment::new(Watcher::default()).checkpointer(place.open().await);
    for round in 0..5 {
        let thread = app.thread(format!("payment-{round}"));
        let Ok(Outcome::Paused(pause)) = thread.run(Tally::update()).await else {
            panic!("no pause")
        };
        let approver = async || {
            Runner::ready(Runner::command(place, thread.id(), NEVER).arg(&*pause.questions[0].id))
                .await
        };
        let (mut first, mut second) = tokio::join!(approver(), approver());
        tokio::join!(first.proceed(), second.proceed());
        let mut outputs = [first.rest().await, second.rest().await];
        outputs.sort_by_key(Vec::len);
        let [loser, winner] = outputs;
        assert_eq!(winner, ["node 0", "done"]);
        assert!(
            matches!(&loser[..], [line] if line.starts_with("Busy") || line.starts_with("NotOpen")),
            "{loser:?}"
        );
        assert_eq!(thread.snapshot().await.unwrap().unwrap().state.count, 1);
    }
}

async fn of_two_runs_one_runs_no_node(place: &Place) {
    let racer = async || Runner::ready(&mut Runner::command(place, "two runs", 0)).await;
    let (mut first, mut second) = tokio::join!(racer(), racer());
    tokio::join!(first.proceed(), second.proceed());
    let (mut winner, mut loser, refusal) = match tokio::join!(first.line(), second.line()) {
        (Some(line), refusal) if line == "node 0" => (first, second, refusal),
        (refusal, _) => (second, first, refusal),
    };
    assert!(refusal.as_ref().unwrap().starts_with("Busy"), "{refusal:?}");
    assert_eq!(loser.rest().await, [""; 0]);
    winner.proceed().await;
    assert_eq!(winner.rest().await.pop().unwrap(), "done");
    let snapshot = counter(place, "two runs").await.snapshot().await.unwrap().unwrap();
    assert!(snapshot.state == undisturbed().await);
}

/// Locally it keeps its thread. Past a lease it loses it, and then commits nothing.
async fn a_frozen_runner_does_no_harm(place: &Place) {
    let storage = place.open().await;
    let mut frozen = Runner::counting(place, "frozen", 3).await;
    frozen.reaches(3).await;
    frozen.signal("-STOP").await;
    assert!(is_busy(&storage, "frozen").await);
    if place.is_local() {
        frozen.signal("-CONT").await;
        frozen.proceed().await;
        return assert_eq!(frozen.rest().await.pop().unwrap(), "done");
    }
    // The log is as it left it, so only the fence can refuse its next record.
    await_expiry(&storage, "frozen").await;
    let before = storage.read("frozen", 0..u64::MAX).await.unwrap();
    frozen.signal("-CONT").await;
    frozen.proceed().await;
    let rest = frozen.rest().await;
    assert!(matches!(&rest[..], [line] if line.starts_with("Lost")), "{rest:?}");
    assert!(storage.read("frozen", 0..u64::MAX).await.unwrap() == before);
    assert_finishes(&counter(place, "frozen").await, 3).await;
}

/// Kills runners at seeded moments: `full` of them with the feature `servers`, else a tenth.
pub async fn kills(place: &Place, full: u64) {
    let storage = place.open().await;
    let app = Counter::new(Watcher::default()).checkpointer(storage.clone());
    let round = async |seed| {
        let (id, mut random) = (format!("killed-{seed}"), fastrand::Rng::with_seed(seed));
        // The last node never returns, so every kill finds the run unfinished.
        let mut runner = Runner::counting(place, &id, STEPS - 1).await;
        let seen = random.u64(0..STEPS).checked_sub(2);
        if let Some(count) = seen {
            runner.reaches(count).await;
        }
        std::thread::sleep(Duration::from_micros(random.u64(0..3000)));
        runner.kill().await;
        // A node that has started proves that the step before it was acknowledged.
        let last = runner
            .rest()
            .await
            .pop()
            .map(|line| line.strip_prefix("node ").expect(&line).parse().unwrap());
        if !place.is_local() {
            await_expiry(&storage, &id).await;
        }
        let thread = app.thread(&id);
        assert!(last.or(seen).is_none() || thread.snapshot().await.unwrap().is_some());
        assert_finishes(&thread, last.or(seen).unwrap_or(0)).await;
    };
    let rounds = if cfg!(feature = "servers") { full } else { full / 10 };
    // Leases are waited out side by side.
    let at_once = if place.is_local() { 2 } else { 6 };
    stream::iter(0..rounds).for_each_concurrent(at_once, round).await;
}
