//! One seeded script on two threads. One is left in peace. The other is dropped mid-call, faulted
//! and reloaded, warm and cold, through two apps. Both must agree, and agree with runs in memory.

use crate::{
    desk::{self, Answers, Desk},
    script::{Call, Op, Reply, View, is_due},
};
use agentflow::{
    Place, RunStatus, Thread,
    checkpoint::{Memory, StorageErrorKind},
    prelude::*,
    testing::{Faulty, Method, When},
};
use fastrand::Rng;
use futures_util::TryStreamExt;
use std::{collections::HashSet, time::Duration};
use tokio::time::{sleep, timeout};

const SEEDS: u64 = 20;

struct Storm {
    random: Rng,
    storage: Faulty<Memory>,
    apps: [App<Desk>; 2],
    /// How many tries were dropped, or failed by a fault.
    cut_short: usize,
}

impl Storm {
    fn new(seed: u64) -> Self {
        let storage = Faulty::new(Memory::new());
        let apps = [(); 2].map(|()| Desk::new(Answers::Caller).checkpointer(storage.clone()));
        Self { random: Rng::with_seed(!seed), storage, apps, cut_short: 0 }
    }

    /// Tries until the call has an answer, and sometimes again, as if that answer had been lost.
    async fn make(&mut self, call: &Call) -> Reply {
        for _ in 0..200 {
            match self.try_once(call).await {
                None | Some(Reply::Error(ErrorKind::Storage)) => self.cut_short += 1,
                Some(_) if self.random.u8(..6) == 0 => {}
                Some(reply) => return reply,
            }
        }
        panic!("{:?} never gets through", call.op);
    }

    async fn try_once(&mut self, call: &Call) -> Option<Reply> {
        let Self { random, storage, apps, .. } = self;
        let app = &mut apps[usize::from(random.u8(..4) == 0)];
        if random.u8(..12) == 0 {
            *app = app.clone().keep_warm(random.choice([0, 1 << 20, 1 << 20]).unwrap());
        }
        let others = [Method::Claim, Method::Read, Method::Inbox, Method::Post, Method::Release];
        let (method, nth) = match random.u8(..3) {
            0 => (random.choice(others).unwrap(), random.usize(1..3)),
            _ => (Method::Append, random.usize(1..3) * random.usize(1..4)),
        };
        let when = if random.bool() { When::Before } else { When::After };
        let (mut gate, mut patience) = (None, Duration::from_secs(600));
        match random.u8(..8) {
            0 => storage.fail(method, nth, when, StorageErrorKind::Transient),
            // This fails the run. A repeat resumes it, but a host would go on to the next input.
            1 if !matches!(call.op, Op::Drain) => {
                storage.fail(method, nth, when, StorageErrorKind::Other);
            }
            1 => storage.fail_from(method, nth, when, StorageErrorKind::Other),
            2 => storage.fail_from(method, nth, when, StorageErrorKind::Transient),
            3 | 4 => gate = Some(storage.hold(method, nth, when)),
            5 => patience = Duration::from_millis(random.u64(..50)),
            _ => {}
        }
        let reply = timeout(patience, call.make(app, random.u8(..4) > 0)).await.ok();
        assert!(reply.is_some() || gate.is_some() || patience.as_secs() == 0, "{:?}", call.op);
        storage.heal();
        drop(gate);
        // The clock is paused, so this ends once a dropped call has given up its claim.
        sleep(Duration::from_secs(60)).await;
        reply
    }
}

fn choose(random: &mut Rng, view: &View, is_due: bool) -> Op {
    let Some((latest, status)) = view.head else { return Op::Input };
    let step = random.choice(&view.steps).unwrap().0;
    match random.u8(..24) {
        0 => Op::Superseding,
        1 => Op::Abandoning,
        2 => Op::InputFrom(if random.u8(..4) == 0 { Place::Start } else { step.into() }),
        3..7 => Op::Queue,
        7 => Op::Update,
        // On a thread that is done it records nothing, not even its request id.
        8 if status != Status::Done => Op::Abandon,
        9 => Op::Rewind(step),
        10 if step != latest => Op::ResumeFrom(step),
        11 => Op::Fork(if random.bool() { latest } else { step }),
        12 => Op::Input,
        _ if is_due || status == Status::Running => Op::Drain,
        13 => Op::Resume,
        _ if !view.questions.is_empty() => Op::Answer(random.usize(..view.questions.len())),
        _ if status == Status::Stopped => Op::Resume,
        _ => Op::Superseding,
    }
}

