//! Nodes that wait, streams and subgraphs, in memory.

use crate::{
    graphs::{Count, CountUpdate, Loop, add_one},
    ours::count,
    sample,
};
use agentflow::{Run, graph::Graph, prelude::*};
use std::{future::poll_fn, task::Poll, time::Duration};

/// How many steps `suspend-fan` takes.
const ROUNDS: u64 = 100;

/// Suspends once. Unlike tokio's own yield, this costs next to nothing itself.
async fn suspend(state: &Count, cx: &Ctx<u64>) -> Result<CountUpdate> {
    let mut woken = false;
    let once = poll_fn(|cx| {
        if std::mem::replace(&mut woken, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    });
    once.await;
    add_one(state, cx).await
}

async fn suspend_item(state: &Count, _: &u64, cx: &Ctx<u64>) -> Result<CountUpdate> {
    suspend(state, cx).await
}

async fn emit(_: &Count, cx: &Ctx<u64>) -> Result<CountUpdate> {
    for _ in 0..*cx.deps() {
        cx.emit(std::hint::black_box("token")).await;
    }
    Ok(Count::update().total(*cx.deps()))
}

async fn outer(_: &Count, _: &u64, cx: &Ctx<u64>) -> Result<CountUpdate> {
    Ok(Count::update().total(cx.subgraph("middle", Middle::new(), Count::default()).await?.total))
}

async fn middle(_: &Count, cx: &Ctx) -> Result<CountUpdate> {
    Ok(Count::update().total(cx.subgraph("inner", Loop::new(1), Count::default()).await?.total))
}

graph! {
    SuspendLoop<Count, u64> {
        START -> suspend;
        suspend -> if state.total < *deps { suspend } else { END };
    }
}

graph! {
    SuspendFan<Count, u64> {
        START -> for item in 0..*deps { work(item) } else { END };
        work(u64) = suspend_item -> if state.total < ROUNDS * *deps {
            for item in 0..*deps { work(item) } else { END }
        } else { END };
    }
}

graph! {
    SuspendMap<Count, u64> {
        START -> for item in 0..*deps { suspend_item(item) } else { END };
        suspend_item(u64) -> END;
    }
}

graph! {
    SpawnMap<Count, u64> {
        START -> for item in 0..*deps { suspend_item(item) } else { END };
        #[spawn]
        suspend_item(u64) -> END;
    }
}

graph! {
    Policies<Count, u64> {
        START -> add_one;
        #[retry(3)]
        #[timeout(Duration::from_secs(30))]
        add_one -> if state.total < *deps { add_one } else { END };
    }
}

graph! {
    Emit<Count, u64> {
        START -> emit -> END;
    }
}

graph! {
    pub Nested<Count, u64> {
        START -> for item in 0..*deps { outer(item) } else { END };
        outer(u64) -> END;
    }
}

graph! {
    Middle<Count> {
        START -> middle -> END;
    }
}

pub async fn serve(workload: &str, size: u64) -> bool {
    let counter = || Loop::new(size).run(Count::default());
    match workload {
        "suspend-loop" => count(SuspendLoop::new(size), SuspendLoop::run, size, size).await,
        "suspend-fan" => {
            count(SuspendFan::new(size), SuspendFan::run, ROUNDS * size, ROUNDS * size).await
        }
        "suspend-map" => count(SuspendMap::new(size), SuspendMap::run, size, size).await,
        "spawn-map" => count(SpawnMap::new(size), SpawnMap::run, size, size).await,
        "policies" => count(Policies::new(size), Policies::run, size, size).await,
        "emit-unheard" => count(Emit::new(size), Emit::run, size, size).await,
        "subgraphs" => count(Nested::new(size), Nested::run, size, size).await,
        "stream-updates" => stream(counter, StreamMode::UPDATES, size, size).await,
        "stream-values" => stream(counter, StreamMode::VALUES, size, size).await,
        "stream-tasks" => stream(counter, StreamMode::TASKS, size, 2 * size).await,
        "emit" => {
            stream(|| Emit::new(size).run(Count::default()), StreamMode::CUSTOM, size, size).await
        }
        _ => return false,
    }
    true
}

async fn stream<G: Graph<State = Count>>(
    run: impl Fn() -> Run<G>,
    mode: StreamMode<Count>,
    total: u64,
    events: u64,
) {
    let read_all = async || {
        let mut stream = run().step_limit(total).stream(mode).await.unwrap();
        for _ in 0..events {
            stream.next().await.unwrap().unwrap();
        }
        assert!(matches!(stream.next().await, Some(Ok(Event::Done(done))) if done.total == total));
    };
    sample::serve(total, read_all).await
}
