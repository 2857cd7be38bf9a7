//! What a run in memory must never do: allocate in a steady step, or clone the state.

use agentflow::{Run, checkpoint::Memory, graph::Graph, prelude::*};
use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

static CLONES: AtomicUsize = AtomicUsize::new(0);

/// Counts its clones.
#[derive(Default, Serialize, Deserialize)]
struct Witness;

impl Clone for Witness {
    fn clone(&self) -> Self {
        CLONES.fetch_add(1, Relaxed);
        Self
    }
}

#[derive(State, Clone, Default)]
struct Count {
    #[reducer(sum)]
    total: u64,
    witness: Witness,
}

type Adds = Update![Count: total];

async fn add(_: &Count, _: &Ctx<u64>) -> Result<Adds> {
    Ok(Count::update().total(1))
}

async fn add_item(state: &Count, _: &u64, cx: &Ctx<u64>) -> Result<Adds> {
    cx.emit("nobody listens").await;
    add(state, cx).await
}

async fn add_later(state: &Count, cx: &Ctx<u64>) -> Result<Adds> {
    tokio::task::yield_now().await;
    add(state, cx).await
}

graph! {
    Steady<Count, u64> {
        START -> split;
        split = add_later -> [short, long, for item in 0..100 { add_item(item) }];
        short = add -> gather;
        long = add -> guarded;
        #[retry(2)]
        #[timeout(Duration::from_secs(30))]
        guarded = add -> gather;
        add_item(u64) -> gather;
        #[join]
        gather = add -> if state.total < *deps { split } else { END };
    }
}

graph! {
    Busy<Count, u64> {
        START -> [left, right, apart];
        left = add_later -> again;
        right = add_later -> again;
        #[spawn]
        apart = add_later -> again;
        again = add -> if state.total < *deps { [left, right, apart] } else { END };
    }
}

fn allocations<G: Graph<State = Count>>(run: Run<G>, total: u64) -> u64 {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let run = || assert_eq!(runtime.block_on(run.into_future()).unwrap().total, total);
    allocation_counter::measure(run).count_total
}

#[test]
fn a_steady_step_allocates_nothing() {
    let of_rounds = |rounds: u64| {
        let total = 105 * rounds;
        allocations(Steady::new(total).run(Count::default()), total)
    };
    // What the thread sets up once is not the run's.
    of_rounds(2);
    let few = of_rounds(2);
    assert!(few > 0, "the allocator does not count");
    assert_eq!(of_rounds(200), few);
}

#[tokio::test]
async fn the_state_is_cloned_only_for_a_stream_of_values() {
    let graph = Busy::new(20);
    assert_eq!(graph.run(Count::default()).await.unwrap().total, 20);
    let thread = graph.clone().checkpointer(Memory::new()).thread("count");
    assert_eq!(thread.run(Count::update()).await.unwrap().done().unwrap().total, 20);
    assert_eq!(thread.snapshot().await.unwrap().unwrap().state.total, 20);
    let clones_after_streaming = async |mode| {
        let mut events = graph.run(Count::default()).stream(mode).await.unwrap();
        while events.next().await.transpose().unwrap().is_some() {}
        CLONES.load(Relaxed)
    };
    let all_but_values = StreamMode::UPDATES | StreamMode::TASKS | StreamMode::CUSTOM;
    assert_eq!(clones_after_streaming(all_but_values).await, 0);
    assert_eq!(clones_after_streaming(StreamMode::VALUES).await, 10);
}
