use crate::*;
use agentflow::testing::{Faulty, Method};

#[tokio::test]
async fn a_warm_turn_reads_no_history() {
    let storage = Faulty::new(Memory::new());
    let thread = Desk::new(Probe::default()).checkpointer(storage.clone()).thread("t");
    for turn in 1..50 {
        assert_eq!(done(thread.run(say("a")).shared().await).seen.len(), 2 * turn);
    }
    assert_eq!(storage.count(Method::Read), 0);
}

#[tokio::test]
async fn a_state_that_the_caller_holds_does_not_change() {
    let thread = Rig::new(Desk::new).thread();
    let first = done(thread.run(say("a")).shared().await);
    let second = done(thread.run(say("b")).shared().await);
    assert!(first.seen == ["a", "ok"] && second.seen == ["a", "ok", "b", "ok"]);
}

#[tokio::test]
async fn a_thread_made_anew_elsewhere_is_not_taken_for_the_warm_one() {
    let rig = Rig::new(Desk::new);
    let warm = rig.thread();
    done(warm.run(say("a")).shared().await);
    rig.thread().delete().await.unwrap();
    done(rig.thread().run(say("b")).await);
    assert_eq!(done(warm.run(say("c")).shared().await).seen, ["b", "ok", "c", "ok"]);
}

/// Makes the call that `dice` picks, and says what came of it, without ids or times.
async fn play(thread: &Thread<Desk>, mut dice: fastrand::Rng) -> String {
    let snapshot = thread.snapshot().await.unwrap();
    let step = dice.u64(..=snapshot.as_ref().map_or(0, |it| it.step));
    let question = snapshot.iter().flat_map(|it| &it.questions).next().map_or("", |it| &it.id);
    let task = snapshot.iter().flat_map(|it| &it.tasks).next().map_or("", |it| &it.id);
    let update = say(dice.choice(["a", "b", "ask", "wait", "bad"]).unwrap()).cost(dice.u8(..30));
    let edited = |result: Result<(), Error>| format!("{:?}", result.map_err(|it| it.kind()));
    let run = match dice.u8(..20) {
        0 | 1 => thread.run(update),
        2 => thread.run(update).superseding().pause_before([DeskNode::Reply]),
        3 => thread.run(update).abandoning(),
        4 => thread.run(update).from(step),
        5 => thread.resume(),
        6 => thread.resume().from(step).with_update(update),
        7 | 8 => thread.wake(),
        9 => thread.answer(question, 7),
        10 => thread.answer(question, "seven").with_update(update),
        11 => thread.answer(question, 8).with_update(update),
        12 => return edited(thread.run(update).queued().submit().await.map(drop)),
        13 => return edited(thread.update(update).await),
        14 => return edited(thread.update_as(DeskNode::Hear, update).await),
        15 => return edited(thread.rewind(step).await),
        16 => return edited(thread.signal("number", 9).await),
        17 => return edited(thread.complete_task(task, update).await),
        18 => return edited(thread.prune(step + 1).await),
        _ => return edited(thread.abandon().await),
    };
    match run.shared().await {
        Ok(Outcome::Done(chat)) => format!("{chat:?}"),
        Ok(Outcome::Paused(pause)) => format!("{:?} at {}", pause.reason, pause.step),
        Err(error) => format!("{:?}", error.kind()),
    }
}

#[tokio::test]
async fn warm_and_cold_threads_agree() {
    for seed in 0..20 {
        let (mut dice, warm, cold) =
            (fastrand::Rng::with_seed(seed), Rig::new(Desk::new), Rig::new(Desk::new));
        warm.probe.switch(&["fail bad"]);
        cold.probe.switch(&["fail bad"]);
        let apps = [warm.thread(), warm.thread()];
        for call in 0..60 {
            let (warm, cold, dice) =
                (&apps[usize::from(dice.u8(..5) == 0)], &cold.thread(), dice.fork());
            let view = async |thread: &Thread<Desk>| {
                let result = play(thread, dice.clone()).await;
                let snapshot = thread.snapshot().await.unwrap();
                (result, snapshot.map(|it| (it.step, it.status, it.state)), runs(thread).await)
            };
            let expected = view(cold).await;
            assert_eq!(view(warm).await, expected, "seed {seed}, call {call}");
            assert!(
                !["Panic", "Corrupt", "Storage"].iter().any(|it| expected.0.contains(it)),
                "{expected:?}"
            );
            let mut earlier = expected.2.iter().rev().skip(1);
            assert!(
                !earlier.any(|it| matches!(it, RunStatus::Running | RunStatus::Paused)),
                "seed {seed}, call {call}: {expected:?}"
            );
        }
    }
}