/// Each run that is done has the outcome that its input has in memory, and names who began it.
async fn check_outcomes(thread: &Thread<Desk>, at: &str) {
    for run in thread.runs().try_collect::<Vec<_>>().await.unwrap() {
        if run.status == RunStatus::Done {
            let outcome = thread.run_progress(run.id).await.unwrap().into_outcome();
            let state = outcome.unwrap().unwrap().done().unwrap();
            let last_step = thread.at(run.last_step.unwrap()).await.unwrap().unwrap();
            assert_eq!(state, last_step.state, "{at}, {run:?}");
            // A branch from the end of a run, or from an `abandon`, has nothing to run.
            if run.first_step != run.last_step {
                assert_eq!(state, desk::in_memory(&state).await, "{at}, {run:?}");
                assert_eq!(run.caller.unwrap().id, desk::caller(state.ticket), "{at}");
            }
        }
    }
}

/// Input leaves the queue oldest first, and each for exactly one run.
fn check_queue(before: &View, after: &View, at: &str) {
    let left = before.queue.iter().filter(|caller| !after.queue.contains(caller)).count();
    let gone = &before.queue[before.queue.len() - left..];
    let begun = &after.runs[..after.runs.len() - before.runs.len()];
    if left > 0 {
        assert!(begun.iter().map(|run| run.caller.as_ref().unwrap()).eq(gone), "{at}: {begun:?}");
    }
}

async fn compare(seed: u64, statuses: &mut HashSet<RunStatus>) -> usize {
    let (mut random, mut storm) = (Rng::with_seed(seed), Storm::new(seed));
    let calm = Desk::new(Answers::Caller).checkpointer(Memory::new()).keep_warm(0);
    let (mut id, mut view, mut ops) = ("t".to_owned(), View::default(), Vec::new());
    for number in 0..30 {
        let op = choose(&mut random, &view, is_due(&calm, &id).await.unwrap());
        ops.push(op);
        let at = format!("seed {seed}, call {number}, after {:?}", &ops[ops.len().max(4) - 4..]);
        let expected = Call::new(op, number, &calm.thread(&id)).await.make(&calm, false).await;
        let call = Call::new(op, number, &storm.apps[0].thread(&id)).await;
        assert_eq!(storm.make(&call).await, expected, "{at}");
        if let Reply::Error(kind) = expected {
            use ErrorKind::{Busy, Node, Unfinished};
            assert!(matches!(kind, Busy | Node | Unfinished), "{at}: {kind:?}");
        }
        if matches!(op, Op::Fork(_)) {
            check_outcomes(&storm.apps[0].thread(&id), &at).await;
            (id, view) = (number.to_string(), View::default());
        }
        let before = std::mem::replace(&mut view, View::of(&calm.thread(&id)).await);
        assert_eq!(View::of(&storm.apps[1].thread(&id)).await, view, "{at}");
        if matches!(expected, Reply::Error(ErrorKind::Busy | ErrorKind::Unfinished)) {
            assert_eq!(view, before, "{at}: a refused call left a trace");
        }
        check_queue(&before, &view, &at);
        statuses.extend(view.runs.iter().map(|run| run.status));
        statuses.extend(view.queue.first().map(|_| RunStatus::Queued));
    }
    let thread = storm.apps[0].thread(&id);
    check_outcomes(&thread, &format!("seed {seed}")).await;
    let states = async |thread: Thread<Desk>| -> Vec<_> {
        thread.history().map_ok(|it| (it.step, it.state)).try_collect().await.unwrap()
    };
    assert!(states(thread).await == states(calm.thread(&id)).await, "seed {seed}");
    storm.cut_short
}

#[tokio::test(start_paused = true)]
async fn a_thread_in_a_storm_agrees_with_one_left_in_peace_and_with_runs_in_memory() {
    // `FIRST_SEED=1000` tries other scripts.
    let first = std::env::var("FIRST_SEED").map_or(0, |seed| seed.parse().unwrap());
    let (mut statuses, mut cut_short) = (HashSet::new(), 0);
    for seed in first..first + SEEDS {
        cut_short += compare(seed, &mut statuses).await;
    }
    println!("{cut_short} tries were cut short");
    assert!(cut_short as u64 > 5 * SEEDS, "{cut_short}");
    assert_eq!(statuses.len(), 8, "the scripts reach only {statuses:?}");
}
