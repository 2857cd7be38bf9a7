//! The state loaded at any step is the state that was live at that step, under every reducer.

use crate::*;
use fastrand::Rng;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Doc {
    id: u8,
    body: u32,
}

#[derive(State, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Kinds {
    #[reducer(exclusive)]
    seed: u64,
    #[state(per_run)]
    #[reducer(sum)]
    tasks: u32,
    #[reducer(last)]
    last: Option<u8>,
    #[reducer(append)]
    list: Vec<u32>,
    #[state(per_run)]
    #[reducer(append)]
    queue: VecDeque<u8>,
    #[reducer(append)]
    text: String,
    #[reducer(union)]
    hashed: HashSet<u8>,
    #[reducer(union)]
    sorted: BTreeSet<u8>,
    #[reducer(union)]
    distinct: Vec<u8>,
    #[reducer(min)]
    least: Option<u32>,
    #[reducer(max)]
    most: u32,
    #[reducer(merge)]
    later: HashMap<u8, u32>,
    #[reducer(merge(sum))]
    counts: BTreeMap<String, u64>,
    #[reducer(merge(merge(append)))]
    nested: HashMap<u8, BTreeMap<(u8, u8), String>>,
    #[reducer(merge(upsert(key = id)))]
    shelves: BTreeMap<u8, Vec<Doc>>,
    #[reducer(upsert(key = id))]
    docs: Vec<Doc>,
    #[reducer(with = mix, update = u8)]
    mixed: u64,
}

fn mix(held: &mut u64, byte: u8) {
    *held = held.wrapping_mul(31).wrapping_add(byte.into());
}

fn some<T, C: FromIterator<T>>(rng: &mut Rng, mut item: impl FnMut(&mut Rng) -> T) -> C {
    let len = if rng.u8(..8) == 0 { 20 } else { rng.usize(..3) };
    (0..len).map(|_| item(rng)).collect()
}

/// Only one task of a step may replace.
fn random_update(rng: &mut Rng, may_replace: bool) -> KindsUpdate {
    let small = |rng: &mut Rng| rng.u8(..12);
    let doc = |rng: &mut Rng| Doc { id: rng.u8(..30), body: rng.u32(..) };
    let text = |rng: &mut Rng| some::<_, String>(rng, |rng| rng.char(..));
    let mut update = KindsUpdate::default();
    macro_rules! maybe {
        ($($field:ident $(or $replace:ident)? = $value:expr;)*) => {$(
            if rng.bool() {
                update.$field = Some($value);
            }
            $(if may_replace && rng.u8(..12) == 0 {
                update.$replace = Some($value);
            })?
        )*};
    }
    maybe! {
        last or replace_last = rng.bool().then(|| small(rng));
        list or replace_list = some(rng, |rng| rng.u32(..));
        queue or replace_queue = some(rng, small);
        text or replace_text = text(rng);
        hashed or replace_hashed = some(rng, |rng| rng.u8(..));
        sorted or replace_sorted = some(rng, small);
        distinct or replace_distinct = some(rng, small);
        least or replace_least = rng.bool().then(|| rng.u32(..));
        most or replace_most = rng.u32(..);
        later or replace_later = some(rng, |rng| (small(rng), rng.u32(..)));
        counts or replace_counts = some(rng, |rng| (small(rng).to_string(), rng.u64(..99)));
        nested or replace_nested = some(rng, |rng| (rng.u8(..3), some(rng, |rng| ((rng.u8(..2), 0), text(rng)))));
        shelves or replace_shelves = some(rng, |rng| (rng.u8(..3), some(rng, doc)));
        docs or replace_docs = some(rng, doc);
        remove_docs = some(rng, |rng| agentflow::state::Key::Natural(rng.u64(..30)));
        mixed = small(rng);
    }
    update.tasks(1)
}

fn update_of(state: &Kinds, task: u64) -> KindsUpdate {
    let mut rng = Rng::with_seed(state.seed.wrapping_add(task));
    let update = random_update(&mut rng, task == 0);
    if task == 0 { update.seed(rng.u64(..)) } else { update }
}

async fn lead(state: &Kinds, _: &Ctx) -> Result<KindsUpdate> {
    Ok(update_of(state, 0))
}

async fn follow(state: &Kinds, task: &u64, _: &Ctx) -> Result<KindsUpdate> {
    Ok(update_of(state, *task))
}

graph! {
    pub Churn<Kinds> {
        START -> lead;
        lead -> if state.tasks < 40 { [lead, for task in 1..=state.seed % 4 { follow(task) }] } else { END };
        follow(u64) -> END;
    }
}

#[tokio::test]
async fn every_stored_step_loads_as_it_was_live() {
    for seed in 0..25 {
        let mut rng = Rng::with_seed(seed);
        let thread = Churn::new().checkpointer(Memory::new()).thread("t");
        // The model folds one update at a time, and knows nothing of steps or storage.
        let (mut model, mut expected) = (Kinds::default(), Vec::new());
        for _ in 0..3 {
            let input = random_update(&mut rng, true).seed(rng.u64(..));
            (model.tasks, model.queue) = Default::default();
            model.apply(input.clone()).unwrap();
            expected.push(model.clone());
            let mut events =
                thread.run(input).stream(StreamMode::UPDATES | StreamMode::VALUES).await.unwrap();
            while let Some(event) = events.next().await {
                match event.unwrap() {
                    Event::Update { update, .. } => model.apply(update).unwrap(),
                    Event::Values { state, .. } => {
                        assert_eq!(state, model, "seed {seed}");
                        expected.push(state);
                    }
                    _ => {}
                }
            }
        }
        let loaded: Vec<_> = history(&thread).await.into_iter().rev().map(|it| it.state).collect();
        assert_eq!(loaded, expected, "seed {seed}");
        let step = rng.usize(..expected.len());
        assert_eq!(
            now(&thread.fork(step as u64, "fork").await.unwrap()).await.state,
            expected[step]
        );
        thread.prune((expected.len() - step) as u64).await.unwrap();
        assert_eq!(
            thread.at(step as u64).await.unwrap().unwrap().state,
            expected[step],
            "seed {seed}"
        );
        assert_eq!(now(&thread).await.state, model, "seed {seed}");
    }
}
