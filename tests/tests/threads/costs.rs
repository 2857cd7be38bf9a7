//! What a step stores and encodes follows what it changed.

use crate::*;
use agentflow::testing::{Faulty, Method};
use futures_util::StreamExt;
use std::{
    cell::Cell,
    collections::{BTreeMap, BTreeSet},
};

async fn chat(_: &Job, _: &Ctx) -> Result<JobUpdate> {
    Ok(Job::update().laps(1).seen(["x".repeat(1024)]))
}

async fn count(_: &Job, _: &Ctx) -> Result<JobUpdate> {
    Ok(Job::update().laps(1))
}

graph! {
    Long<Job> {
        START -> if state.topic == "chat" { chat } else { count };
        chat -> if state.laps < 1000 { chat } else { END };
        count -> if state.laps < 1000 { count } else { END };
    }
}

#[tokio::test]
async fn bytes_follow_the_change_and_opening_follows_the_state() {
    let storage = Faulty::new(Memory::new());
    let app = Long::new().checkpointer(storage.clone());
    done(app.thread("chat").run(Job::update().topic("chat")).await);
    let appends: Vec<_> = storage.take_calls().into_iter().filter_map(|call| call.entry).collect();
    assert_eq!(appends.len(), 1001);
    assert!(appends.iter().all(|entry| entry.bytes.len() < 1024 + 128));

    done(app.thread("count").run(Job::update()).await);
    storage.take_calls();
    assert_eq!(app.thread("count").history().take(1).count().await, 1);
    let read: u64 =
        storage.calls().into_iter().filter_map(|call| call.range).map(|it| it.end - it.start).sum();
    assert!(read < 100 && storage.count(Method::Claim) == 0, "{read}");
}

#[derive(State, Default)]
struct Parts {
    #[reducer(union)]
    set: BTreeSet<u32>,
    #[reducer(upsert(key = 0))]
    rows: Vec<(u32, u32)>,
    #[reducer(merge)]
    map: BTreeMap<u32, u32>,
    #[reducer(merge(append))]
    lists: BTreeMap<u32, Vec<u32>>,
    #[reducer(append)]
    counted: Vec<Counted>,
}

thread_local! {
    static ENCODED: Cell<usize> = const { Cell::new(0) };
}

#[derive(Deserialize)]
struct Counted(String);

impl Serialize for Counted {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        ENCODED.set(ENCODED.get() + 1);
        self.0.serialize(to)
    }
}

async fn grow(_: &Parts, _: &Ctx<usize>) -> Result<PartsUpdate> {
    Ok(Parts::update().counted([Counted("x".repeat(100))]))
}

graph! {
    Growing<Parts, usize> {
        START -> grow;
        grow -> if state.counted.len() < *deps { grow } else { END };
    }
}

#[tokio::test]
async fn a_change_to_one_part_of_a_collection_stores_that_part() {
    let storage = Faulty::new(Memory::new());
    let thread = Growing::new(0).checkpointer(storage.clone()).thread("t");
    let pairs = || (0..1000).map(|n| (n, n));
    let seed = Parts::update().set(0..1000).rows(pairs()).map(pairs());
    thread.update(seed.lists([(0, (0..1000).collect())])).await.unwrap();
    for update in [
        PartsUpdate::default().set([1000]),
        Parts::update().rows([(500, 1)]),
        Parts::update().remove_rows([500]),
        Parts::update().map([(500, 1)]),
        Parts::update().lists([(0, vec![1])]),
    ] {
        storage.take_calls();
        thread.update(update).await.unwrap();
        let stored: usize =
            storage.calls().into_iter().filter_map(|it| it.entry).map(|it| it.bytes.len()).sum();
        assert!((1..128).contains(&stored), "{stored}");
    }
}

#[tokio::test]
async fn an_item_is_encoded_as_often_in_a_long_run_as_in_a_short_one() {
    for steps in [100, 1000, 10_000] {
        let thread = Growing::new(steps).checkpointer(Memory::new()).thread("t");
        ENCODED.set(0);
        done(thread.run(Parts::update()).step_limit(u64::MAX).await);
        assert!((steps..8 * steps).contains(&ENCODED.get()), "{} for {steps}", ENCODED.get());
    }
}
