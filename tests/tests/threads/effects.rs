use crate::*;
use agentflow::testing::{Faulty, Method};
use std::collections::HashSet;

async fn charge(_: &Job, n: &u32, cx: &Cx) -> Result<Update![Job: seen, laps]> {
    let (probe, key) = (cx.deps(), cx.idempotency_key("charge"));
    probe.mark(format!("key {key}"));
    let effect = || {
        cx.once("charge", async {
            tokio::task::yield_now().await;
            probe.run(format!("charge {n}"))?;
            Ok(probe.marks().len())
        })
    };
    let (receipt, twin) = tokio::try_join!(effect(), effect())?;
    assert_eq!(receipt, twin);
    if probe.is_on("ask") {
        cx.interrupt::<bool>("keep", &receipt).await?;
    }
    probe.run("after")?;
    Ok(Job::update().seen([key]).laps(1))
}

graph! {
    Charges<Job, Probe> {
        START -> for n in 0..state.topic.parse().unwrap() { charge(n) } else { END };
        charge(u32) -> if state.laps == 2 { charge(9) } else { END };
    }
}

#[tokio::test]
async fn an_effect_and_its_key_hold_across_failures_edits_and_answers() {
    let (probe, thread) = thread_of(Charges::new);
    probe.switch(&["fail after"]);
    thread.run(Job::update().topic("1")).await.unwrap_err();
    probe.switch(&["ask"]);
    let pause = paused(thread.resume().await);
    thread.update(Job::update().laps(5)).await.unwrap();
    let state = done(thread.answer(&pause.questions[0].id, true).await);
    assert_eq!((probe.count("charge 0"), probe.count(&format!("key {}", state.seen[0]))), (1, 3));
}

#[tokio::test]
async fn the_key_is_new_for_each_item_visit_run_fork_and_life_of_a_thread() {
    let (probe, thread) = thread_of(Charges::new);
    let mut keys = done(thread.run(Job::update().topic("2")).await).seen;
    keys.extend(done(thread.run(Job::update().replace_seen([])).await).seen);
    keys.extend(done(thread.fork(0, "fork").await.unwrap().resume().await).seen);
    thread.delete().await.unwrap();
    keys.extend(done(thread.run(Job::update().topic("2")).await).seen);
    assert_eq!((keys.iter().collect::<HashSet<_>>().len(), probe.count("charge 9")), (12, 4));
}

#[tokio::test(start_paused = true)]
async fn effects_that_end_together_share_a_sync() {
    let storage = Faulty::new(Memory::new());
    let probe = Probe::default();
    let thread = Charges::new(probe.clone()).checkpointer(storage.clone()).thread("t");
    // After the input come the first start, the other starts, and the first results.
    let [starts, results] =
        [2, 4].map(|nth| storage.hold(Method::Append, nth, agentflow::testing::When::Before));
    let run = tokio::spawn(thread.run(Job::update().topic("100")).into_future());
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    assert_eq!(probe.count("charge 0"), 0, "no effect begins before its start is recorded");
    starts.open();
    for n in 0..100 {
        probe.after(&format!("charge {n}")).await;
    }
    assert!(probe.count("after") <= 1, "no task goes on before its effect is recorded");
    results.open();
    assert_eq!(done(run.await.unwrap()).laps, 100);
    assert_eq!(storage.count(Method::Append), 6);
}

/// Three effects in a row, each of which waits in the same words.
async fn in_turn(state: &Job, cx: &Cx) -> Result<Sees> {
    let mut seen = Vec::new();
    for n in 0..3 {
        let effect = async {
            Ok(match &*state.topic {
                "signal" => cx.wait_for("next").await?,
                "swallow" => cx.interrupt("next", "?").await.unwrap_or(0),
                "nest" => cx.once("0", async { Ok(0) }).await?,
                _ => cx.interrupt::<u32>("next", "?").await?,
            })
        };
        seen.push(cx.once(&n.to_string(), effect).await?.to_string());
    }
    Ok(Job::update().seen(seen))
}

graph! {
    InTurn<Job, Probe> {
        START -> in_turn -> END;
    }
}

#[tokio::test]
async fn a_question_in_an_effect_gets_its_own_answer_though_earlier_effects_are_skipped() {
    for topic in ["ask", "swallow"] {
        let (_, thread) = thread_of(InTurn::new);
        let mut outcome = thread.run(Job::update().topic(topic)).await;
        for answer in 1..=3 {
            let questions = paused(outcome).questions;
            assert_eq!((questions.len(), &questions[0].asked_again), (1, &None));
            outcome = thread.answer(&questions[0].id, answer).await;
        }
        assert_eq!(done(outcome).seen, ["1", "2", "3"]);
    }
}

#[tokio::test]
async fn a_wait_in_an_effect_gets_its_own_signal_though_earlier_effects_are_skipped() {
    let (_, thread) = thread_of(InTurn::new);
    let mut outcome = thread.run(Job::update().topic("signal")).await;
    for signal in 1..=3 {
        paused(outcome);
        thread.signal("next", signal).await.unwrap();
        outcome = thread.resume().await;
    }
    assert_eq!(done(outcome).seen, ["1", "2", "3"]);
}

#[tokio::test(start_paused = true)]
async fn an_effect_within_itself_is_an_error_and_not_a_hang() {
    let (_, thread) = thread_of(InTurn::new);
    let run = thread.run(Job::update().topic("nest")).timeout(std::time::Duration::from_secs(1));
    refused(run.await, ErrorKind::InvalidInput, "within itself");
}

async fn pay_in_order(_: &Job, n: &u32, cx: &Cx) -> Result<Sees> {
    if *n == 1 {
        cx.deps().after("recording ended").await;
    }
    let paid = cx.once("pay", async { cx.deps().run(format!("pay {n}")) }).await;
    cx.deps().mark("recording ended");
    saw(paid.map(|()| n)?)
}

graph! {
    Payments<Job, Probe> {
        START -> [pay_in_order(1), pay_in_order(0)];
        pay_in_order(u32) -> END;
    }
}

#[tokio::test]
async fn no_effect_begins_once_it_is_known_that_none_can_be_recorded() {
    use agentflow::{checkpoint::StorageErrorKind, testing::When};

    let (probe, storage) = (Probe::default(), Faulty::new(Memory::new()));
    let thread = Payments::new(probe.clone()).checkpointer(storage.clone()).thread("t");
    storage.fail(Method::Append, 3, When::Before, StorageErrorKind::Other);
    refused(thread.run(Job::update()).await, ErrorKind::Storage, "injected");
    assert_eq!((probe.count("pay 0"), probe.count("pay 1")), (1, 0));
}
