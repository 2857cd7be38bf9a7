//! Many features at once, under faults, drops, stops, edits and pruning in a seeded order.

use crate::*;
use agentflow::{
    checkpoint::StorageErrorKind,
    testing::{Faulty, Method, When},
};
use std::time::Duration;

plain_nodes!(before, beside, gather);

async fn ask(state: &Job, cx: &Cx) -> Result<Sees> {
    let topic = cx.once("topic", async { Ok(state.topic.clone()) }).await?;
    let answer: String = cx.interrupt("echo", &topic).await?;
    cx.deps().mark(format!("key {topic} {}", cx.idempotency_key("echo")));
    saw(answer)
}

graph! {
    Child<Job, Probe> {
        START -> before -> [ask, beside];
        #[spawn]
        ask -> END;
        beside -> END;
    }
}

async fn visit(state: &Job, item: &char, cx: &Cx) -> Result<Sees> {
    let initial = Job { topic: format!("{item}{}", state.laps), ..Job::default() };
    saw(cx.subgraph("child", Child::new(cx.deps().clone()), initial).await?.seen.join("+"))
}

async fn listen(_: &Job, cx: &Cx) -> Result<Update![Job: seen, laps]> {
    let number: u32 = cx.wait_for("number").await?;
    cx.deps().run("listen")?;
    Ok(Job::update().seen([number.to_string()]).laps(1))
}

graph! {
    Storm<Job, Probe> {
        START -> gather;
        #[retry(1)] #[spawn] #[subgraph(Child)]
        visit(char) -> gather;
        #[memo]
        listen -> gather;
        #[join]
        gather -> if state.laps < 3 { [visit('a'), visit('b'), listen] } else { END };
    }
}

async fn weather(seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let (probe, storage) = (Probe::default(), Faulty::new(Memory::new()));
    let thread = Storm::new(probe.clone()).checkpointer(storage.clone()).thread("t");
    paused(thread.run(Job::update()).await);
    let mut signals = 0..3;
    for round in 0.. {
        let snapshot = now(&thread).await;
        if snapshot.status == Status::Done {
            break;
        }
        assert!(round < 500, "seed {seed} is stuck at {snapshot:?}");
        if random.u8(..4) == 0
            && let Some(number) = signals.next()
        {
            thread.signal("number", number).await.unwrap();
        }
        let mut run = match random.choice(&snapshot.questions) {
            Some(question) if random.u8(..6) == 0 => thread.answer(&question.id, 7),
            Some(question) if random.bool() => thread.answer(&question.id, &question.payload),
            _ => thread.resume(),
        };
        let methods = [Method::Append, Method::Append, Method::Release, Method::Inbox];
        let (method, nth) = (random.choice(methods).unwrap(), random.usize(1..5));
        let nth = if method == Method::Append { nth } else { 1 };
        let when = if random.bool() { When::Before } else { When::After };
        let (mut gate, watcher) = (None, probe.clone());
        match random.u8(..11) {
            0 => storage.fail(method, nth, when, StorageErrorKind::Transient),
            1 => storage.fail(method, nth, when, StorageErrorKind::Other),
            2 => gate = Some(storage.hold(method, nth, when)),
            3 => {
                let held = storage.hold(method, nth, when);
                tokio::spawn(async { (tokio::time::sleep(Duration::from_secs(2)).await, held).0 });
                run = run.timeout(Duration::from_secs(1));
            }
            4 => {
                let marks = probe.marks().len() + nth;
                run = run.stop_on(std::future::poll_fn(move |_| {
                    let has_come = watcher.marks().len() >= marks;
                    if has_come { std::task::Poll::Ready(()) } else { std::task::Poll::Pending }
                }));
            }
            5 => _ = probe.switch(&[random.choice(["fail beside", "fail listen"]).unwrap()]),
            6 => thread.update(Job::update().topic(format!("edit {round}"))).await.unwrap(),
            7 => thread.prune(random.u64(..3)).await.unwrap(),
            8 => run = run.pause_before([StormNode::Listen]).concurrency(1),
            _ => {}
        }
        // Only a run that is held at the gate gets as far as being dropped.
        let outcome = tokio::time::timeout(Duration::from_secs(60), run.into_future()).await;
        assert!(outcome.is_ok() || gate.is_some(), "seed {seed} hangs");
        if let Ok(Err(error)) = outcome {
            use ErrorKind::{Node, Storage, Timeout, WrongType};
            assert!(matches!(error.kind(), Node | Storage | Timeout | WrongType), "{error:?}");
        }
        storage.heal();
        drop(gate);
        // A call that timed out keeps the thread until its last record has landed.
        tokio::time::sleep(Duration::from_secs(2)).await;
        probe.switch(&[]);
    }
    let lap = |n| {
        let child = |item| format!("before+{item}{n}+beside");
        [child('a'), child('b'), format!("{n}"), "gather".to_owned()]
    };
    let expected: Vec<_> = ["gather".to_owned()].into_iter().chain((0..3).flat_map(lap)).collect();
    let steps = history(&thread).await;
    assert_eq!(steps[0].state.seen, expected, "seed {seed}");
    assert!(steps.iter().all(|step| expected.starts_with(&step.state.seen)), "seed {seed}");
    let keys = probe.marks().into_iter().filter(|mark| mark.starts_with("key"));
    assert_eq!(keys.collect::<std::collections::HashSet<_>>().len(), 6, "seed {seed}");
}

#[tokio::test(start_paused = true)]
async fn whatever_befalls_a_thread_it_ends_as_an_undisturbed_run_would() {
    for seed in 0..40 {
        weather(seed).await;
    }
}
