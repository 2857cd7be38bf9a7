use agentflow::{prelude::*, store::Store};
use futures_util::FutureExt;
use std::{
    collections::HashMap,
    future::pending,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

#[derive(State, Default)]
struct Words {
    words: Vec<String>,
    #[reducer(sum)]
    letters: usize,
}

struct Deps {
    store: Store,
    counted: Arc<AtomicUsize>,
}

async fn count(_: &Words, word: &str, cx: &Ctx<Deps>) -> Result<Update![Words: letters]> {
    let Deps { store, counted } = cx.deps();
    let work = async {
        tokio::task::yield_now().await;
        counted.fetch_add(1, Ordering::Relaxed);
        Ok(word.len())
    };
    Ok(Words::update().letters(store.namespace(["counts"]).cached(word, work).await?))
}

graph! {
    Counter<Words, Deps> {
        START -> for word in &state.words { count(word.clone()) } else { END };
        count(String) -> END;
    }
}

#[tokio::test]
async fn each_input_is_worked_on_once_across_tasks_and_runs() {
    let (store, counted) = (Store::memory(), Arc::new(AtomicUsize::new(0)));
    let graph = Counter::new(Deps { store, counted: counted.clone() });
    for (words, letters, total) in [(vec!["ebb", "ebb", "tide"], 10, 2), (vec!["tide", "a"], 5, 3)]
    {
        let words = words.into_iter().map(String::from).collect();
        assert_eq!(graph.run(Words { words, letters: 0 }).await.unwrap().letters, letters);
        assert_eq!(counted.load(Ordering::Relaxed), total);
    }
}

#[tokio::test]
async fn inputs_are_compared_as_values() {
    let cache = Store::memory().root();
    let map = |size| (0..size).map(|key| (key, ())).collect::<HashMap<u8, ()>>();
    for (size, fresh, expected) in [(50, 1, 1), (50, 2, 1), (51, 3, 3)] {
        assert_eq!(cache.cached(&map(size), async { Ok(fresh) }).await.unwrap(), expected);
    }
}

#[tokio::test]
async fn none_and_some_none_are_different_inputs() {
    let cache = Store::memory().root();
    for (input, fresh) in [(None, 1), (Some(None::<u8>), 2)] {
        assert_eq!(cache.cached(&input, async { Ok(fresh) }).await.unwrap(), fresh);
    }
}

#[tokio::test]
async fn a_failed_expired_or_reshaped_result_is_worked_out_again() {
    let cache = Store::memory().root();
    let failed = cache.cached::<_, u8>("input", async { Err("down".into()) }).await;
    assert_eq!(failed.unwrap_err().to_string(), "down");
    let brief = cache.expiring(Duration::ZERO);
    assert_eq!(brief.cached("input", async { Ok(1) }).await.unwrap(), 1);
    assert_eq!(cache.cached("input", async { Ok(2) }).await.unwrap(), 2);
    assert_eq!(cache.cached("input", async { Ok("new".to_owned()) }).await.unwrap(), "new");
    assert_eq!(cache.cached("input", async { Ok(String::new()) }).await.unwrap(), "new");
}

#[tokio::test]
async fn a_cancelled_call_hands_the_work_to_one_that_waits() {
    let cache = Store::memory().root();
    let mut stuck = Box::pin(cache.cached::<_, u8>("input", pending()));
    let mut waiting = Box::pin(cache.cached("input", async { Ok(2) }));
    assert!((&mut stuck).now_or_never().is_none() && (&mut waiting).now_or_never().is_none());
    drop(stuck);
    assert_eq!(waiting.await.unwrap(), 2);
}

#[tokio::test(start_paused = true)]
async fn work_that_asks_for_its_own_input_fails_and_does_not_hang() {
    let cache = Store::memory().root();
    let nested = |inner| cache.cached("outer", cache.cached(inner, async { Ok(1) }));
    let ended = tokio::time::timeout(Duration::from_secs(1), nested("outer")).await.unwrap();
    assert!(ended.unwrap_err().to_string().contains("its own input"));
    assert_eq!(nested("inner").await.unwrap(), 1);
}
