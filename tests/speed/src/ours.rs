//! The compared workloads, on agentflow.

use crate::{
    graphs::{Chain, Chat, Count, Fan, Loop, Map, Spawn, THREAD_STEPS, Talk},
    sample::{self, check_chat, serve_in_folder, sum_below, timed},
};
use agentflow::{
    Run, Thread,
    checkpoint::{Checkpointer, Memory, Sqlite},
    graph::Graph,
};
use std::{path::Path, time::Duration};
use tokio::task::JoinSet;

pub async fn serve(workload: &str, size: u64) {
    match workload {
        "loop" => count(Loop::new(size), Loop::run, size, size).await,
        "chain" => count(Chain::new(size), Chain::run, 1, size).await,
        "fan" => count(Fan::new(9 * size), Fan::run, 2 * size, 9 * size).await,
        "map" => count(Map::new(size), Map::run, size, sum_below(size)).await,
        "spawn" => count(Spawn::new(), Spawn::run, 1, size).await,
        "chat" => {
            let graph = Chat::new(size);
            let run = || graph.run(Talk::default()).step_limit(size);
            sample::serve(size, async || check_chat(&run().await.unwrap().messages, size)).await
        }
        "chat-memory" => sample::serve(size, async || drop(chat(Memory::new(), size).await)).await,
        "chat-sqlite" => on_sqlite(size, async |sqlite| timed(chat(sqlite, size)).await).await,
        "threads-sqlite" => {
            on_sqlite(size * THREAD_STEPS, async |sqlite| threads(sqlite, "", size).await).await
        }
        "open-memory" => open(Memory::new(), size).await,
        "open-sqlite" => {
            let folder = tempfile::tempdir().unwrap();
            open(sqlite(folder.path()).await, size).await
        }
        #[cfg(feature = "servers")]
        "chat-postgres" | "threads-postgres" => crate::servers::serve(workload, size).await,
        _ => panic!("no workload is called {workload}"),
    }
}

/// Serves a graph that counts to `total` in `units` of work.
pub async fn count<G: Graph<State = Count>>(
    graph: G,
    run: impl Fn(&G, Count) -> Run<G>,
    units: u64,
    total: u64,
) {
    let run = || run(&graph, Count::default()).step_limit(u64::MAX);
    sample::serve(units, async || assert_eq!(run().await.unwrap().total, total)).await
}

pub async fn sqlite(folder: &Path) -> Sqlite {
    Sqlite::open(folder.join("threads.db")).await.unwrap()
}

/// Serves samples that each have a new database.
pub async fn on_sqlite(units: u64, sample: impl AsyncFn(Sqlite) -> Duration) {
    let sample = async |folder: &Path| {
        let sqlite = sqlite(folder).await;
        let took = sample(sqlite.clone()).await;
        sqlite.close().await.unwrap();
        took
    };
    serve_in_folder(units, sample).await
}

async fn talk(thread: Thread<Chat>, steps: u64) -> Thread<Chat> {
    let done = thread.run(Talk::update()).step_limit(steps).await.unwrap().done().unwrap();
    check_chat(&done.messages, steps);
    thread
}

pub async fn talk_on(checkpointer: impl Checkpointer, id: &str, steps: u64) -> Thread<Chat> {
    talk(Chat::new(steps).checkpointer(checkpointer).thread(id), steps).await
}

pub async fn chat(checkpointer: impl Checkpointer, steps: u64) -> Thread<Chat> {
    talk_on(checkpointer, "chat", steps).await
}

/// Runs many short chats at once.
pub async fn threads(checkpointer: impl Checkpointer, prefix: &str, count: u64) -> Duration {
    let app = Chat::new(THREAD_STEPS).checkpointer(checkpointer);
    let chats = (0..count).map(|id| talk(app.thread(format!("{prefix}{id}")), THREAD_STEPS));
    timed(async { chats.collect::<JoinSet<_>>().join_all().await }).await
}

async fn open(checkpointer: impl Checkpointer, steps: u64) {
    let thread = chat(checkpointer, steps).await;
    let state = async || thread.snapshot().await.unwrap().unwrap().state;
    sample::serve(1, async || check_chat(&state().await.messages, steps)).await
}
